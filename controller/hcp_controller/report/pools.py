"""Each pool as it stands: what the controller would make of it, short of starting a rollout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.api.scope import Mode
from hcp_controller.fleet.waits import Turn, Wait
from hcp_controller.kube.objects import Key, Obj, dig, is_deleting, key_of
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.phase import Phase, Position, position_of, stored_phase
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.runtime.leases import LEASE_SOURCES
from hcp_controller.runtime.survey import Survey

# A rollout that we would start has not begun until a controller has stored it.
NOT_STARTED = Wait("WaitingForController", "waiting for the controller to start it")
NO_CONTROLLER = Wait("NoController", "no controller is live to start it")
OBSERVING = Wait("Observing", "the controller only observes")
_MAY_HAVE_NONE = Wait(
    NOT_STARTED.reason, "waiting for a controller to start it, and you may not see whether one is live"
)


@dataclass(frozen=True, slots=True)
class PoolView:
    raw: Obj
    snapshot: Snapshot | Unusable
    progress: Progress
    knowledge: Knowledge | None  # None if the pool or its state cannot be read
    position: Position
    is_tended: bool = True  # a controller acts on it, for all we can see
    is_obscured: bool = False  # the user may not read enough to decide on it, so only its record speaks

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


async def look_at(survey: Survey, pools: Iterable[Obj], now: datetime, patience: float = 0) -> list[PoolView]:
    """By default it waits for no registry: what nodes trust does not depend on a release."""
    raws, views = list(pools), []
    for raw, snapshot in zip(raws, await survey.snapshots(raws, patience, whole=False), strict=True):
        if isinstance(snapshot, Unusable):
            views.append(
                PoolView(raw, snapshot, Progress(None), None, Position(Phase.BLOCKED, snapshot.message))
            )
        elif not is_deleting(raw) or snapshot.owned.machines:
            views.append(view_of(survey, snapshot, Turn(), now))
    return views


def view_of(survey: Survey, snapshot: Snapshot, turn: Turn, now: datetime) -> PoolView:
    is_tended = _wait_for_controller(survey, snapshot).reason == NOT_STARTED.reason
    state = snapshot.state if isinstance(snapshot.state, State) else None
    if survey.blind_spot and not (state and state.assist):  # the decision would rest on Secrets
        position = Position(stored_phase(state) if state else Phase.SETTLED)
        return PoolView(snapshot.raw, snapshot, Progress(state), None, position, is_tended, is_obscured=True)
    progress = as_it_stands(survey, snapshot, lambda wave: turn, now)
    return PoolView(
        snapshot.raw,
        snapshot,
        progress,
        progress.knowledge or _knowledge(snapshot, now),
        position_of(snapshot, progress, now),
        is_tended,
    )


def as_it_stands(survey: Survey, snapshot: Snapshot, turn: Callable[[int], Turn], now: datetime) -> Progress:
    vetoed = replace(snapshot, veto=_wait_for_controller(survey, snapshot))
    return assess(vetoed, survey.mode_of(snapshot), turn, now).decision.progress or Progress(None)


def _wait_for_controller(survey: Survey, snapshot: Snapshot) -> Wait:
    if controller := survey.controller_of_pool(snapshot.raw):
        return OBSERVING if controller.mode is Mode.OBSERVE else NOT_STARTED
    return NO_CONTROLLER if survey.unseen.isdisjoint(LEASE_SOURCES) else _MAY_HAVE_NONE


def _knowledge(snapshot: Snapshot, now: datetime) -> Knowledge | None:
    """For a pool that the controller makes nothing of yet."""
    if isinstance(snapshot.state, Unusable):
        return None
    state = snapshot.state if isinstance(snapshot.state, State) else None
    return Knowledge.gather(snapshot, state, running_hash(snapshot) or "", now)
