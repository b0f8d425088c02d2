"""Label selectors in kubectl's syntax, evaluated in this process."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

_KEY = r"(?P<key>(?:[a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?)"
_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?)?", re.ASCII)
_FORMS = tuple(
    re.compile(form, re.ASCII)
    for form in (
        rf"(?P<operator>!?)\s*{_KEY}",
        rf"{_KEY}\s*(?P<operator>==|=|!=)(?P<values>[^,]*)",
        rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[^()]+)\)",
    )
)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


@dataclass(frozen=True, slots=True)
class _Requirement:
    key: str
    values: frozenset[str] | None  # None asks only whether the key is there
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated

    def __str__(self) -> str:
        if self.values is None:
            return f"!{self.key}" if self.negated else self.key
        if len(self.values) == 1:
            return f"{self.key}{'!=' if self.negated else '='}{min(self.values)}"
        return f"{self.key} {'notin' if self.negated else 'in'} ({','.join(sorted(self.values))})"


@dataclass(frozen=True, slots=True)
class Selector:
    """An empty selector matches everything, and is false."""

    requirements: tuple[_Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        terms = _COMMA_OUTSIDE_BRACKETS.split(text) if text.strip() else []
        return cls(tuple(_requirement(term.strip()) for term in terms))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def _requirement(term: str) -> _Requirement:
    for form in _FORMS:
        if match := form.fullmatch(term):
            listed = match.groupdict().get("values")
            values = None if listed is None else frozenset(value.strip() for value in listed.split(","))
            if all(_VALUE.fullmatch(value) for value in values or ()):
                return _Requirement(match["key"], values, match["operator"] in ("!", "!=", "notin"))
    raise ValueError(f"{term!r} is not like key=value, key!=value, key in (a,b), key or !key")
