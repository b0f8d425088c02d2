"""Hides passwords: the API server quotes what it refuses, and a proxy's URL may hold one."""

import json
import re
from collections.abc import Iterator
from typing import Any

# After a scheme, up to the line's last @. Without one, a word with a colon that is no image's digest.
_LOGIN = re.compile(
    r"(?<=://).{0,300}@(?!sha256:)|(?<![^\s\"'])[^\s\"'/:]{1,100}:[^\s\"']{1,200}@(?!sha256:)"
)
_PROXY_FIELDS = ("httpProxy", "httpsProxy")
_HIDDEN = "<redacted>@"


def without_logins(text: str, patch: Any = None) -> str:
    """The patch that the text is about gives away those that no pattern finds, as with a space in them."""
    for login in _logins_in(patch):
        for spelling in (json.dumps(login, ensure_ascii=False)[1:-1], login):
            text = text.replace(f"{spelling}@", _HIDDEN)
    return _LOGIN.sub(_HIDDEN, text)


def _logins_in(patch: Any) -> Iterator[str]:
    for field, value in patch.items() if isinstance(patch, dict) else ():
        if field not in _PROXY_FIELDS or not isinstance(value, str):
            yield from _logins_in(value)
        elif login := value.split("://", 1)[-1].rpartition("@")[0]:
            yield login
