"""A read-only look at a fleet, for the commands that preview and report."""

import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

import anyio

from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.sources import CONFIG_MAPS, SECRETS
from hcp_controller.api.stock import OPERATOR_LEASES, STOCK_SOURCES, Stock
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import ApiError, KubeError
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig, is_deleting, key_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool import authority
from hcp_controller.nodepool.assessment import cluster_of, take_snapshot
from hcp_controller.nodepool.snapshot import PoolSettings, Snapshot
from hcp_controller.nodepool.sources import MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINES, NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import STATE
from hcp_controller.release.catalog import Catalog
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.focus import ESSENTIAL, Focus
from hcp_controller.runtime.leases import LEASE_SOURCES, Controller, controllers_in, in_charge
from hcp_controller.runtime.notice import PUBLISHED
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.patience import Patience
from hcp_controller.runtime.reading import LenientCache, Reading

NOT_VISIBLE = "NotVisible"  # the reason of an `Unusable` that says nothing against the pool

_PATIENCE = 10.0  # for one request; a person is waiting
_SNAPSHOTS_AT_ONCE = 16
_NO_ANSWER = "its registry has not answered in time"
# Without one of these a pool looks broken or empty. Without Secrets it only looks as if it had no token.
_BASIS_OF_A_SNAPSHOT = frozenset({CONFIG_MAPS, MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINES})
# A command's selector says which clusters to show, and a controller's which ones it runs.
_INHERITED = frozenset(PUBLISHED) & SurveyOptions.model_fields.keys() - {"cluster_selector"}


@dataclass(frozen=True, slots=True)
class Survey:
    options: SurveyOptions  # as the user gave them; see `options_for`
    client: Client
    cache: Cache
    catalog: Catalog
    stock: Stock
    reading: Reading | None = None  # None for stores that somebody else has filled, with everything
    patience: Patience = field(default_factory=Patience)
    on_progress: Callable[[str], None] = lambda text: None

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
        """Those of the clusters that have been read, and that the user's selector matches."""
        read = filter(self._has_read_pool, self.all(NODE_POOLS))
        return [pool for pool in read if self.scope.includes(cluster_of(self.view, pool))]

    # How much is known.

    @property
    def is_whole(self) -> bool:
        """If not, the stores hold the clusters and pools of some namespaces, and more of only some."""
        return self.reading is None or self.reading.clusters is None

    def has_read(self, cluster: Key) -> bool:
        return self.reading is None or self.reading.clusters is None or cluster in self.reading.clusters

    async def widen(self, focus: Focus | None = None) -> bool:
        """Read that too, or the whole fleet. False if the user may not, and then nothing has changed."""
        return self.reading is None or await self.reading.widen(focus or Focus())

    @property
    def unseen(self) -> frozenset[Source]:
        """What the user may not read, here or there. That a store lacks an object then proves nothing."""
        return self.reading.unseen if self.reading else frozenset()

    @property
    def blind_spot(self) -> str:
        """Empty unless something is unseen without which it is unknown what nodes trust, or would get."""
        return refusal(self.unseen & {SECRETS, *_BASIS_OF_A_SNAPSHOT})

    async def in_contact(self) -> bool:
        return not (self.reading and self.reading.is_stale) and await _unreachable(self.client) is None

    # The controllers, and their settings.

    @property
    def controllers(self) -> list[Controller]:
        """Live or not. One that runs with --no-leader-elect has no Lease, and is not among them."""
        return controllers_in(self.cache, self.reading.as_of if self.reading else datetime.now(UTC))

    def controller_of(self, cluster: Obj | None) -> Controller | None:
        return next(iter(in_charge(self.controllers, cluster)), None)

    def controller_of_pool(self, pool: Obj) -> Controller | None:
        """Its cluster's, unless it has been handed over to another."""
        candidates = in_charge(self.controllers, cluster_of(self.view, pool))
        if authority.was_handed_over(pool):
            candidates.sort(key=lambda each: not (each.settings and each.settings.scope.takes_pools))
        return next(iter(candidates), None)

    def controller_of_shard(self, shard: str) -> Controller | None:
        """The one that acts on a FleetRollout with this `spec.shard`."""
        rollout = {"spec": {"shard": shard}}
        live = (each for each in self.controllers if each.is_live)
        return next((each for each in live if each.settings and each.settings.shard.acts_on(rollout)), None)

    def options_for(self, cluster: Obj | None) -> SurveyOptions:
        return self.options_of(self.controller_of(cluster))

    def options_of(self, controller: Controller | None) -> SurveyOptions:
        """What the user has set, and for the rest what the controller has published."""
        if controller is None or controller.settings is None:
            return self.options
        unset = _INHERITED - self.options.model_fields_set
        return self.options.model_copy(update={name: getattr(controller.settings, name) for name in unset})

    def mode_of(self, snapshot: Snapshot) -> Mode:
        return self._mode_of(snapshot.raw)

    def _mode_of(self, pool: Obj) -> Mode:
        mode = self.options.mode
        if mode is None and (controller := self.controller_of_pool(pool)):
            stands_back = controller.mode is Mode.MANAGE and self.stock.runs_node_pools(self.view)
            mode = Mode.OBSERVE if stands_back else controller.mode
        if mode is None and STATE not in annotations_of(pool) and OPERATOR_LEASES in self.unseen:
            mode = Mode.ASSIST  # nothing shows that stock is gone
        return authority.presumed_mode(self.view, pool, mode, self.stock)

    # The pools.

    async def snapshots(
        self, pools: Iterable[Obj], patience: float = math.inf, *, whole: bool = True
    ) -> list[Snapshot | Unusable]:
        """Once their releases are looked up, or their registries are silent, or after `patience` seconds.

        Unless `whole`, each has only what the controller would gather for it.
        """
        pools = list(pools)
        taken = await self._side_by_side(pools, whole=whole)
        give_up = anyio.current_time() + patience
        while awaited := [index for index, each in enumerate(taken) if self._awaits_release(each)]:
            if anyio.current_time() >= give_up:
                break
            await anyio.sleep(0.1)
            for index in awaited:
                taken[index] = await self._snapshot(pools[index], whole=whole)
        if hidden := refusal(self.unseen & _BASIS_OF_A_SNAPSHOT):
            return [Unusable(hidden, NOT_VISIBLE) for _ in pools]
        return [each if isinstance(each, Unusable) else _as_far_as_known(each) for each in taken]

    async def release(self, image: str, pull_secret: bytes) -> Release | ReleaseError:
        while (answer := self.catalog.lookup(self.view, image, pull_secret)) is None:
            if not self.patience.lasts_for(image):
                return ReleaseError(_NO_ANSWER)
            await anyio.sleep(0.1)
        return answer

    async def _side_by_side(self, pools: list[Obj], *, whole: bool) -> list[Snapshot | Unusable]:
        """Most of a snapshot's time is the wait for its token."""
        taken: dict[int, Snapshot | Unusable] = {}
        remaining = enumerate(pools)

        async def take() -> None:
            for index, pool in remaining:
                taken[index] = await self._snapshot(pool, whole=whole)
                self.on_progress(f"Reading pools: {len(taken)} of {len(pools)}")

        async with anyio.create_task_group() as tasks:
            for _ in range(min(len(pools), _SNAPSHOTS_AT_ONCE)):
                tasks.start_soon(take)
        return [taken[index] for index in range(len(pools))]

    async def _snapshot(self, pool: Obj, *, whole: bool) -> Snapshot | Unusable:
        if not self._has_read_pool(pool):
            return Unusable("its cluster was not asked about, and has not been read", NOT_VISIBLE)
        whole = whole or self._mode_of(pool) is Mode.MANAGE
        return await take_snapshot(self.view, pool, self._pool_settings(pool), self.catalog, whole=whole)

    def _has_read_pool(self, pool: Obj) -> bool:
        return self.has_read(Key(key_of(pool).namespace, dig(pool, "spec", "clusterName", default="")))

    def _pool_settings(self, pool: Obj) -> PoolSettings:
        controller = self.controller_of_pool(pool)
        options = self.options_of(controller)
        settings = options.pool_settings(replace(self.scope, managed_service=options.managed_service))
        if controller and controller.settings and controller.mode is Mode.ASSIST:
            return replace(settings, marker_place=controller.settings.marker)
        return settings

    def _awaits_release(self, snapshot: Snapshot | Unusable) -> bool:
        if isinstance(snapshot, Unusable):
            return False
        spec = snapshot.cluster.spec
        if snapshot.release is None:
            return self.patience.lasts_for(snapshot.pool.spec.release.image)
        of_proxy = spec.control_plane_release.image or spec.release.image
        return snapshot.proxy_release is None and self.patience.lasts_for(of_proxy)


