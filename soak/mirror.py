"""A client that reads from watches, as stock's own does, so that the stand-ins cost only their writes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from anyio.abc import TaskGroup

from hcp_controller.api import kinds
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import Conflict
from hcp_controller.kube.informer import Informer
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET, Kind
from hcp_controller.kube.objects import Key, Obj, key_of, labels_of, name_of
from hcp_controller.kube.selector import Selector
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store

_KINDS = (
    kinds.HOSTED_CLUSTER,
    kinds.NODE_POOL,
    kinds.MACHINE,
    kinds.MACHINE_DEPLOYMENT,
    kinds.MACHINE_SET,
    kinds.AGENT_MACHINE_TEMPLATE,
    CONFIG_MAP,
    SECRET,
    FLEET_ROLLOUT,
    ROLLOUT_POLICY,
)


class Mirror:
    """It is never older than a write of one of its clients."""

    def __init__(self) -> None:
        self.stores: Mapping[Kind, Store] = {kind: Store(Source(kind)) for kind in _KINDS}
        self.changes = 0
        for store in self.stores.values():
            store.subscribe(self._changed)

    async def follow(self, client: Client, tasks: TaskGroup) -> None:
        for store in self.stores.values():
            informer = Informer(client, store)
            await informer.fill()
            tasks.start_soon(informer.run)

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        return self.stores[kind].get(Key(namespace, name))

    def all(self, kind: Kind, namespace: str = "") -> Iterator[Obj]:
        store = self.stores[kind]
        for key in sorted(store):
            if namespace in ("", key.namespace) and (obj := store.get(key)):
                yield obj

    def everything(self) -> list[Obj]:
        return [{"kind": kind.name} | obj for kind in _KINDS for obj in self.all(kind)]

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        self.changes += 1


class MirrorClient(Client):
    def __init__(self, credentials: Credentials, mirror: Mirror) -> None:
        super().__init__(credentials)
        self._mirror = mirror

    async def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        if kind not in self._mirror.stores:
            return await super().get(kind, namespace, name)
        return self._mirror.get(kind, namespace, name)

    async def list(self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = "") -> list[Obj]:
        """Of fields, it knows only `metadata.name`."""
        selector, name = Selector.parse(labels), fields.removeprefix("metadata.name=")
        found = self._mirror.all(kind, namespace)
        return [obj for obj in found if name in ("", name_of(obj)) and selector.matches(labels_of(obj))]

    async def create(self, kind: Kind, obj: Obj, **options: Any) -> Obj:
        try:
            return self._keep(kind, await super().create(kind, obj, **options))
        except Conflict:
            await self._refresh(kind, key_of(obj))
            raise

    async def patch(
        self, kind: Kind, namespace: str, name: str, patch: Obj, subresource: str = "", **options: Any
    ) -> Obj:
        try:
            return self._keep(kind, await super().patch(kind, namespace, name, patch, subresource, **options))
        except Conflict:
            await self._refresh(kind, Key(namespace, name))
            raise

    async def delete(self, kind: Kind, namespace: str, name: str, *, uid: str | None = None) -> Obj | None:
        if kind not in self._mirror.stores:
            return await super().delete(kind, namespace, name, uid=uid)
        known = self._mirror.get(kind, namespace, name)
        if held := await super().delete(kind, namespace, name, uid=uid):
            return self._keep(kind, held)
        if known:
            self._mirror.stores[kind].deleted(key_of(known), known["metadata"]["uid"])
        return None

    async def _refresh(self, kind: Kind, key: Key) -> None:
        """The stand-ins try again at once after a conflict."""
        if current := await super().get(kind, *key):
            self._keep(kind, current)

    def _keep(self, kind: Kind, obj: Obj) -> Obj:
        with suppress(KeyError):
            self._mirror.stores[kind].wrote(obj)
        return obj
