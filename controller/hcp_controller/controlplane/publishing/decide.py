"""Which Services and Routes to make, mend and remove."""

from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api.kinds import ROUTE
from hcp_controller.controlplane.ownership import ensure_owned, remove_owned
from hcp_controller.controlplane.publishing import services
from hcp_controller.controlplane.publishing.manifests import route_manifest, service_manifest
from hcp_controller.controlplane.publishing.routes import PrescribedRoute, prescribed_routes
from hcp_controller.controlplane.publishing.services import PrescribedService, Unpublishable
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Step
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import dig

_PUBLISHERS = {
    "APIServer": services.api_services,
    "Konnectivity": services.konnectivity_services,
    "OAuthServer": services.oauth_services,
    "Ignition": services.ignition_services,
}
# What may be left over from another strategy or topology.
_OPTIONAL_SERVICES = {
    "APIServer": ("kube-apiserverlb", "kube-apiserver-private"),
    "Ignition": ("ignition-server-proxy",),
    "router": ("router", "private-router"),
}
_ROUTES = {
    "APIServer": ("kube-apiserver", "kube-apiserver-private", "kube-apiserver-internal"),
    "Konnectivity": ("konnectivity-server",),
    "OAuthServer": ("oauth", "oauth-private", "oauth-internal"),
    "Ignition": ("ignition-server",),
}


@dataclass(frozen=True, slots=True)
class Publication:
    steps: tuple[Step, ...]
    problem: str = ""  # what the spec asks for and cannot have


def publish_endpoints(snapshot: Snapshot) -> Publication:
    """All that readiness depends on. A mistake in the spec ends it, so that it removes nothing in use."""
    steps: list[Step] = []
    try:
        for service in ("APIServer", "Konnectivity", *(["OAuthServer"] if snapshot.switches.oauth else [])):
            steps.extend(_publish(snapshot, service))
        routers = list(services.router_services(snapshot.plane, snapshot.switches))
        steps += [*_service_steps(snapshot, routers), *_leftovers(snapshot, "router", routers, [])]
    except Unpublishable as problem:
        return Publication(tuple(steps), str(problem))
    return Publication(tuple(steps))


def publish_ignition(snapshot: Snapshot) -> Publication:
    if not snapshot.switches.ignition:
        return Publication(tuple(_leftovers(snapshot, "Ignition", [], [])))
    try:
        return Publication(tuple(_publish(snapshot, "Ignition")))
    except Unpublishable as problem:
        return Publication((), str(problem))


def _publish(snapshot: Snapshot, service: str) -> Iterator[Step]:
    plane, switches = snapshot.plane, snapshot.switches
    strategy = plane.spec.strategy(service)
    if strategy is None:
        raise Unpublishable(f"spec.services has no entry for {service}")
    wanted = list(_PUBLISHERS[service](plane, switches, strategy))
    routes = [route for route in prescribed_routes(plane, switches) if route.name in _ROUTES[service]]
    if any(route.name == "kube-apiserver" and not route.host for route in routes):
        # Making a ClusterIP of a Service in use would cut off the API server, with no Route to take over.
        yield from _service_steps(
            snapshot, [each for each in wanted if each.name not in snapshot.stored_services]
        )
        raise Unpublishable("a public APIServer that is published by Route needs route.hostname")
    # IBM Cloud's older clusters are still reached on their node ports.
    kept = plane.spec.platform.type == "IBMCloud" and strategy.type == "Route"
    yield from _service_steps(
        snapshot, [each for each in wanted if not (kept and _on_node_port(snapshot, each))]
    )
    for route in routes:
        current = snapshot.stored_routes.get(route.name)
        manifest = route_manifest(
            plane.metadata.namespace, route, current, snapshot.settings.default_ingress_domain
        )
        yield ensure_owned(plane, ROUTE, manifest, current)
    yield from _leftovers(snapshot, service, wanted, routes)


def _on_node_port(snapshot: Snapshot, service: PrescribedService) -> bool:
    return bool(dig(snapshot.stored_services.get(service.name), "spec", "type") == "NodePort")


def _service_steps(snapshot: Snapshot, wanted: list[PrescribedService]) -> Iterator[Step]:
    for service in wanted:
        current = snapshot.stored_services.get(service.name)
        manifest = service_manifest(snapshot.plane.metadata.namespace, service, current)
        yield ensure_owned(snapshot.plane, SERVICE, manifest, current)


def _leftovers(
    snapshot: Snapshot, service: str, wanted: list[PrescribedService], routes: list[PrescribedRoute]
) -> Iterator[Step]:
    for name in sorted(set(_ROUTES.get(service, ())) - {route.name for route in routes}):
        yield from remove_owned(snapshot.plane, ROUTE, snapshot.stored_routes.get(name))
    for name in sorted(set(_OPTIONAL_SERVICES.get(service, ())) - {each.name for each in wanted}):
        yield from remove_owned(snapshot.plane, SERVICE, snapshot.stored_services.get(name))
