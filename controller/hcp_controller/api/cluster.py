"""HostedCluster, and the spec fields that a HostedControlPlane shares with it."""

from typing import Any

from pydantic import Field

from hcp_controller.api.base import Metadata, Model, Named, Pausable
from hcp_controller.api.names import HYPERSHIFT, control_plane_namespace

DISABLE_PKI = HYPERSHIFT + "disable-pki-reconciliation"


class Tag(Model):
    key: str
    value: str
    override_policy: str = ""


class AWSPlatform(Model):
    region: str = ""
    endpoint_access: str = "Public"
    resource_tags: tuple[Tag, ...] = ()


class AzureAuthentication(Model):
    azure_authentication_config_type: str = ""


class Swift(Model):
    pod_network_instance: str = ""


class AzurePrivate(Model):
    type: str = ""
    swift: Swift = Swift()


class AzurePlatform(Model):
    cloud: str = "AzurePublicCloud"
    topology: str = ""
    private: AzurePrivate = AzurePrivate()
    azure_authentication_config: AzureAuthentication = AzureAuthentication()


class GCPPlatform(Model):
    endpoint_access: str = "Private"


class Platform(Model):
    type: str = "None"
    aws: AWSPlatform = AWSPlatform()
    azure: AzurePlatform | None = None
    gcp: GCPPlatform = GCPPlatform()


class Hostname(Model):
    hostname: str = ""


class NodePort(Model):
    address: str = ""
    port: int = 0


class Strategy(Model):
    type: str
    load_balancer: Hostname = Hostname()
    route: Hostname = Hostname()
    node_port: NodePort = NodePort()


class Publishing(Model):
    service: str
    service_publishing_strategy: Strategy


class Network(Model):
    cidr: str


class APIServerNetworking(Model):
    advertise_address: str = ""
    port: int = 6443
    allowed_cidr_blocks: tuple[str, ...] = Field((), alias="allowedCIDRBlocks")


class Networking(Model):
    machine_network: tuple[Network, ...] = ()
    cluster_network: tuple[Network, ...] = ()
    service_network: tuple[Network, ...] = ()
    api_server: APIServerNetworking = APIServerNetworking()


class Proxy(Model):
    http_proxy: str = ""
    https_proxy: str = ""
    no_proxy: str = ""
    readiness_endpoints: tuple[str, ...] = ()
    trusted_ca: Named = Field(Named(), alias="trustedCA")


class Capabilities(Model):
    disabled: tuple[str, ...] = ()


class SharedSpec(Pausable):
    """The fields that HyperShift copies from a HostedCluster to its HostedControlPlane."""

    platform: Platform = Platform()
    services: tuple[Publishing, ...] = ()
    networking: Networking = Networking()
    configuration: dict[str, Any] | None = None
    pull_secret: Named = Named()

    def strategy(self, service: str) -> Strategy | None:
        """The first entry for a service wins."""
        entries = (entry for entry in self.services if entry.service == service)
        return next((entry.service_publishing_strategy for entry in entries), None)


class ReleaseReference(Model):
    image: str = ""


class HostedClusterSpec(SharedSpec):
    release: ReleaseReference = ReleaseReference()
    control_plane_release: ReleaseReference = ReleaseReference()
    infra_id: str = Field("", alias="infraID")
    cluster_id: str = Field("", alias="clusterID")
    additional_trust_bundle: Named = Named()
    image_content_sources: tuple[Any, ...] = ()
    capabilities: Capabilities = Capabilities()
    auto_node: dict[str, Any] = {}  # Karpenter, whose nodes belong to no NodePool

    @property
    def proxy(self) -> Proxy:
        return Proxy.model_validate((self.configuration or {}).get("proxy") or {})


class VersionRecord(Model):
    state: str = ""
    version: str = ""


class VersionStatus(Model):
    desired: VersionRecord = VersionRecord()
    history: tuple[VersionRecord, ...] = ()  # newest first


class AWSStatus(Model):
    default_worker_security_group_id: str = Field("", alias="defaultWorkerSecurityGroupID")


class PlatformStatus(Model):
    aws: AWSStatus = AWSStatus()


class HostedClusterStatus(Model):
    ignition_endpoint: str = ""
    kubeconfig: Named = Named()
    payload_arch: str = ""
    version: VersionStatus = VersionStatus()
    platform: PlatformStatus = PlatformStatus()


class HostedCluster(Model):
    metadata: Metadata
    spec: HostedClusterSpec
    status: HostedClusterStatus = HostedClusterStatus()

    @property
    def control_plane_namespace(self) -> str:
        return control_plane_namespace(self.metadata.namespace, self.metadata.name)

    @property
    def keeps_merged_copy(self) -> bool:
        """Whether its control-plane operator copies the trust bundles into `machine-config-server`."""
        return DISABLE_PKI not in self.metadata.annotations
