"""The Routes that a HostedControlPlane's spec calls for.

This is the only list of them, so the router's gate cannot wait for a Route that nobody would make.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.controlplane.switches import Switches


@dataclass(frozen=True, slots=True)
class PrescribedRoute:
    name: str
    service: str
    host: str  # empty where the management cluster assigns one
    routed: bool = True  # by our router or shared ingress, not by the management cluster's ingress
    internal: bool = False  # reached through the private router Service
    private: bool = False  # a public name that resolves only inside the private network


def prescribed_routes(plane: HostedControlPlane, switches: Switches) -> tuple[PrescribedRoute, ...]:
    """In the order of publishing: API server, Konnectivity, OAuth, Ignition."""
    ignition = "ignition-server" if plane.spec.platform.type == "IBMCloud" else "ignition-server-proxy"
    routes: list[PrescribedRoute] = []
    if (host := _hostname(plane, "APIServer")) is not None:
        routes += _api_routes(plane, switches, host)
    if (host := _hostname(plane, "Konnectivity")) is not None:
        routes.append(_node_route(plane, switches, "konnectivity-server", "konnectivity-server", host))
    if switches.oauth and (host := _hostname(plane, "OAuthServer")) is not None:
        routes += _oauth_routes(plane, switches, host)
    if switches.ignition and (host := _hostname(plane, "Ignition")) is not None:
        routes.append(_node_route(plane, switches, "ignition-server", ignition, host))
    return tuple(routes)


def _hostname(plane: HostedControlPlane, service: str) -> str | None:
    """None unless the service is published by a Route."""
    strategy = plane.spec.strategy(service)
    return strategy.route.hostname if strategy and strategy.type == "Route" else None


def _local_host(plane: HostedControlPlane, prefix: str) -> str:
    return f"{prefix}.{plane.metadata.name}.hypershift.local"


def _api_routes(plane: HostedControlPlane, switches: Switches, host: str) -> Iterator[PrescribedRoute]:
    service = "kube-apiserver"
    if switches.topology.public:
        yield PrescribedRoute("kube-apiserver", service, host)
    elif host:
        yield PrescribedRoute("kube-apiserver-private", service, host, internal=True, private=True)
    yield PrescribedRoute("kube-apiserver-internal", service, _local_host(plane, "api"), internal=True)


def _oauth_routes(plane: HostedControlPlane, switches: Switches, host: str) -> Iterator[PrescribedRoute]:
    service = "oauth-openshift"
    if switches.topology.public:
        yield PrescribedRoute("oauth", service, host, routed=switches.labelling)
    elif host:
        yield PrescribedRoute("oauth-private", service, host, internal=True, private=True)
    if switches.topology.private:
        yield PrescribedRoute("oauth-internal", service, _local_host(plane, "oauth.apps"), internal=True)


def _node_route(
    plane: HostedControlPlane, switches: Switches, name: str, service: str, host: str
) -> PrescribedRoute:
    """Only nodes use it, so it stays on the private network wherever there is one."""
    if switches.topology.private:
        return PrescribedRoute(name, service, _local_host(plane, f"{name}.apps"), internal=True)
    return PrescribedRoute(name, service, host, routed=switches.labelling)
