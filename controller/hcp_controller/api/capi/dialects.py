"""Where each version of Cluster API keeps the fields that moved between them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from hcp_controller.api.kinds import CLUSTER_API_V1BETA1, CLUSTER_API_V1BETA2
from hcp_controller.kube.duration import format_duration
from hcp_controller.kube.objects import Obj, dig

Timeouts = Mapping[str, timedelta | None]  # by the field's name in a NodePool

_MOST_SECONDS = 2**31 - 1
_UNHEALTHY = ("False", "Unknown")


@dataclass(frozen=True, slots=True)
class Repair:
    """When a health check replaces a Machine."""

    startup_timeout: timedelta
    not_ready_timeout: timedelta
    most_unhealthy: int | str  # with more than these, it replaces none


class Dialect(ABC):
    """The methods that write return wanted fields (see `kube.diff`)."""

    api_version: str

    @abstractmethod
    def older_status(self, obj: Obj) -> Obj:
        """The counts and conditions that mean what they meant in v1beta1."""

    @abstractmethod
    def newer_status(self, obj: Obj) -> Obj:
        """Those that v1beta2 brought. Cluster API reports both sets for as long as it has both versions."""

    @abstractmethod
    def reference(self, api_version: str, kind: str, namespace: str, name: str) -> Obj:
        """An `infrastructureRef`."""

    @abstractmethod
    def timeouts(self, wanted: Timeouts, present: Obj) -> Obj:
        """Part of a Machine's spec, which is now `present`."""

    @abstractmethod
    def strategy(self, strategy: Obj) -> Obj:
        """Part of a MachineDeployment's spec."""

    @abstractmethod
    def repair(self, repair: Repair) -> Obj:
        """Part of a MachineHealthCheck's spec."""


class _V1Beta1(Dialect):
    api_version = CLUSTER_API_V1BETA1

    def older_status(self, obj: Obj) -> Obj:
        return _part(obj, "status")

    def newer_status(self, obj: Obj) -> Obj:
        return _part(obj, "status", "v1beta2")

    def reference(self, api_version: str, kind: str, namespace: str, name: str) -> Obj:
        return {"apiVersion": api_version, "kind": kind, "name": name, "namespace": namespace}

    def timeouts(self, wanted: Timeouts, present: Obj) -> Obj:
        return {field: None if value is None else _text(value) for field, value in wanted.items()}

    def strategy(self, strategy: Obj) -> Obj:
        return {"strategy": strategy}

    def repair(self, repair: Repair) -> Obj:
        timeout = _text(repair.not_ready_timeout)
        return {
            "maxUnhealthy": repair.most_unhealthy,
            "nodeStartupTimeout": _text(repair.startup_timeout),
            "unhealthyConditions": [
                {"type": "Ready", "status": status, "timeout": timeout} for status in _UNHEALTHY
            ],
        }


class _V1Beta2(Dialect):
    api_version = CLUSTER_API_V1BETA2

    def older_status(self, obj: Obj) -> Obj:
        return _part(obj, "status", "deprecated", "v1beta1")

    def newer_status(self, obj: Obj) -> Obj:
        return _part(obj, "status")

    def reference(self, api_version: str, kind: str, namespace: str, name: str) -> Obj:
        return {"apiGroup": api_version.rpartition("/")[0], "kind": kind, "name": name}

    def timeouts(self, wanted: Timeouts, present: Obj) -> Obj:
        ours = {
            f"{field}Seconds": None if value is None else _seconds(value) for field, value in wanted.items()
        }
        left = _part(present, "deletion") | ours
        is_empty = all(value is None for value in left.values())  # which the schema refuses
        return {"deletion": None if is_empty else ours}

    def strategy(self, strategy: Obj) -> Obj:
        return {"rollout": {"strategy": strategy}}

    def repair(self, repair: Repair) -> Obj:
        timeout = _seconds(repair.not_ready_timeout)
        return {
            "checks": {
                "nodeStartupTimeoutSeconds": _seconds(repair.startup_timeout),
                "unhealthyNodeConditions": [
                    {"type": "Ready", "status": status, "timeoutSeconds": timeout} for status in _UNHEALTHY
                ],
            },
            "remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": repair.most_unhealthy}},
        }


V1BETA1: Dialect = _V1Beta1()
V1BETA2: Dialect = _V1Beta2()


def dialect_of(api_version: str | None) -> Dialect:
    return V1BETA2 if api_version == V1BETA2.api_version else V1BETA1


def _part(obj: Obj, *path: str) -> Obj:
    part: Obj = dig(obj, *path, default={})
    return part


def _seconds(duration: timedelta) -> int:
    """All that survives being stored as v1beta2. Zero means no limit, so nothing is rounded down to it."""
    return min(max(int(duration.total_seconds()), 1), _MOST_SECONDS) if duration else 0


def _text(duration: timedelta) -> str:
    return format_duration(timedelta(seconds=_seconds(duration)))
