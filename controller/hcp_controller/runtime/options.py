"""Everything that can be tuned. The command line and the environment are both read into this."""

import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
)
from yarl import URL

from hcp_controller.api.scope import MarkerPlace, Mode, Scope
from hcp_controller.controlplane.components.definition import Component, load_components
from hcp_controller.fleet.board import Shard
from hcp_controller.fleet.checks import Prometheus
from hcp_controller.fleet.reconciler import FleetSettings
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.selector import Selector
from hcp_controller.nodepool.pacing.pace import Pacing
from hcp_controller.nodepool.snapshot import PoolSettings
from hcp_controller.release.directory import read_index
from hcp_controller.release.finder import ReleaseFinder
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.release.transport import tls_context


class Address(NamedTuple):
    host: str | None  # None is every interface
    port: int


def _address(text: str) -> Address | None:
    if text == "0":
        return None
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError("expected HOST:PORT, :PORT or 0")
    return Address(host.strip("[]") or None, int(port))


def _release_folder(folder: Path) -> Path:
    try:
        read_index(folder)
    except ReleaseError as error:
        raise ValueError(str(error)) from error
    return folder


def _ca_file(path: Path) -> Path:
    try:
        tls_context(path)
    except ReleaseError as error:
        raise ValueError(str(error)) from error
    return path


def _components(folder: str) -> tuple[Component, ...]:
    return load_components(Path(folder)) if folder else ()


def _existing_file(path: Path) -> Path:
    if not path.expanduser().is_file():
        raise ValueError("no such file")
    return path


def _http_url(text: str) -> str:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or url.user or url.query or url.fragment:
        raise ValueError("expected an http or https URL with no user and no query")
    return text


def _dns_name(text: str) -> str:
    if len(text) > 253 or not re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", text):
        raise ValueError("expected a DNS name: lower-case letters, digits, hyphens and dots")
    return text


def _up_to_a_day(duration: timedelta) -> timedelta:
    if not timedelta(0) < duration <= timedelta(days=1):
        raise ValueError("expected more than 0, and at most 24h")
    return duration


def _text_field(default: str, description: str) -> Any:
    """A default spelled as a user would, and parsed like their value."""
    return Field(default, description=description)


def _from_text(parse: Callable[[str], Any]) -> PlainValidator:
    return PlainValidator(lambda value: parse(value) if isinstance(value, str) else value)


_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_Duration = Annotated[timedelta, _from_text(parse_duration)]
_DnsName = Annotated[str, AfterValidator(_dns_name)]


class ClusterOptions(BaseModel):
    """What decides the outcome for a cluster. Every command that looks at one takes these."""

    model_config = ConfigDict(frozen=True, validate_default=True, hide_input_in_errors=True)

    kubeconfig: Annotated[Path, AfterValidator(_existing_file)] | None = Field(
        None, description="Kubeconfig file. Without it: as kubectl, then the pod's service account."
    )
    context: str | None = Field(None, description="Kubeconfig context. Without it: the current one.")
    cluster_selector: Annotated[Selector, _from_text(Selector.parse)] = _text_field(
        "", "Label selector on HostedClusters, to opt in or to shard. Without it: all."
    )
    release_dir: Annotated[Path, AfterValidator(_release_folder)] | None = Field(
        None, description="Folder of release metadata, consulted before any registry."
    )
    registry_overrides: Annotated[Overrides, _from_text(Overrides.parse)] = _text_field(
        "", "source=mirror,... for the images that the management cluster pulls."
    )
    registry_ca_file: Annotated[Path, AfterValidator(_ca_file)] | None = Field(
        None, description="PEM file of CAs to trust for registries, besides the system's."
    )
    managed_service: Literal["ARO-HCP"] | None = Field(
        None, description="The managed service that this management cluster is part of."
    )
    default_ingress_domain: _DnsName | None = Field(
        None, description="The management cluster's apps domain, for long Route hosts."
    )
    shared_ingress_image: str | None = Field(
        None, description="Image of the nodes' API-server proxy under shared ingress."
    )
    quiet_period: _Duration = _text_field(
        "0s", "How long a shared input must stay unchanged before pools roll."
    )
    max_concurrent_rollouts: int = Field(
        0, ge=0, description="Pools that may roll at once for shared inputs; 0 for no limit."
    )
    rollout_deadline: _Duration = _text_field(
        "2h", "How long a rollout may take before it is reported as stuck; 0 for ever."
    )

    @property
    def pacing(self) -> Pacing:
        return Pacing(self.quiet_period, self.max_concurrent_rollouts, self.rollout_deadline)

    @property
    def release_finder(self) -> ReleaseFinder:
        return ReleaseFinder(self.release_dir, self.registry_overrides, self.registry_ca_file)

    @property
    def marker_place(self) -> MarkerPlace | None:
        """None leaves each pool the place that the controller has recorded for it."""
        return None

    def pool_settings(self, scope: Scope) -> PoolSettings:
        return PoolSettings(
            scope, self.registry_overrides, self.shared_ingress_image, self.pacing, self.marker_place
        )


