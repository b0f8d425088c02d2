"""Cluster API, the in-place upgrader and the nodes.

What a node booted with is kept here and never written to the API server, so that the controller
cannot read the answer that it is judged by.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import anyio

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, MACHINE_DEPLOYMENT, MACHINE_SET, NODE_POOL
from hcp_controller.api.names import POOL, control_plane_namespace, fnv
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict
from hcp_controller.kube.kinds import SECRET, Kind
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig, key_of, labels_of, name_of, secret_text
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.ignition import IgnitionServer
from hcp_controller.sandbox.stock.part import Clock, Part, real_time
from hcp_controller.sandbox.stock.payload import fingerprints, unpack
from hcp_controller.sandbox.stock.revision import read_user_data
from hcp_controller.sandbox.stock.workloads import is_done, machine_identity

_TEMPLATE_HASH = "machine-template-hash"
_RETRY_SECONDS = 0.5  # of a machine that was refused its payload


@dataclass(frozen=True)
class Node:
    name: str  # its Machine's
    hash: str
    certificates: frozenset[str]  # the SHA-256 of each, in hex


@dataclass(frozen=True)
class Start:
    pool: str
    beside: frozenset[str]  # the pools that were rolling at that moment


@dataclass
class _Group:
    """A MachineDeployment or MachineSet, with the Machines that it selects."""

    pool: Key
    kind: Kind
    workload: Obj
    machines: list[Obj]

    @property
    def plane(self) -> str:
        return key_of(self.workload).namespace

    @property
    def wanted(self) -> int:
        return int(self.workload["spec"].get("replicas", 0))

    @property
    def template_hash(self) -> str:
        return fnv(" ".join(machine_identity(self.workload)))

    @property
    def outdated(self) -> list[Obj]:
        """Those to replace. A MachineSet replaces none."""
        if self.kind is MACHINE_SET:
            return []
        return [each for each in self.machines if labels_of(each).get(_TEMPLATE_HASH) != self.template_hash]

    @property
    def is_upgrading(self) -> bool:
        """Going by the annotations alone, as the upgrader does, whatever the nodes run."""
        return self.kind is MACHINE_SET and not is_done(self.workload)


class Machines(Part):
    kind = HOSTED_CLUSTER
    also_watches = (MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE, SECRET)

    def __init__(
        self, client: Client, ignition: IgnitionServer, *, clock: Clock = real_time, pace: float = 0
    ) -> None:
        """As a task, it leaves `pace` seconds between two moves in a cluster."""
        super().__init__(client, clock=clock)
        self.ignition = ignition
        self.pace = pace
        self.most_at_once = 0
        self.starts: list[Start] = []  # of rollouts, in the order seen
        self.failures: list[Key] = []  # the pool of each Machine that failed
        self._nodes: dict[Key, dict[str, Node]] = defaultdict(dict)  # by pool and name
        self._planes: dict[Key, str] = {}  # each pool's control-plane namespace
        self._replaced: Counter[Key] = Counter()
        self._rolling: set[Key] = set()
        self._stalled: set[Key] = set()
        self._broken: dict[str, str] = {}  # the failure message, by release version
        self._next_move: dict[Key, float] = {}  # by cluster
        self._serial = count(1)

    @property
    def rolling(self) -> frozenset[str]:
        return frozenset(pool.name for pool in self._rolling)

    def nodes(self, namespace: str, pool: str) -> list[Node]:
        """Those that have booted, oldest first."""
        return list(self._nodes[Key(namespace, pool)].values())

    def replaced(self, namespace: str, pool: str) -> int:
        """How many of its nodes rollouts have removed, or upgraded in place."""
        return self._replaced[Key(namespace, pool)]

    def stall(self, namespace: str, pool: str) -> None:
        """Its Machines are still made and counted, but none boots or upgrades."""
        self._stalled.add(Key(namespace, pool))

    def resume(self, namespace: str, pool: str) -> None:
        self._stalled.discard(Key(namespace, pool))
        self._wake(self._store)

    def break_release(self, version: str, message: str) -> None:
        """A Machine of that version goes to phase Failed instead of booting, and nothing remedies it."""
        self._broken[version] = message

    def depends_on(self, key: Key, other: Key) -> bool:
        return other.namespace == control_plane_namespace(*key)

    async def advance(self, namespace: str, pool: str) -> bool:
        """Create, boot, upgrade or delete one Machine, or end an upgrade. False if it has to wait."""
        cluster = dig(await self.client.get(NODE_POOL, namespace, pool), "spec", "clusterName")
        while cluster:
            groups = await self._survey(control_plane_namespace(namespace, cluster))
            with suppress(Conflict):
                return await self._advance([group for group in groups if group.pool == (namespace, pool)])
        return False

    async def step(self, namespace: str = "", name: str = "") -> None:
        for cluster in await self._select(namespace, name):  # so that `most_at_once` sees all before any ends
            await self._survey(control_plane_namespace(*key_of(cluster)))
        await super().step(namespace, name)

    async def visit(self, obj: Obj) -> None:
        groups = await self._survey(control_plane_namespace(*key_of(obj)))
        for group in groups:
            while await self._advance([group]):
                pass

    async def react(self, obj: Obj) -> float | None:
        key = key_of(obj)
        groups = await self._survey(control_plane_namespace(*key))
        left = self._next_move.get(key, 0) - anyio.current_time()
        if left > 0:
            return left
        if await self._advance(groups):
            self._next_move[key] = anyio.current_time() + self.pace
            return self.pace
        return _RETRY_SECONDS if any(self._unbooted(group) for group in groups) else None

    async def _survey(self, plane: str) -> list[_Group]:
        """Find the groups, and drop the Machines and nodes that no longer belong to one."""
        machines, groups = await self.client.list(MACHINE, plane), []
        for kind in (MACHINE_DEPLOYMENT, MACHINE_SET):
            for workload in await self.client.list(kind, plane):
                pool = Key(*annotations_of(workload)[POOL].split("/"))
                selector = dig(workload, "spec", "selector", "matchLabels", default={}).items()
                selected = [each for each in machines if selector <= labels_of(each).items()]
                groups.append(_Group(pool, kind, workload, selected))
        for pool in {pool for pool, home in self._planes.items() if home == plane} - {g.pool for g in groups}:
            await self._remove_pool(pool, machines)
        for group in groups:
            self._planes[group.pool] = plane
            present = set(map(name_of, group.machines))
            self._nodes[group.pool] = {n.name: n for n in self.nodes(*group.pool) if n.name in present}
            self._count_rolling(group)
        return groups

    async def _remove_pool(self, pool: Key, machines: list[Obj]) -> None:
        for machine in machines:
            if annotations_of(machine).get(POOL) == str(pool):
                await self._delete(MACHINE, machine)
        del self._planes[pool], self._nodes[pool]
        self._rolling.discard(pool)

    def _count_rolling(self, group: _Group) -> None:
        if not group.outdated and not group.is_upgrading:
            self._rolling.discard(group.pool)
        elif group.pool not in self._rolling:
            self.starts.append(Start(group.pool.name, self.rolling))
            self._rolling.add(group.pool)
        self.most_at_once = max(self.most_at_once, len(self._rolling))

    async def _advance(self, groups: list[_Group]) -> bool:
        moved = False
        for group in groups:
            if names.PAUSED not in annotations_of(group.workload):
                moved |= await self._move(group)
                self._count_rolling(group)
                await self._report(group)
        return moved

    def _unbooted(self, group: _Group) -> list[Obj]:
        return [each for each in group.machines if name_of(each) not in self._nodes[group.pool]]

    async def _move(self, group: _Group) -> bool:
        if (surplus := self._surplus(group)) is not None:
            await self._remove(group, surplus)
            return True
        room = group.wanted + 1 if group.outdated else group.wanted
        if len(group.machines) < room and len(group.machines) - len(group.outdated) < group.wanted:
            await self._add(group)
            return True
        if group.pool in self._stalled:
            return False
        for machine in self._unbooted(group):
            is_broken = machine["spec"].get("version") in self._broken
            if await (self._fail if is_broken else self._boot)(group, machine):
                return True
        return group.is_upgrading and await self._upgrade(group)

    def _surplus(self, group: _Group) -> Obj | None:
        """A Machine that can go without leaving the pool short of nodes."""
        outdated, unbooted = group.outdated, self._unbooted(group)
        spare = [each for each in outdated if each in unbooted]
        if len(self._nodes[group.pool]) > group.wanted:
            spare += outdated
        if len(group.machines) - len(outdated) > group.wanted:
            spare += [each for each in (*unbooted, *reversed(group.machines)) if each not in outdated]
        return spare[0] if spare else None

    async def _remove(self, group: _Group, machine: Obj) -> None:
        await self._delete(MACHINE, machine)
        node = self._nodes[group.pool].pop(name_of(machine), None)
        if node and machine in group.outdated:
            self._replaced[group.pool] += 1
        group.machines.remove(machine)

    async def _add(self, group: _Group) -> None:
        template = group.workload["spec"]["template"]
        name = f"{group.pool.name}-{next(self._serial):05d}"
        ours = {"labels": {_TEMPLATE_HASH: group.template_hash}, "annotations": {POOL: str(group.pool)}}
        kind = dig(template, "spec", "infrastructureRef", "kind", default="").removesuffix("Template")
        spec = merged(template["spec"], {"infrastructureRef": {"kind": kind, "name": name}})
        machine = MACHINE.new(group.plane, name, merged(template.get("metadata", {}), ours), spec=spec)
        group.machines.append(await self._create(MACHINE, machine))

    async def _fail(self, group: _Group, machine: Obj) -> bool:
        if dig(machine, "status", "phase") == "Failed":
            return False
        status = {
            "phase": "Failed",
            "failureReason": "CreateError",
            "failureMessage": self._broken[machine["spec"]["version"]],
            "conditions": [self._condition(machine, "Ready", False)],
        }
        failed = await self._change(MACHINE, machine, {"status": status}, "status")
        group.machines[group.machines.index(machine)] = failed
        self.failures.append(group.pool)
        return True

    async def _boot(self, group: _Group, machine: Obj) -> bool:
        user_data = await self.client.get(SECRET, group.plane, machine["spec"]["bootstrap"]["dataSecretName"])
        if user_data is None:
            return False
        value, hash_ = read_user_data(user_data)
        certificates = await self.ignition.fetch(group.plane, value)
        if certificates is None:
            return False
        name = name_of(machine)
        status = {
            "phase": "Running",
            "nodeRef": {"apiVersion": "v1", "kind": "Node", "name": name},
            "conditions": [self._condition(machine, type_, True) for type_ in ("Ready", "NodeHealthy")],
        }
        booted = await self._change(MACHINE, machine, {"status": status}, "status")
        group.machines[group.machines.index(machine)] = booted
        self._nodes[group.pool][name] = Node(name, hash_, certificates)
        return True

    async def _upgrade(self, group: _Group) -> bool:
        target = annotations_of(group.workload)[names.TARGET_HASH]
        behind = next((node for node in self.nodes(*group.pool) if node.hash != target), None)
        if behind is None:
            group.workload = await self._annotate(group.kind, group.workload, {names.CURRENT_HASH: target})
            return True
        token = await self.client.get(SECRET, group.plane, names.token(group.pool.name, target))
        if payload := secret_text(token, "payload"):
            self._nodes[group.pool][behind.name] = Node(behind.name, target, fingerprints(unpack(payload)))
            self._replaced[group.pool] += 1
        return bool(payload)

    async def _report(self, group: _Group) -> None:
        workload, ready = group.workload, len(self._nodes[group.pool])
        status: Obj = {
            "observedGeneration": workload["metadata"]["generation"],
            "replicas": len(group.machines),
            "readyReplicas": ready,
            "availableReplicas": ready,
            "conditions": [self._condition(workload, "Ready", ready >= group.wanted)],
        }
        if group.kind is MACHINE_DEPLOYMENT:
            status["updatedReplicas"] = len(group.machines) - len(group.outdated)
        group.workload = await self._change(group.kind, workload, {"status": status}, "status")
