"""Turns prescribed Services and Routes into wanted objects, keeping what others have put on them."""

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.api.kinds import ROUTE
from hcp_controller.api.names import HYPERSHIFT, OURS, fnv
from hcp_controller.controlplane.publishing.routes import PrescribedRoute
from hcp_controller.controlplane.publishing.services import BALANCER, PrescribedService
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import Obj, annotations_of, dig

INTERNAL_LABEL = HYPERSHIFT + "internal-route"

# Which annotations we set. Only those are taken off again: one that an administrator added by hand may
# be all that keeps a balancer off the internet.
_OUR_ANNOTATIONS = OURS + "annotations"
_LONGEST_LABEL = 63


def service_manifest(namespace: str, service: PrescribedService, current: Obj | None) -> Obj:
    ours = annotations_of(current).get(_OUR_ANNOTATIONS, "").split()
    annotations: Obj = dict.fromkeys([*ours, *service.unwanted_annotations])
    annotations |= {**service.annotations, _OUR_ANNOTATIONS: " ".join(sorted(service.annotations)) or None}
    port: Obj = {"protocol": "TCP", "port": service.port, "targetPort": service.target_port}
    if service.port_name:
        port["name"] = service.port_name
    port["nodePort"] = _node_port(service, current)
    spec: Obj = {
        "type": service.type,
        "selector": Exactly(service.selector),
        "ports": [port],
    }
    if service.source_ranges is not None or service.type != BALANCER:  # only a balancer may have any
        spec["loadBalancerSourceRanges"] = list(service.source_ranges or ()) or None
    if service.dual_stack:
        spec["ipFamilyPolicy"] = "PreferDualStack"
    metadata = {"annotations": annotations, "labels": dict(service.selector) if service.labelled else {}}
    return SERVICE.new(namespace, service.name, metadata, spec=spec)


def node_port_of(service: Obj | None) -> int | None:
    port: int | None = (dig(service, "spec", "ports") or [{}])[0].get("nodePort")
    return port


def _node_port(service: PrescribedService, current: Obj | None) -> int | None:
    """Nodes and kubeconfigs hold a port that has once been handed out, so it does not move."""
    if service.type == "ClusterIP":
        return None
    asked = service.node_port if service.type == "NodePort" else 0
    return (service.enforce_node_port and asked) or node_port_of(current) or asked or None


def route_manifest(namespace: str, route: PrescribedRoute, current: Obj | None, domain: str | None) -> Obj:
    labels = {
        CONTROL_PLANE_LABEL: namespace if route.routed else None,
        INTERNAL_LABEL: "true" if route.internal else None,
        HYPERSHIFT + "route-visibility": "private" if route.private else None,
    }
    metadata: Obj = {"labels": labels}
    if route.name == "konnectivity-server":  # each agent must come to reach every server
        metadata["annotations"] = {"haproxy.router.openshift.io/balance": "roundrobin"}
    spec: Obj = {
        "to": {"kind": "Service", "name": route.service},
        "port": None,
        "tls": {"termination": "passthrough", "insecureEdgeTerminationPolicy": "None"},
    }
    if host := route.host or dig(current, "spec", "host") or _shortened_host(route.name, namespace, domain):
        spec["host"] = host
    return ROUTE.new(namespace, route.name, metadata, spec=spec)


def _shortened_host(route: str, namespace: str, domain: str | None) -> str:
    """OpenShift would assign `<route>-<namespace>`, even where that is too long for a DNS label."""
    label = f"{route}-{namespace}"
    return f"{label[:53]}-{fnv(label)}.{domain}" if domain and len(label) >= _LONGEST_LABEL else ""
