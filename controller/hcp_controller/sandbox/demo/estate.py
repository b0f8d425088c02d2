"""The fleet of the rollout stories: four clusters in three waves, and the policy that orders them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.fleet.api.kinds import ROLLOUT_POLICY
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, Obj
from hcp_controller.sandbox.demo.commands import tell
from hcp_controller.sandbox.demo.fleet import SHARED, running, stock_rests
from hcp_controller.sandbox.demo.rollouts import reaches
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, labelled
from hcp_controller.sandbox.releases import NEW_VERSION
from hcp_controller.sandbox.stock import Node
from hcp_controller.sandbox.stock.machines import Start

WAVES = CANARY, STAGING, PRODUCTION = "canary", "staging", "production"
# Each has a namespace of its own name. Production comes first by name, so only the waves can put it last.
CLUSTERS = {"lab": CANARY, "test": STAGING, "bank": PRODUCTION, "shop": PRODUCTION}
_SOAK = "2s"


@dataclass(frozen=True)
class Size:
    pools: tuple[int, int, int, int]  # in each of `CLUSTERS`
    budget: int  # pools that may roll at once; fewer than production has


FULL_SIZE = Size(pools=(2, 8, 10, 10), budget=10)


class Estate:
    def __init__(self, size: Size) -> None:
        self.budget = size.budget
        self.pools = [
            Key(cluster, f"{cluster}-{number}")
            for cluster, count in zip(CLUSTERS, size.pools, strict=True)
            for number in range(count)
        ]
        self._waves = {pool.name: CLUSTERS[pool.namespace] for pool in self.pools}

    def of(self, *waves: str) -> list[Key]:
        return [pool for pool in self.pools if self._waves[pool.name] in waves]

    def replicas(self, pool: Key) -> int:
        return 2 if self._waves[pool.name] == CANARY else 1

    async def build(self, stage: Stage, trusted: str, control_planes: str = NEW_VERSION) -> None:
        """Every cluster trusts the PEM text `trusted`, through a ConfigMap in its own namespace."""
        stage.narrator.table(
            ("WAVE", "CLUSTERS", "POOLS", "GATE"),
            [self._row(wave) for wave in WAVES],
        )
        stage.narrator.say(
            f"The RolloutPolicy lets {self.budget} pools roll at once, and has onFailure: Undo."
        )
        await stage.apply(self._policy())
        builders = {name: ClusterBuilder(name, name) for name in CLUSTERS}
        for name, builder in builders.items():
            await stage.apply(*builder.namespaces(), bundle(name, SHARED, trusted), *builder.prerequisites())
            cluster = running(builder.hosted_cluster(trust_bundle=SHARED), control_planes)
            await stage.apply(labelled(cluster, {"env": CLUSTERS[name]}))
        for builder in builders.values():
            plane = builder.control_plane_namespace
            copy = partial(stage.client.get, CONFIG_MAP, plane, "machine-config-server")
            await stage.until("the bundle to be copied", copy)
        for pool in self.pools:
            await stage.apply(builders[pool.namespace].node_pool(pool.name, replicas=self.replicas(pool)))
        await stock_rests(stage)
        stage.narrator.check(
            "Every pool has its machines, and none has rolled.",
            found=stage.running_stock.machines.starts,
            expected=[],
        )

    async def approve(self, stage: Stage, rollout: str) -> None:
        """Approve production, whose Machines do not boot until `finish`. Ends when the budget is used up.

        Left alone, the stand-in's pools end so quickly that no budget would ever be reached.
        """
        for pool in self.of(PRODUCTION):
            stage.running_stock.machines.stall(*pool)

        async def full() -> bool:
            statuses = [each.get("status", {}) for each in await stage.client.list(MACHINE_DEPLOYMENT)]
            return sum(each.get("replicas") != each.get("readyReplicas") for each in statuses) >= self.budget

        await tell(stage, "rollout", "approve", rollout, PRODUCTION)
        await stage.until(f"{self.budget} pools to wait for a Machine that does not boot", full)

    async def finish(self, stage: Stage, rollout: str) -> None:
        await stage.controller.settled()
        for pool in self.of(PRODUCTION):
            stage.running_stock.machines.resume(*pool)
        await reaches(stage, rollout, "Complete")

    def check_pacing(self, stage: Stage, starts: Sequence[Start]) -> None:
        """Given what the stand-in saw start during one FleetRollout."""
        narrator, waves = stage.narrator, self._waves
        narrator.check(
            f"Each of the {len(self.pools)} pools rolled exactly once.",
            found=sorted(start.pool for start in starts),
            expected=sorted(waves),
        )
        order = [waves[start.pool] for start in starts]
        overlaps = [(start.pool, other) for start in starts for other in start.beside]
        narrator.check(
            f"The waves ran in order, each after the last had ended: {', '.join(WAVES)}.",
            found=(order, [(pool, other) for pool, other in overlaps if waves[pool] != waves[other]]),
            expected=(sorted(order, key=WAVES.index), []),
        )
        narrator.check(
            f"At most {self.budget} pools ever rolled at once, which is the budget.",
            found=max(len(start.beside) + 1 for start in starts),
            expected=self.budget,
        )

    def _row(self, wave: str) -> tuple[str, ...]:
        clusters = ", ".join(name for name, its_wave in CLUSTERS.items() if its_wave == wave)
        gate = "approval before it" if wave == PRODUCTION else f"a soak of {_SOAK} after it"
        return wave, clusters, str(len(self.of(wave))), gate

    def _policy(self) -> Obj:
        waves = [
            {"name": wave, "clusterSelector": {"matchLabels": {"env": wave}}}
            | ({"approval": True} if wave == PRODUCTION else {"soak": _SOAK})
            for wave in WAVES
        ]
        spec = {"waves": waves, "budgets": [{"pools": self.budget}], "onFailure": "Undo"}
        return ROLLOUT_POLICY.new("", "default", spec=spec)


def nodes_of(stage: Stage, pools: Collection[Key]) -> dict[Key, list[Node]]:
    return {pool: stage.running_stock.machines.nodes(*pool) for pool in pools}
