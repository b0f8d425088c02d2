"""What deciding on a pool comes to, in every mode."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.apply import Step
from hcp_controller.kube.conditions import Condition
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.state import Revision, State


class Cause(Enum):
    """Why a pool is to roll, which decides what it waits for."""

    OWN = "an edit of this one pool"
    SHARED = "an edit of what many pools share"
    URGENT = "a request to roll now"
    UNDO = "a return to what the nodes not yet replaced are running"


@dataclass(frozen=True, slots=True)
class Payload:
    """What a new token tells the ignition server to build."""

    release_image: str
    config: str


@dataclass(frozen=True, slots=True)
class Progress:
    state: State | None  # as it should be stored; None until the pool has a first revision
    baseline: bool = False  # the state records a first sight
    changed: tuple[str, ...] = ()  # the inputs that call for a rollout, begun in this pass or waiting
    wait: Wait | None = None
    own: bool = False  # all that waits is an edit of this one pool
    payload: Payload | None = None  # if the target's token has to be made
    stalled: bool = False  # the state names a rollout that has not reached the machines, and must not yet
    renewed: tuple[str, ...] = ()  # the hashes whose tokens get a new value
    doubts: tuple[str, ...] = ()  # the inputs that the nodes should have by now, but are not known to
    knowledge: Knowledge | None = None  # of the nodes as this pass found them
    wanted: Revision | None = None  # of a shared change that waits

    @property
    def started(self) -> bool:
        return bool(self.changed) and self.wait is None


@dataclass(frozen=True, slots=True)
class Decision:
    progress: Progress | None  # None while a release is being read, and nothing is decided
    steps: tuple[Step, ...]
    chores: tuple[Step, ...] = ()  # after the steps; one that fails keeps no other from being done
    conditions: tuple[Condition, ...] = ()
    again: datetime | None = None


def next_look(
    snapshot: Snapshot, progress: Progress, now: datetime, *others: datetime | None
) -> datetime | None:
    """When the passing of time alone changes the decision."""
    times = (
        snapshot.pool.spec.pause_end,
        progress.wait.until if progress.wait else None,
        snapshot.settings.pacing.due(progress.state.rollout) if progress.state else None,
        *others,
    )
    return min((moment for moment in times if moment and moment > now), default=None)
