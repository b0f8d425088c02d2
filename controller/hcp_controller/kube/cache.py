"""All stores together, and the one way in which they announce changes: by topic.

A topic is anything a reconciler can read: one object, one value of an index, or something outside
the API such as a release lookup.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial

import anyio

from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, key_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store

Topic = Hashable  # (source, key), (source, index, value), or a value of the announcer's choosing


class Cache:
    def __init__(self, client: Client, sources: Iterable[Source]) -> None:
        self._client = client
        self.stores = {source: Store(source) for source in sources}
        self._by_resource: dict[str, list[Store]] = {}
        self._listeners: list[Callable[[Topic], None]] = []
        self._fetching: dict[tuple[Source, Key], anyio.Event] = {}
        for source, store in self.stores.items():
            self._by_resource.setdefault(source.kind.resource, []).append(store)
            store.subscribe(partial(self._changed, store))

    def subscribe(self, listener: Callable[[Topic], None]) -> Callable[[], None]:
        """Call `listener` with each topic that changes, until the returned function is called."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def announce(self, topic: Topic) -> None:
        for listener in self._listeners:
            listener(topic)

    async def load(self, source: Source, key: Key, *, fresh: bool = False) -> Obj | None:
        """The whole of an object whose metadata is watched. One request serves all who wait for it."""
        store = self.stores[source]
        while fetching := self._fetching.get((source, key)):
            await fetching.wait()
        if not fresh and (store.get(key) is None or store.body(key) is not None):
            return store.body(key)
        self._fetching[source, key] = anyio.Event()
        try:
            obj = await self._client.get(source.kind, *key)
        finally:
            self._fetching.pop((source, key)).set()
        if obj is not None:
            store.keep_body(obj)
        return obj and (store.body(key) or obj)  # a write may have overtaken the read

    async def refresh(self, source: Source, key: Key) -> None:
        """Bring one object up to date without waiting for its watch."""
        if obj := await self._client.get(self.stores[source].kind, *key):
            self.stores[source].wrote(obj)

    async def ask(self, source: Source, key: Key) -> Obj | None:
        """The server's word on one object, which the store takes in too. It needs only the right to list."""
        found = await self._client.list(
            self.stores[source].kind, key.namespace, fields=f"metadata.name={key.name}"
        )
        for obj in found:
            self.stores[source].wrote(obj)
        return found[0] if found else None

    async def preload(self, skip: Collection[Source] = ()) -> None:
        for source, store in self.stores.items():
            if source.preload and source not in skip:
                async for page in self._client.pages(source.kind, labels=source.preload):
                    for obj in page["items"]:
                        store.keep_body(obj)

    def release(self, topic: Topic) -> None:
        """Nobody reads this topic any more, so a body loaded for it can go."""
        match topic:
            case (Source() as source, Key() as key):
                self.stores[source].drop_body(key)

    def wrote(self, kind: Kind, obj: Obj) -> None:
        for store in self._by_resource.get(kind.resource, ()):
            if store.source.metadata_only:
                store.keep_body(obj)
            elif store.kind == kind:
                store.wrote(obj)

    def deleted(self, kind: Kind, key: Key, uid: str) -> None:
        for store in self._by_resource.get(kind.resource, ()):
            store.deleted(key, uid)

    def _changed(self, store: Store, old: Obj | None, new: Obj | None) -> None:
        if not self._listeners:  # as while the stores are first filled
            return
        source = store.source
        self.announce((source, key_of(new or old or {})))
        for index in source.indexes:
            for value in store.index_values(index, old) | store.index_values(index, new):
                self.announce((source, index, value))
