"""Hides passwords: the API server quotes what it refuses, and a proxy's URL may hold one."""

import json
import re
from collections.abc import Iterator
from typing import Any

_FORMS = (
    r"(?<=://)[^\s\"/]{301,}",  # a long token
    r"(?<=://).{0,300}",  # up to the line's last @
    r"(?<![^\s\"'])[^\s\"'/:]{1,100}:(?!//)[^\s\"']+",  # without a scheme, a word with a colon
)
_LOGIN = re.compile(rf"(?:{'|'.join(_FORMS)})@(?!sha256:)")  # but no image's digest
_PROXY_FIELDS = ("httpProxy", "httpsProxy")
_HIDDEN = "<redacted>@"


def without_logins(text: str, patch: Any = None) -> str:
    """The patch that the text is about gives away those that no pattern finds, as with a space in them."""
    for login in _logins_in(patch):
        quoted = json.dumps(login), json.dumps(login, ensure_ascii=False), repr(login)
        for spelling in (*(each[1:-1] for each in quoted), login):
            text = text.replace(f"{spelling}@", _HIDDEN)
    return _LOGIN.sub(_HIDDEN, text)


def _logins_in(patch: Any) -> Iterator[str]:
    for field, value in patch.items() if isinstance(patch, dict) else ():
        if field not in _PROXY_FIELDS or not isinstance(value, str):
            yield from _logins_in(value)
        elif login := value.split("://", 1)[-1].rpartition("@")[0]:
            yield login
