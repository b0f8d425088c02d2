"""Pools by what is true of them, so that a run need not search the fleet."""

from collections.abc import Hashable, Mapping, Set
from typing import Generic, TypeVar

from hcp_controller.kube.objects import Key

Tag = TypeVar("Tag", bound=Hashable)
_NOBODY: Set[Key] = frozenset()


class Index(Generic[Tag]):
    def __init__(self) -> None:
        self._tags: dict[Key, tuple[Tag, ...]] = {}
        self._keys: dict[Tag, set[Key]] = {}

    def put(self, key: Key, tags: tuple[Tag, ...]) -> None:
        """In place of those that it had."""
        for tag in self._tags.pop(key, ()):
            if keys := self._keys.get(tag):
                keys.discard(key)
                if not keys:
                    del self._keys[tag]
        if tags:
            self._tags[key] = tags
            for tag in tags:
                self._keys.setdefault(tag, set()).add(key)

    def __getitem__(self, tag: Tag) -> Set[Key]:
        return self._keys.get(tag, _NOBODY)

    @property
    def groups(self) -> Mapping[Tag, Set[Key]]:
        """None of them is empty."""
        return self._keys


def keep_if(keys: set[Key], key: Key, condition: object) -> None:
    if condition:
        keys.add(key)
    else:
        keys.discard(key)
