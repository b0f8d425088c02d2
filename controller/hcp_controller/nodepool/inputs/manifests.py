"""Writes YAML that Go's reader and ours understand alike."""

import re
from typing import Any

import yaml

# The two disagree on bare words such as `y`, `1e3` and `0o7`, so anything doubtful is quoted.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z/][\w./:@+,;=-]*(?<!:)", re.ASCII)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        style = None if _PLAIN.fullmatch(text) else "|" if "\n" in text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(value: Any) -> str:
    # A document that ends in blank lines gets an end marker, which would confuse a split on `---`.
    return str(yaml.dump(value, Dumper=_Dumper, width=1 << 30)).removesuffix("...\n")
