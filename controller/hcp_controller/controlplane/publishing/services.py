"""The Services that a HostedControlPlane's spec calls for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hcp_controller.api.cluster import Strategy
from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.controlplane.router.manifests import APP
from hcp_controller.controlplane.switches import Switches

BALANCER = "LoadBalancer"

_AWS = "service.beta.kubernetes.io/aws-load-balancer-"
_NLB = {_AWS + "type": "nlb"}
_AWS_INTERNAL = {_AWS + "internal": "true"}
_CROSS_ZONE = {
    _AWS + "cross-zone-load-balancing-enabled": "true",
    _AWS + "attributes": "load_balancing.cross_zone.enabled=true",
}
_AZURE_INTERNAL = {"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}
_TYPES = {"Route": "ClusterIP", "NodePort": "NodePort", BALANCER: BALANCER}


class Unpublishable(Exception):
    """The spec asks for something that cannot be. The message goes into a condition."""


@dataclass(frozen=True, slots=True)
class PrescribedService:
    name: str
    type: str
    port: int
    target_port: int | str
    selector: Mapping[str, str]
    port_name: str = ""
    node_port: int = 0  # asked for only while the Service has none, unless enforced
    enforce_node_port: bool = False
    labelled: bool = False  # with its selector
    dual_stack: bool = False
    annotations: Mapping[str, str] = field(default_factory=dict)
    unwanted_annotations: tuple[str, ...] = ()  # taken off whoever set them
    source_ranges: tuple[str, ...] | None = None  # None leaves a balancer's ranges to others


def api_port(plane: HostedControlPlane) -> int:
    return 2040 if plane.spec.platform.type == "IBMCloud" else 6443


def api_balancer(plane: HostedControlPlane, switches: Switches) -> tuple[str, int]:
    """The Service and port that stand for the API server under a LoadBalancer strategy."""
    # Azure's balancer is shared with the management cluster's own API server, which has 6443.
    port = 7443 if switches.on_azure else api_port(plane)
    if not switches.topology.public:
        return "kube-apiserver-private", port
    return "kube-apiserverlb" if switches.on_azure else "kube-apiserver", port


def _type_of(strategy: Strategy, service: str) -> str:
    if strategy.type not in _TYPES:
        raise Unpublishable(f"{service} must be published by LoadBalancer, Route or NodePort")
    return _TYPES[strategy.type]


def _selector(component: str) -> dict[str, str]:
    return {"app": component, HYPERSHIFT + "control-plane-component": component}


def _dns(strategy: Strategy) -> dict[str, str]:
    hostname = strategy.load_balancer.hostname if strategy.type == BALANCER else ""
    return {"external-dns.alpha.kubernetes.io/hostname": hostname} if hostname else {}


def _source_ranges(plane: HostedControlPlane, switches: Switches) -> tuple[str, ...] | None:
    """On ARO shared ingress enforces them."""
    return None if switches.topology.aro else plane.spec.networking.api_server.allowed_cidr_blocks


def api_services(
    plane: HostedControlPlane, switches: Switches, strategy: Strategy
) -> Iterator[PrescribedService]:
    topology, type_ = switches.topology, _type_of(strategy, "APIServer")
    selector, port = _selector("kube-apiserver"), api_port(plane)
    name, balancer_port = api_balancer(plane, switches)
    balanced = type_ == BALANCER
    if not balanced or name != "kube-apiserver":
        yield PrescribedService(
            "kube-apiserver",
            "ClusterIP" if balanced else type_,
            port,
            "client",
            selector,
            node_port=strategy.node_port.port,
            labelled=True,
            dual_stack=not balanced or name != "kube-apiserverlb",
            unwanted_annotations=tuple(_NLB),
        )
    if balanced and topology.public:
        cloud = (_NLB if plane.spec.platform.type == "AWS" else {}) | (
            _CROSS_ZONE if topology.private else {}
        )
        yield PrescribedService(
            name,
            BALANCER,
            balancer_port,
            "client",
            selector,
            labelled=True,
            dual_stack=True,
            annotations=cloud | _dns(strategy),
            source_ranges=_source_ranges(plane, switches),
        )
    if balanced and topology.private:
        internal = _AZURE_INTERNAL if switches.on_azure else _NLB | _AWS_INTERNAL | _CROSS_ZONE
        yield PrescribedService(
            "kube-apiserver-private",
            BALANCER,
            balancer_port,
            "client",
            selector,
            dual_stack=True,
            annotations=internal,
        )


def konnectivity_services(
    plane: HostedControlPlane, switches: Switches, strategy: Strategy
) -> Iterator[PrescribedService]:
    type_, selector = _type_of(strategy, "Konnectivity"), _selector("kube-apiserver")
    yield PrescribedService(
        "konnectivity-server",
        type_,
        8091,
        8091,
        selector,
        node_port=strategy.node_port.port,
        annotations=_dns(strategy),
    )


def oauth_services(
    plane: HostedControlPlane, switches: Switches, strategy: Strategy
) -> Iterator[PrescribedService]:
    type_ = _type_of(strategy, "OAuthServer")
    balanced = type_ == BALANCER
    if balanced and plane.spec.platform.type != "Azure":
        raise Unpublishable(
            "OAuthServer can be published by LoadBalancer only on Azure; use Route or NodePort"
        )
    yield PrescribedService(
        "oauth-openshift",
        type_,
        443 if balanced else 6443,
        6443,
        _selector("oauth-openshift"),
        node_port=strategy.node_port.port,
        dual_stack=True,
        annotations=_dns(strategy) | (_AZURE_INTERNAL if balanced and switches.topology.private else {}),
        unwanted_annotations=tuple(_AZURE_INTERNAL) if balanced and not switches.topology.private else (),
    )


def ignition_services(
    plane: HostedControlPlane, switches: Switches, strategy: Strategy
) -> Iterator[PrescribedService]:
    if strategy.type not in ("Route", "NodePort"):
        raise Unpublishable("Ignition must be published by Route or NodePort")
    # IBM Cloud has no proxy, and the server's own Service is ours only to put on a node port.
    proxied = plane.spec.platform.type != "IBMCloud"
    if proxied or strategy.type == "NodePort":
        name = "ignition-server-proxy" if proxied else "ignition-server"
        yield PrescribedService(
            name,
            _TYPES[strategy.type],
            443,
            "https" if proxied else 9090,
            {"app": name},
            port_name="https",
            node_port=strategy.node_port.port,
            enforce_node_port=True,
        )


def router_services(plane: HostedControlPlane, switches: Switches) -> Iterator[PrescribedService]:
    topology, platform = switches.topology, plane.spec.platform.type
    if not switches.router_used:
        return
    cloud: dict[str, str] = {}
    if platform == "AWS":
        cloud = _NLB | (_CROSS_ZONE if topology.private else {})
        if nodes := plane.metadata.annotations.get(HYPERSHIFT + "aws-load-balancer-target-node-labels"):
            cloud[_AWS + "target-node-labels"] = nodes
    unbalanced = topology.swift or topology.shared_ingress
    if topology.public and switches.labelling and not unbalanced:
        scheme = {_AWS + "scheme": "internet-facing"} if platform == "AWS" else {}
        yield _router("router", BALANCER, cloud | scheme, _source_ranges(plane, switches))
    if topology.private:
        internal = {
            "AWS": _AWS_INTERNAL,
            "Azure": _AZURE_INTERNAL,
            "GCP": {"networking.gke.io/load-balancer-type": "Internal"},
        }
        annotations = {} if unbalanced else cloud | internal[platform]
        yield _router("private-router", "ClusterIP" if unbalanced else BALANCER, annotations, None)


def _router(
    name: str, type_: str, annotations: dict[str, str], ranges: tuple[str, ...] | None
) -> PrescribedService:
    return PrescribedService(
        name,
        type_,
        443,
        "https",
        {"app": APP},
        "https",
        labelled=True,
        annotations=annotations,
        source_ranges=ranges,
    )
