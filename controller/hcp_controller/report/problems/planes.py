"""What is wrong with a cluster's control plane. A cause comes first, and its effects only lengthen it."""

from datetime import datetime, timedelta

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.controlplane.gather import resident
from hcp_controller.controlplane.infrastructure import INFRASTRUCTURE_READY
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.sources import CONTROL_PLANES
from hcp_controller.kube.conditions import find_condition, is_true
from hcp_controller.kube.objects import Obj, dig, is_deleting, name_of, parse_time
from hcp_controller.report.problems.base import Problem, Severity, worst_first
from hcp_controller.report.problems.plane.components import awaited_by, component_problem, stale_problem
from hcp_controller.report.problems.plane.facts import (
    Plane,
    changed_at,
    look_at_plane,
    problem,
    refusals,
    said_by,
    sees,
)
from hcp_controller.report.problems.plane.infrastructure import infrastructure_problem, ingress_problems
from hcp_controller.report.problems.plane.router import (
    absent_router_problem,
    gate_problem,
    running_router_problems,
)
from hcp_controller.report.problems.plane.sources import CLOSED_GATES, CLUSTER_CONDITIONS, SOURCES
from hcp_controller.runtime.survey import Survey

__all__ = ["SOURCES", "is_wait", "plane_problems"]

# Nothing shows that such a control plane is well, but neither that the cluster waits for anything.
_NO_WAITS = ("ControlPlaneAbsent", "AvailabilityUnknown")
_USUAL_CREATION = timedelta(minutes=20)
_WHILE_NEW = {Severity.CRITICAL: Severity.WARNING, Severity.WARNING: Severity.INFO}
# The conditions that say why, on a HostedCluster and on a HostedControlPlane, the deepest first.
_WHY_ABSENT = ("ValidConfiguration", "SupportedHostedCluster", "ValidReleaseImage", "ReconciliationSucceeded")
_WHY_UNAVAILABLE = ("ValidHostedControlPlaneConfiguration", "ValidReleaseInfo", "EtcdAvailable")
# The codes of the problems that account for Available=False, and for Degraded=True.
_STOP_IT = (
    "InfrastructureNotReady",
    "ComponentUnavailable",
    "RouterAbsent",
    "RouterDown",
    "RouterScaledToZero",
    "RouterGateClosed",
    "RouterGateStuck",
)
_DEGRADE_IT = (
    "ComponentUnavailable",
    "ComponentNotRolledOut",
    "ComponentRollingOut",
    "RouterDown",
    "RouterDegraded",
    "ControlPlaneUnavailable",
)


async def plane_problems(survey: Survey, cluster: HostedCluster, now: datetime) -> list[Problem]:
    """The worst first, and among equals the deepest."""
    stored = resident(survey.view, cluster.control_plane_namespace)
    found = _problems(survey, cluster, stored, now)
    if _is_being_created(survey, cluster, stored, now):
        found = [_while_new(each) for each in found]
    place = {"namespace": cluster.metadata.namespace, "cluster": cluster.metadata.name}
    return worst_first(each.model_copy(update=place) for each in found)


def is_wait(found: Problem) -> bool:
    """Whether a cluster waits for one of its `plane_problems` to end."""
    return found.code not in _NO_WAITS


def _problems(survey: Survey, cluster: HostedCluster, stored: Obj | None, now: datetime) -> list[Problem]:
    gate = survey.view.get(CLOSED_GATES, "", cluster.control_plane_namespace)
    if stored is None:
        gates = [gate_problem(gate, None, now)] if gate else []
        return [_absent(survey, cluster), *gates] if sees(survey, CONTROL_PLANES) else gates
    if is_deleting(stored):
        return [_deleting(stored)]  # its parts go in no particular order
    try:
        plane = look_at_plane(survey, stored, HostedControlPlane.model_validate(stored), now)
    except ValidationError as error:
        message = f"control plane: HostedControlPlane {name_of(stored)} is malformed: {explain(error)}"
        remedy = "Correct that field on the HostedCluster, from which it is copied."
        return [problem(Severity.WARNING, "ControlPlaneMalformed", message, remedy)]
    found = _with_availability(plane, _of_parts(plane, gate))
    return [*found, *_degraded(plane, found)]


