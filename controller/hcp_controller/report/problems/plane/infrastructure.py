"""Whether a control plane is published: its balancers, and the Routes that no router of its own serves."""

from collections.abc import Iterator

from hcp_controller.api.sources import SERVICES
from hcp_controller.controlplane.endpoints import balancer_address, resolve_endpoints
from hcp_controller.controlplane.infrastructure import INFRASTRUCTURE_READY
from hcp_controller.controlplane.publishing.routes import prescribed_routes
from hcp_controller.controlplane.publishing.services import BALANCER
from hcp_controller.controlplane.sources import ROUTES
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.causes import quoted
from hcp_controller.report.problems.plane.facts import Plane, changed_at, problem, said_by
from hcp_controller.report.problems.plane.router import effect_of_losing, severity_of_losing

_Explanation = tuple[list[str], str]  # the causes, and the remedy


def infrastructure_problem(plane: Plane) -> Problem | None:
    condition = plane.condition(INFRASTRUCTURE_READY)
    if dig(condition, "status") == "True":
        return None
    if condition is None:
        causes, remedy = plane.why_unattended()
        message = "infrastructure: not reported yet"
        return problem(Severity.WARNING, "ControlPlaneUnknown", message, remedy, causes)
    causes, remedy = _balancer(plane) or _route(plane) or _endpoint(plane) or plane.why_unattended()
    said = said_by(condition, "not reported yet")
    return problem(
        Severity.CRITICAL,
        "InfrastructureNotReady",
        f"infrastructure: {said}",
        remedy,
        [cause for cause in causes if cause != said],
        changed_at(condition),
    )


def ingress_problems(plane: Plane) -> Iterator[Problem]:
    """For a published control plane. Stock calls it ready whatever the ingress makes of its Routes."""
    snapshot = plane.snapshot
    if not plane.sees(ROUTES):
        return
    for route in prescribed_routes(snapshot.plane, snapshot.switches):
        if route.routed and snapshot.switches.router_used:
            continue
        name, stored = route.name, snapshot.stored_routes.get(route.name)
        severity, effect = severity_of_losing([name]), effect_of_losing([name])
        if stored is None:
            causes, remedy = plane.why_unattended()
            yield problem(severity, "RouteMissing", f"Route {name} does not exist{effect}", remedy, causes)
        elif refusal := _refusal(stored):
            yield problem(
                severity,
                "RouteNotAdmitted",
                f"Route {name} is not admitted{effect}",
                _admit(plane, name),
                [f"the ingress refuses it: {said_by(refusal)}"],
                changed_at(refusal),
            )


def _balancer(plane: Plane) -> _Explanation | None:
    snapshot = plane.snapshot
    said = said_by(plane.condition(INFRASTRUCTURE_READY))
    waiting = [
        name
        for name, service in snapshot.stored_services.items()
        if dig(service, "spec", "type") == BALANCER and not balancer_address(service)
    ]
    if not waiting:
        return None
    name = next((name for name in waiting if name in said.split()), waiting[0])
    causes = [f"the load balancer of Service {name} has no address"]
    describe = f"{plane.kubectl} describe service {name}"
    if warnings := snapshot.service_warnings.get(name):
        return [*causes, quoted(warnings[0])], f"Mend what the balancer's provider reports: {describe}"
    if snapshot.plane.spec.platform.type == "None" and name == "kube-apiserver":
        return causes, (
            "Give the management cluster a provider of load balancers, or set the APIServer's "
            "loadBalancer.hostname and run the controller with --mode=assist, which publishes that name."
        )
    return causes, f"Check that the management cluster's provider of load balancers runs: {describe}"


def _route(plane: Plane) -> _Explanation | None:
    snapshot = plane.snapshot
    for route in prescribed_routes(snapshot.plane, snapshot.switches):
        name = route.name
        if name not in snapshot.routes or name == "ignition-server":  # readiness does not wait for that
            continue
        if refusal := _refusal(snapshot.stored_routes[name]):
            causes = [f"Route {name} is not admitted", f"the ingress refuses it: {said_by(refusal)}"]
            return causes, _admit(plane, name)
        if not snapshot.routes[name].host:
            remedy = "Set route.hostname for it in the HostedCluster's spec.services, or mend the ingress."
            return [f"Route {name} has no host", "no ingress has admitted it"], remedy
    return None


def _endpoint(plane: Plane) -> _Explanation | None:
    if not plane.sees(SERVICES, ROUTES):
        return None
    endpoints = resolve_endpoints(plane.snapshot)
    if endpoints.failure:
        return [endpoints.failure], "Add the entry to the HostedCluster's spec.services."
    if not endpoints.waiting:
        return None
    causes, remedy = plane.why_unattended()
    return [quoted(endpoints.waiting[0]), *causes], remedy


def _refusal(route: Obj) -> Obj | None:
    """One ingress that admits it is enough."""
    verdicts = [
        condition
        for entry in dig(route, "status", "ingress", default=[])
        for condition in entry.get("conditions") or ()
        if condition.get("type") == "Admitted"
    ]
    if any(verdict.get("status") == "True" for verdict in verdicts):
        return None
    return next((verdict for verdict in verdicts if verdict.get("status") == "False"), None)


def _admit(plane: Plane, route: str) -> str:
    return f"Remove what the ingress objects to, often a host in use: {plane.kubectl} describe route {route}"
