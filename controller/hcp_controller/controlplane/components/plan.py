"""What one pass wants for one component, and the status that follows from how that went."""

from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.api.names import OURS
from hcp_controller.controlplane.components.workload import ROLLOUT_COMPLETE, availability, rollout
from hcp_controller.kube.apply import Ensure, EnsureStatus, Step
from hcp_controller.kube.conditions import Condition, find_condition, merge_conditions
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig
from hcp_controller.release.model import ReleaseError

RECONCILIATION_ERROR = "ReconciliationError"
WAITING_FOR_RELEASE = "WaitingForRelease"
# The server rewrites a manifest (`cpu: 0.5` comes back as "500m"), so comparing the two would find a
# difference on every pass. This records which manifest made which generation of the workload.
_APPLIED = OURS + "applied"


@dataclass(frozen=True, slots=True)
class Hold:
    """Why the workload was not brought in line with the spec. It rules out `RolloutComplete=True`."""

    reason: str
    message: str


WAITING_FOR_INFRASTRUCTURE = Hold("WaitingForInfrastructure", "Waiting for InfrastructureReady")


def unusable_release(error: ReleaseError) -> Hold:
    return Hold(RECONCILIATION_ERROR, f"Cannot use the release: {error}")


@dataclass(frozen=True, slots=True)
class ComponentPlan:
    key: Key  # of the workload and of the ControlPlaneComponent
    generation: int  # the HostedControlPlane's, from which all of this was decided
    kind: Kind
    workload: Obj | None
    component: Obj | None
    steps: tuple[Step, ...]
    resources: tuple[tuple[Kind, str], ...] = ()  # its objects other than the workload
    version: str | None = None  # None only under a hold, or while the release is being read
    digest: str = ""  # of a user's manifest, if the steps bring the workload in line with it
    release_pending: bool = False
    hold: Hold | None = None
    note: str = ""  # a fault that does not stop the rollout
    events: tuple[Event, ...] = ()  # posted once the steps have succeeded


def status_steps(plan: ComponentPlan, workload: Obj | None, failure: str | None, now: datetime) -> list[Step]:
    """`workload` is as the plan's steps left it: the one from before may be complete for an older spec."""
    conditions = [availability(plan.kind, plan.key.name, workload)]
    status: Obj = {
        "observedGeneration": plan.generation,
        "resources": [
            {"group": kind.group, "kind": kind.name, "name": name} for kind, name in plan.resources
        ],
    }
    if failure or not _verdict_stands(plan):
        verdict = _verdict(plan, workload, failure)
        conditions.append(replace(verdict, message=". ".join(filter(None, (verdict.message, plan.note)))))
        if verdict.status:
            status["version"] = plan.version
    status["conditions"] = merge_conditions(plan.component, conditions, now)
    record = {}
    if plan.digest and workload and not failure and not _edited_meanwhile(plan, workload):
        record[_APPLIED] = _record(workload) + plan.digest
    wanted = CONTROL_PLANE_COMPONENT.new(*plan.key, {"annotations": record}, spec={})
    return [
        Ensure(CONTROL_PLANE_COMPONENT, wanted, plan.component),
        EnsureStatus(CONTROL_PLANE_COMPONENT, plan.key, status, plan.component),
    ]


def _edited_meanwhile(plan: ComponentPlan, workload: Obj) -> bool:
    """The reply to our patch may hold somebody's edit that we have not seen, and must not vouch for."""
    if plan.workload is None:
        return False
    ours = any(isinstance(s, Ensure) and s.kind == plan.kind and "spec" in s.wanted for s in plan.steps)
    return bool(workload["metadata"]["generation"] > plan.workload["metadata"]["generation"] + ours)


def _record(workload: Obj) -> str:
    return f"{workload['metadata']['uid']}/{workload['metadata']['generation']}/"


def is_applied(component: Obj | None, workload: Obj | None, digest: str = "") -> bool:
    """Whether the workload is as we left it, from this manifest (with no digest: from any)."""
    return workload is not None and annotations_of(component).get(_APPLIED, "").startswith(
        _record(workload) + digest
    )


def was_ever_applied(component: Obj | None) -> bool:
    return bool(annotations_of(component).get(_APPLIED))


def is_up(plan: ComponentPlan) -> bool:
    """Whether the component is available and complete, with nothing about to be written to it."""
    if plan.hold or plan.version is None or any(map(_writes, plan.steps)):
        return False
    return all(verdict(plan.kind, plan.key.name, plan.workload).status for verdict in (availability, rollout))


def _writes(step: Step) -> bool:
    if not isinstance(step, Ensure) or step.current is None:
        return True
    return bool(merge_patch(step.current, step.wanted).keys() - {"apiVersion", "kind"})


def is_stale(component: Obj | None, generation: int) -> bool:
    """For what we act on: an absent `observedGeneration` is not known to be current."""
    return bool(dig(component, "status", "observedGeneration") != generation)


def lags(component: Obj | None, generation: int) -> bool | None:
    """For what we report. None is unknown: control-plane operators before 4.22 write no generation."""
    seen = dig(component, "status", "observedGeneration")
    return None if seen is None else bool(seen != generation)


def outlasts_outage(kind: Kind, workload: Obj | None, component: Obj | None, generation: int) -> bool:
    """Whether the verdict on this generation still holds, which an unreadable release does not change."""
    reason = dig(find_condition(component, ROLLOUT_COMPLETE), "reason")
    return (
        workload is not None
        and not is_stale(component, generation)
        and reason == rollout(kind, "", workload).reason
    )


def _verdict_stands(plan: ComponentPlan) -> bool:
    """Each restart reads the release anew, which is no reason to withdraw a verdict on this generation."""
    if not plan.release_pending or is_stale(plan.component, plan.generation):
        return False
    reason = dig(find_condition(plan.component, ROLLOUT_COMPLETE), "reason")
    # A hold needs no release to be known, but it must not displace an error that may still be true.
    return plan.hold is None or reason == RECONCILIATION_ERROR


def _verdict(plan: ComponentPlan, workload: Obj | None, failure: str | None) -> Condition:
    if failure:
        message = f"{plan.hold.message}. {failure}" if plan.hold else failure
        return Condition(ROLLOUT_COMPLETE, False, RECONCILIATION_ERROR, message)
    if plan.hold:
        return Condition(ROLLOUT_COMPLETE, False, plan.hold.reason, plan.hold.message)
    if plan.release_pending:
        return Condition(ROLLOUT_COMPLETE, False, WAITING_FOR_RELEASE, "The release is being read")
    return rollout(plan.kind, plan.key.name, workload)
