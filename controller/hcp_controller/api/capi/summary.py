"""What the store keeps of a Machine. There are ten for each pool, and those of one pool are nearly alike."""

from functools import lru_cache
from typing import Any, TypedDict

from hcp_controller.api.capi.objects import Machine, obstacles_among
from hcp_controller.kube.objects import Obj, dig

_HYPERSHIFT = "hypershift.openshift.io"  # in the key of every label and annotation that we read or write
# No uid: Cluster API gives each Machine a name that it does not use again.
_METADATA = ("namespace", "name", "resourceVersion", "creationTimestamp", "deletionTimestamp")
_LONGEST_FAILURE = 500
_HAS_NODE: Obj = {}


class _Metadata(TypedDict, total=False):
    namespace: Any
    name: Any
    resourceVersion: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    labels: Any
    annotations: Any


class _Spec(TypedDict, total=False):
    bootstrap: Any
    infrastructureRef: Any


class _Status(TypedDict, total=False):
    phase: Any
    nodeRef: Any
    conditions: Any
    failureReason: Any
    failureMessage: Any
    v1beta2: Any
    deprecated: Any


class MachineShape(TypedDict, total=False):
    """What `machine_summary` reads."""

    apiVersion: Any
    metadata: _Metadata
    spec: _Spec
    status: _Status


def machine_summary(raw: Obj) -> Obj:
    machine, metadata = Machine(raw), raw["metadata"]
    kept = {field: metadata[field] for field in _METADATA if field in metadata}
    kept["namespace"] = _shared_text(kept["namespace"])
    for field in ("labels", "annotations"):
        if entries := [each for each in (metadata.get(field) or {}).items() if _HYPERSHIFT in each[0]]:
            kept[field] = _shared(tuple(entries))
    reported = machine.conditions
    conditions = (reported.get("Ready"), reported.get("NodeHealthy"), *obstacles_among(reported))
    status: Obj = {"conditions": [_shared(tuple(each.items())) for each in conditions if each]}
    if machine.has_node:
        status["nodeRef"] = _HAS_NODE
    if failure := machine.failure:
        status["failure"] = failure[:_LONGEST_FAILURE]
    return {
        "apiVersion": machine.dialect.api_version,
        "metadata": kept,
        "spec": _spec(machine),
        "status": status,
    }


def _spec(machine: Machine) -> Obj:
    """Only on AWS do we write to the object behind a Machine, to tag it."""
    spec, reference = _booting_from(machine.spec.user_data), dig(machine.raw, "spec", "infrastructureRef")
    return spec | {"infrastructureRef": reference} if dig(reference, "kind") == "AWSMachine" else spec


@lru_cache(maxsize=64)
def _booting_from(user_data: str) -> Obj:
    return {"bootstrap": {"dataSecretName": user_data}}


@lru_cache(maxsize=16)
def _shared_text(text: str) -> str:
    return text


@lru_cache(maxsize=256)
def _shared(entries: tuple[tuple[str, object], ...]) -> Obj:
    return dict(entries)
