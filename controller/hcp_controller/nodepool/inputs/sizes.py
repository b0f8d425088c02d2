"""How much configuration one pool may have. Each part is measured before the work that it would cause."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hcp_controller.kube.objects import Obj, dig


@dataclass(frozen=True, slots=True)
class Size:
    characters: int = 0
    values: int = 0  # keys too
    packed: int = 0  # compressed, and in base64

    def __add__(self, other: "Size") -> "Size":
        return Size(
            self.characters + other.characters, self.values + other.values, self.packed + other.packed
        )

    def excess(self, limit: "Size") -> str | None:
        """In words that follow "take"."""
        if self.characters > limit.characters:
            return f"over {limit.characters >> 10:,} KiB"
        if self.values > limit.values:
            return f"over {limit.values:,} keys and values"
        if self.packed > limit.packed:
            return f"over {limit.packed >> 10} KiB compressed; a Secret holds no more"
        return None


# A Secret holds 1 MiB, and the ignition server adds the payload to an in-place pool's token.
MOST_CONFIG = Size(characters=2 << 20, values=50_000, packed=900 << 10)
MOST_TUNING = Size(characters=512 << 10, values=5_000)


def stored_size(config_map: Obj) -> Size:
    """With the keys that we do not read, which take memory all the same."""
    sections = (dig(config_map, section, default={}) for section in ("data", "binaryData"))
    return Size(sum(len(key) + len(str(value)) for section in sections for key, value in section.items()))


def written_size(documents: Iterable[Any]) -> Size:
    """About what they take as YAML, where aliases are expanded and every line is indented."""
    characters = values = 0
    pending = [(document, 0) for document in documents]
    while pending:
        value, depth = pending.pop()
        values += 1
        if isinstance(value, dict):
            values += len(value)
            characters += sum(map(len, value))
            pending += ((item, depth + 1) for item in value.values())
        elif isinstance(value, list):
            pending += ((item, depth + 1) for item in value)
        elif isinstance(value, str):
            characters += len(value) + 2 * depth * value.count("\n")
        characters += 2 * depth
    return Size(characters, values)
