"""Reads from the stores what a namespace's gate depends on."""

from pydantic import ValidationError

from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.api.kinds import HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.sources import HOSTED_CLUSTERS, SERVICES
from hcp_controller.controlplane import sources
from hcp_controller.controlplane.gather import parse_each, resident
from hcp_controller.controlplane.router.audit import unrendered_routes
from hcp_controller.controlplane.router.gate import expected_routes, missing_routes
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.router.table import BACKENDS, build_table
from hcp_controller.controlplane.stock_gate.decide import Subject
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.objects import dig, name_of
from hcp_controller.kube.view import View


def gather_subject(view: View, namespace: str, managed_service: str | None) -> Subject | None:
    """None if the namespace is for no control plane, or for one that cannot be read."""
    stored_plane = resident(view, namespace)
    cluster = next(iter(view.find(HOSTED_CLUSTERS, "control-plane", namespace)), None)
    stored = stored_plane or cluster
    if stored is None:
        return None
    try:
        plane = HostedControlPlane.model_validate(stored)  # both kinds spell these fields alike
    except ValidationError:
        return None  # the other reconcilers report it
    switches = Switches.of(plane, managed_service)
    replica_sets = view.find(sources.ROUTER_REPLICA_SETS, "namespace", namespace)
    rolled_out = dig(view.get(sources.COMPONENTS, namespace, ROUTER), "status", "version")
    return Subject(
        kind=HOSTED_CONTROL_PLANE if stored_plane else HOSTED_CLUSTER,
        stored=stored,
        plane=plane,
        switches=switches,
        uids=frozenset(each["metadata"]["uid"] for each in (stored_plane, cluster) if each),
        unserved=_unserved(view, namespace, expected_routes(plane, switches)),
        router_exists=view.get(sources.ROUTER_DEPLOYMENTS, namespace, ROUTER) is not None,
        router_has_run=bool(replica_sets or rolled_out),
    )


def _unserved(view: View, namespace: str, expected: frozenset[str]) -> dict[str, str]:
    routes = [
        route for route in view.find(sources.ROUTES, "relevant", namespace) if name_of(route) in BACKENDS
    ]
    services = parse_each(SERVICES.kind, Service, view.find(SERVICES, "namespace", namespace))
    table = build_table(parse_each(ROUTE, Route, routes), services, expected)
    unrendered = unrendered_routes(table, view.get(sources.ROUTER_CONFIG_MAPS, namespace, ROUTER))
    return missing_routes(expected, table) | {
        name: why for name, why in unrendered.items() if name in expected
    }
