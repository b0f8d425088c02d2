"""Scenes about trust bundles in `manage` mode: what rolls, what does not, and what is refused."""

from collections.abc import Collection
from functools import partial

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.objects import Key, dig
from hcp_controller.sandbox.demo import fleet
from hcp_controller.sandbox.demo.fleet import NAMESPACE, POOLS, SHARED, SHARING, SHOP
from hcp_controller.sandbox.demo.stage import Stage

__all__ = ["NAMESPACE", "SHARED", "TrustScenes"]


class TrustScenes:
    def __init__(self) -> None:
        self._bundles = fleet.Bundles()

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene("Three hosted clusters, four node pools")
        stage.narrator.say(f"Two clusters name the ConfigMap {SHARED}: one for its nodes, one for its proxy.")
        async with stage.reaction():
            await stage.apply(*fleet.clusters(self._bundles), *fleet.pools())
            await _rollouts_end(stage)
        await fleet.show_pools(stage, _rollouts)
        _check_rollouts(stage, "Every pool has its machines, and none has rolled.", rolled=())

    async def cosmetic_edit(self, stage: Stage) -> None:
        stage.narrator.scene("A cosmetic edit rolls nothing")
        stage.narrator.say(f"Reorder {SHARED}, repeat a certificate, add a comment and save it with CRLF.")
        async with stage.reaction():
            await stage.apply(fleet.shared(self._bundles.reformatted))
        _check_rollouts(stage, "No pool rolled: the bytes differ, the certificates do not.", rolled=())

    async def new_ca(self, stage: Stage) -> None:
        stage.narrator.scene("A new CA rolls just the pools that use it")
        stage.narrator.say(
            f"Add a root to {SHARED}. Stock HyperShift would not notice: the name is the same."
        )
        async with stage.reaction():
            await stage.apply(fleet.shared(self._bundles.rotated))

            async def all_started() -> bool:
                return all(_rollouts(stage, pool) for pool in SHARING)

            await stage.until("the pools to start rolling", all_started)
            for pool in ("shop-web", "bank-workers"):
                updating = await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "UpdatingConfig", True)
                stage.narrator.quote(f"{pool} UpdatingConfig=True", updating["message"])
            await _rollouts_end(stage)
        await fleet.show_pools(stage, _rollouts)
        _check_rollouts(stage, f"The three pools that use {SHARED} rolled once; the fourth did not.", SHARING)

    async def broken_bundle(self, stage: Stage) -> None:
        stage.narrator.scene("A broken bundle is refused")
        stage.narrator.say(f"Paste half a certificate into {SHARED}, and scale shop-web to 3 meanwhile.")
        async with stage.reaction():
            await stage.apply(fleet.shared(self._bundles.broken))
            refusals = [
                await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "ValidTrustBundle", False, SHARED)
                for pool in SHARING
            ]
            stage.narrator.quote(f"{SHARING[0]} ValidTrustBundle=False", refusals[0]["message"])
            await stage.event(HOSTED_CLUSTER, Key(NAMESPACE, SHOP.name), "Warning", SHARED)
            await stage.apply(SHOP.node_pool("shop-web", replicas=3))
            await _rollouts_end(stage)
        _check_rollouts(stage, "No pool rolled: each keeps its last good certificates.", SHARING)
        machines = await stage.client.get(MACHINE_DEPLOYMENT, SHOP.control_plane_namespace, "shop-web")
        stage.narrator.check("Scaling still works.", found=dig(machines, "spec", "replicas"), expected=3)

        async with stage.reaction():
            await stage.apply(fleet.shared(self._bundles.rotated))
            for pool in SHARING:
                await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "ValidTrustBundle", True)
        _check_rollouts(stage, "Undoing the edit clears the condition and rolls nothing.", SHARING)


def _rollouts(stage: Stage, pool: str) -> int:
    return stage.machines.rollouts(POOLS[pool].control_plane_namespace, pool)


def _check_rollouts(stage: Stage, claim: str, rolled: Collection[str]) -> None:
    """Compare with Cluster API's count since the start, so that a late rollout fails the next check."""
    found = {pool: _rollouts(stage, pool) for pool in POOLS}
    stage.narrator.check(claim, found=found, expected={pool: int(pool in rolled) for pool in POOLS})


async def _rollouts_end(stage: Stage) -> None:
    await stage.until("every pool to have up-to-date machines", partial(fleet.up_to_date, stage))
