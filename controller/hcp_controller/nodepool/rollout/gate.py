"""The one gate through which every rollout starts, in both modes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from hcp_controller.api.cluster import DISABLE_PKI
from hcp_controller.fleet.waits import PAUSED, Wait
from hcp_controller.nodepool.inputs.bundles import layout_warnings
from hcp_controller.nodepool.pacing.pace import ASKING, pace
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.progress import Cause
from hcp_controller.nodepool.snapshot import Snapshot, is_new_request, request_value
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import Pending, Revision, Rollout, State

WAITING_FOR_COPY = "WaitingForCopy"
WRITE_REFUSED = "WriteRefused"
MISREADABLE_BUNDLE = "MisreadableTrustBundle"
TOO_MANY_CONFIGS = "TooManyConfigs"
FOREIGN_MARKER = "ForeignMarker"
NO_PLACE_FOR_MARKER = (TOO_MANY_CONFIGS, FOREIGN_MARKER)

_MERGED_COPY = "ConfigMap machine-config-server"


@dataclass(frozen=True, slots=True)
class Change:
    cause: Cause
    inputs: tuple[str, ...]
    last: Revision | None  # None for a pool's first nodes
    wanted: Revision
    pending: Pending | None = None  # None if the quiet period does not apply

    @property
    def claimed(self) -> Revision | None:
        """What it asks the fleet for. A pool's own edit and an undo are none of the fleet's business."""
        return self.wanted if self.cause in (Cause.SHARED, Cause.URGENT) else None


def is_urgent(snapshot: Snapshot, state: State) -> bool:
    return is_new_request(request_value(snapshot.pool, snapshot.cluster), state.roll_now)


def cause_of(
    knowledge: Knowledge, state: State, wanted: Revision, changed: Collection[str], *, own: bool = False
) -> Cause:
    if own:
        return Cause.OWN
    earlier = _still_running(knowledge, state)
    if any(inputs.get(each) == wanted.inputs[each] for inputs in earlier for each in changed):
        return Cause.UNDO
    return Cause.URGENT if is_urgent(knowledge.snapshot, state) else Cause.SHARED


def _still_running(knowledge: Knowledge, state: State) -> list[Mapping[str, str]]:
    """The inputs of the nodes that the rollout under way has yet to replace."""
    if state.rollout is None or state.rollout.previous is None:
        return []
    older = takewhile(lambda each: each.hash != state.target.hash, knowledge.evidence.deliveries)
    return [state.rollout.previous.inputs, *(each.inputs for each in older if not each.retired)]


def gate(snapshot: Snapshot, change: Change, now: datetime, *, obstacle: Wait | None = None) -> Wait | None:
    """What the change waits for. `obstacle` is one that only the mode knows of.

    Only a shared change is paced. No cause skips the rest, which would keep it from reaching new nodes.
    """
    if snapshot.pool.spec.is_paused(now):
        return PAUSED
    if obstacle:
        return obstacle
    if change.last and change.cause is not Cause.UNDO and (wait := _misreadable(snapshot)):
        return wait
    behind = _copy_behind(snapshot, change)
    last_wait = waiting_for_copy(snapshot, behind) if behind else snapshot.veto
    if change.cause is not Cause.SHARED:
        return last_wait
    wait = pace(snapshot.settings.pacing, snapshot.policy, snapshot.turn, change.pending, now)
    if wait is ASKING:  # the scheduler gives no room to a pool that could not use it
        return last_wait or wait
    return wait or last_wait


def gate_again(snapshot: Snapshot, state: State, rollout: Rollout, now: datetime) -> Wait | None:
    """For a rollout that is stored, but has not reached the machines. One that was refused lost its turn."""
    if not state.refusal:
        refused = snapshot.veto is not None and snapshot.veto.reason == WRITE_REFUSED
        return snapshot.veto if refused else None
    cause = Cause.SHARED if rollout.shared and not rollout.unpaced else Cause.OWN
    return gate(snapshot, Change(cause, (), rollout.previous, state.target), now)


def refusal(error: str) -> Wait:
    return Wait(WRITE_REFUSED, f"the API server refuses a write: {error}")


def waiting_for_copy(snapshot: Snapshot, copy: str) -> Wait:
    namespace = snapshot.pool.control_plane_namespace
    message = f"waiting for the control plane's copy, {copy} in {namespace}, to catch up"
    if copy == _MERGED_COPY and not snapshot.cluster.keeps_merged_copy:
        message += f"; under the HostedCluster's annotation {DISABLE_PKI}, HyperShift never refreshes it"
    return Wait(WAITING_FOR_COPY, message)


def _misreadable(snapshot: Snapshot) -> Wait | None:
    """Whatever a rollout is for, its nodes would get that text in place of one that may have worked."""
    if warning := next(layout_warnings(snapshot.bundles), None):
        return Wait(MISREADABLE_BUNDLE, warning)
    copy = snapshot.copies.misreadable(snapshot.bundles)
    return waiting_for_copy(snapshot, copy) if copy else None


def _copy_behind(snapshot: Snapshot, change: Change) -> str | None:
    copies, old = snapshot.copies, change.last.certificates if change.last else None
    behind = copies.behind_on_bundles(change.inputs, old, change.wanted.certificates)
    if behind := behind or copies.behind_on_settings(change.inputs, snapshot.cluster, snapshot.pull_secret):
        return behind
    # Elsewhere a copy that is absent is about to be made from the originals.
    never_made = not snapshot.cluster.keeps_merged_copy and not (copies.server and copies.server.certificates)
    needed = change.last and change.wanted.certificates and any(each in BUNDLES for each in change.inputs)
    return _MERGED_COPY if never_made and needed and not copies.are_foreseen else None
