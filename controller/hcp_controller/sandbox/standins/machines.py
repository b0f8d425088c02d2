"""Stand-ins for Cluster API and the in-place upgrader. They report progress but make no Machines."""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import pairwise

import anyio

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig, format_time, key_of
from hcp_controller.sandbox.standins.base import StandIn

_PAUSED = "cluster.x-k8s.io/paused"
_TARGET = HYPERSHIFT + "nodePoolTargetConfigVersion"
_CURRENT = HYPERSHIFT + "nodePoolCurrentConfigVersion"


class _Machines(StandIn):
    def __init__(self, client: Client, delay: float = 0) -> None:
        """A rollout takes `delay` seconds. A pool's first machines, and scaling, take no time."""
        super().__init__(client)
        self.delay = delay
        self.templates: dict[Key, list[Obj]] = defaultdict(list)  # each `spec.template` seen, in order
        self.most_at_once = 0
        self._finish_at: dict[Key, float] = {}  # the rollouts under way

    def rollouts(self, namespace: str, name: str) -> int:
        """How many times the template has changed in a way that replaces or reboots nodes."""
        seen = map(_node_identity, self.templates.get(Key(namespace, name), ()))
        return sum(before != after for before, after in pairwise(seen))

    def notice(self, obj: Obj, *, gone: bool = False) -> None:
        key, template = key_of(obj), obj["spec"]["template"]
        if gone:
            self._finish_at.pop(key, None)
            return
        history = self.templates[key]
        if history and _node_identity(history[-1]) != _node_identity(template):
            self._finish_at[key] = anyio.current_time() + self.delay
            self.most_at_once = max(self.most_at_once, len(self._finish_at))
        if history[-1:] != [template]:
            history.append(template)

    def _remaining(self, obj: Obj) -> float | None:
        """Seconds until its rollout ends, or None if it is over."""
        key = key_of(obj)
        left = self._finish_at.get(key, 0) - anyio.current_time()
        if left > 0 and obj["spec"].get("replicas"):
            return left
        self._finish_at.pop(key, None)
        return None

    async def _report(self, obj: Obj, **counts: int) -> None:
        replicas = obj["spec"].get("replicas", 0)
        status: Obj = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas)
        status |= {"observedGeneration": obj["metadata"]["generation"], **counts}
        if any(dig(obj, "status", field) != value for field, value in status.items()):
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": format_time(datetime.now(UTC))}
            conditions = dig(obj, "status", "conditions") or [ready]
            await self.set_status(obj, status | {"conditions": conditions})


class ClusterApi(_Machines):
    """Completes MachineDeployments."""

    kind = MACHINE_DEPLOYMENT

    async def visit(self, obj: Obj) -> float | None:
        if _PAUSED in annotations_of(obj):
            return None
        remaining = self._remaining(obj)
        await self._report(obj, updatedReplicas=0 if remaining else obj["spec"].get("replicas", 0))
        return remaining


class InPlaceUpgrader(_Machines):
    """Scales the MachineSets of InPlace pools, and brings them to their target config."""

    kind = MACHINE_SET

    async def visit(self, obj: Obj) -> float | None:
        annotations = annotations_of(obj)
        if _TARGET not in annotations or _PAUSED in annotations:
            return None
        remaining = self._remaining(obj)
        if remaining is None and annotations.get(_CURRENT) != annotations[_TARGET]:
            metadata = {
                "resourceVersion": obj["metadata"]["resourceVersion"],
                "annotations": {_CURRENT: annotations[_TARGET]},
            }
            obj = await self.client.patch(self.kind, *key_of(obj), {"metadata": metadata})
        await self._report(obj)
        return remaining


def _node_identity(template: Obj) -> tuple[object, ...]:
    spec = template["spec"]
    return (
        dig(spec, "bootstrap", "dataSecretName"),
        spec.get("version"),
        dig(spec, "infrastructureRef", "name"),
    )
