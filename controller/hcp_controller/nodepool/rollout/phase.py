"""A pool's state machine: its phases, the transitions between them, and where a pool stands now.

Once a pool has a state, only the functions here move it from phase to phase. The scheduler, the metrics, the
conditions and the commands all read `Position`, so they cannot disagree on whether a pool is rolling.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from hcp_controller.api.capi.objects import Workload
from hcp_controller.fleet.pools import Trouble
from hcp_controller.fleet.waits import Restraints, Wait
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.capi.workload import has_nodes, is_replacing, workload_hash
from hcp_controller.nodepool.pacing.entry import Entry
from hcp_controller.nodepool.rollout.gate import (
    MISREADABLE_BUNDLE,
    NO_PLACE_FOR_MARKER,
    WAITING_FOR_COPY,
    WRITE_REFUSED,
    Change,
)
from hcp_controller.nodepool.rollout.guards import refused_guards
from hcp_controller.nodepool.rollout.progress import Cause, Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Unusable
from hcp_controller.nodepool.stored.state import Rollout, State, read_state
from hcp_controller.nodepool.wanted import describe


class Phase(StrEnum):
    """The most urgent first."""

    STUCK = "Stuck"
    BLOCKED = "Blocked"
    ROLLING = "Rolling"
    WAITING = "Waiting"
    PROVISIONING = "Provisioning"
    POSSIBLY_STALE = "PossiblyStale"
    SETTLED = "Settled"


class Transition(StrEnum):
    WAIT = "Wait"
    START = "Start"
    FOLLOW = "Follow"
    REFUSE = "Refuse"
    RESUME = "Resume"
    FINISH = "Finish"
    WITHDRAW = "Withdraw"
    DOUBT = "Doubt"
    ACKNOWLEDGE = "Acknowledge"


_AT_REST = (Phase.SETTLED, Phase.POSSIBLY_STALE)
_IDLE = (*_AT_REST, Phase.PROVISIONING)

# From which phases each transition leads to which, as the stored state has them. The first that fits
# counts, except that `Start` is whatever passes the gate. Time alone makes `Rolling` into `Stuck`.
TRANSITIONS: dict[Transition, tuple[tuple[Phase, ...], tuple[Phase, ...]]] = {
    Transition.WAIT: (_IDLE, (Phase.WAITING,)),
    Transition.FOLLOW: ((*_IDLE, Phase.WAITING), (Phase.ROLLING,)),
    Transition.START: ((*_IDLE, Phase.WAITING, Phase.ROLLING, Phase.BLOCKED), (Phase.ROLLING,)),
    Transition.REFUSE: ((*_IDLE, Phase.WAITING, Phase.ROLLING), (Phase.BLOCKED,)),
    Transition.RESUME: ((Phase.BLOCKED,), (Phase.ROLLING,)),
    Transition.FINISH: ((Phase.PROVISIONING, Phase.ROLLING), (*_AT_REST, Phase.WAITING)),
    Transition.WITHDRAW: ((Phase.WAITING, Phase.ROLLING, Phase.BLOCKED), (*_IDLE, Phase.WAITING)),
    Transition.DOUBT: ((Phase.SETTLED,), (Phase.POSSIBLY_STALE,)),
    Transition.ACKNOWLEDGE: ((Phase.POSSIBLY_STALE,), (Phase.SETTLED,)),
}

# These conditions, ours or stock's, tell of inputs that could not be used.
_BLOCKERS = ("ValidMachineConfig", "ValidReleaseImage", "ValidPlatformConfig", "UpdateManagementEnabled")
_LONGEST_REFUSAL = 600


def stored_phase(state: State) -> Phase:
    if state.refusal:
        return Phase.BLOCKED
    if state.rollout and state.rollout.reasons:
        return Phase.ROLLING
    if state.pending:
        return Phase.WAITING
    if state.rollout or not state.target.hash:
        return Phase.PROVISIONING
    return Phase.POSSIBLY_STALE if state.doubts else Phase.SETTLED


def transition_of(before: State, progress: Progress) -> Transition | None:
    """The one that storing the progress makes, if any."""
    after = progress.state or before
    if progress.started:
        return Transition.START
    source, destination = stored_phase(before), stored_phase(after)
    if source is destination:
        return None
    excluded = {Transition.START} if _has_delivered(before, after) else {Transition.START, Transition.FINISH}
    for transition, (sources, destinations) in TRANSITIONS.items():
        if source in sources and destination in destinations and transition not in excluded:
            return transition
    return None


def _has_delivered(before: State, after: State) -> bool:
    """False where stock never began the rollout, or went back on it."""
    never_moved = before.assist is not None and before.assist.replacing == after.target.hash
    return before.target.inputs == after.target.inputs and not never_moved


# The transitions.


def waiting(state: State, change: Change, wait: Wait) -> State:
    """Most waits for a copy last a moment, and are not worth a write unless an older note would mislead."""
    if wait.reason == WRITE_REFUSED:
        state = refused(state, wait)
    is_brief = wait.reason == WAITING_FOR_COPY or change.cause is Cause.OWN
    return state if is_brief and not state.pending else replace(state, pending=change.pending)


def started(snapshot: Snapshot, state: State, change: Change, now: datetime) -> State:
    """A pool keeps its slot until its nodes are done, whatever else is edited meanwhile."""
    under_way = state.rollout
    rollout = Rollout(
        since=now,
        reasons=change.inputs,
        summary=describe(snapshot, change.inputs),
        shared=change.cause is not Cause.OWN or bool(under_way and under_way.shared),
        previous=(under_way and under_way.previous) or change.last,
        unpaced=change.cause is not Cause.SHARED,
    )
    return replace(state, target=change.wanted, rollout=rollout, pending=None)


def following(state: State, rollout: Rollout) -> State:
    """For a rollout that is under way without our having started it, or having a record that we did."""
    return replace(state, rollout=rollout)


def refused(state: State, wait: Wait) -> State:
    """The first refusal stands: its text may differ each time, and each write would set off a retry."""
    if state.refusal or wait.reason != WRITE_REFUSED:
        return state
    return replace(state, refusal=wait.message[:_LONGEST_REFUSAL])


def unblocked(state: State, now: datetime) -> State:
    """For a pool with nothing left to start. Its deadline counts from when the machines got the rollout."""
    rollout = state.rollout
    if rollout and (state.refusal or rollout.since > now):  # the latter from a clock that was ahead
        return replace(state, rollout=replace(rollout, since=now), refusal="")
    return replace(state, refusal="") if state.refusal else state


def withdrawn(state: State) -> State:
    """For a pool whose inputs are what it was last rolled to."""
    return replace(state, pending=None) if state.pending else state


def finished(state: State) -> State:
    return replace(state, rollout=None, suspended_doubts=()) if state.rollout else state


# Where a pool stands.


@dataclass(frozen=True, slots=True)
class Position:
    phase: Phase
    waiting_for: str = ""  # for people
    rolling: bool = False  # its nodes are being replaced for a change; also when it is stuck or blocked
    stuck: bool = False

    @property
    def is_replacing(self) -> bool:
        """Also in a rollout of stock's own."""
        return self.rolling or self.phase is Phase.ROLLING


