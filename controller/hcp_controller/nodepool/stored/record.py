"""What all stored JSON shares.

Every later release must read what this one wrote. Add fields only with defaults; fields that we do
not know are carried along, so that a downgrade loses nothing either.

Records are frozen dataclasses. Change one with `dataclasses.replace`, whose fields mypy checks.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from functools import cache, reduce
from operator import getitem
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass
from pydantic_core import from_json, to_json

CONFIG = ConfigDict(
    alias_generator=to_camel, validate_by_name=True, extra="forbid", hide_input_in_errors=True
)
_CARRIED = "(carried)"  # in JSON, for a moment; no release has a field of that name
_UNKNOWN_FIELD = "unexpected_keyword_argument"


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Stored:
    # The fields of a later release. They are rare, and a record without any needs no Python to be read.
    carried: Annotated[dict[str, Any], Field(alias=_CARRIED)] = field(default_factory=dict)

    @classmethod
    def load(cls, text: str) -> Self:
        """Raises ValidationError."""
        record: Self
        try:
            record = _adapter(cls).validate_json(text, by_name=False)
        except ValidationError as refusal:
            errors = refusal.errors(include_input=False, include_url=False)
            if any(error["type"] != _UNKNOWN_FIELD for error in errors):
                raise
            data = _set_aside(from_json(text), [error["loc"] for error in errors])
            record = _adapter(cls).validate_python(data, by_name=False)
        return record

    def dump(self) -> str:
        text = _adapter(type(self)).dump_json(self, by_alias=True, exclude_defaults=True).decode()
        return to_json(_put_back(from_json(text))).decode() if _CARRIED in text else text


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _set_aside(data: Any, places: list[tuple[int | str, ...]]) -> Any:
    for *path, name in places:
        with suppress(LookupError, TypeError, AttributeError):  # it was under a key that came twice
            record = reduce(getitem, path, data)
            record.setdefault(_CARRIED, {})[name] = record.pop(name)
    return data


def _put_back(data: Any) -> Any:
    if isinstance(data, list):
        return [_put_back(item) for item in data]
    if not isinstance(data, dict):
        return data
    carried = data.pop(_CARRIED) if isinstance(data.get(_CARRIED), dict) else {}
    known = {name: _put_back(value) for name, value in data.items()}
    return known | {name: value for name, value in carried.items() if name not in known}
