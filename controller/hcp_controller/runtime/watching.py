"""Fills every store at start-up, or says in one line why it cannot, and then keeps them current."""

import time
from collections.abc import Callable, Collection

import anyio
import structlog
from anyio.abc import TaskGroup

from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError, Forbidden, KubeError, NotFound
from hcp_controller.kube.informer import Informer
from hcp_controller.kube.source import Source
from hcp_controller.runtime.errors import CannotRun

log = structlog.get_logger()

# Long enough to ride out a hiccup. After that, a restart count says more than a silent wait.
_PATIENCE = 10.0


class Watches:
    def __init__(
        self,
        client: Client,
        cache: Cache,
        on_contact: Callable[[str], None] = lambda _: None,
        on_rewind: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_rewind = on_rewind
        self._client = client
        self._informers = {
            source: Informer(client, store, on_contact=on_contact, on_rewind=self._rewind)
            for source, store in cache.stores.items()
        }

    def _rewind(self) -> None:
        log.warning(
            "the API server's versions went back, as after a restore of etcd; listing everything anew"
        )
        for informer in self._informers.values():
            informer.distrust()
        self._on_rewind()

    async def fill(
        self, dispensable: Collection[Source] = (), on_filled: Callable[[Source], None] = lambda _: None
    ) -> set[Source]:
        """Returns those of `dispensable` that we may not list, which stay empty and are not followed."""
        failures: dict[Source, KubeError] = {}

        async def fill_one(source: Source) -> None:
            give_up = time.monotonic() + _PATIENCE
            while True:
                try:
                    await self._informers[source].fill()
                    return on_filled(source)
                except KubeError as error:
                    if not error.transient or time.monotonic() >= give_up:
                        failures[source] = error
                        return None
                    log.debug("cannot list yet", error=str(error))
                    await anyio.sleep(0.5)

        async with anyio.create_task_group() as tasks:
            for source in self._informers:
                tasks.start_soon(fill_one, source)
        refused = {source for source in dispensable if isinstance(failures.get(source), Forbidden)}
        for source in refused:
            del failures[source], self._informers[source]
        if failures:
            raise CannotRun(explain_failures(failures))
        return refused

    def follow(self, tasks: TaskGroup) -> None:
        for source, informer in self._informers.items():
            tasks.start_soon(informer.run, name=f"watch {source}")

    async def confirm(self) -> None:
        """After `follow`: refuse to run as a user who may list but not watch."""
        failures: dict[Source, KubeError] = {}
        with anyio.move_on_after(_PATIENCE):  # any other trouble is the informers' to retry
            for source, informer in self._informers.items():
                try:
                    await informer.confirm()
                except Forbidden as error:
                    failures[source] = error
        if failures:
            raise CannotRun(explain_failures(failures))

    async def recover(self) -> None:
        """Return once no store holds anything from before a restore of etcd."""
        for informer in self._informers.values():
            if informer.is_distrusted:
                await informer.catch_up()

    async def catch_up(self) -> None:
        """Return once every store holds what was written before this call."""
        async with anyio.create_task_group() as tasks:
            for informer in self._informers.values():
                tasks.start_soon(informer.catch_up)


def explain_failures(failures: dict[Source, KubeError], where: str = "all namespaces") -> str:
    def resources(cause: type[KubeError]) -> str:
        names = {source.kind.resource for source, error in failures.items() if isinstance(error, cause)}
        return ", ".join(sorted(names))

    if forbidden := resources(Forbidden):
        return f"forbidden: grant this user permission to list and watch {forbidden} in {where}"
    if missing := resources(NotFound):
        return f"missing CRDs, so this is no HyperShift management cluster: install {missing}"
    if any(isinstance(error, ApiError) and error.status == 401 for error in failures.values()):
        return "unauthorized: the API server refuses our credentials, which may have expired"
    return str(next(iter(failures.values())))
