"""What a reconciler reads through, and the index that wakes it when any of that changes.

Hand-written mappings from "this changed" to "reconcile that" miss a change as soon as someone reads
one more object and forgets its mapping. Here the read itself enters the index, so the two cannot
drift apart. Reading something absent counts too: its arrival wakes the reader.
"""

from collections.abc import Callable, Collection
from typing import TypeVar

from hcp_controller.kube.cache import Cache, Topic
from hcp_controller.kube.objects import Key, Obj
from hcp_controller.kube.offload import Turn, is_costly, on_thread
from hcp_controller.kube.source import Source

T = TypeVar("T")


class View:
    """One pass's access to the stores."""

    def __init__(
        self, cache: Cache, on_read: Callable[[Topic], None] = lambda topic: None, turn: Turn | None = None
    ) -> None:
        self._cache = cache
        self._turn = turn  # to use a thread; None where nobody else is kept waiting
        # Call this directly to be woken by a topic that is not in any store.
        self.follow = on_read

    def get(self, source: Source, namespace: str, name: str) -> Obj | None:
        key = Key(namespace, name)
        self.follow((source, key))
        return self._cache.stores[source].get(key)

    def api_version(self, source: Source) -> str:
        """The version that the source is read in, and so the one to make its objects in."""
        return self._cache.stores[source].kind.api_version

    def find(self, source: Source, index: str, value: str) -> list[Obj]:
        """The objects with this index value, in name order."""
        self.follow((source, index, value))
        return self._cache.stores[source].find(index, value)

    async def load(self, source: Source, namespace: str, name: str, *, fresh: bool = False) -> Obj | None:
        """The whole object, for a source that watches only metadata. `fresh` asks the server."""
        key = Key(namespace, name)
        self.follow((source, key))
        return await self._cache.load(source, key, fresh=fresh)

    def derive(self, source: Source, obj: Obj, compute: Callable[[Obj], T]) -> T:
        """`compute(obj)`, shared by all readers of this version. `compute` must be a constant."""
        return self._cache.stores[source].derive(obj, compute)

    async def parse(
        self, source: Source, obj: Obj, compute: Callable[[Obj], T], *, costly: bool = False
    ) -> T:
        """As `derive`, for the data of a ConfigMap or Secret. Costly work leaves the event loop.

        `costly` is for data whose size does not show it.
        """
        store = self._cache.stores[source]
        if self._turn is None or store.has_derived(obj, compute) or not (costly or is_costly(obj)):
            return store.derive(obj, compute)
        async with self._turn():
            if store.has_derived(obj, compute):  # by the pass before this one
                return store.derive(obj, compute)
            result = await on_thread(compute, obj)
            store.keep_derived(obj, compute, result)
            return result


class _Subscription:
    """The readers of a topic. It holds the topic too, so that they can all keep the same instance."""

    __slots__ = ("keys", "topic")

    def __init__(self, topic: Topic, first: Key) -> None:
        self.topic = topic
        self.keys: tuple[Key, ...] | set[Key] = (first,)  # most never get a second, and a set is large

    def add(self, key: Key) -> None:
        if isinstance(self.keys, set):
            self.keys.add(key)
        elif key not in self.keys:
            self.keys = {*self.keys, key}

    def discard(self, key: Key) -> None:
        if isinstance(self.keys, set):
            self.keys.discard(key)
        elif key in self.keys:
            self.keys = ()


class Readers:
    """Which keys of one controller read which topics."""

    def __init__(self) -> None:
        self._readers: dict[Topic, _Subscription] = {}
        self._topics: dict[Key, tuple[Topic, ...]] = {}

    def of(self, topic: Topic) -> Collection[Key]:
        readers = self._readers.get(topic)
        return set(readers.keys) if readers else ()

    def add(self, key: Key, topic: Topic) -> Topic:
        """Called at the moment of reading, so that a change during the pass is not missed."""
        readers = self._readers.get(topic)
        if readers is None:
            readers = self._readers[topic] = _Subscription(topic, key)
        else:
            readers.add(key)
        return readers.topic

    def settle(self, key: Key, read: set[Topic], *, complete: bool) -> list[Topic]:
        """End a pass, and return the topics that nobody reads any more.

        A pass that broke off says nothing about what it did not get to, so the old topics stay.
        """
        before = self._topics.pop(key, ())
        if not complete:
            read = read.union(before)
        if read:
            self._topics[key] = tuple(read)
        unread = []
        for topic in before:
            if topic not in read:
                self._readers[topic].discard(key)
                if not self._readers[topic].keys:
                    del self._readers[topic]
                    unread.append(topic)
        return unread
