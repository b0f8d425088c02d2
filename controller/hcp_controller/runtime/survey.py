"""A read-only look at a fleet, for the commands that preview and report."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import anyio

from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.stock import STOCK_SOURCES, Stock
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import ApiError, KubeError
from hcp_controller.kube.objects import Obj, is_deleting
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool import authority
from hcp_controller.nodepool.assessment import cluster_of, take_snapshot
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.release.catalog import Catalog
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.watching import Watches

_PATIENCE = 10.0  # for one request; a person is waiting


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

    async def snapshots(self, pools: Iterable[Obj]) -> list[Snapshot | Unusable]:
        """Once every release that they name has been looked up."""
        settings, pools = self.options.pool_settings(self.scope), list(pools)
        while True:
            taken = [await take_snapshot(self.view, pool, settings, self.catalog) for pool in pools]
            if all(
                isinstance(each, Unusable) or None not in (each.release, each.proxy_release) for each in taken
            ):
                return [
                    each
                    if isinstance(each, Unusable)
                    else replace(each, handed_over=authority.was_handed_over(each.raw))
                    for each in taken
                ]
            await anyio.sleep(0.1)

    async def in_contact(self) -> bool:
        return await _unreachable(self.client) is None

    def mode_of(self, snapshot: Snapshot) -> Mode:
        """Whose rules apply: `manage`, or stock's with or without `assist`."""
        if snapshot.handed_over:
            return Mode.MANAGE
        if self.options.mode:
            return Mode.MANAGE if self.options.mode is Mode.MANAGE else Mode.ASSIST
        assisted = isinstance(snapshot.state, State) and snapshot.state.assist is not None
        return Mode.ASSIST if assisted or self.stock.runs_node_pools(self.view) else Mode.MANAGE


async def _unreachable(client: Client) -> str | None:
    try:
        with anyio.fail_after(_PATIENCE):
            await client.request("GET", "/version")
    except TimeoutError:
        return f"the API server did not answer within {_PATIENCE:.0f} seconds"
    except KubeError as error:  # a refusal is an answer, and filling the stores explains it better
        return None if isinstance(error, ApiError) else str(error).removeprefix("request: ")
    return None


@asynccontextmanager
async def survey(
    options: SurveyOptions, sources: Iterable[Source], *, follow: bool = False
) -> AsyncIterator[Survey]:
    """With `follow` the stores stay current; without it nothing is watched."""
    credentials = await Credentials.load(options.kubeconfig, options.context)
    async with Client(credentials, may_write=lambda: False) as client, anyio.create_task_group() as tasks:
        if problem := await _unreachable(client):
            raise CannotRun(problem)
        cache = Cache(client, dict.fromkeys((*STOCK_SOURCES, *sources)))
        stock, watches = Stock(cache, warn=False), Watches(client, cache)
        await watches.fill()
        await cache.preload()
        if follow:
            watches.follow(tasks)
            await watches.confirm()
            tasks.start_soon(stock.run)
        yield Survey(
            options, client, cache, Catalog(options.release_finder.fetch, tasks, cache.announce), stock
        )
        tasks.cancel_scope.cancel()
