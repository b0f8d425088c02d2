"""Scenes about a CA rotation beside stock: add, verify and remove, with a controller killed on the way."""

from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import key_of, version_of
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.demo import rollouts
from hcp_controller.sandbox.demo.commands import output, save, show, tell
from hcp_controller.sandbox.demo.estate import CLUSTERS, FULL_SIZE, PRODUCTION, WAVES, Estate, Size, nodes_of
from hcp_controller.sandbox.demo.fleet import SHARED, stock_rests
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.stock import fingerprints

# With a Lease, the successor of a killed controller would first sit out the rest of its term.
_NO_LEASE = "--no-leader-elect"
FLAGS = ("--mode=assist", _NO_LEASE, "--marker=generated")

_OLD_FILE, _NEW_FILE = "old-root.pem", "new-root.pem"
_ADD, _REMOVE = "add-new-root", "remove-old-root"
_START_ADDING = ("rollout", "start", _ADD, "--add-ca", _NEW_FILE)


class RotationScenes:
    def __init__(self, size: Size = FULL_SIZE) -> None:
        self._estate = Estate(size)
        self._old, self._new = (new_ca(name).pem for name in ("Corporate Root", "Corporate Root 2"))

    async def fleet(self, stage: Stage) -> None:
        stage.narrator.scene(f"{len(self._estate.pools)} pools trust one CA")
        stage.narrator.say(f"Each cluster has its own namespace, and in it a ConfigMap {SHARED}.")
        save(stage, _OLD_FILE, self._old)
        save(stage, _NEW_FILE, self._new)
        await self._estate.build(stage, self._old)

    async def preview(self, stage: Stage) -> None:
        stage.narrator.scene("Before adding the new root, ask what that would roll")
        stage.narrator.verbatim(f"$ hcp-controller {' '.join(_START_ADDING)} --dry-run > add.yaml")
        save(stage, "add.yaml", await output(stage, *_START_ADDING, "--dry-run"))
        [plan] = (await show(stage, "plan", "-f", "add.yaml"))["fleetRollouts"]
        stage.narrator.check(
            f"The plan names all {len(self._estate.pools)} pools, wave by wave.",
            found=[
                (wave["name"], {pool for batch in wave["batches"] for pool in batch["pools"]})
                for wave in plan["waves"]
            ],
            expected=[(wave, set(map(str, self._estate.of(wave)))) for wave in WAVES],
        )

    async def first_half(self, stage: Stage) -> None:
        stage.narrator.scene("Add the new root: the canary, then staging")
        await _up_to_production(stage, _ADD, "--add-ca", _NEW_FILE)

    async def crash(self, stage: Stage) -> None:
        narrator, machines, estate = stage.narrator, stage.running_stock.machines, self._estate
        narrator.scene("Production is approved, and the controller is killed half-way")
        before = await _bundle_versions(stage)
        await estate.approve(stage, _ADD)
        await stage.controller.kill()
        started = len(machines.starts)
        narrator.say(f"SIGKILL, while {', '.join(sorted(machines.rolling))} are rolling.")
        await stage.controller.start()
        await stage.controller.settled()
        verdict = await show(stage, "verify-ca", _NEW_FILE, exits=1)
        narrator.check(
            "verify-ca refuses, and names exactly the pools that have a node without the new CA.",
            found={each["pool"] for each in verdict["missing"]},
            expected=self._lacking(stage),
        )
        narrator.check(
            "The new process finds the budget used up, and waits.",
            found=len(machines.starts),
            expected=started,
        )
        narrator.check(
            "In production, only a ConfigMap whose pools have begun is edited.",
            found=await _edited_since(stage, before),
            expected={pool.namespace for pool in estate.pools if pool.name in machines.rolling},
        )
        await estate.finish(stage, _ADD)
        estate.check_pacing(stage, machines.starts)

    async def verdict(self, stage: Stage) -> None:
        stage.narrator.scene("Verify: may servers move to the new CA?")
        verdict = await show(stage, "verify-ca", _NEW_FILE)
        stage.narrator.check("Yes: every node is known to trust it.", found=verdict["ok"])
        self._check_nodes(stage, "The nodes agree: all {} booted with both roots.", self._old + self._new)

    async def removal(self, stage: Stage) -> None:
        stage.narrator.scene("Remove the old root, through the same waves")
        starts = stage.running_stock.machines.starts
        earlier = len(starts)
        await _up_to_production(stage, _REMOVE, "--remove-ca", _OLD_FILE)
        await self._estate.approve(stage, _REMOVE)
        await self._estate.finish(stage, _REMOVE)
        await stock_rests(stage)
        self._estate.check_pacing(stage, starts[earlier:])

    async def nodes(self, stage: Stage) -> None:
        stage.narrator.scene("Ask the nodes, not the controller")
        machines, estate = stage.running_stock.machines, self._estate
        self._check_nodes(stage, "All {} nodes booted with the new CA, and without the old one.", self._new)
        stage.narrator.check(
            "Each node was replaced once for each of the two rollouts.",
            found={pool: machines.replaced(*pool) for pool in estate.pools},
            expected={pool: 2 * estate.replicas(pool) for pool in estate.pools},
        )

    def _check_nodes(self, stage: Stage, claim: str, trusted: str) -> None:
        """`claim` has a place for the number of nodes."""
        total = sum(map(self._estate.replicas, self._estate.pools))
        by_pool = nodes_of(stage, self._estate.pools)
        stage.narrator.check(
            claim.format(total),
            found=[node.certificates for nodes in by_pool.values() for node in nodes],
            expected=[fingerprints(trusted)] * total,
        )

    def _lacking(self, stage: Stage) -> set[str]:
        """The pools with a node that lacks the new CA."""
        new, by_pool = fingerprints(self._new), nodes_of(stage, self._estate.pools)
        return {
            pool.name for pool, nodes in by_pool.items() for node in nodes if not new <= node.certificates
        }


async def _up_to_production(stage: Stage, name: str, *change: str) -> None:
    before = await _bundle_versions(stage)
    await tell(stage, "rollout", "start", name, *change)
    await rollouts.awaits_approval(stage, name)
    stage.narrator.check(
        "The ConfigMaps of the canary and staging are edited. Production's are not: it is not their turn.",
        found=await _edited_since(stage, before),
        expected={cluster for cluster, wave in CLUSTERS.items() if wave != PRODUCTION},
    )


async def _bundle_versions(stage: Stage) -> dict[str, int]:
    """By namespace. A resourceVersion shows even an edit that was taken back."""
    bundles = await stage.client.list(CONFIG_MAP, fields=f"metadata.name={SHARED}")
    return {key_of(each).namespace: version_of(each) for each in bundles}


async def _edited_since(stage: Stage, before: dict[str, int]) -> set[str]:
    now = await _bundle_versions(stage)
    return {namespace for namespace in CLUSTERS if now[namespace] != before[namespace]}
