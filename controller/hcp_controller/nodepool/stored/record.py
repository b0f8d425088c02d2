"""What all stored JSON shares.

Every later release must read what this one wrote. Add fields only with defaults; fields that we do
not know are carried along, so that a downgrade loses nothing either.

Records are frozen dataclasses. Change one with `dataclasses.replace`, whose fields mypy checks.
"""

from dataclasses import field
from typing import Any, NamedTuple, Self

from pydantic import (
    ConfigDict,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationInfo,
    model_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass

CONFIG = ConfigDict(
    alias_generator=to_camel, validate_by_name=True, extra="forbid", hide_input_in_errors=True
)
_CARRIED = "carried"


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Stored:
    carried: dict[str, Any] = field(default_factory=dict)  # the fields of a later release

    @classmethod
    def load(cls, text: str) -> Self:
        """Raises ValidationError."""
        record: Self = _format(cls).adapter.validate_json(text, context=_CARRIED)
        return record

    def dump(self) -> str:
        return _format(type(self)).adapter.dump_json(self, by_alias=True, exclude_defaults=True).decode()

    @model_validator(mode="before")
    @classmethod
    def _set_aside_unknown_fields(cls, data: Any, info: ValidationInfo) -> Any:
        """Only in what is loaded. In our own code an unknown field is a mistake."""
        if info.context != _CARRIED or not isinstance(data, dict) or data.keys() <= _format(cls).names:
            return data
        known = {name: value for name, value in data.items() if name in _format(cls).names}
        return known | {_CARRIED: {name: value for name, value in data.items() if name not in known}}

    @model_serializer(mode="wrap")
    def _put_back_unknown_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = serialize(self)
        fields.pop(_CARRIED, None)
        return fields | self.carried


class _Format(NamedTuple):
    adapter: TypeAdapter[Any]
    names: frozenset[str]  # in JSON


_FORMATS: dict[Any, _Format] = {}


def _format(kind: Any) -> _Format:
    if kind not in _FORMATS:
        names = {info.alias or to_camel(name) for name, info in kind.__pydantic_fields__.items()}
        _FORMATS[kind] = _Format(TypeAdapter(kind), frozenset(names - {_CARRIED}))
    return _FORMATS[kind]
