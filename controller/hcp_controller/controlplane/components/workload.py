"""What a Deployment's or StatefulSet's own status says about it."""

from hcp_controller.kube.conditions import Condition, find_condition
from hcp_controller.kube.kinds import STATEFUL_SET, Kind
from hcp_controller.kube.objects import Obj, dig

AVAILABLE = "Available"
ROLLOUT_COMPLETE = "RolloutComplete"

_COUNTS = ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas")


def availability(kind: Kind, name: str, workload: Obj | None) -> Condition:
    subject = f"{kind.name} {name}"
    if workload is None:
        return Condition(AVAILABLE, False, "NotFound", f"{subject} does not exist")
    if kind == STATEFUL_SET:
        available = dig(workload, "status", "availableReplicas", default=0) > 0 or _wanted(workload) == 0
    elif reported := find_condition(workload, AVAILABLE):
        available = reported["status"] == "True"
    else:
        return Condition(AVAILABLE, False, "NotFound", f"{subject} has no Available condition yet")
    if available:
        return Condition(AVAILABLE, True, message=f"{subject} is available")
    return Condition(AVAILABLE, False, "WaitingForAvailable", f"{subject} is not available")


def rollout(kind: Kind, name: str, workload: Obj | None) -> Condition:
    subject = f"{kind.name} {name}"
    if workload is None:
        return Condition(ROLLOUT_COMPLETE, False, "NotFound", f"{subject} does not exist")
    status = workload.get("status") or {}
    if (
        status.get("observedGeneration") == workload["metadata"]["generation"]
        and all(status.get(count, 0) == _wanted(workload) for count in _COUNTS)
        and not status.get("unavailableReplicas")
    ):
        return Condition(ROLLOUT_COMPLETE, True, message=f"{subject} has rolled out")
    return Condition(ROLLOUT_COMPLETE, False, "WaitingForRolloutComplete", f"{subject} is rolling out")


def _wanted(workload: Obj) -> int:
    return int(dig(workload, "spec", "replicas", default=1))
