"""What the controller costs the API server, by the server's own audit log."""

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.kinds import SECRET
from hcp_controller.sandbox.objects import bundle
from hcp_controller.sandbox.standins import ClusterApi
from tests.trust.certificates import pem

A, B = pem("a"), pem("b")


def assert_at_most(most, fleet):
    writes = fleet.controller.writes(events=False)
    assert [write for write in writes if write.code >= 400] == []
    by_pool = {name: [write for write in writes if name in write.name] for name in fleet.pools}
    assert sum(map(len, by_pool.values())) == len(writes), writes
    for own in by_pool.values():
        assert 0 < len(own) <= most, own


async def test_a_pool_costs_six_writes_from_cold_and_seven_to_roll(api, fleet):
    await api.apply(bundle(fleet.namespace, "ca", A))
    await fleet.cluster("one", "Agent", "red", "green", "blue", trust_bundle="ca")
    await fleet.cluster("two", "None", "pink", "grey", trust_bundle="ca")
    running = await fleet.start()
    assert_at_most(6, fleet)

    running.mark()
    await api.apply(bundle(fleet.namespace, "ca", B))
    await fleet.expect_rolled(*fleet.pools)
    assert_at_most(7, fleet)


async def test_settled_and_waiting_pools_cause_no_write_even_across_a_restart(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, name, A) for name in ("ca", "moving", "broken", "copied"))
    await fleet.cluster("one", "Agent", "settled", trust_bundle="ca")
    await fleet.cluster("two", "None", "settled-too", proxy_ca="ca")
    await fleet.cluster("three", "Agent", "rolling", trust_bundle="moving")
    await fleet.cluster("four", "Agent", "refused", trust_bundle="broken")
    lagging = await fleet.cluster("five", "Agent", "behind", trust_bundle="copied")
    await api.apply(bundle(lagging.control_plane_namespace, "user-ca-bundle", A))
    await api.play(ClusterApi)
    running = await fleet.start()
    await api.stop_stand_ins()

    await api.apply(bundle(ns, "moving", B), bundle(ns, "broken", ""), bundle(ns, "copied", B))
    unborn = await fleet.cluster("six", "Agent", trust_bundle="absent")
    await api.delete(SECRET, unborn.control_plane_namespace, "ignition-server-ca-cert")
    await api.apply(unborn.node_pool("unborn"))
    await api.condition(NODE_POOL, ns, "unborn", "RolloutPending", True)
    await fleet.pools["behind"].condition("RolloutPending", True, reason="WaitingForCopy")
    await fleet.expect_rolled("rolling")
    for name in ("three", "four", "six"):
        await api.eventually(lambda name=name: api.events(ns, "rolling" if name == "three" else name))

    running.mark()
    for name in (*fleet.pools, "unborn"):
        await api.patch(NODE_POOL, ns, name, {"metadata": {"labels": {"woken": "yes"}}})
    await running.idle()
    assert running.writes() == []
    await running.restart()
    await running.idle()
    assert (await running.metrics()).total("controller_runtime_reconcile_total", controller="nodepool") >= 6
    assert running.writes() == []

    await api.apply(bundle(lagging.control_plane_namespace, "user-ca-bundle", B))
    await fleet.expect_rolled("behind", why="its copy caught up")
