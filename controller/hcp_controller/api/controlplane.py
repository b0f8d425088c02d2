"""HostedControlPlane, and the Routes and Services in its namespace."""

from typing import Any

from pydantic import Field

from hcp_controller.api.base import Metadata, Model, Named
from hcp_controller.api.cluster import SharedSpec
from hcp_controller.api.names import HYPERSHIFT, OURS

# On a Route, hands it to the control plane's own router. On a pod, says whose it is.
CONTROL_PLANE_LABEL = HYPERSHIFT + "hosted-control-plane"
# With the value "true", hands a control plane to us while stock's operator runs the others.
MANAGED_LABEL = OURS + "managed"


class AzureKey(Model):
    key_vault_name: str = ""


class AzureKMS(Model):
    active_key: AzureKey = AzureKey()
    key_vault_access: str = ""
    key_vault_type: str = ""


class KMS(Model):
    azure: AzureKMS = AzureKMS()


class SecretEncryption(Model):
    kms: KMS = KMS()


class MetricsForwarding(Model):
    mode: str = ""


class Monitoring(Model):
    metrics_forwarding: MetricsForwarding = MetricsForwarding()


class HostedControlPlaneSpec(SharedSpec):
    release_image: str = ""
    control_plane_release_image: str = ""
    controller_availability_policy: str = "HighlyAvailable"
    secret_encryption: SecretEncryption = SecretEncryption()
    monitoring: Monitoring = Monitoring()
    labels: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[dict[str, Any], ...] = ()

    @property
    def release(self) -> str:
        """The release that the control plane's own pods run."""
        return self.control_plane_release_image or self.release_image

    @property
    def single_replica(self) -> bool:
        return self.controller_availability_policy == "SingleReplica"


class HostedControlPlane(Model):
    metadata: Metadata
    spec: HostedControlPlaneSpec = HostedControlPlaneSpec()

    def is_debugging(self, component: str) -> bool:
        """Whether somebody has asked for the component to be scaled to zero."""
        named = self.metadata.annotations.get(HYPERSHIFT + "debug-deployments", "")
        return component in map(str.strip, named.split(","))

    @property
    def dedicates_nodes(self) -> bool:
        """Whether the pods that serve requests have nodes of their own."""
        return (
            self.metadata.annotations.get(HYPERSHIFT + "topology") == "dedicated-request-serving-components"
        )

    @property
    def restart_annotations(self) -> dict[str, str]:
        """For every pod template: a new value restarts the control plane."""
        key = HYPERSHIFT + "restart-date"
        return {key: date} if (date := self.metadata.annotations.get(key)) else {}


class RoutePort(Model):
    target_port: int | str = ""


class RouteSpec(Model):
    host: str = ""
    to: Named = Named()
    port: RoutePort = RoutePort()


class RouteIngress(Model):
    host: str = ""


class RouteStatus(Model):
    ingress: tuple[RouteIngress, ...] | None = None


class Route(Model):
    metadata: Metadata
    spec: RouteSpec = RouteSpec()
    status: RouteStatus = RouteStatus()

    @property
    def host(self) -> str:
        """Some management clusters assign a host only in the status."""
        return self.spec.host or (self.status.ingress[0].host if self.status.ingress else "")


class ServicePort(Model):
    port: int


class ServiceSpec(Model):
    cluster_ip: str = Field("", alias="clusterIP")
    ports: tuple[ServicePort, ...] = ()


class Service(Model):
    metadata: Metadata
    spec: ServiceSpec = ServiceSpec()
