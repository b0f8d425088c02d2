"""Where a control plane's services are reached, or what that is still waiting for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hcp_controller.api.cluster import Strategy
from hcp_controller.controlplane.publishing.manifests import node_port_of
from hcp_controller.controlplane.publishing.services import BALANCER, api_balancer, router_services
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.objects import Obj, dig

_HTTPS = 443
_MOST_WARNINGS = 3


class Endpoint(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True, slots=True)
class Endpoints:
    api: Endpoint | None
    konnectivity: Endpoint | None
    oauth: Endpoint | None  # also None where OAuth is off
    routers: Mapping[str, str]  # each router balancer's address; empty until it is provisioned
    waiting: tuple[str, ...]  # these may quote hosts, so they go into the condition and never into a log
    failure: str = ""  # the spec does not say enough to look

    @property
    def ready(self) -> bool:
        return not self.waiting and not self.failure


class _Waiting(Exception):
    pass


def resolve_endpoints(snapshot: Snapshot) -> Endpoints:
    resolvers = {"APIServer": _api, "Konnectivity": _konnectivity} | (
        {"OAuthServer": _oauth} if snapshot.switches.oauth else {}
    )
    found: dict[str, Endpoint] = {}
    waiting, unlisted = [], []
    for service, resolver in resolvers.items():
        strategy = snapshot.plane.spec.strategy(service)
        if strategy is None:
            unlisted.append(service)
            continue
        if strategy.type not in ("Route", "NodePort", BALANCER):
            waiting.append(f"{service} must be published by LoadBalancer, Route or NodePort")
            continue
        try:
            found[service] = resolver(snapshot, strategy)
        except _Waiting as reason:
            waiting.append(str(reason))
    routers = {}
    for router in router_services(snapshot.plane, snapshot.switches):
        if router.type == BALANCER:
            routers[router.name] = balancer_address(snapshot.stored_services.get(router.name))
            try:
                _provisioned(snapshot, router.name)
            except _Waiting as reason:
                waiting.append(str(reason))
    return Endpoints(
        found.get("APIServer"),
        found.get("Konnectivity"),
        found.get("OAuthServer"),
        routers,
        tuple(dict.fromkeys(waiting)),
        f"spec.services has no entry for {', '.join(unlisted)}" if unlisted else "",
    )


def balancer_address(service: Obj | None) -> str:
    """Empty unless the balancer is provisioned. An entry with neither name nor IP does not count."""
    first = (dig(service, "status", "loadBalancer", "ingress") or [{}])[0]
    return str(first.get("hostname") or first.get("ip") or "")


def _api(snapshot: Snapshot, strategy: Strategy) -> Endpoint:
    plane, topology = snapshot.plane, snapshot.switches.topology
    if strategy.type == "NodePort":
        return _node_port(snapshot, strategy, "kube-apiserver")
    if strategy.type == BALANCER:
        name, port = api_balancer(plane, snapshot.switches)
        hostname = strategy.load_balancer.hostname
        if hostname and plane.spec.platform.type == "None":
            _service(snapshot, name)
            return Endpoint(hostname, port)  # no cloud will ever provision this balancer
        address = _provisioned(snapshot, name)
        return Endpoint(hostname or address, port)
    hostname = strategy.route.hostname
    if topology.shared_ingress or topology.swift or plane.spec.platform.type == "IBMCloud":
        if not hostname:
            raise _Waiting("APIServer needs route.hostname")
        return Endpoint(hostname, _HTTPS)
    address = _provisioned(snapshot, "router" if topology.public else "private-router")
    return Endpoint(hostname or address, _HTTPS)


def _konnectivity(snapshot: Snapshot, strategy: Strategy) -> Endpoint:
    name = "konnectivity-server"
    if strategy.type == "NodePort":
        return _node_port(snapshot, strategy, name)
    if strategy.type == BALANCER:
        address = _provisioned(snapshot, name)
        return Endpoint(strategy.load_balancer.hostname or address, 8091)
    return _routed(snapshot, strategy, name, name)


def _oauth(snapshot: Snapshot, strategy: Strategy) -> Endpoint:
    name = "oauth-openshift"
    if strategy.type == "NodePort":
        return _node_port(snapshot, strategy, name)
    if strategy.type == BALANCER:
        _service(snapshot, name)
        return Endpoint(strategy.load_balancer.hostname or _provisioned(snapshot, name), _HTTPS)
    return _routed(
        snapshot, strategy, name, "oauth" if snapshot.switches.topology.public else "oauth-internal"
    )


def _service(snapshot: Snapshot, name: str) -> Obj:
    if name not in snapshot.stored_services:
        raise _Waiting(f"Service {name} does not exist")
    return snapshot.stored_services[name]


def _provisioned(snapshot: Snapshot, name: str) -> str:
    if address := balancer_address(_service(snapshot, name)):
        return address
    warnings = "".join(f"; {warning}" for warning in snapshot.service_warnings.get(name, ())[:_MOST_WARNINGS])
    raise _Waiting(f"the load balancer of Service {name} is not provisioned{warnings}")


def _node_port(snapshot: Snapshot, strategy: Strategy, name: str) -> Endpoint:
    port = node_port_of(_service(snapshot, name))
    if not strategy.node_port.address:
        raise _Waiting(f"the strategy for Service {name} needs nodePort.address")
    if not port:
        raise _Waiting(f"Service {name} has no node port yet")
    return Endpoint(strategy.node_port.address, port)


def _routed(snapshot: Snapshot, strategy: Strategy, service: str, name: str) -> Endpoint:
    _service(snapshot, service)
    if name not in snapshot.routes:
        raise _Waiting(f"Route {name} does not exist")
    if host := strategy.route.hostname or snapshot.routes[name].host:
        return Endpoint(host, _HTTPS)
    raise _Waiting(f"Route {name} has no host yet")
