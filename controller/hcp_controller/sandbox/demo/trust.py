"""Scenes about trust bundles: what rolls, what does not, and what is refused."""

from collections.abc import Collection

from rich.text import Text

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.objects import Key, Obj, dig
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder, bundle

NAMESPACE = "clusters"
SHARED = "corporate-ca"
_OTHER = "lab-ca"
_SHOP, _BANK, _LAB = (ClusterBuilder(NAMESPACE, name) for name in ("shop", "bank", "lab"))
_POOLS = {"shop-web": _SHOP, "shop-batch": _SHOP, "bank-workers": _BANK, "lab-workers": _LAB}
_USES = {_SHOP: f"{SHARED} (nodes)", _BANK: f"{SHARED} (proxy)", _LAB: f"{_OTHER} (nodes)"}
_SHARING = [pool for pool, cluster in _POOLS.items() if cluster != _LAB]


class TrustScenes:
    def __init__(self) -> None:
        self._root, self._issuing, self._next_root = (
            new_ca(name).pem for name in ("Corporate Root", "Corporate Issuing", "Corporate Root 2")
        )

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene("Three hosted clusters, four node pools")
        stage.narrator.say(f"Two clusters name the ConfigMap {SHARED}: one for its nodes, one for its proxy.")
        async with stage.reaction():
            await stage.apply(
                *_LAB.namespaces(),
                bundle(NAMESPACE, SHARED, self._root, self._issuing),
                bundle(NAMESPACE, _OTHER, new_ca("Lab Root").pem),
                *_SHOP.complete(trust_bundle=SHARED),
                *_BANK.complete(proxy_ca=SHARED),
                *_LAB.complete(trust_bundle=_OTHER),
                *(cluster.node_pool(pool) for pool, cluster in _POOLS.items()),
            )
            await _rollouts_end(stage)
        await _show_pools(stage)
        _check_rollouts(stage, "Every pool has its machines, and none has rolled.", rolled=())

    async def cosmetic_edit(self, stage: Stage) -> None:
        stage.narrator.scene("A cosmetic edit rolls nothing")
        stage.narrator.say(f"Reorder {SHARED}, repeat a certificate, add a comment and save it with CRLF.")
        text = f"# Reviewed for the audit\n{self._issuing}\n{self._root}{self._issuing}"
        async with stage.reaction():
            await stage.apply(bundle(NAMESPACE, SHARED, text.replace("\n", "\r\n")))
        _check_rollouts(stage, "No pool rolled: the bytes differ, the certificates do not.", rolled=())

    async def new_ca(self, stage: Stage) -> None:
        stage.narrator.scene("A new CA rolls just the pools that use it")
        stage.narrator.say(
            f"Add a root to {SHARED}. Stock HyperShift would not notice: the name is the same."
        )
        async with stage.reaction():
            await stage.apply(self._rotated())

            async def all_started() -> bool:
                return all(_rollouts(stage, pool) for pool in _SHARING)

            await stage.until("the pools to start rolling", all_started)
            for pool in ("shop-web", "bank-workers"):
                updating = await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "UpdatingConfig", True)
                stage.narrator.quote(f"{pool} UpdatingConfig=True", updating["message"])
            await _rollouts_end(stage)
        await _show_pools(stage)
        _check_rollouts(
            stage, f"The three pools that use {SHARED} rolled once; the fourth did not.", _SHARING
        )

    async def broken_bundle(self, stage: Stage) -> None:
        stage.narrator.scene("A broken bundle is refused")
        stage.narrator.say(f"Paste half a certificate into {SHARED}, and scale shop-web to 3 meanwhile.")
        half = "\n".join(self._next_root.splitlines()[:4])
        async with stage.reaction():
            await stage.apply(bundle(NAMESPACE, SHARED, self._root, self._issuing, half))
            refusals = [
                await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "ValidTrustBundle", False, SHARED)
                for pool in _SHARING
            ]
            stage.narrator.quote(f"{_SHARING[0]} ValidTrustBundle=False", refusals[0]["message"])
            await stage.event(HOSTED_CLUSTER, Key(NAMESPACE, _SHOP.name), "Warning", SHARED)
            await stage.apply(_SHOP.node_pool("shop-web", replicas=3))
            await _rollouts_end(stage)
        _check_rollouts(stage, "No pool rolled: each keeps its last good certificates.", _SHARING)
        machines = await stage.client.get(MACHINE_DEPLOYMENT, _SHOP.control_plane_namespace, "shop-web")
        stage.narrator.check("Scaling still works.", found=dig(machines, "spec", "replicas"), expected=3)

        async with stage.reaction():
            await stage.apply(self._rotated())
            for pool in _SHARING:
                await stage.condition(NODE_POOL, Key(NAMESPACE, pool), "ValidTrustBundle", True)
        _check_rollouts(stage, "Undoing the edit clears the condition and rolls nothing.", _SHARING)

    def _rotated(self) -> Obj:
        return bundle(NAMESPACE, SHARED, self._root, self._issuing, self._next_root)


def _rollouts(stage: Stage, pool: str) -> int:
    return stage.machines.rollouts(_POOLS[pool].control_plane_namespace, pool)


def _check_rollouts(stage: Stage, claim: str, rolled: Collection[str]) -> None:
    """Compare with Cluster API's count since the start, so that a late rollout fails the next check."""
    found = {pool: _rollouts(stage, pool) for pool in _POOLS}
    stage.narrator.check(claim, found=found, expected={pool: int(pool in rolled) for pool in _POOLS})


async def _rollouts_end(stage: Stage) -> None:
    async def at_rest() -> bool:
        pools = await stage.client.list(NODE_POOL, NAMESPACE)
        return all(
            dig(pool, "status", "version")
            and dig(pool, "status", "replicas") == pool["spec"]["replicas"]
            and not is_true(pool, "UpdatingConfig")
            for pool in pools
        )

    await stage.until("every pool to have up-to-date machines", at_rest)


async def _show_pools(stage: Stage) -> None:
    rows = []
    for pool, cluster in _POOLS.items():
        machines = await stage.client.get(MACHINE_DEPLOYMENT, cluster.control_plane_namespace, pool)
        user_data = dig(machines, "spec", "template", "spec", "bootstrap", "dataSecretName", default="")
        count = _rollouts(stage, pool)
        style = "yellow" if count else ""
        rows.append(
            [Text(cell, style) for cell in (pool, _USES[cluster], user_data.split("-")[-1], str(count))]
        )
    stage.narrator.table(("POOL", "TRUSTS", "CONFIG", "ROLLOUTS"), rows)