def _of_parts(plane: Plane, gate: Obj | None) -> list[Problem]:
    router = list(running_router_problems(plane))
    if gate:
        router.append(gate_problem(gate, plane, plane.now))
    if infrastructure := infrastructure_problem(plane):
        return [infrastructure, *router]  # until it is ready, nobody makes or looks at a component
    if not gate and not awaited_by(plane, ROUTER) and (absent := absent_router_problem(plane)):
        router.append(absent)
    others = component_problem(plane, explained=[ROUTER] if router else []), stale_problem(plane)
    return [*router, *ingress_problems(plane), *filter(None, others)]


def _with_availability(plane: Plane, found: list[Problem]) -> list[Problem]:
    condition = plane.condition("Available")
    if dig(condition, "status") == "True":
        return found
    if dig(condition, "status") != "False":
        return [*found, *_unknown(plane)]
    cause = next((each for code in _STOP_IT for each in found if each.code == code), None)
    if cause is None:
        return [_unavailable(plane, condition), *found]
    message = f"{cause.message}; the control plane is not available"
    worse = cause.model_copy(update={"severity": Severity.CRITICAL, "message": message})
    return [worse, *(each for each in found if each is not cause)]


def _unavailable(plane: Plane, condition: Obj | None) -> Problem:
    stored, said = plane.snapshot.stored, said_by(condition)
    causes, remedy = plane.why_unattended()
    deeper = [cause for cause in refusals(stored, _WHY_UNAVAILABLE) if not cause.endswith(said)]
    return problem(
        Severity.CRITICAL,
        "ControlPlaneUnavailable",
        f"control plane: not available: {said}",
        f"Look for pods that do not run: {plane.kubectl} get pods. {remedy}",
        deeper or causes,
        changed_at(condition),
    )


def _unknown(plane: Plane) -> list[Problem]:
    stored = plane.snapshot.stored
    if not is_true(stored, INFRASTRUCTURE_READY):  # that has its own problem
        return []
    if plane.condition("Available") is None and (plane.is_managed or dig(stored, "status", "ready")):
        return []
    causes, remedy = plane.why_unattended()
    message = "control plane: it does not report whether it is available"
    return [problem(Severity.WARNING, "AvailabilityUnknown", message, remedy, causes)]


def _degraded(plane: Plane, found: list[Problem]) -> list[Problem]:
    if not is_true(plane.snapshot.stored, "Degraded") or any(each.code in _DEGRADE_IT for each in found):
        return []
    condition = plane.condition("Degraded")
    message = f"control plane: degraded: {said_by(condition)}"
    remedy = f"Look for pods that do not run: {plane.kubectl} get pods"
    return [problem(Severity.WARNING, "ControlPlaneDegraded", message, remedy, since=changed_at(condition))]


def _absent(survey: Survey, cluster: HostedCluster) -> Problem:
    """Only the HostedCluster's own word shows that it is down, and not merely unknown."""
    namespace, name = cluster.metadata.key
    reported = survey.view.get(CLUSTER_CONDITIONS, namespace, name)
    unavailable = find_condition(reported, "Available")
    causes = refusals(reported, _WHY_ABSENT)
    remedy = f"Read its conditions: kubectl -n {namespace} describe hostedcluster {name}"
    if not causes:
        remedy = "Check that HyperShift's operator runs and makes it: kubectl -n hypershift get pods"
    return problem(
        Severity.CRITICAL if unavailable else Severity.WARNING,
        "ControlPlaneAbsent",
        "control plane: its HostedControlPlane does not exist",
        remedy,
        causes,
        changed_at(unavailable),
    )


def _deleting(stored: Obj) -> Problem:
    metadata = stored["metadata"]
    return problem(
        Severity.CRITICAL,
        "ControlPlaneDeleting",
        "control plane: the HostedControlPlane is being deleted, though its HostedCluster is not",
        f"Save its etcd volumes before they go with it: kubectl -n {metadata['namespace']} get pvc",
        since=parse_time(metadata["deletionTimestamp"]),
    )


def _is_being_created(survey: Survey, cluster: HostedCluster, stored: Obj | None, now: datetime) -> bool:
    if is_true(stored, "Available") or any(r.state == "Completed" for r in cluster.status.version.history):
        return False
    raw = survey.view.get(HOSTED_CLUSTERS, *cluster.metadata.key)
    born = parse_time(dig(raw, "metadata", "creationTimestamp"))
    return born is not None and now - born < _USUAL_CREATION


def _while_new(found: Problem) -> Problem:
    severity = _WHILE_NEW.get(found.severity, found.severity)
    message = f"{found.message} (the cluster is still being created)"
    return found.model_copy(update={"severity": severity, "message": message})
