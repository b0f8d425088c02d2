"""The writes that each job needs, worked out from what the controller left behind.

The floor replays them, so it writes the same objects and decides nothing.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.api.names import POOL
from hcp_controller.kube.client import Client
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.kinds import SECRET, Kind
from hcp_controller.kube.objects import Key, Obj, annotations_of, key_of, name_of

Write = tuple[str, str, Obj | None]  # method, path, body
Script = dict[str, list[Write]]  # by pool
Objects = dict[str, dict[tuple[Kind, Key], Obj]]  # by pool

_OUR_METADATA = ("namespace", "name", "labels", "annotations", "finalizers", "ownerReferences")


async def capture(client: Client) -> Objects:
    found: Objects = defaultdict(dict)
    for kind in (SECRET, AGENT_MACHINE_TEMPLATE, NODE_POOL, MACHINE_DEPLOYMENT):
        for obj in await client.list(kind):
            pool = name_of(obj) if kind == NODE_POOL else annotations_of(obj).get(POOL, "/").partition("/")[2]
            if pool:
                metadata = {
                    field: value for field, value in obj["metadata"].items() if field in _OUR_METADATA
                }
                found[pool][kind, key_of(obj)] = obj | kind.new(*key_of(obj), metadata)
    return found


def script_between(before: Objects, after: Objects) -> Script:
    """One write for each object that differs, and one more for a pool's status."""
    script = {pool: list(_writes(before[pool], objects)) for pool, objects in after.items()}
    return {pool: writes for pool, writes in script.items() if writes}


def _writes(before: dict[tuple[Kind, Key], Obj], after: dict[tuple[Kind, Key], Obj]) -> Iterator[Write]:
    later: list[Write] = []  # what the MachineDeployment does not have to wait for
    for (kind, key), obj in after.items():
        if (kind, key) not in before:
            yield "POST", kind.path(key.namespace), obj
            continue
        patch: dict[str, Any] = merge_patch(before[kind, key], obj)
        if kind == MACHINE_DEPLOYMENT:
            patch.pop("status", None)  # Cluster API's
        if "status" in patch:
            later.append(("PATCH", kind.path(*key, "status"), {"status": patch.pop("status")}))
        if kind == NODE_POOL:
            patch.pop("spec", None)  # the user's edit
        if patch and kind == SECRET:
            later.append(("PATCH", kind.path(*key), patch))
        elif patch:
            yield "PATCH", kind.path(*key), patch
    yield from later
    yield from (("DELETE", kind.path(*key), None) for kind, key in before.keys() - after.keys())
