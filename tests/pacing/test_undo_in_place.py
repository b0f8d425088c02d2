"""The in-place upgrader takes a target equal to its current config for "done"."""

from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.standins import InPlaceUpgrader
from tests.nodepool.fleet import CURRENT_HASH, becomes
from tests.support.proxy import ALWAYS, Proxy, status


async def test_an_undone_edit_gets_a_fresh_hash_only_if_nodes_may_have_had_it(api, cluster, stage):
    await stage.trust("a")
    guest = await stage.cluster("one", "Agent", trust_bundle="ca")
    await stage.pool(guest, "pool", upgrade_type="InPlace")
    pool, upgrader = stage.pools["pool"], InPlaceUpgrader(api)

    async def moved_from(old):
        async def probe():
            return (new := await pool.revision()) != old and new

        return await api.eventually(probe)

    async def target():
        return (await stage.state("pool"))["target"]["hash"]

    async def starts():
        return len(await pool.events("RolloutStarted"))

    async with Proxy(cluster) as proxy:
        await stage.run(kubeconfig=proxy.kubeconfig, user=proxy.user)
        first = await pool.revision()

        proxy.add(status(503), method="PATCH", path="machinesets", times=ALWAYS)
        await stage.trust("a", "b")
        await becomes(api, starts, 1)
        await stage.trust("a")
        await becomes(api, target, first)
        proxy.heal()
        assert await pool.revision() == first

        await stage.trust("a", "c")
        edited = await moved_from(first)
        await stage.trust("a")
        undone = await moved_from(edited)
        assert undone != first == annotations_of(await pool.deployment())[CURRENT_HASH]
        await pool.condition("UpdatingConfig", True)
        await upgrader.step(guest.control_plane_namespace)
        await pool.condition("UpdatingConfig", False)
        assert await pool.revision() == undone
        await stage.controller.kill()
