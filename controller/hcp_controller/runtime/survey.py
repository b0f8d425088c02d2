"""A read-only look at a fleet, for the commands that preview and report."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import anyio

from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.stock import STOCK_SOURCES, Stock
from hcp_controller.fleet.api.kinds import SOURCES as FLEET_SOURCES
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import ApiError, Forbidden, KubeError, NotFound
from hcp_controller.kube.objects import Obj, is_deleting
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool import authority
from hcp_controller.nodepool.assessment import cluster_of, take_snapshot
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.catalog import Catalog
from hcp_controller.release.model import ReleaseError
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.watching import Watches

_PATIENCE = 10.0  # for one request; a person is waiting
_REGISTRY_PATIENCE = 120.0  # a release image's layers can take a while


@dataclass(frozen=True, slots=True)
class Survey:
    options: SurveyOptions
    client: Client
    cache: Cache
    catalog: Catalog
    stock: Stock

    @property
    def view(self) -> View:
        return View(self.cache)

    @property
    def scope(self) -> Scope:
        return Scope(Mode.OBSERVE, self.options.cluster_selector, self.options.managed_service)

    def all(self, source: Source) -> list[Obj]:
        store = self.cache.stores[source]
        return [obj for key in sorted(store) if (obj := store.get(key)) and not is_deleting(obj)]

    def pools(self) -> list[Obj]:
        return [pool for pool in self.all(NODE_POOLS) if self.scope.includes(cluster_of(self.view, pool))]

    async def snapshots(
        self, pools: Iterable[Obj], patience: float = _REGISTRY_PATIENCE
    ) -> list[Snapshot | Unusable]:
        """Once their releases are looked up. After `patience` seconds the rest count as unreadable."""
        settings, pools = self.options.pool_settings(self.scope), list(pools)
        taken = [await take_snapshot(self.view, pool, settings, self.catalog) for pool in pools]
        give_up = anyio.current_time() + patience
        while any(map(_lacks_release, taken)) and anyio.current_time() < give_up:
            await anyio.sleep(0.1)
            taken = [
                await take_snapshot(self.view, pool, settings, self.catalog) if _lacks_release(last) else last
                for pool, last in zip(pools, taken, strict=True)
            ]
        return [each if isinstance(each, Unusable) else _as_far_as_known(each) for each in taken]

    async def in_contact(self) -> bool:
        return await _unreachable(self.client) is None

    def mode_of(self, snapshot: Snapshot) -> Mode:
        return authority.presumed_mode(self.view, snapshot.raw, self.options.mode, self.stock)


def _lacks_release(snapshot: Snapshot | Unusable) -> bool:
    return isinstance(snapshot, Snapshot) and None in (snapshot.release, snapshot.proxy_release)


def _as_far_as_known(snapshot: Snapshot) -> Snapshot:
    slow = ReleaseError("its registry has not answered in time")
    return replace(
        snapshot,
        release=snapshot.release or slow,
        proxy_release=snapshot.proxy_release or slow,
        handed_over=authority.was_handed_over(snapshot.raw),
    )


async def _unreachable(client: Client) -> str | None:
    try:
        with anyio.fail_after(_PATIENCE):
            await client.request("GET", "/version")
    except TimeoutError:
        return f"the API server did not answer within {_PATIENCE:.0f} seconds"
    except KubeError as error:  # a refusal is an answer, and filling the stores explains it better
        return None if isinstance(error, ApiError) else str(error).removeprefix("request: ")
    return None


async def _may_read_rollouts(client: Client) -> bool:
    """A user whose role predates the two kinds still gets an answer, without them."""
    try:
        for source in FLEET_SOURCES:
            await client.request("GET", source.kind.path(), query={"limit": "1"})
    except (Forbidden, NotFound):
        return False
    return True


@asynccontextmanager
async def survey(
    options: SurveyOptions, sources: Iterable[Source], *, follow: bool = False
) -> AsyncIterator[Survey]:
    """With `follow` the stores stay current; without it nothing is watched."""
    credentials = await Credentials.load(options.kubeconfig, options.context)
    async with Client(credentials, may_write=lambda: False) as client, anyio.create_task_group() as tasks:
        if problem := await _unreachable(client):
            raise CannotRun(problem)
        wanted = [*STOCK_SOURCES, *sources]
        if set(FLEET_SOURCES) <= set(wanted) and not await _may_read_rollouts(client):
            wanted = [source for source in wanted if source not in FLEET_SOURCES]
        cache = Cache(client, dict.fromkeys(wanted))
        stock, watches = Stock(cache, warn=False), Watches(client, cache)
        await watches.fill()
        await cache.preload()
        if follow:
            watches.follow(tasks)
            await watches.confirm()
            tasks.start_soon(stock.run)
        finder = replace(options.release_finder, client=client)
        yield Survey(options, client, cache, Catalog(finder.fetch, tasks, cache.announce), stock)
        tasks.cancel_scope.cancel()