def refusal(sources: Iterable[Source]) -> str:
    """Such as "you may not read secrets". Empty for none."""
    resources = ", ".join(sorted({source.kind.resource for source in sources}))
    return resources and f"you may not read {resources}"


def _as_far_as_known(snapshot: Snapshot) -> Snapshot:
    slow = ReleaseError(_NO_ANSWER)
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


async def _fetch(fleet: Survey, image: str, pull_secret: bytes) -> Release:
    """A release is the same from wherever it is read, so any controller's mirror for it will do."""
    choices = (fleet.options_of(each) for each in fleet.controllers if each.is_live)
    options = next((each for each in choices if each.registry_overrides.apply(image) != image), fleet.options)
    finder = replace(options.release_finder, client=fleet.client, on_data=partial(fleet.patience.hear, image))
    return await finder.fetch(image, pull_secret)


@asynccontextmanager
async def survey(
    options: SurveyOptions,
    sources: Iterable[Source],
    *,
    follow: bool = False,
    focus: Focus | None = None,
    every_pool: bool = False,
    on_progress: Callable[[str], None] = lambda text: None,
) -> AsyncIterator[Survey]:
    """Only with `follow` is anything watched. See `Reading` for `every_pool`."""
    credentials = await Credentials.load(options.kubeconfig, options.context)
    async with Client(credentials, may_write=lambda: False) as client, anyio.create_task_group() as tasks:
        if problem := await _unreachable(client):
            raise CannotRun(problem)
        cache = LenientCache(client, dict.fromkeys((*ESSENTIAL, *STOCK_SOURCES, *LEASE_SOURCES, *sources)))
        stock, reading = (
            Stock(cache, warn=False),
            Reading(client, cache, tasks, follow=follow, every_pool=every_pool),
        )
        catalog = Catalog(lambda image, secret: _fetch(fleet, image, secret), tasks, cache.announce)
        fleet: Survey = Survey(options, client, cache, catalog, stock, reading, on_progress=on_progress)
        on_progress("Listing clusters, pools and machines")
        await reading.start(focus or Focus())
        if follow:
            tasks.start_soon(stock.run)
        yield fleet
        tasks.cancel_scope.cancel()
