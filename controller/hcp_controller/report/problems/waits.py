"""What a pool's pending change waits for, and what a person can do about that."""

from hcp_controller.fleet.waits import (
    HOLD,
    INVALID_ANNOTATION,
    PAUSED,
    WAITING_FOR_SLOT,
    WAITING_FOR_WAVE,
    Wait,
)
from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.assist.advance import MARKER_REMOVED
from hcp_controller.nodepool.rollout import gate
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import marker_name
from hcp_controller.report.pools import NO_CONTROLLER, NOT_STARTED, OBSERVING
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.causes import WAIT

# The waits that end by themselves. Any other needs a person, and one that we do not know counts as such.
PASSING = frozenset(
    (
        WAITING_FOR_SLOT,
        WAITING_FOR_WAVE,
        NOT_STARTED.reason,
        gate.WAITING_FOR_COPY,
        "WaitingForScheduler",
        "WaitingForStock",
        "WaitingForRecord",
        "WaitingForRollout",
        "QuietPeriod",
        "OutsideWindow",
        "Soaking",
        "Checking",
    )
)
_ASKED_FOR = frozenset(("Held", "Skipped", "RolloutPaused", "WaitingForApproval", PAUSED.reason))
_BLOCKING = frozenset(
    (MARKER_REMOVED, gate.WRITE_REFUSED, gate.MISREADABLE_BUNDLE, *gate.NO_PLACE_FOR_MARKER)
)

REFUSAL_REMEDY = "Mend the admission policy or webhook that is named, or exempt the controller from it."
_REMEDIES = {
    WAITING_FOR_SLOT: "Wait, or raise the limit.",
    WAITING_FOR_WAVE: "Wait for that wave.",
    NOT_STARTED.reason: "Wait a moment. If this lasts, run hcp-controller doctor.",
    NO_CONTROLLER.reason: "Start hcp-controller in assist mode.",
    OBSERVING.reason: "Switch hcp-controller to assist mode.",
    INVALID_ANNOTATION: "Correct the annotation.",
    PAUSED.reason: "Remove spec.pausedUntil from the NodePool when it may go on.",
    gate.WAITING_FOR_COPY: "HyperShift's operators make that copy. If this lasts, check that they run.",
    gate.WRITE_REFUSED: REFUSAL_REMEDY,
    gate.MISREADABLE_BUNDLE: "Mend the bundle's text; hcp-controller check-bundle says how.",
    "WaitingForStock": "Wait. If this lasts, check that HyperShift's operator runs.",
}


def severity_of(wait: Wait) -> Severity:
    if wait.reason in _BLOCKING:
        return Severity.CRITICAL
    return Severity.INFO if wait.reason in PASSING | _ASKED_FOR else Severity.WARNING


def remedy_for(wait: Wait, snapshot: Snapshot) -> str:
    pool = snapshot.pool.metadata
    if wait.message.startswith("FleetRollout "):
        return rollout_remedy(wait.message.split()[1].rstrip(":"), wait)
    if wait.reason == "Held":
        is_own = HOLD in annotations_of(snapshot.raw)
        holder = f"nodepool {pool.name}" if is_own else f"hostedcluster {snapshot.cluster.metadata.name}"
        return f"Lift the hold when it may roll: kubectl -n {pool.namespace} annotate {holder} {HOLD}-"
    if wait.reason == MARKER_REMOVED:
        return f"List {marker_name(pool.name)} in the NodePool's spec.config again, and in its source in Git."
    return _REMEDIES.get(wait.reason) or (WAIT if wait.reason in PASSING else "Remove that cause.")


def rollout_remedy(name: str, wait: Wait) -> str:
    if wait.reason == "WaitingForApproval":
        return f"Approve it: hcp-controller rollout approve {name} {wait.message.split()[-1]}"
    if wait.reason == "RolloutPaused":
        return f"Resume it: hcp-controller rollout resume {name}"
    return f"See how the rollout stands: hcp-controller rollout status {name}"
