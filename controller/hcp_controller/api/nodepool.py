"""NodePool."""

from typing import Any

from hcp_controller.api.base import Metadata, Model, Named, Pausable
from hcp_controller.api.cluster import ReleaseReference
from hcp_controller.api.names import control_plane_namespace


class RollingUpdate(Model):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class Replace(Model):
    strategy: str = "RollingUpdate"
    rolling_update: RollingUpdate | None = None


class InPlace(Model):
    max_unavailable: int | str = 1


class Management(Model):
    upgrade_type: str = "Replace"
    auto_repair: bool = False
    replace: Replace = Replace.model_validate({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}})
    in_place: InPlace = InPlace()


class AutoScaling(Model):
    min: int = 0
    max: int = 0


class Taint(Model):
    key: str
    value: str = ""
    effect: str


class PoolPlatform(Model):
    type: str = "None"
    # Each platform's template builder reads its own block.
    agent: dict[str, Any] = {}
    aws: dict[str, Any] = {}
    azure: dict[str, Any] = {}
    ibmcloud: dict[str, Any] = {}


class NodePoolSpec(Pausable):
    cluster_name: str
    release: ReleaseReference = ReleaseReference()
    platform: PoolPlatform = PoolPlatform()
    management: Management = Management()
    arch: str = "amd64"
    replicas: int = 0
    auto_scaling: AutoScaling | None = None
    config: tuple[Named, ...] = ()
    tuning_config: tuple[Named, ...] = ()
    node_labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    node_drain_timeout: str | None = None
    node_volume_detach_timeout: str | None = None
    os_image_stream: Named = Named()


class NodePoolStatus(Model):
    version: str = ""
    replicas: int = 0
    os_image_stream: Named = Named()


class NodePool(Model):
    metadata: Metadata
    spec: NodePoolSpec
    status: NodePoolStatus = NodePoolStatus()

    @property
    def control_plane_namespace(self) -> str:
        return control_plane_namespace(self.metadata.namespace, self.spec.cluster_name)

    @property
    def in_place(self) -> bool:
        return self.spec.management.upgrade_type == "InPlace"

    @property
    def has_machines(self) -> bool:
        """On platform None and with IBM Cloud's UPI people bring their own hosts, without Cluster API."""
        platform = self.spec.platform
        return platform.type != "None" and platform.ibmcloud.get("providerType") != "UPI"

    @property
    def os_stream(self) -> str:
        return self.spec.os_image_stream.name or self.status.os_image_stream.name or "rhel-9"
