"""Cluster API's conversion between v1beta1 and v1beta2, for the fields that HyperShift uses.

Stock speaks v1beta1 and relies on a webhook. The stand-ins do the same through `ConvertingClient`, which
needs none. It shares no code with the controller's own reading of the two versions.
"""

import copy
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import timedelta
from typing import Any, NamedTuple

from hcp_controller.api import kinds
from hcp_controller.api.kinds import CLUSTER_API_V1BETA1, CLUSTER_API_V1BETA2
from hcp_controller.kube.client import Client
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.errors import NotFound
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig

_KINDS = (kinds.MACHINE, kinds.MACHINE_DEPLOYMENT, kinds.MACHINE_HEALTH_CHECK, kinds.MACHINE_SET)
_OLD_PATH, _NEW_PATH = f"/apis/{CLUSTER_API_V1BETA1}", f"/apis/{CLUSTER_API_V1BETA2}"
# The real conversion reads a provider's version from a label of its CRD.
_PROVIDER_VERSIONS = {"AWS": "v1beta2", "IBMPowerVS": "v1beta2", "Kubevirt": "v1alpha1"}
_OLDER_COUNTS = ("availableReplicas", "readyReplicas", "updatedReplicas", "unavailableReplicas")
_NEWER_COUNTS = {
    "availableReplicas": "availableReplicas",
    "readyReplicas": "readyReplicas",
    "updatedReplicas": "upToDateReplicas",
}


def _same(value: Any) -> Any:
    return value


def _seconds(text: str) -> int:
    return int(parse_duration(text).total_seconds())


def _duration(seconds: int) -> str:
    return format_duration(timedelta(seconds=seconds))


def _checks_up(checks: list[Obj]) -> list[Obj]:
    return [
        {"type": c["type"], "status": c["status"], "timeoutSeconds": _seconds(c["timeout"])} for c in checks
    ]


def _checks_down(checks: list[Obj]) -> list[Obj]:
    return [
        {"type": c["type"], "status": c["status"], "timeout": _duration(c["timeoutSeconds"])} for c in checks
    ]


class _Move(NamedTuple):
    old: str
    new: str
    up: Callable[[Any], Any] = _same
    down: Callable[[Any], Any] = _same


_MOVES = (
    _Move("spec.strategy", "spec.rollout.strategy"),
    *(
        _Move(f"{spec}.{field}", f"{spec}.deletion.{field}Seconds", _seconds, _duration)
        for spec in ("spec", "spec.template.spec")
        for field in ("nodeDrainTimeout", "nodeVolumeDetachTimeout")
    ),
    _Move("spec.maxUnhealthy", "spec.remediation.triggerIf.unhealthyLessThanOrEqualTo"),
    _Move("spec.nodeStartupTimeout", "spec.checks.nodeStartupTimeoutSeconds", _seconds, _duration),
    _Move("spec.unhealthyConditions", "spec.checks.unhealthyNodeConditions", _checks_up, _checks_down),
    *(
        _Move(f"status.{field}", f"status.deprecated.v1beta1.{field}")
        for field in ("conditions", "fullyLabeledReplicas", "failureReason", "failureMessage", *_OLDER_COUNTS)
    ),
    *(
        _Move(f"status.v1beta2.{field}", f"status.{field}")
        for field in ("conditions", "availableReplicas", "readyReplicas", "upToDateReplicas")
    ),
)


def to_v1beta2(obj: Obj) -> Obj:
    """Of an object or a merge patch."""
    result = _moved(obj, [(move.old, move.new, move.up) for move in _MOVES], CLUSTER_API_V1BETA2)
    for ref in _references(result):
        ref.pop("namespace", None)
        if api_version := ref.pop("apiVersion", None):
            ref["apiGroup"] = api_version.rpartition("/")[0]
    if node := dig(result, "status", "nodeRef"):
        result["status"]["nodeRef"] = {"name": node["name"]}
    return result