def position_of(snapshot: Snapshot, progress: Progress, now: datetime) -> Position:
    state = progress.state
    rollout = _rollout_under_way(progress)
    rolling = rollout is not None and bool(rollout.reasons)
    if rollout and snapshot.settings.pacing.is_stuck(rollout, now) and not (state and state.refusal):
        return Position(
            Phase.STUCK, f"its nodes, past the deadline, to take up {rollout.summary}", True, True
        )
    if blocker := _blocker(snapshot, progress):
        return Position(Phase.BLOCKED, blocker, rolling)
    pending = ""
    if progress.changed and progress.wait:
        pending = f"a change of {describe(snapshot, progress.changed)} is pending: {progress.wait.message}"
    if rollout and rolling:
        waits = (f"its nodes to take up {rollout.summary}", pending)
        return Position(Phase.ROLLING, "; ".join(filter(None, waits)), rolling)
    if pending:
        return Position(Phase.WAITING, pending)
    if state and state.target.hash and is_replacing_nodes(snapshot, state):
        return Position(Phase.ROLLING, "its nodes to be replaced")
    if state is None or rollout or not state.target.hash:
        return Position(
            Phase.PROVISIONING, progress.wait.message if progress.wait else "its nodes to come up"
        )
    if guards := refused_guards(snapshot, state):
        cause = f"new nodes cannot boot: the token's {guards[0]} does not match the control plane's copy"
        return Position(Phase.BLOCKED, cause)
    if progress.doubts:
        unknown = f"nothing shows that every node has {describe(snapshot, progress.doubts)}"
        return Position(Phase.POSSIBLY_STALE, f"somebody to decide on roll-now or acknowledge: {unknown}")
    return Position(Phase.SETTLED)


