"""The pools that an answer rests on: those asked about, those with their bundles, and those in their way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.objects import Key, Obj, is_deleting, key_of
from hcp_controller.nodepool.assessment import asking, assess, facts, unreadable_facts
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.report.pools import PoolView, cluster_key, deleted_pools, look_at, view_of
from hcp_controller.report.queue import Queue
from hcp_controller.report.schedules import fleets_of
from hcp_controller.report.selection import Selection, bundles_named_by
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.survey import Survey

_REGISTRY_PATIENCE = 5.0  # a release says little about what a pool is waiting for
_FEW_CLUSTERS = 10  # as many as are read, unasked, because they share a bundle


@dataclass(frozen=True, slots=True)
class Outlook:
    pools: Mapping[Key, PoolView]
    selected: frozenset[Key]
    queue: Queue


async def look_ahead(survey: Survey, selection: Selection, now: datetime) -> Outlook:
    """It reads no more of the fleet than the selected pools depend on."""
    chosen = filter(selection.has_pool, _all_pools(survey))
    pools = {pool.key: pool for pool in await look_at(survey, chosen, now, _REGISTRY_PATIENCE)}
    selected = frozenset(pools)
    is_paced = any(map(_is_paced, pools.values())) and await survey.widen()
    sharers = _sharers(survey, selection)
    unread = [key for key in sharers if not survey.has_read(key)]
    if len(unread) <= _FEW_CLUSTERS or any(map(_saw_an_addition, pools.values())):
        for focus in _covering(unread):
            await survey.widen(focus)
    others = (
        raw
        for raw in _all_pools(survey)
        if key_of(raw) not in pools and survey.has_read(cluster_key(raw))
        if is_paced or cluster_key(raw) in sharers
    )
    pools |= {pool.key: pool for pool in await look_at(survey, others, now)}
    if not is_paced:
        return Outlook(pools, selected, Queue())
    found = [await _facts(survey, pool, now) for pool in pools.values() if not is_deleting(pool.raw)]
    queue = Queue.of(fleets_of(survey, filter(None, found)), now)
    for key, pool in pools.items():
        if isinstance(pool.snapshot, Snapshot) and pool.progress.changed:
            pools[key] = view_of(survey, pool.snapshot, queue.turns.get(key, Turn()), now)
    return Outlook(pools, selected, queue)


def _all_pools(survey: Survey) -> list[Obj]:
    return [*survey.all(NODE_POOLS), *deleted_pools(survey)]


def _is_paced(pool: PoolView) -> bool:
    """Whether it may wait for others, or they for it."""
    return bool(pool.progress.changed) or pool.position.is_replacing


def _saw_an_addition(pool: PoolView) -> bool:
    """Only then may an old CA go, and that depends on every cluster that names the bundle."""
    return pool.knowledge is not None and any(each.added for each in pool.knowledge.evidence.copied.values())


def _sharers(survey: Survey, selection: Selection) -> set[Key]:
    """Clusters outside a selector can share a bundle with those inside it."""
    bundles = {key for raw in selection.clusters.values() for key in bundles_named_by(raw)}
    everyone = survey.all(HOSTED_CLUSTERS)
    return {key_of(raw) for raw in everyone if not bundles.isdisjoint(bundles_named_by(raw))}


def _covering(clusters: list[Key]) -> Iterable[Focus]:
    if len(clusters) <= _FEW_CLUSTERS:
        return [Focus(*key) for key in clusters]
    return [Focus(namespace) for namespace in {key.namespace for key in clusters}]


async def _facts(survey: Survey, pool: PoolView, now: datetime) -> Pool | None:
    if isinstance(pool.snapshot, Snapshot):
        return facts(assess(pool.snapshot, survey.mode_of(pool.snapshot), asking, now), now)
    return await unreadable_facts(survey.view, pool.raw)
