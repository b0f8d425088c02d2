"""Scenes about a paced rotation beside stock: one CA, thirty pools, and a controller killed on the way."""

import json
from functools import partial

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.api.names import OURS
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo.commands import show
from hcp_controller.sandbox.demo.fleet import NAMESPACE, SHARED, stock_rests
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, bundle
from hcp_controller.sandbox.stock import fingerprints

_LIMIT = 3
# With a Lease, the successor of a killed controller would first sit out the rest of its term.
_NO_LEASE = "--no-leader-elect"
FLAGS = (f"--max-concurrent-rollouts={_LIMIT}", "--mode=assist", _NO_LEASE, "--marker=generated")

_CLUSTERS = [ClusterBuilder(NAMESPACE, name) for name in ("bank", "lab", "shop")]
_POOLS = {f"{cluster.name}-{number}": cluster for cluster in _CLUSTERS for number in range(10)}
_CANARY = "lab-7"  # not the first by name, so only its wave can put it first
_REPLICAS = 2


class RotationScenes:
    def __init__(self) -> None:
        old, new = (new_ca(name).pem for name in ("Corporate Root", "Corporate Root 2"))
        self._before, self._after = bundle(NAMESPACE, SHARED, old), bundle(NAMESPACE, SHARED, old, new)
        self._new = new

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene(f"{len(_POOLS)} pools in three clusters trust one CA")
        stage.narrator.say(
            f"Stock runs the pools, and the controller has {FLAGS[1]} and {FLAGS[0]}. "
            f'{_CANARY} has {OURS}wave: "0".'
        )
        await stage.apply(*_CLUSTERS[0].namespaces(), self._before)
        for cluster in _CLUSTERS:
            await stage.apply(*cluster.complete(trust_bundle=SHARED))
        for cluster in _CLUSTERS:
            copy = partial(
                stage.client.get, CONFIG_MAP, cluster.control_plane_namespace, "machine-config-server"
            )
            await stage.until("the bundle to be copied", copy)
        for name, cluster in _POOLS.items():
            pool = cluster.node_pool(name, replicas=_REPLICAS)
            await stage.apply(annotated(pool, {OURS + "wave": "0"}) if name == _CANARY else pool)
        await stock_rests(stage)
        stage.narrator.check(
            "Every pool has its machines, and none has rolled.",
            found=stage.running_stock.machines.starts,
            expected=[],
        )

    async def preview(self, stage: Stage) -> None:
        stage.narrator.scene("Before adding the new root, ask what that would roll")
        plan = await show(stage, "plan", "-f", "-", stdin=json.dumps(self._after))
        names = [rollout["name"] for rollout in plan["rollouts"]]
        stage.narrator.check(
            f"The plan names all {len(_POOLS)} pools, the canary first.",
            found=(names[:1], sorted(names)),
            expected=([_CANARY], sorted(_POOLS)),
        )

    async def first_half(self, stage: Stage) -> None:
        stage.narrator.scene(f"The canary goes first, then {_LIMIT} pools at a time")
        await stage.apply(self._after)
        await _follow(stage, until=len(_POOLS) // 2 + 1)
        starts = stage.running_stock.machines.starts
        stage.narrator.check(
            f"{_CANARY} started first, and had finished before any other pool started.",
            found=(starts[0].pool, [start.pool for start in starts if _CANARY in start.beside]),
            expected=(_CANARY, []),
        )

    async def crash(self, stage: Stage) -> None:
        narrator, machines = stage.narrator, stage.running_stock.machines
        narrator.scene("The controller is killed half-way")
        # Real rollouts outlast a restart, so the successor must find the slots taken.
        for name in _POOLS:
            machines.stall(NAMESPACE, name)

        async def full() -> bool:
            statuses = [each.get("status", {}) for each in await stage.client.list(MACHINE_DEPLOYMENT)]
            return sum(each.get("replicas") != each.get("readyReplicas") for each in statuses) >= _LIMIT

        await stage.until(f"{_LIMIT} pools to wait for a Machine that does not boot", full)
        await stage.controller.kill()
        started = len(machines.starts)
        narrator.say(f"SIGKILL, while {', '.join(sorted(machines.rolling))} are rolling.")
        await stage.controller.start()
        await stage.controller.settled()
        narrator.check(
            "A new process finds every slot taken, and waits.", found=len(machines.starts), expected=started
        )
        verdict = await show(stage, "verify-ca", "-", stdin=self._new, exits=1)
        narrator.check(
            "verify-ca refuses, and names exactly the pools that have a node without the new CA.",
            found={each["pool"] for each in verdict["missing"]},
            expected=self._lacking(stage),
        )
        for name in _POOLS:
            machines.resume(NAMESPACE, name)
        await _follow(stage, until=len(_POOLS))
        await stock_rests(stage)
        narrator.check(
            f"At most {_LIMIT} pools ever rolled at once.", found=machines.most_at_once, expected=_LIMIT
        )
        narrator.check(
            "Each pool rolled exactly once.",
            found={name: stage.running_stock.operator.rollouts(NAMESPACE, name) for name in _POOLS},
            expected=dict.fromkeys(_POOLS, 1),
        )

    async def verdict(self, stage: Stage) -> None:
        stage.narrator.scene("May the old CA go?")
        verdict = await show(stage, "verify-ca", "-", stdin=self._new)
        stage.narrator.check("Servers may move to the new CA: every node trusts it.", found=verdict["ok"])
        status = await show(stage, "status")
        stage.narrator.check(
            "Yes: every pool has the new bundle.",
            found=[(each["name"], each["oldCAMayGo"]) for each in status["bundles"]],
            expected=[(SHARED, True)],
        )

    async def nodes(self, stage: Stage) -> None:
        stage.narrator.scene("Ask the nodes, not the controller")
        machines = stage.running_stock.machines
        total = len(_POOLS) * _REPLICAS
        stage.narrator.check(
            f"All {total} nodes booted with the new CA.",
            found=(sum(len(machines.nodes(NAMESPACE, name)) for name in _POOLS), self._lacking(stage)),
            expected=(total, set()),
        )
        stage.narrator.check(
            "Each of the old nodes was replaced, and no other.",
            found={name: machines.replaced(NAMESPACE, name) for name in _POOLS},
            expected=dict.fromkeys(_POOLS, _REPLICAS),
        )

    def _lacking(self, stage: Stage) -> set[str]:
        """The pools with a node that lacks the new CA."""
        machines, new = stage.running_stock.machines, fingerprints(self._new)
        return {
            name
            for name in _POOLS
            for node in machines.nodes(NAMESPACE, name)
            if not new <= node.certificates
        }


async def _follow(stage: Stage, until: int) -> None:
    """Tell of the pools that start, a line for each round, until that many have."""
    starts = stage.running_stock.machines.starts
    while (told := len(starts)) < until:
        goal = min(told + _LIMIT, until) if told else 1

        async def reached(goal: int = goal) -> bool:
            return len(starts) >= goal

        await stage.until("more pools to start rolling", reached)
        names = ", ".join(start.pool for start in starts[told:])
        stage.narrator.verbatim(f"{len(starts):2}/{len(_POOLS)} started: {names}")
