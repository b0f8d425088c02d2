"""A mapping that never changes, of which a changed copy is cheap to make and to compare with the original."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from math import isqrt
from typing import Any, TypeVar

from hcp_controller.kube.objects import Key

V = TypeVar("V")


class Table(Mapping[Key, V]):
    """Copies share a large `base`, and each has its few `recent` changes, in which None is a removal.

    A line of copies also shares a log of the keys that were changed, and each knows its place in it.
    """

    __slots__ = ("_base", "_length", "_log", "_place", "_recent")

    def __init__(self, items: Mapping[Key, V] | None = None) -> None:
        self._base: dict[Key, V] = dict(items.items()) if items else {}
        self._recent: dict[Key, V | None] = {}
        self._length = len(self._base)
        self._log: list[Key] = []
        self._place = 0

    @staticmethod
    def of(items: Mapping[Key, V]) -> "Table[V]":
        return items if isinstance(items, Table) else Table(items)

    def updated(self, changes: Mapping[Key, V | None]) -> "Table[V]":
        """None removes a key."""
        changes = {key: value for key, value in changes.items() if self.get(key) is not value}
        if not changes:
            return self
        new: Table[V] = Table()
        new._base, new._recent = self._base, self._recent | changes
        new._length = self._length + sum((each is not None) - (key in self) for key, each in changes.items())
        if len(new._recent) > isqrt(self._length):
            new._base, new._recent = new._whole(), {}
        if self._place == len(self._log) <= 4 * self._length:  # else it is a branch, or the log is too long
            self._log += changes
            new._log, new._place = self._log, len(self._log)
        return new

    def differences(self, other: "Table[V]") -> set[Key]:
        """The keys for which the two do not have the very same object."""
        if self._log is other._log:
            first, last = sorted((self._place, other._place))
            return {key for key in self._log[first:last] if self.get(key) is not other.get(key)}
        ours, theirs = self._whole(), other._whole()
        return {key for key, value in ours.items() if theirs.get(key) is not value} | (theirs.keys() - ours)

    def _whole(self) -> dict[Key, V]:
        if not self._recent:
            return self._base
        whole = self._base.copy()
        for key, value in self._recent.items():
            if value is None:
                whole.pop(key, None)
            else:
                whole[key] = value
        return whole

    def get(self, key: Key, default: Any = None) -> V | None:  # type: ignore[override]
        value = self._recent[key] if key in self._recent else self._base.get(key)
        return default if value is None else value

    def __getitem__(self, key: Key) -> V:
        value = self._recent[key] if key in self._recent else self._base[key]
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self._recent[key] is not None if key in self._recent else key in self._base

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Key]:
        return iter(self._whole())

    def keys(self) -> KeysView[Key]:
        return self._whole().keys()

    def values(self) -> ValuesView[V]:
        return self._whole().values()

    def items(self) -> ItemsView[Key, V]:
        return self._whole().items()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Table):
            return all(self.get(key) == other.get(key) for key in self.differences(other))
        return self._whole() == other

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"Table({self._whole()!r})"
