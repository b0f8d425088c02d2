"""Checks a document against a Go type, as the decoder that stock reads it with would.

A shape is a `Scalar`, a dict of fields, a list of one shape, or a `MapOf`. Null fits every shape.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias


@dataclass(frozen=True, slots=True)
class Scalar:
    expected: str
    fits: Callable[[Any], bool]


@dataclass(frozen=True, slots=True)
class MapOf:
    values: Scalar


Shape: TypeAlias = "Scalar | MapOf | dict[str, Shape] | list[Shape]"

_QUANTITY = re.compile(r"[+-]?[0-9]*+\.?[0-9]*+(?:[KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:\d\d)", re.ASCII)
_FIELD = re.compile(r"\w{1,63}", re.ASCII)


def _integer(bits: int) -> Scalar:
    limit = 1 << (bits - 1)
    return Scalar(
        f"a whole number of {bits} bits", lambda value: type(value) is int and -limit <= value < limit
    )


def _is_quantity(value: Any) -> bool:
    if isinstance(value, str):
        return bool(value.strip() and _QUANTITY.fullmatch(value.strip(" ")))
    return type(value) in (int, float)


def _is_bytes(value: Any) -> bool:
    if isinstance(value, list):
        return all(type(item) is int and 0 <= item < 256 for item in value)
    return isinstance(value, str) and bool(_BASE64.fullmatch(value.replace("\r", "").replace("\n", "")))


def _is_time(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(_TIME.fullmatch(value) and datetime.fromisoformat(value))
    except ValueError:
        return False


ANYTHING = Scalar("anything", lambda value: True)
STRING = Scalar("a string", lambda value: isinstance(value, str))
BOOLEAN = Scalar("true or false", lambda value: isinstance(value, bool))
INT32, INT64 = _integer(32), _integer(64)
QUANTITY = Scalar("a quantity, such as 8G or 8Gi", _is_quantity)
BYTES = Scalar("base64", _is_bytes)
TIME = Scalar("an RFC 3339 time", _is_time)


def mismatch(document: Any, shape: Shape, *, strict: bool = False) -> str | None:
    """The first field that does not fit, never its value. `strict` also refuses unknown fields."""
    return next(_mismatches(document, shape, "", strict), None)


def _mismatches(value: Any, shape: Shape, path: str, strict: bool) -> Iterator[str]:
    if value is None:
        return
    if isinstance(shape, Scalar):
        if not shape.fits(value):
            yield f"{path} must be {shape.expected}"
    elif isinstance(shape, list):
        if not isinstance(value, list):
            yield f"{path} must be a list"
            return
        for index, item in enumerate(value):
            yield from _mismatches(item, shape[0], f"{path}[{index}]", strict)
    elif not isinstance(value, dict):
        yield f"{path} must be a mapping"
    elif isinstance(shape, MapOf):
        for item in value.values():
            yield from _mismatches(item, shape.values, f"each value of {path}", strict)
    else:
        yield from _field_mismatches(value, shape, f"{path}." if path else "", strict)


def _field_mismatches(
    value: dict[str, Any], fields: dict[str, Shape], path: str, strict: bool
) -> Iterator[str]:
    for field, item in value.items():
        if field in fields:
            yield from _mismatches(item, fields[field], path + field, strict)
        elif strict:
            yield f"{path}{field if _FIELD.fullmatch(field) else '(an invalid key)'} is not a known field"
