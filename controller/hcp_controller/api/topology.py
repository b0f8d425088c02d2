"""How a hosted cluster is reached. Its nodes and its control plane must agree on this."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from hcp_controller.api.cluster import SharedSpec
from hcp_controller.api.names import HYPERSHIFT

SWIFT_ANNOTATION = HYPERSHIFT + "swift-pod-network-instance"


@dataclass(frozen=True, slots=True)
class Topology:
    public: bool = True
    private: bool = False
    aro: bool = False  # Azure's managed service
    swift: bool = False  # Azure's private pod networking

    @classmethod
    def of(cls, spec: SharedSpec, annotations: Mapping[str, str], managed_service: str | None) -> Self:
        platform = spec.platform
        if platform.type in ("AWS", "GCP"):
            access = (platform.aws if platform.type == "AWS" else platform.gcp).endpoint_access
            return cls(public=access != "Private", private=access in ("Private", "PublicAndPrivate"))
        if platform.type != "Azure":
            return cls()
        aro = managed_service == "ARO-HCP"
        swift = aro and bool(annotations.get(SWIFT_ANNOTATION))
        access = ""
        if azure := platform.azure:
            aro = azure.azure_authentication_config.azure_authentication_config_type == "ManagedIdentities"
            swift = swift or azure.private.type == "Swift"
            access = azure.topology
        private = access in ("Private", "PublicAndPrivate") if access else swift
        return cls(public=access != "Private", private=private, aro=aro, swift=swift)

    @property
    def shared_ingress(self) -> bool:
        """One HAProxy for the whole management cluster takes the public traffic."""
        return self.aro and self.public
