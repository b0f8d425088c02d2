"""Typed views of Cluster API's objects. Each wraps what a store holds, and copies nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hcp_controller.api import kinds
from hcp_controller.api.capi.dialects import Dialect, dialect_of
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, annotations_of, dig, name_of

_OLDER_COUNTS = frozenset(("replicas", "readyReplicas", "availableReplicas", "updatedReplicas"))
_NEWER_FIELDS = frozenset(("conditions", "readyReplicas", "availableReplicas", "upToDateReplicas"))
# Each with the status in which it tells of one. v1beta2 has `Deleting` in place of the first two.
_MACHINE_OBSTACLES = {
    "DrainingSucceeded": "False",
    "VolumeDetachSucceeded": "False",
    "Deleting": "True",
    "InfrastructureReady": "False",
}


class Reference(NamedTuple):
    group: str
    kind: str
    name: str
    api_version: str  # empty in v1beta2, which names only the group


@dataclass(frozen=True, slots=True)
class MachineSpec:
    """Of a Machine, or of the template in a workload."""

    raw: Obj

    @property
    def user_data(self) -> str:
        """The name of the Secret that it boots from."""
        return str(dig(self.raw, "bootstrap", "dataSecretName", default=""))

    @property
    def version(self) -> str:
        return str(dig(self.raw, "version", default=""))

    @property
    def infrastructure(self) -> Reference | None:
        ref = dig(self.raw, "infrastructureRef", default={})
        if not ref.get("name"):
            return None
        api_version = ref.get("apiVersion", "")
        group = ref.get("apiGroup") or api_version.rpartition("/")[0]
        return Reference(group, ref.get("kind", ""), ref["name"], api_version)


@dataclass(frozen=True)
class _Object:
    raw: Obj  # for its metadata, and as the `current` of a step

    @property
    def name(self) -> str:
        return name_of(self.raw)

    @property
    def annotations(self) -> Mapping[str, str]:
        return annotations_of(self.raw)

    @property
    def dialect(self) -> Dialect:
        return dialect_of(self.raw.get("apiVersion"))

    @property
    def _statuses(self) -> tuple[Obj, Obj]:
        """The older and the newer."""
        dialect = self.dialect
        return dialect.older_status(self.raw), dialect.newer_status(self.raw)

    @cached_property
    def conditions(self) -> dict[str, Obj]:
        """Each in its older meaning while that is reported, so that the version read makes no difference."""
        older, newer = self._statuses
        reported = (*(newer.get("conditions") or ()), *(older.get("conditions") or ()))
        return {each.get("type"): each for each in reported}

    def condition(self, type_: str) -> Obj | None:
        return self.conditions.get(type_)

    def is_true(self, type_: str) -> bool:
        return bool(dig(self.condition(type_), "status") == "True")


@dataclass(frozen=True)
class Machine(_Object):
    @property
    def kind(self) -> Kind:
        return kinds.MACHINE.at(self.dialect.api_version)

    @property
    def spec(self) -> MachineSpec:
        return MachineSpec(dig(self.raw, "spec", default={}))

    @property
    def failure(self) -> str:
        """Why Cluster API has given it up, if it has."""
        status, older = self.raw.get("status") or {}, self.dialect.older_status(self.raw)
        why = status.get("failure") or older.get("failureMessage") or older.get("failureReason")
        return str(why or ("its phase is Failed" if status.get("phase") == "Failed" else ""))

    @property
    def has_node(self) -> bool:
        return dig(self.raw, "status", "nodeRef") is not None

    @property
    def sign_of_life(self) -> Obj | None:
        """The condition that shows its node up. In v1beta1 `Ready` is true as soon as its host runs."""
        conditions = self.conditions
        condition = conditions.get("NodeHealthy") or conditions.get("Ready")
        return condition if condition and condition.get("status") == "True" else None

    @property
    def has_joined(self) -> bool:
        return self.has_node or self.sign_of_life is not None

    @property
    def obstacles(self) -> list[Obj]:
        """The conditions that say what keeps it from coming up, or from going."""
        return obstacles_among(self.conditions)


@dataclass(frozen=True)
class HealthCheck(_Object):
    @property
    def kind(self) -> Kind:
        return kinds.MACHINE_HEALTH_CHECK.at(self.dialect.api_version)


@dataclass(frozen=True)
class Workload(_Object):
    """A MachineDeployment or a MachineSet."""

    @property
    def is_machine_set(self) -> bool:
        return self.raw.get("kind") == kinds.MACHINE_SET.name

    @property
    def kind(self) -> Kind:
        kind = kinds.MACHINE_SET if self.is_machine_set else kinds.MACHINE_DEPLOYMENT
        return kind.at(self.dialect.api_version)

    @property
    def machine_spec(self) -> MachineSpec:
        return MachineSpec(dig(self.raw, "spec", "template", "spec", default={}))

    @property
    def machine_labels(self) -> Mapping[str, str]:
        labels: Mapping[str, str] = dig(self.raw, "spec", "template", "metadata", "labels", default={})
        return labels

    @property
    def wanted_replicas(self) -> int:
        return int(dig(self.raw, "spec", "replicas", default=0))

    @property
    def replicas(self) -> int:
        return int(dig(self.raw, "status", "replicas", default=0))

    @property
    def available_replicas(self) -> int:
        return self._count("availableReplicas", "availableReplicas")

    @property
    def updated_replicas(self) -> int:
        return self._count("updatedReplicas", "upToDateReplicas")

    def _count(self, older_name: str, newer_name: str) -> int:
        """From the older set if that is reported. The newer lags, and an old Cluster API lacks it."""
        older, newer = self._statuses
        count = newer.get(newer_name) if _OLDER_COUNTS.isdisjoint(older) else older.get(older_name)
        return int(count or 0)

    @property
    def has_caught_up(self) -> bool:
        """Whether its status speaks of its present spec."""
        observed: int = dig(self.raw, "status", "observedGeneration", default=0)
        return observed >= int(self.raw["metadata"].get("generation", 1))

    @cached_property
    def is_complete(self) -> bool:
        """Whether every Machine of a MachineDeployment is of its template and available, by every count."""
        counts = [self.replicas, self.updated_replicas, self.available_replicas]
        newer = self.dialect.newer_status(self.raw)
        if not _NEWER_FIELDS.isdisjoint(newer):
            counts += [newer.get(field) or 0 for field in ("upToDateReplicas", "availableReplicas")]
        return self.has_caught_up and all(count == self.wanted_replicas for count in counts)

    @property
    def readiness(self) -> Obj | None:
        """The condition `Ready`, or what v1beta2 has in its place."""
        successor = "MachinesReady" if self.is_machine_set else "Available"
        return self.condition("Ready") or _find(self.dialect.newer_status(self.raw), successor)


def obstacles_among(conditions: Mapping[str, Obj]) -> list[Obj]:
    return [
        conditions[type_]
        for type_, status in _MACHINE_OBSTACLES.items()
        if type_ in conditions and conditions[type_].get("status") == status
    ]


def _find(status: Obj, type_: str) -> Obj | None:
    conditions: list[Obj] = status.get("conditions") or []
    return next((each for each in conditions if each.get("type") == type_), None)
