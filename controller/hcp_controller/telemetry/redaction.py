"""The one processor that every log line passes through, last before it is rendered.

It turns any value into plain JSON data, so that no renderer has a `repr` left to call.
"""

import math
import re
import sys
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import lru_cache
from pathlib import PurePath

from structlog.typing import EventDict, WrappedLogger

from hcp_controller.telemetry.credentials import REDACTED, SECRET_WORDS, hide_encoded, hide_marked
from hcp_controller.telemetry.hosts import IPV4, endpoint_token, hide_hosts, hide_urls
from hcp_controller.telemetry.names import restore_names

_NAME_FIELDS = frozenset({"namespace", "name", "configmap", "cluster", "pool", "object", "target"})
_LABEL = r"[a-z0-9][a-z0-9-]*+"
_OBJECT_NAME = re.compile(rf"(?:{_LABEL}/)?{_LABEL}(?:\.{_LABEL})*+")
_SECRET_FIELD = re.compile(rf"(?:(?:{SECRET_WORDS})s?|^auths?|^(?:string|binary)?_?data)\Z", re.IGNORECASE)
_HOST_FIELD = re.compile(r"(?:^|_)(?:host|hostname|server|address|ip)(?:s|es)?\Z", re.IGNORECASE)
_ENDPOINT = re.compile(r"[\w.:\[\]%-]++")
# Deeper than any object we log, and far from the interpreter's recursion limit.
_MAX_DEPTH = 12


def redact(text: str) -> str:
    """The text without hosts, addresses, URLs, tokens, certificates and Secret content."""
    return restore_names(text, hide_encoded(hide_hosts(hide_marked(hide_urls(text)))))


def redact_event(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """The structlog processor."""
    error = _exception_in(event.pop("exc_info", None))
    clean = {
        _redact_key(key): value if key in _NAME_FIELDS and _is_object_name(value) else _field(key, value, ())
        for key, value in event.items()
    }
    if error is not None:
        clean["exception"] = "\n".join(_traceback_lines(error, set(), 0))
    return clean


_redact_key = lru_cache(maxsize=256)(redact)  # a line's keys are constants


def _is_object_name(value: object) -> bool:
    return (
        isinstance(value, str) and len(value) <= 253 and bool(_OBJECT_NAME.fullmatch(value))
    ) and not IPV4.search(value)


def _field(key: str, value: object, parents: tuple[int, ...]) -> object:
    if _SECRET_FIELD.search(key) and not (value is None or isinstance(value, bool)):
        return REDACTED
    try:
        return _value(value, parents, is_host=bool(_HOST_FIELD.search(key)))
    except Exception:  # a broken repr must cost one field, not the caller's work
        return "<unprintable>"


def _value(value: object, parents: tuple[int, ...], *, is_host: bool = False) -> object:
    match value:
        case Enum():
            return _value(value.value, parents)
        case None | bool() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case str():
            return endpoint_token(value) if is_host and _ENDPOINT.fullmatch(value) else redact(value)
        case bytes() | bytearray() | memoryview():
            return f"<{len(value)} bytes>"  # a decoded Secret looks like any other text
        case BaseException():
            return _summary(value)
        case Mapping() | list() | tuple() | set() | frozenset():
            return _container(value, parents, is_host=is_host)
        case _:
            return redact(str(value) if isinstance(value, PurePath) else repr(value))


def _container(value: object, parents: tuple[int, ...], *, is_host: bool) -> object:
    if id(value) in parents or len(parents) >= _MAX_DEPTH:
        return "<nested>"
    parents = (*parents, id(value))
    match value:
        case Mapping():
            refused = ("input",) if "loc" in value else ()  # an entry of pydantic's `errors()`
            return {
                str(_value(key, parents)): REDACTED if key in refused else _field(str(key), item, parents)
                for key, item in value.items()
            }
        case tuple((str(host), int(port))):  # a socket address
            return [_value(host, parents, is_host=True), port]
        case list() | tuple() | set() | frozenset():
            return [_value(item, parents, is_host=is_host) for item in value]
    return REDACTED


def _exception_in(exc_info: object) -> BaseException | None:
    if isinstance(exc_info, tuple) and len(exc_info) == 3:
        exc_info = exc_info[1]
    if isinstance(exc_info, BaseException):
        return exc_info
    return sys.exception() if exc_info else None


def _summary(error: BaseException) -> str:
    try:
        message = redact(str(error))
    except Exception:
        message = "<unprintable>"
    return f"{type(error).__name__}: {message}".removesuffix(": ")


def _traceback_lines(error: BaseException, seen: set[int], depth: int) -> Iterator[str]:
    """Frames come without source text, where `self.client` could not be told from a host."""
    if id(error) in seen or depth > _MAX_DEPTH:
        yield _summary(error)
        return
    seen.add(id(error))
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if earlier is not None:
        yield from _traceback_lines(earlier, seen, depth + 1)
        yield "That led to:"
    if error.__traceback__ is not None:
        yield "Traceback (most recent call last):"
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield redact(f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}')
    yield _summary(error)
    yield from (redact(str(note)) for note in getattr(error, "__notes__", ()))
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield textwrap.indent("\n".join(_traceback_lines(member, seen, depth + 1)), "  | ")
