"""Whether a control plane's own router runs and serves every Route, and whether a gate holds it back."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from hcp_controller.api.sources import SERVICES
from hcp_controller.controlplane.router.manifests import APP, ROUTER
from hcp_controller.controlplane.sources import ROUTER_CONFIG_MAPS, ROUTER_DEPLOYMENTS, ROUTES
from hcp_controller.controlplane.stock_gate.record import GATE, Record
from hcp_controller.kube.conditions import find_condition, is_true
from hcp_controller.kube.objects import Obj, dig, format_time, name_of, parse_time
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.causes import quoted
from hcp_controller.report.problems.plane.facts import Plane, changed_at, problem, said_by
from hcp_controller.report.problems.plane.sources import ROUTER_PODS
from hcp_controller.report.router import Pods, audit_routes
from hcp_controller.telemetry.wording import some

_TIME_TO_OPEN = timedelta(minutes=1)
# By the start of a Route's name, the worst first.
_OUTAGES = {
    "kube-apiserver": "the API server cannot be reached",
    "keyvault": "the API server cannot reach its key vault",
    "ignition": "new nodes cannot boot",
    "konnectivity": "logs, exec and webhooks cannot reach the nodes",
    "oauth": "users cannot log in",
}


def _outage(routes: Collection[str]) -> str:
    return next((what for start, what in _OUTAGES.items() if any(r.startswith(start) for r in routes)), "")


def effect_of_losing(routes: Collection[str]) -> str:
    """The end of a message."""
    return f", so {outage}" if (outage := _outage(routes)) else ""


def severity_of_losing(routes: Collection[str]) -> Severity:
    return Severity.CRITICAL if _outage(routes) else Severity.WARNING


def running_router_problems(plane: Plane) -> Iterator[Problem]:
    if deployment := plane.snapshot.router.deployment:
        if found := _pods_problem(plane, deployment):
            yield found
        if found := _routes_problem(plane):
            yield found


def absent_router_problem(plane: Plane) -> Problem | None:
    snapshot = plane.snapshot
    # Stock starts none while the ignition server is disabled.
    is_due = snapshot.switches.router_used and (snapshot.switches.ignition or plane.is_managed)
    if snapshot.router.deployment or not is_due or not plane.sees(ROUTER_DEPLOYMENTS):
        return None
    causes, remedy = plane.why_unattended()
    causes = [*awaited_routes(plane), *causes]
    return problem(Severity.CRITICAL, "RouterAbsent", "router: its Deployment does not exist", remedy, causes)


def awaited_routes(plane: Plane) -> list[str]:
    """As one cause, if a router that has yet to start lacks any."""
    faults = _faults(plane)
    if plane.snapshot.router.config_map is None:  # then it would name them all
        faults = {name: why for name, why in faults.items() if name not in plane.snapshot.routes}
    return [f"it waits for {_routes(faults)}"] if faults else []


def gate_problem(namespace: Obj, plane: Plane | None, now: datetime) -> Problem:
    name, deadline = name_of(namespace), Record.of(namespace).deadline
    command = f"kubectl label namespace {name} {GATE}-"
    lacks_router = plane is None or (
        plane.snapshot.router.deployment is None and plane.sees(ROUTER_DEPLOYMENTS)
    )
    # A gate closes as its namespace appears. The time of one that was closed by hand is not recorded.
    since = parse_time(namespace["metadata"].get("creationTimestamp")) if lacks_router else None
    if deadline and now < deadline + _TIME_TO_OPEN:
        return problem(
            Severity.WARNING,
            "RouterGateClosed",
            f"router: held back by its gate, until {format_time(deadline)} at the latest",
            f"Wait for the gate to open, or open it at the cost of one restart of the router: {command}",
            awaited_routes(plane) if plane else [],
            since,
        )
    overdue = f"was due to open at {format_time(deadline)}" if deadline else "has no deadline"
    effect = "the router cannot start" if lacks_router else "a deleted router would not come back"
    return problem(
        Severity.CRITICAL if lacks_router else Severity.WARNING,
        "RouterGateStuck",
        f"router: its gate is closed and {overdue}, so {effect}",
        f"Open the gate: {command}",
        ["no controller with --gate-routers has attended to it"],
        since or deadline,
    )


def _pods_problem(plane: Plane, deployment: Obj) -> Problem | None:
    pods = Pods.of(deployment)
    if pods.wanted == 0:
        return _scaled_to_zero(plane)
    if pods.available >= pods.wanted:
        return None
    describe = f"{plane.kubectl} describe pods -l app={APP}"
    causes = plane.pod_troubles(ROUTER_PODS)
    if is_true(deployment, "ReplicaFailure"):
        causes = [f"its pods cannot be created: {said_by(find_condition(deployment, 'ReplicaFailure'))}"]
        describe = f"{plane.kubectl} describe replicasets -l app={APP}"
    remedy = f"Mend what keeps its pods from running: {describe}"
    if pods.available:
        return problem(Severity.WARNING, "RouterDegraded", f"router: {pods}", remedy, causes)
    availability = find_condition(deployment, "Available")
    since = changed_at(availability) if dig(availability, "status") == "False" else None
    message = f"router: {pods}, so none of its Routes is served"
    return problem(Severity.CRITICAL, "RouterDown", message, remedy, causes, since)


def _scaled_to_zero(plane: Plane) -> Problem:
    """Somebody asked for that. It becomes critical if the control plane is unavailable for it."""
    message = "router: scaled to 0 pods, so none of its Routes is served"
    if plane.snapshot.plane.is_debugging(ROUTER):
        causes = ["the annotation hypershift.openshift.io/debug-deployments names it"]
        remedy = "Take router out of that annotation on the HostedCluster."
    else:
        causes, remedy = plane.why_unattended()
    return problem(Severity.WARNING, "RouterScaledToZero", message, remedy, causes)


def _routes_problem(plane: Plane) -> Problem | None:
    faults = _faults(plane)
    if not faults:
        return None
    causes, remedy = plane.why_unattended()
    noun = "Route" if len(faults) == 1 else "Routes"
    return problem(
        severity_of_losing(faults),
        "RouterMissingRoute",
        f"router: does not serve the {noun} {some(sorted(faults))}{effect_of_losing(faults)}",
        f"Compare its Routes with its file: hcp-controller verify-router {plane.namespace}. {remedy}",
        [_routes(faults), *causes],
    )


def _faults(plane: Plane) -> dict[str, str]:
    """A leftover Route that cannot be served, and that the spec does not call for, harms nobody."""
    snapshot = plane.snapshot
    if not plane.sees(ROUTES, SERVICES):
        return {}
    audit = audit_routes(
        snapshot.plane, snapshot.switches, snapshot.routes, snapshot.services, snapshot.router.config_map
    )
    return audit.missing | (audit.unrendered if plane.sees(ROUTER_CONFIG_MAPS) else {})


def _routes(faults: dict[str, str]) -> str:
    return ", ".join(f"Route {name} ({quoted(why)})" for name, why in sorted(faults.items()))
