"""Everything that a decision about one HostedControlPlane may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.api.scope import Scope
from hcp_controller.controlplane.components.definition import Component
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.release.overrides import Overrides


@dataclass(frozen=True, slots=True)
class ControlPlaneSettings:
    scope: Scope = field(default_factory=Scope)
    overrides: Overrides = field(default_factory=Overrides)
    default_ingress_domain: str | None = None
    components: tuple[Component, ...] = ()


@dataclass(frozen=True, slots=True)
class RouterObjects:
    config_map: Obj | None = None
    deployment: Obj | None = None
    budget: Obj | None = None
    replica_sets: int = 0


@dataclass(frozen=True, slots=True)
class Snapshot:
    settings: ControlPlaneSettings
    stored: Obj  # `plane` as the API server has it
    plane: HostedControlPlane
    switches: Switches
    release: Release | ReleaseError | None  # None while it is being read, and where nothing needs it
    routes: Mapping[str, Route]
    services: Mapping[str, Service]
    components: Mapping[str, Obj]  # whoever reports them
    router: RouterObjects
    # `routes` and `services` as the API server has them.
    stored_routes: Mapping[str, Obj] = field(default_factory=dict)
    stored_services: Mapping[str, Obj] = field(default_factory=dict)
    too_many_routes: bool = False  # some that concern us are left out of `routes`
    service_warnings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    objects: Mapping[tuple[Kind, str], Obj | None] = field(default_factory=dict)  # of `settings.components`
