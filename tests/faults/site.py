"""A hosted cluster with pools and a control plane, alone in its namespaces so that twins can be compared."""

import base64
import json
import re
from dataclasses import dataclass

from hcp_controller.api.kinds import (
    CONTROL_PLANE_COMPONENT,
    HOSTED_CLUSTER,
    HOSTED_CONTROL_PLANE,
    MACHINE_DEPLOYMENT,
    NODE_POOL,
    ROUTE,
)
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    POD_DISRUPTION_BUDGET,
    REPLICA_SET,
    SECRET,
    SERVICE,
)
from hcp_controller.kube.objects import name_of
from hcp_controller.nodepool.stored.state import read_state
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, labelled, machine_config

POOLS = ("a", "b")
_COMPARED = (
    NODE_POOL,
    HOSTED_CONTROL_PLANE,
    MACHINE_DEPLOYMENT,
    CONTROL_PLANE_COMPONENT,
    SECRET,
    CONFIG_MAP,
    SERVICE,
    ROUTE,
    DEPLOYMENT,
    POD_DISRUPTION_BUDGET,
)
# What the API server or chance decides.
_DROPPED = {"managedFields", "resourceVersion", "nodePort", "healthCheckNodePort"}
_MASKED = {
    "time": r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)",
    "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "cluster-ip": r"10\.9[6-9]\.\d+\.\d+",
    "bearer": r"Bearer [\w+/=]+",
}


@dataclass(frozen=True)
class Site:
    api: object
    machines: object
    guest: ClusterBuilder
    pools: tuple[str, ...]

    @classmethod
    async def create(cls, api, machines, ca, shard="", pools=POOLS):
        guest = ClusterBuilder(api.unique("site"), "one")
        await api.apply(
            guest.namespaces(),
            guest.prerequisites(),
            bundle(guest.namespace, "ca", ca),
            machine_config(guest.namespace, "motd"),
            labelled(guest.hosted_cluster(trust_bundle="ca"), {"shard": shard}),
            [guest.node_pool(name, config=["motd"]) for name in pools],
            guest.hosted_control_plane(),
        )
        return cls(api, machines, guest, pools)

    @property
    def namespaces(self):
        return self.guest.namespace, self.guest.control_plane_namespace

    async def trust(self, *pems):
        await self.api.apply(bundle(self.guest.namespace, "ca", *pems))

    async def move_to(self, shard):
        patch = {"metadata": {"labels": {"shard": shard}}}
        await self.api.patch(HOSTED_CLUSTER, self.guest.namespace, self.guest.name, patch)

    def rollouts(self):
        return [self.machines.rollouts(self.guest.control_plane_namespace, name) for name in self.pools]

    async def reaches(self, rollouts):
        """Wait until each pool has finished just this many rollouts, and the router has started once."""
        namespace = self.guest.control_plane_namespace

        async def probe():
            assert self.rollouts() == [rollouts] * len(self.pools)
            for name in self.pools:
                pool = await self.api.get(NODE_POOL, self.guest.namespace, name)
                assert is_true(pool, "Ready")
                assert not is_true(pool, "UpdatingConfig")
                assert read_state(pool).rollout is None
            assert len(await self.api.list(REPLICA_SET, namespace)) == 1
            return True

        await self.api.eventually(probe, 90)

    async def state(self):
        """Its objects by kind and name, without what must differ between twins."""
        found = {}
        for kind in _COMPARED:
            for obj in await self.api.list(kind, self.namespaces[kind != NODE_POOL]):
                if kind == SECRET:
                    obj["data"] = {k: base64.b64decode(v).decode() for k, v in obj["data"].items()}
                if kind == DEPLOYMENT:
                    del obj["status"]  # the controller manager's
                found[kind.name, name_of(obj)] = json.loads(self._masked(json.dumps(obj)), object_hook=_kept)
        return found

    def _masked(self, text):
        for name, pattern in _MASKED.items():
            text = re.sub(pattern, f"<{name}>", text)
        return text.replace(self.guest.namespace, "<namespace>")


def _kept(mapping):
    if isinstance(mapping.get("conditions"), list):
        mapping["conditions"].sort(key=lambda condition: condition["type"])
    return {key: value for key, value in mapping.items() if key not in _DROPPED}