def to_v1beta1(obj: Obj) -> Obj:
    result = _moved(obj, [(move.new, move.old, move.down) for move in _MOVES], CLUSTER_API_V1BETA1)
    for ref in _references(result):
        ref["namespace"] = result["metadata"]["namespace"]
        if group := ref.pop("apiGroup", None):
            provider = ref.get("kind", "").partition("Machine")[0]
            ref["apiVersion"] = f"{group}/{_PROVIDER_VERSIONS.get(provider, 'v1beta1')}"
    if node := dig(result, "status", "nodeRef"):
        node |= {"apiVersion": "v1", "kind": "Node"}
    return result


def _moved(obj: Obj, moves: list[tuple[str, str, Callable[[Any], Any]]], api_version: str) -> Obj:
    result = copy.deepcopy(obj)
    if "apiVersion" in result and result.get("kind") != "PartialObjectMetadata":
        result["apiVersion"] = api_version
    # All are taken out first, since one may move to where another was.
    taken = [
        (target, value if value is None else convert(value))
        for source, target, convert in moves
        for value in _take(result, source.split("."))
    ]
    for target, value in taken:
        *parents, field = target.split(".")
        holder = result
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[field] = value
    for spec in _machine_specs(result):  # the schema refuses an empty one
        if spec.get("deletion") and set(spec["deletion"].values()) == {None}:
            spec["deletion"] = None
    return result


def _take(holder: Any, path: list[str]) -> list[Any]:
    """Remove a value, and the maps that this leaves empty. Returns it in a list if it was there."""
    field, *rest = path
    if not isinstance(holder, dict) or field not in holder:
        return []
    taken = _take(holder[field], rest) if rest else [holder[field]]
    if taken and not (rest and holder[field]):
        del holder[field]
    return taken


def _machine_specs(obj: Obj) -> list[Obj]:
    return list(filter(None, (obj.get("spec"), dig(obj, "spec", "template", "spec"))))


def _references(obj: Obj) -> list[Obj]:
    return [spec["infrastructureRef"] for spec in _machine_specs(obj) if spec.get("infrastructureRef")]


def _with_newer_counts(body: Obj) -> Obj:
    """Cluster API v1beta2 reports each count twice, where the stand-ins report it once."""
    status = body.get("status") or {}
    counts = {new: status[old] for old, new in _NEWER_COUNTS.items() if old in status}
    return body | {"status": status | {"v1beta2": status.get("v1beta2", {}) | counts}} if counts else body


class ConvertingClient(Client):
    """Takes and returns v1beta1, and speaks v1beta2 to a server that has it. It asks the server once."""

    _has_v1beta2: bool | None = None

    def rediscover(self) -> None:
        self._has_v1beta2 = None

    async def _converts(self, path: str) -> bool:
        if not path.startswith(f"{_OLD_PATH}/") or {kind.plural for kind in _KINDS}.isdisjoint(
            path.split("/")
        ):
            return False
        if self._has_v1beta2 is None:
            try:
                self._has_v1beta2 = bool(await super().request("GET", _NEW_PATH))
            except NotFound:
                self._has_v1beta2 = False
        return self._has_v1beta2

    async def request(self, method: str, path: str, body: Obj | None = None, **options: Any) -> Obj:
        if not await self._converts(path):
            return await super().request(method, path, body, **options)
        if body is not None and method != "DELETE":
            body = to_v1beta2(_with_newer_counts(body))
        reply = await super().request(method, path.replace(_OLD_PATH, _NEW_PATH, 1), body, **options)
        if "items" in reply:
            return reply | {"items": [to_v1beta1(item) for item in reply["items"] or ()]}
        return to_v1beta1(reply)

    async def watch(self, kind: Kind, version: str, **options: Any) -> AsyncGenerator[tuple[str, Obj], None]:
        converts = await self._converts(kind.path())
        served = kind.at(CLUSTER_API_V1BETA2) if converts else kind
        async with aclosing(super().watch(served, version, **options)) as events:
            async for event, obj in events:
                yield event, to_v1beta1(obj) if converts else obj