class SurveyOptions(ClusterOptions):
    mode: Mode | None = Field(None, description="The controller's mode. Without it: told from each pool.")


class Options(ClusterOptions):
    mode: Mode = Field(Mode.MANAGE, description="What the controller may write.")
    marker: MarkerPlace = Field(
        MarkerPlace.LISTED,
        description="Where assist puts a pool's first marker: in its spec.config, or out of GitOps' sight.",
    )
    hand_over: bool = Field(
        False, description="In assist, also manage the pools that are labelled as handed over."
    )
    fleet_edits: bool = Field(True, description="Make the edits that FleetRollouts declare.")
    prometheus_url: Annotated[str, AfterValidator(_http_url)] | None = Field(
        None, description="Where a RolloutPolicy's checks are asked."
    )
    prometheus_token_file: Annotated[Path, AfterValidator(_existing_file)] | None = Field(
        None, description="File with a bearer token for Prometheus."
    )
    prometheus_ca_file: Annotated[Path, AfterValidator(_ca_file)] | None = Field(
        None, description="PEM file of CAs to trust for Prometheus, besides the system's."
    )
    components_dir: Annotated[tuple[Component, ...], _from_text(_components)] = _text_field(
        "", "Folder of manifests for more control-plane workloads to run and report."
    )
    gate_routers: bool = Field(
        False, description="In assist, hold back a new control plane's router until it has every Route."
    )
    router_gate_timeout: Annotated[_Duration, AfterValidator(_up_to_a_day)] = _text_field(
        "10m", "How long a router may be held back."
    )
    workers: int = Field(8, ge=1, le=64, description="Objects that each reconciler works on at once.")
    leader_elect: bool = Field(True, description="Work only while holding a Lease.")
    leader_election_namespace: _DnsName | None = Field(
        None, description="Namespace of the Lease. Without it: the pod's, else default."
    )
    leader_election_id: _DnsName = Field(
        "hcp-controller", description="Name of the Lease. Each shard needs its own."
    )
    metrics_bind_address: Annotated[Address | None, _from_text(_address)] = _text_field(
        ":8080", "Where /metrics, /healthz and /readyz are served; 0 for nowhere."
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = Field(
        "info", description="The least severe level that is logged."
    )
    log_format: Annotated[Literal["json", "console"], _ANY_CASE] = Field(
        "json", description="json for machines, console for people."
    )

    @field_validator("hand_over")
    @classmethod
    def _needs_writes(cls, hand_over: bool, info: ValidationInfo) -> bool:
        if hand_over and info.data.get("mode") is Mode.OBSERVE:
            raise ValueError("observe writes nothing, so no pool can be handed to it; use --mode assist")
        return hand_over

    @property
    def shard(self) -> Shard:
        has_usual_lease = self.leader_election_id == type(self).model_fields["leader_election_id"].default
        return Shard(self.leader_election_id, is_default=has_usual_lease or not self.cluster_selector)

    @property
    def fleet_settings(self) -> FleetSettings:
        prometheus = Prometheus(self.prometheus_url, self.prometheus_token_file, self.prometheus_ca_file)
        return FleetSettings(self.fleet_edits, prometheus)

    @property
    def scope(self) -> Scope:
        return Scope(self.mode, self.cluster_selector, self.managed_service, self.hand_over)

    @property
    def marker_place(self) -> MarkerPlace:
        return self.marker
