"""Writes custom objects straight into the embedded cluster's etcd, ten times as fast as the API server would.

The API server sees them through its own watch, and prunes and defaults them as it reads. It never
validates them, so what it would have added is added here.
"""

import base64
import json
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import aiohttp

from hcp_controller.kube.objects import Obj, format_time, key_of
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.objects import merged

_BATCH = 60  # etcd takes at most 128 operations and 1.5 MiB at once
_TRACKED_METADATA = ("annotations", "finalizers", "labels", "ownerReferences")


def created(obj: Obj, manager: str) -> Obj:
    """The object as the API server would store it, if `manager` created it now."""
    identity = {"uid": str(uuid.uuid4()), "creationTimestamp": _now(), "generation": 1}
    return patched({"apiVersion": obj["apiVersion"], "metadata": identity}, obj, manager)


def patched(obj: Obj, patch: Obj, manager: str) -> Obj:
    """After a merge patch, of the status alone or of anything else."""
    tracked = {field: value for field, value in patch.items() if field not in ("apiVersion", "kind")}
    if metadata := tracked.get("metadata"):
        tracked["metadata"] = {field: metadata[field] for field in _TRACKED_METADATA if field in metadata}
    entry = {
        "manager": manager,
        "operation": "Update",
        "apiVersion": obj["apiVersion"],
        "time": _now(),
        "fieldsType": "FieldsV1",
        "fieldsV1": {f"f:{field}": _fields(value) for field, value in tracked.items()},
    }
    if "status" in patch:
        entry["subresource"] = "status"
    result = merged(obj, patch)
    entries = [*obj["metadata"].get("managedFields", ()), entry]
    return result | {"metadata": result["metadata"] | {"managedFields": entries}}


def _fields(value: Any) -> Obj:
    if isinstance(value, dict):
        return {".": {}} | {f"f:{field}": _fields(each) for field, each in value.items() if each is not None}
    items = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    owners: Obj = {f'k:{{"uid":"{each["uid"]}"}}': {} for each in items if "uid" in each}
    conditions = {f'k:{{"type":"{e["type"]}"}}': _fields(e) for e in items if "observedGeneration" in e}
    return {".": {}} | owners | conditions if owners or conditions else {}


def _now() -> str:
    return format_time(datetime.now(UTC))


async def store(url: str, objects: Iterable[Obj]) -> None:
    await _commit(url, ({"request_put": {"key": _key(obj), "value": _value(obj)}} for obj in objects))


async def erase(url: str, objects: Iterable[Obj]) -> None:
    await _commit(url, ({"request_delete_range": {"key": _key(obj)}} for obj in objects))


async def _commit(url: str, operations: Iterable[Obj]) -> None:
    remaining = iter(operations)
    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        while batch := list(islice(remaining, _BATCH)):
            async with session.post("/v3/kv/txn", json={"success": batch}) as response:
                await response.read()


def _key(obj: Obj) -> str:
    kind = kind_of(obj)
    return _encoded(f"/registry/{kind.group}/{kind.plural}/{key_of(obj)}")


def _value(obj: Obj) -> str:
    metadata = {field: value for field, value in obj["metadata"].items() if field != "resourceVersion"}
    return _encoded(json.dumps(obj | {"metadata": metadata}, separators=(",", ":")))


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
