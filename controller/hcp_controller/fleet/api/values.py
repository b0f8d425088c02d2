"""The types of value that both kinds use."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from hcp_controller.fleet.api.window import Window
from hcp_controller.kube.duration import format_duration, parse_duration


class Spec(BaseModel):
    """What people write. Errors never quote it: a patch may hold a proxy's password."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        defer_build=True,
    )


def _duration(value: object) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _window(text: str) -> str:
    Window.parse(text)
    return text


def _amount(value: object) -> int | str:
    if isinstance(value, int) and not isinstance(value, bool) and value >= 0:
        return value
    digits = str(value).removesuffix("%")
    if digits != value and digits.isascii() and digits.isdecimal() and len(digits) < 4 and int(digits) <= 100:
        return str(value)
    raise ValueError("expected a whole number, or a percentage such as 10%")


Duration = Annotated[
    timedelta,
    PlainValidator(_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "maxLength": 40, "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$"}),
]
WindowText = Annotated[str, Field(max_length=200), AfterValidator(_window)]
Amount = Annotated[
    int | str,
    PlainValidator(_amount),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": "^(100|[0-9]{1,2})%$", "minimum": 0}),
]
Name = Annotated[
    str, Field(min_length=1, max_length=63, pattern=r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$")
]


def amount_of(amount: int | str, total: int) -> int:
    """A percentage is rounded down."""
    return amount if isinstance(amount, int) else total * int(amount.removesuffix("%")) // 100


class Requirement(Spec):
    key: str = Field(max_length=317, description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: tuple[str, ...] = Field((), description="For In and NotIn.")

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError("In and NotIn need values, and the others take none")
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


class LabelSelector(Spec):
    match_labels: dict[str, str] = Field({}, description="Labels that must all be there, with these values.")
    match_expressions: tuple[Requirement, ...] = Field(
        (), max_length=32, description="Tests that must all hold."
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = self.match_labels.items() <= labels.items()
        return has_labels and all(each.matches(labels) for each in self.match_expressions)


def everything() -> LabelSelector:
    return LabelSelector.model_construct()
