"""What the stand-ins share: visiting each object of one kind, once or whenever it changes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import ClassVar

import anyio
from anyio.abc import TaskStatus

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict, KubeError, NotFound
from hcp_controller.kube.informer import Informer
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, is_deleting, key_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store

_RETRY_SECONDS = 0.2


class StandIn(ABC):
    kind: ClassVar[Kind]
    also_watches: ClassVar[tuple[Kind, ...]] = ()
    finalizes: ClassVar[bool] = False  # whether an object that is being deleted is visited too

    def __init__(self, client: Client) -> None:
        self.client = client
        self._store = Store(Source(self.kind))
        self._due: dict[Key, float] = {}
        self._woken = anyio.Event()
        self._is_visiting = False
        self.stores: list[Store] = []  # what `run` follows

    @property
    def is_busy(self) -> bool:
        """Whether `run` has a visit under way, or one that is due."""
        return self._is_visiting or any(due <= anyio.current_time() for due in self._due.values())

    @abstractmethod
    async def visit(self, obj: Obj) -> float | None:
        """Act on one object. Return a number of seconds to be called again after that long."""

    async def react(self, obj: Obj) -> float | None:
        """What `run` does where `step` would visit. A stand-in that takes its time overrides it."""
        return await self.visit(obj)

    def notice(self, obj: Obj, *, gone: bool = False) -> None:  # noqa: B027
        """Called for every version of an object that is seen, even one that is never visited."""

    def depends_on(self, key: Key, other: Key) -> bool:
        """Whether a change to `other`, of a kind in `also_watches`, calls for a visit to `key`."""
        return False

    def affected_by(self, other: Obj) -> list[Key]:
        """The objects that a change to `other` calls for a visit to. Only its metadata is known."""
        return [key for key in self._store if self.depends_on(key, key_of(other))]

    async def step(self, namespace: str = "", name: str = "") -> None:
        """Visit each object as it is now: all of them, those of a namespace, or just one."""
        for obj in await self._select(namespace, name):
            await self._step(obj)

    async def _select(self, namespace: str, name: str) -> list[Obj]:
        return await self.client.list(self.kind, namespace, fields=f"metadata.name={name}" if name else "")

    def _concerns(self, obj: Obj) -> bool:
        return self.finalizes or not is_deleting(obj)

    async def _step(self, obj: Obj | None) -> None:
        while obj is not None and self._concerns(obj):
            self.notice(obj)
            with suppress(Conflict):
                await self.visit(obj)
                return
            obj = await self.client.get(self.kind, *key_of(obj))

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Follow changes until cancelled. Counts as started once it has listed what exists."""
        others = [Store(Source(kind, metadata_only=True)) for kind in self.also_watches]
        self.stores = [self._store, *others]
        for store in others:
            store.subscribe(self._other_changed)
        unsubscribe = self._store.subscribe(self._changed)
        self._wake(self._store)
        try:
            async with anyio.create_task_group() as tasks:
                for store in self.stores:
                    informer = Informer(self.client, store)
                    await informer.fill()
                    tasks.start_soon(informer.run)
                task_status.started()
                await self._work()
        finally:
            unsubscribe()

    async def set_status(self, obj: Obj, status: Obj) -> None:
        """Raises `Conflict` if `obj` is out of date, so that nothing is said of a spec not yet seen."""
        version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
        await self.client.patch(self.kind, *key_of(obj), {"metadata": version, "status": status}, "status")

    def _changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is not None:
            self.notice(new)
            self._wake([key_of(new)])
        elif old is not None:
            self.notice(old, gone=True)

    def _other_changed(self, old: Obj | None, new: Obj | None) -> None:
        if changed := new or old:
            self._wake(self.affected_by(changed))

    def _wake(self, keys: Iterable[Key], after: float = 0) -> None:
        due = anyio.current_time() + after
        for key in keys:
            self._due[key] = min(due, self._due.get(key, due))
            self._woken.set()

    async def _work(self) -> None:
        while True:
            for key in [key for key, due in self._due.items() if due <= anyio.current_time()]:
                del self._due[key]
                if (again := await self._attempt(key)) is not None:
                    self._wake([key], again)
            self._woken = anyio.Event()
            with anyio.CancelScope(deadline=min(self._due.values(), default=float("inf"))):
                await self._woken.wait()

    async def _attempt(self, key: Key) -> float | None:
        obj = self._store.get(key)
        if obj is None or not self._concerns(obj):
            return None
        self._is_visiting = True
        try:
            return await self.react(obj)
        except KubeError as error:
            if error.transient or isinstance(error, NotFound):
                return _RETRY_SECONDS
            raise
        finally:
            self._is_visiting = False
