"""Scenes about an upgrade beside stock: a bad release stops at the canary, and a good one goes through."""

from collections.abc import Collection

from hcp_controller.api.kinds import MACHINE, NODE_POOL
from hcp_controller.kube.objects import Key, dig, key_of, name_of
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo import rollouts
from hcp_controller.sandbox.demo.commands import show, tell
from hcp_controller.sandbox.demo.estate import CANARY, PRODUCTION, STAGING, Estate, Size, nodes_of
from hcp_controller.sandbox.demo.fleet import stock_rests
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.sandbox.stock import Node

FLAGS = ("--mode=assist", "--marker=generated")
VERSIONS = OLD, BAD, GOOD = OLD_VERSION, NEW_VERSION, "4.21.2"

_FIRST_TRY, _SECOND_TRY = (f"upgrade-{version.replace('.', '-')}" for version in (BAD, GOOD))
_FAILURE = "simulated: the instance did not boot"


class UpgradeScenes:
    def __init__(self, size: Size) -> None:
        self._estate = Estate(size)
        self._first_nodes: dict[Key, list[Node]] = {}
        self._earlier_starts = 0

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene(f"{len(self._estate.pools)} pools run {OLD}, under control planes at {GOOD}")
        await self._estate.build(stage, new_ca("Corporate Root").pem, control_planes=GOOD)
        self._first_nodes = nodes_of(stage, self._estate.pools)

    async def bad_release(self, stage: Stage) -> None:
        narrator, machines, estate = stage.narrator, stage.running_stock.machines, self._estate
        narrator.scene(f"{BAD} fails on the canary, and the rollout undoes itself")
        machines.break_release(BAD, _FAILURE)
        await tell(stage, "rollout", "start", _FIRST_TRY, "--release", release_image(BAD))
        status = await rollouts.reaches(stage, _FIRST_TRY, "Undone")
        await stock_rests(stage)
        await tell(stage, "rollout", "status", _FIRST_TRY)
        canaries = estate.of(CANARY)
        narrator.check(
            "A canary's new Machine failed, and the rollout halted.",
            found=(
                {pool in canaries for pool in machines.failures},
                "Halted" in [entry["event"] for entry in status["log"]],
            ),
            expected=({True}, True),
        )
        narrator.check(
            f"The canary asks for {OLD} again, and kept its old machines. The failed ones are gone.",
            found=(await _releases(stage), nodes_of(stage, canaries), await _machines(stage)),
            expected=(
                {release_image(OLD)},
                {pool: self._first_nodes[pool] for pool in canaries},
                {node.name: OLD for nodes in self._first_nodes.values() for node in nodes},
            ),
        )
        await self._check_untouched(
            stage, "Staging and production were never edited.", estate.of(STAGING, PRODUCTION)
        )
        self._earlier_starts = len(machines.starts)

    async def good_release(self, stage: Stage) -> None:
        stage.narrator.scene(f"{GOOD} passes the canary and staging, then waits for a person")
        await tell(stage, "rollout", "start", _SECOND_TRY, "--release", release_image(GOOD))
        await rollouts.awaits_approval(stage, _SECOND_TRY)
        await tell(stage, "rollout", "status", _SECOND_TRY)
        await self._check_versions(stage, f"Their nodes run {GOOD}.", self._estate.of(CANARY, STAGING))
        await self._check_untouched(stage, "Production is still not edited.", self._estate.of(PRODUCTION))

    async def approval(self, stage: Stage) -> None:
        stage.narrator.scene("Approve production")
        await self._estate.approve(stage, _SECOND_TRY)
        await self._estate.finish(stage, _SECOND_TRY)
        await tell(stage, "rollout", "wait", _SECOND_TRY, "--timeout", "1m")
        await self._check_versions(stage, f"Every node runs {GOOD}.", self._estate.pools)
        self._estate.check_pacing(stage, stage.running_stock.machines.starts[self._earlier_starts :])

    async def record(self, stage: Stage) -> None:
        stage.narrator.scene("What is left for the auditor")
        [history] = (await show(stage, "rollout", "history", _SECOND_TRY))["rollouts"]
        stage.narrator.check(
            "The history has a line for each pool, and the approval.",
            found=(
                {each["pool"]: each["outcome"] for each in history["pools"]},
                [each["detail"] for each in history["events"] if each["event"] == "Approved"],
            ),
            expected=({str(pool): "Done" for pool in self._estate.pools}, [PRODUCTION]),
        )

    async def _check_untouched(self, stage: Stage, claim: str, pools: Collection[Key]) -> None:
        """By the API server's count of edits, stock's count of revisions, and the nodes."""
        stock, listed = stage.running_stock, await stage.client.list(NODE_POOL)
        edits = {key_of(each): each["metadata"]["generation"] - 1 for each in listed}
        stage.narrator.check(
            claim,
            found=[
                (edits[pool], stock.operator.rollouts(*pool), stock.machines.nodes(*pool)) for pool in pools
            ],
            expected=[(0, 0, self._first_nodes[pool]) for pool in pools],
        )

    async def _check_versions(self, stage: Stage, claim: str, pools: Collection[Key]) -> None:
        versions = await _machines(stage)
        stage.narrator.check(
            claim,
            found=[[versions.get(node.name) for node in nodes] for nodes in nodes_of(stage, pools).values()],
            expected=[[GOOD] * self._estate.replicas(pool) for pool in pools],
        )


async def _releases(stage: Stage) -> set[str]:
    return {dig(pool, "spec", "release", "image") for pool in await stage.client.list(NODE_POOL)}


async def _machines(stage: Stage) -> dict[str, str]:
    """The version of each, by name."""
    return {name_of(each): each["spec"]["version"] for each in await stage.client.list(MACHINE)}
