"""Scenes about trust bundles beside stock. Rollouts and certificates are those that its stand-in saw."""

from collections.abc import Collection
from functools import partial

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import Key, name_of, secret_text
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo import fleet
from hcp_controller.sandbox.demo.commands import ask, show, tell
from hcp_controller.sandbox.demo.fleet import BANK, LAB, NAMESPACE, POOLS, SHARED, SHARING, SHOP
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.stock import fingerprints, names
from hcp_controller.sandbox.stock.payload import merged_bundles

NEWEST_VERSION = "4.21.2"  # the control planes run it, so that a pool may be given any release
_MERGED_COPY = "machine-config-server"


class AssistedTrustScenes:
    def __init__(self) -> None:
        self._bundles = fleet.Bundles()
        self.files = {"old-ca.pem": self._bundles.root, "new-ca.pem": new_ca("Corporate Root 3").pem}

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene("Three hosted clusters, four node pools")
        stage.narrator.say(
            f"Stock runs them, and the controller assists. Two clusters name the ConfigMap {SHARED}: "
            "one for its nodes, one for its proxy."
        )
        await stage.apply(*fleet.clusters(self._bundles, NEWEST_VERSION))
        for cluster in (SHOP, BANK, LAB):
            copy = partial(stage.client.get, CONFIG_MAP, cluster.control_plane_namespace, _MERGED_COPY)
            await stage.until("the bundles to be copied", copy)
        await stage.apply(*fleet.pools())
        await fleet.stock_rests(stage)
        await fleet.show_pools(stage, _rollouts)
        _check_rollouts(stage, "No pool has rolled.", rolled=())
        self._check_nodes(stage, "Every node booted with its cluster's certificates.", self._bundles.first)

    async def cosmetic_edit(self, stage: Stage) -> None:
        stage.narrator.scene("A cosmetic edit rolls nothing, and locks no node out")
        stage.narrator.say(
            f"Reorder {SHARED}, repeat a certificate, add a comment and save it with CRLF. With stock "
            "alone, the ignition server would now refuse shop's new nodes: their tokens hold a hash of "
            "the old bytes."
        )
        await _edit(stage, self._bundles.reformatted)
        await stage.apply(SHOP.node_pool("shop-batch", replicas=3))
        await _boots(stage, "shop-batch", nodes=3)
        _check_rollouts(stage, "No pool rolled: the bytes differ, the certificates do not.", rolled=())
        self._check_nodes(stage, "shop-batch, scaled to 3, got its new node.", self._bundles.first)

    async def new_ca(self, stage: Stage) -> None:
        narrator, new = stage.narrator, self._bundles.next_root
        narrator.scene("A new CA rolls just the pools that use it")
        narrator.say(f"Add a root to {SHARED}. Stock alone would roll nothing: the name is the same.")
        generations = await _generations(stage)
        await stage.apply(fleet.shared(self._bundles.rotated))
        for pool in ("shop-web", "bank-workers"):
            started = await stage.event(NODE_POOL, Key(NAMESPACE, pool), "Normal", "Rolling for")
            narrator.quote(f"{pool} {started['reason']}", started["message"])
        for pool in SHARING:
            await stage.event(NODE_POOL, Key(NAMESPACE, pool), "Normal", "Every node runs")
        await fleet.stock_rests(stage)
        await fleet.show_pools(stage, _rollouts)
        _check_rollouts(stage, f"Stock rolled the three pools that use {SHARED} once each.", SHARING)
        self._check_nodes(stage, "Each of their nodes booted with the new root.", self._bundles.rotated)
        narrator.check(
            "No NodePool's spec changed, so a GitOps tool has nothing to revert.",
            found=await _generations(stage),
            expected=generations,
        )
        verdict = await show(stage, "verify-ca", "-", stdin=new, exits=1)
        narrator.check(
            "verify-ca agrees with the nodes: only lab, which has another bundle, lacks the new root.",
            found={each["cluster"] for each in verdict["missing"]},
            expected={LAB.name},
        )

    async def broken_bundle(self, stage: Stage) -> None:
        narrator, machines = stage.narrator, stage.running_stock.machines
        narrator.scene("A broken bundle rolls nothing, and is reported")
        narrator.say(f"Paste half a certificate into {SHARED}. Stock copies it to the control planes unread.")
        await _edit(stage, self._bundles.broken)
        warning = await stage.event(HOSTED_CLUSTER, Key(NAMESPACE, SHOP.name), "Warning", SHARED)
        narrator.quote(f"{SHOP.name} {warning['reason']}", warning["message"])
        valid = (await stage.controller.metrics()).series("hcp_trust_bundle_valid", configmap=SHARED)
        narrator.check("hcp_trust_bundle_valid is 0.", found=[each.value for each in valid], expected=[0])
        status = await ask(stage, "status")
        narrator.check(
            "hcp-controller status names it as what shop and bank are waiting for.",
            found={each["name"] for each in status["clusters"] if SHARED in each["waitingFor"]},
            expected={SHOP.name, BANK.name},
        )
        _check_rollouts(stage, "No pool rolled: running nodes keep the last good certificates.", SHARING)

        narrator.say("Scale shop-web to 3. The controller does not vouch for a broken copy.")
        async with stage.reaction():
            await stage.apply(SHOP.node_pool("shop-web", replicas=3))
            refusal = await stage.until("the token to be refused", partial(_refusal, stage, "shop-web"))
        narrator.quote("ignition server", refusal)
        narrator.check(
            "So the third node cannot boot while the bundle is broken.",
            found=len(machines.nodes(NAMESPACE, "shop-web")),
            expected=2,
        )
        explanation = await show(stage, "why", "shop-web")
        narrator.check(
            "why names the broken bundle.",
            found="InvalidTrustBundle" in {each["code"] for each in explanation["problems"]},
        )

        narrator.say("Undo the edit, and let the Machine try again once stock has copied that.")
        # Between stock's two copies, the token's hash matches while the payload's source is still broken.
        machines.stall(NAMESPACE, "shop-web")
        await _edit(stage, self._bundles.rotated)
        machines.resume(NAMESPACE, "shop-web")
        await _boots(stage, "shop-web", nodes=3)
        self._check_nodes(stage, "The node boots, with the good certificates.", self._bundles.rotated)
        _check_rollouts(stage, "The undo rolled nothing either.", SHARING)

    async def doctor(self, stage: Stage) -> None:
        narrator = stage.narrator
        narrator.scene("doctor lists the risks that are left")
        await tell(stage, "doctor")
        narrator.say(
            "For all that the API server shows, a node may have got the broken bundle. The demo has seen "
            "the nodes, so it vouches for them with the annotation hcp-controller/acknowledge."
        )
        async with stage.reaction():
            for cluster in (SHOP, BANK):
                patch = {"metadata": {"annotations": {"hcp-controller/acknowledge": "checked"}}}
                await stage.client.patch(HOSTED_CLUSTER, NAMESPACE, cluster.name, patch)
            for pool in ("shop-web", "bank-workers"):
                await stage.event(NODE_POOL, Key(NAMESPACE, pool), "Normal", "vouches")
        diagnosis = await ask(stage, "doctor")
        narrator.check(
            "Now doctor finds only that lab's root is about to expire.",
            found=[(each["code"], each["cluster"]) for each in diagnosis["findings"]],
            expected=[("CAExpiring", LAB.name)],
        )
        _check_rollouts(stage, "Vouching rolled nothing.", SHARING)

    def _check_nodes(self, stage: Stage, claim: str, shared: str) -> None:
        machines = stage.running_stock.machines
        stage.narrator.check(
            claim,
            found={pool: {node.certificates for node in machines.nodes(NAMESPACE, pool)} for pool in POOLS},
            expected={
                pool: {fingerprints(shared if pool in SHARING else self._bundles.other)} for pool in POOLS
            },
        )


