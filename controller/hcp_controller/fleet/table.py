"""A mapping that never changes, of which a changed copy is cheap to make and to compare with the original."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, TypeVar

from hcp_controller.kube.objects import Key

V = TypeVar("V")

_SHORTEST_LOG = 64


class Table(Mapping[Key, V]):
    """A line of copies shares one dictionary, `latest`, which holds what the newest of them does.

    They also share a log of each change to it, with the value from before. An older copy finds its own
    values there, after its place. So a change takes the same time however large the table is.
    Only the newest copy keeps its keys in the order in which they came.
    """

    __slots__ = ("_earlier", "_latest", "_length", "_log", "_place", "_read")

    def __init__(self, items: Mapping[Key, V] | None = None) -> None:
        self._latest: dict[Key, V] = dict(items.items()) if items else {}
        self._log: list[tuple[Key, V | None]] = []
        self._length = len(self._latest)
        self._place = 0
        # Our values where `latest` has moved on, as far as we have read the log. None is for an absent key.
        self._earlier: dict[Key, V | None] = {}
        self._read = 0

    @staticmethod
    def of(items: Mapping[Key, V]) -> "Table[V]":
        return items if isinstance(items, Table) else Table(items)

    def updated(self, changes: Mapping[Key, V | None]) -> "Table[V]":
        """None removes a key."""
        changes = {key: value for key, value in changes.items() if self.get(key) is not value}
        if not changes:
            return self
        new = self._successor()
        new._log += [(key, new._latest.get(key)) for key in changes]
        _change(new._latest, changes)
        new._length = len(new._latest)
        new._place = new._read = len(new._log)
        return new

    def _successor(self) -> "Table[V]":
        """A branch begins a line of its own. So does one with a long log, which keeps old values alive."""
        is_newest = self._place == len(self._log)
        if not is_newest or self._place > max(self._length // 2, _SHORTEST_LOG):
            return Table(self)
        new: Table[V] = Table()
        new._latest, new._log = self._latest, self._log
        return new

    def differences(self, other: "Table[V]") -> set[Key]:
        """The keys for which the two do not have the very same object."""
        if self._log is other._log:
            first, last = sorted((self._place, other._place))
            return {key for key, _ in self._log[first:last] if self.get(key) is not other.get(key)}
        ours, theirs = self._whole(), other._whole()
        return {key for key, value in ours.items() if theirs.get(key) is not value} | (theirs.keys() - ours)

    def _read_log(self) -> None:
        for key, before in self._log[self._read :]:
            self._earlier.setdefault(key, before)
        self._read = len(self._log)

    def _whole(self) -> dict[Key, V]:
        """A copy, so that a newer table can be made while this one is iterated."""
        self._read_log()
        whole = self._latest.copy()
        _change(whole, self._earlier)
        return whole

    def get(self, key: Key, default: Any = None) -> V | None:  # type: ignore[override]
        if self._read < len(self._log):
            self._read_log()
        value = self._earlier[key] if key in self._earlier else self._latest.get(key)
        return default if value is None else value

    def __getitem__(self, key: Key) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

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


def _change(items: dict[Key, V], changes: Mapping[Key, V | None]) -> None:
    for key, value in changes.items():
        if value is None:
            items.pop(key, None)
        else:
            items[key] = value
