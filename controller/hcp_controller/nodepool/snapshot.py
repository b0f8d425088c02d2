"""Everything that decides a pool's fate, frozen at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hcp_controller.api.capi.dialects import V1BETA1, Dialect
from hcp_controller.api.capi.objects import HealthCheck, Machine, Workload
from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import MarkerPlace, Scope
from hcp_controller.api.topology import Topology
from hcp_controller.fleet.waits import Restraints, Turn, Wait
from hcp_controller.kube.objects import Obj
from hcp_controller.nodepool.inputs.apiproxy import ApiProxy
from hcp_controller.nodepool.inputs.bundles import Bundles
from hcp_controller.nodepool.inputs.copies import Copies, PullSecret
from hcp_controller.nodepool.inputs.machineconfig import Config
from hcp_controller.nodepool.inputs.tuning import Tuning
from hcp_controller.nodepool.pacing.pace import Pacing
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import ROLL_NOW, token_name, user_data_name
from hcp_controller.nodepool.stored.state import State
from hcp_controller.release.model import Release, ReleaseError
from hcp_controller.release.overrides import Overrides

Lookup = Release | ReleaseError | None  # None while the first answer is on its way


@dataclass(frozen=True, slots=True)
class PoolSettings:
    scope: Scope
    overrides: Overrides
    shared_ingress_image: str | None = None
    pacing: Pacing = field(default_factory=Pacing)
    marker_place: MarkerPlace | None = MarkerPlace.LISTED  # for pools that have none; None is as recorded


@dataclass(frozen=True, slots=True)
class UserConfig:
    """A ConfigMap of `spec.config`, as its author wrote it."""

    name: str
    text: str
    kinds: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Owned:
    """The pool's objects in the control-plane namespace, as they are."""

    secrets: Mapping[str, Obj]
    workload: Workload | None  # the MachineDeployment or, for an in-place pool, the MachineSet
    machine_sets: tuple[Workload, ...]
    machines: tuple[Machine, ...]
    aws_machines: tuple[Obj, ...]
    templates: Mapping[str, Obj]
    health_check: HealthCheck | None
    config_maps: Mapping[str, Obj]  # those labelled with the pool's name, whoever made them
    # What the API server is spoken to in, which matters while there is no such object yet.
    workload_dialect: Dialect = V1BETA1
    health_check_dialect: Dialect = V1BETA1


@dataclass(frozen=True, slots=True)
class Snapshot:
    settings: PoolSettings
    raw: Obj
    pool: NodePool
    state: State | Unusable | None
    cluster: HostedCluster
    topology: Topology
    bundles: Bundles
    pull_secret: PullSecret | None
    configs: tuple[Config, ...] | Unusable  # core, generated and the user's
    user_configs: tuple[UserConfig, ...]
    tuning: tuple[Tuning, ...] | Unusable
    api_proxy: ApiProxy | Unusable
    release: Lookup
    proxy_release: Lookup  # the one with the API proxy's image: behind a forward proxy, the cluster's
    ignition_ca: bytes
    copies: Copies
    owned: Owned
    spare_token: str  # random, in case a token has to be made
    policy: Restraints = field(default_factory=Restraints)
    turn: Turn = field(default_factory=Turn)
    handed_over: bool = False  # to `manage`, by its label
    marker: Obj | None = None  # the one beside the pool, listed or not
    generated_marker: Obj | None = None
    watched: bool = False  # this process has followed the pool since its last pass, so it missed no edit
    veto: Wait | None = None  # what a rollout waits for if nothing else keeps it from starting
    raw_cluster: Obj = field(default_factory=dict)

    @property
    def tokens(self) -> dict[str, Obj]:
        """By hash."""
        prefix = token_name(self.pool.metadata.name, "")
        found = self.owned.secrets.items()
        return {name.removeprefix(prefix): secret for name, secret in found if name.startswith(prefix)}

    def token(self, hash_: str) -> Obj | None:
        return self.owned.secrets.get(token_name(self.pool.metadata.name, hash_))

    def user_data(self, hash_: str) -> Obj | None:
        return self.owned.secrets.get(user_data_name(self.pool.metadata.name, hash_))


def request_value(pool: NodePool, cluster: HostedCluster, annotation: str = ROLL_NOW) -> str:
    """For an annotation that acts once: the pool's and the cluster's in one, so that either counts."""
    values = [metadata.annotations.get(annotation, "") for metadata in (pool.metadata, cluster.metadata)]
    return "\n".join(values) if any(values) else ""


def is_new_request(value: str, seen: str) -> bool:
    """Removing one of the annotations is no request."""
    return any(
        new and new != old for new, old in zip(value.split("\n"), (seen or "\n").split("\n"), strict=False)
    )