def _rollouts(stage: Stage, pool: str) -> int:
    return stage.running_stock.operator.rollouts(NAMESPACE, pool)


def _check_rollouts(stage: Stage, claim: str, rolled: Collection[str]) -> None:
    """Compare with stock's count since the start, so that a late rollout fails the next check."""
    found = {pool: _rollouts(stage, pool) for pool in POOLS}
    stage.narrator.check(claim, found=found, expected={pool: int(pool in rolled) for pool in POOLS})


async def _edit(stage: Stage, text: str) -> None:
    """End when stock has copied the new text, and the controller has reacted to that."""

    async def copied() -> bool:
        planes = (cluster.control_plane_namespace for cluster in (SHOP, BANK))
        copies = [await stage.client.get(CONFIG_MAP, plane, _MERGED_COPY) for plane in planes]
        return all(merged_bundles(copy) == text for copy in copies)

    async with stage.reaction():
        await stage.apply(fleet.shared(text))
        await stage.until("the edit to be copied", copied)


async def _boots(stage: Stage, pool: str, nodes: int) -> None:
    async def booted() -> bool:
        return len(stage.running_stock.machines.nodes(NAMESPACE, pool)) == nodes

    await stage.until(f"{pool} to have {nodes} nodes", booted)
    await fleet.stock_rests(stage)


async def _generations(stage: Stage) -> dict[str, int]:
    pools = await stage.client.list(NODE_POOL, NAMESPACE)
    return {name_of(pool): pool["metadata"]["generation"] for pool in pools}


async def _refusal(stage: Stage, pool: str) -> str:
    """Why the ignition server builds no payload for the pool's token; empty if it does."""
    name = names.token(pool, stage.running_stock.operator.hashes[Key(NAMESPACE, pool)][-1])
    token = await stage.client.get(SECRET, POOLS[pool].control_plane_namespace, name)
    return secret_text(token, "message") if secret_text(token, "reason") == "InvalidConfig" else ""
