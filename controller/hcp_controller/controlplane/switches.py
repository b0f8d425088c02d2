"""The yes-or-no facts about a HostedControlPlane from which its Routes and its router follow."""

from dataclasses import dataclass
from typing import Self

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.api.topology import Topology
from hcp_controller.kube.objects import dig


@dataclass(frozen=True, slots=True)
class Switches:
    topology: Topology
    on_azure: bool  # the management cluster is, whatever the guest's platform
    oauth: bool
    ignition: bool
    forwarding: bool  # of metrics
    private_vault: bool  # the API server reaches its key vault through the router
    labelling: bool  # public Routes too are kept from the management cluster's ingress
    router_used: bool

    @classmethod
    def of(cls, plane: HostedControlPlane, managed_service: str | None) -> Self:
        spec, annotations = plane.spec, plane.metadata.annotations
        topology = Topology.of(spec, annotations, managed_service)
        api = spec.strategy("APIServer")
        named_api_route = api is not None and api.type == "Route" and bool(api.route.hostname)
        labelling = spec.platform.type != "IBMCloud" and (
            topology.shared_ingress or topology.swift or not topology.public or named_api_route
        )
        return cls(
            topology=topology,
            on_azure="Azure" in (spec.platform.type, annotations.get(HYPERSHIFT + "management-platform")),
            oauth=dig(spec.configuration, "authentication", "type") != "OIDC",
            ignition=HYPERSHIFT + "disable-ignition-server" not in annotations,
            forwarding=spec.monitoring.metrics_forwarding.mode == "Forward"
            and HYPERSHIFT + "disable-monitoring-services" not in annotations,
            private_vault=topology.aro and spec.secret_encryption.kms.azure.key_vault_access == "Private",
            labelling=labelling,
            router_used=topology.private or (labelling and not topology.shared_ingress),
        )