def is_replacing_nodes(snapshot: Snapshot, state: State) -> bool:
    """Also true of a rollout of stock's that brings no new bundle, of which we keep no record."""
    return snapshot.pool.metadata.annotations.get(names.CURRENT_HASH) not in (None, state.target.hash)


def _rollout_under_way(progress: Progress) -> Rollout | None:
    return progress.state.rollout if progress.state and not progress.stalled else None


def _blocker(snapshot: Snapshot, progress: Progress) -> str:
    if isinstance(snapshot.state, Unusable):
        return snapshot.state.message
    if progress.state and progress.state.refusal:
        return progress.state.refusal
    if progress.wait and progress.wait.reason in (WRITE_REFUSED, MISREADABLE_BUNDLE, *NO_PLACE_FOR_MARKER):
        return progress.wait.message
    return invalid_input(snapshot)


def invalid_input(snapshot: Snapshot) -> str:
    """Empty unless the pool's conditions tell of one."""
    conditions = dig(snapshot.raw, "status", "conditions", default=())
    failing = {each.get("type"): each for each in conditions if each.get("status") == "False"}
    for type_ in _BLOCKERS:
        if condition := failing.get(type_):
            return str(condition.get("message") or type_)
    return ""


# What the scheduler hears.


def entry_of(snapshot: Snapshot, progress: Progress, now: datetime) -> Entry:
    workload = snapshot.owned.workload
    if isinstance(snapshot.state, Unusable):
        stored = stored_entry(snapshot.raw, snapshot.policy, workload)
        return replace(stored, unfinished=has_nodes(workload), trouble=Trouble.UNREADABLE)
    position = position_of(snapshot, progress, now)
    rollout = progress.state.rollout if progress.state and has_nodes(workload) else None
    shared = rollout is not None and rollout.shared
    # A user's edit takes no slot. If it carries a new CA along, later waves still wait for the outcome.
    carrying = rollout is not None and any(reason in BUNDLES for reason in rollout.reasons)
    waiting = progress.wait is not None and bool(progress.changed) and not progress.own
    # A pause stops the machines. A hold does not, so a rollout under way keeps its slot.
    at_work = not snapshot.pool.spec.is_paused(now) and (not progress.stalled or is_replacing(workload))
    troubles = {Phase.STUCK: Trouble.STUCK, Phase.BLOCKED: Trouble.BLOCKED}
    return Entry(
        wave=snapshot.policy.wave,
        unfinished=shared or carrying or waiting,
        has_slot=shared and at_work,
        trouble=troubles.get(position.phase),
        waits_for=progress.wait.reason if progress.wait else "",
    )


def stored_entry(raw: Obj, policy: Restraints, workload: Workload | None = None) -> Entry:
    """Without a pass. It errs towards holding a slot, until a pass knows better."""
    state = read_state(raw)
    if not isinstance(state, State):
        return Entry(policy.wave, unfinished=is_replacing(workload), has_slot=is_replacing(workload))
    shared = state.rollout is not None and state.rollout.shared
    # A state that was put back knows nothing of the rollout under way.
    unrecorded = (
        is_replacing(workload) and workload_hash(raw["metadata"]["name"], workload) != state.target.hash
    )
    has_slot = unrecorded or (shared and (not state.refusal or is_replacing(workload)))
    return Entry(policy.wave, unfinished=shared or unrecorded or state.pending is not None, has_slot=has_slot)
