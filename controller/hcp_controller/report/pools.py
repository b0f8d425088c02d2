"""Each pool as it stands: what the controller would make of it, short of starting a rollout."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.fleet.waits import Turn, Wait
from hcp_controller.kube.objects import Key, Obj, dig, is_deleting, key_of
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.phase import Phase, Position, position_of
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.runtime.survey import Survey

# A rollout that we would start has not begun until the controller has stored it.
_NOT_STARTED = Wait("WaitingForController", "waiting for its turn, or for a controller to run")


@dataclass(frozen=True, slots=True)
class PoolView:
    raw: Obj
    snapshot: Snapshot | Unusable
    progress: Progress
    knowledge: Knowledge | None  # None if the pool or its state cannot be read
    position: Position

    @property
    def key(self) -> Key:
        return key_of(self.raw)

    @property
    def cluster(self) -> Key:
        return cluster_key(self.raw)


def cluster_key(pool: Obj) -> Key:
    return Key(key_of(pool).namespace, dig(pool, "spec", "clusterName"))


def deleted_pools(survey: Survey) -> list[Obj]:
    """Their nodes may take hours to drain, and until then need their CAs like any other."""
    store = survey.cache.stores[NODE_POOLS]
    return [pool for key in sorted(store) if (pool := store.get(key)) and is_deleting(pool)]


async def look_at(survey: Survey, pools: list[Obj], now: datetime) -> list[PoolView]:
    """It waits for no registry: what nodes trust does not depend on a release."""
    views = []
    for raw, snapshot in zip(pools, await survey.snapshots(pools, patience=0), strict=True):
        if isinstance(snapshot, Unusable):
            views.append(
                PoolView(raw, snapshot, Progress(None), None, Position(Phase.BLOCKED, snapshot.message))
            )
        elif not is_deleting(raw) or snapshot.owned.machines:
            progress = as_it_stands(survey, snapshot, lambda wave: Turn(), now)
            knowledge = progress.knowledge or _knowledge(snapshot, now)
            views.append(PoolView(raw, snapshot, progress, knowledge, position_of(snapshot, progress, now)))
    return views


def as_it_stands(survey: Survey, snapshot: Snapshot, turn: Callable[[int], Turn], now: datetime) -> Progress:
    assessment = assess(replace(snapshot, veto=_NOT_STARTED), survey.mode_of(snapshot), turn, now)
    return assessment.decision.progress or Progress(None)


def _knowledge(snapshot: Snapshot, now: datetime) -> Knowledge | None:
    """For a pool that the controller makes nothing of yet."""
    if isinstance(snapshot.state, Unusable):
        return None
    state = snapshot.state if isinstance(snapshot.state, State) else None
    return Knowledge.gather(snapshot, state, running_hash(snapshot) or "", now)
