"""Only new nodes end the doubt about a possibly stale pool, and the doubt starts no rollout itself."""

from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import key_of
from hcp_controller.nodepool.stored.names import RECEIPT
from hcp_controller.sandbox.objects import machine_config
from hcp_controller.sandbox.standins import InPlaceUpgrader


async def test_a_doubt_outlives_edits_that_leave_the_nodes_as_they_are(api, stage):
    await stage.trust("a")
    await api.apply(machine_config(stage.namespace, "motd"))
    guest = await stage.cluster("one", "Agent", "replace", trust_bundle="ca")
    await stage.pool(guest, "inplace", upgrade_type="InPlace")
    await api.play(InPlaceUpgrader)
    await stage.run()
    await stage.controller.kill()
    for name in stage.pools:
        await stage.annotate(name, state=None)
        for token in (await stage.pools[name].secrets("token")).values():  # as if stock had made it
            await api.patch(SECRET, *key_of(token), {"metadata": {"annotations": {RECEIPT: None}}})
    await stage.trust("a", "b")
    await stage.controller.start()
    replace, in_place = stage.pools["replace"], stage.pools["inplace"]
    first = {pool: await pool.revision() for pool in (replace, in_place)}

    async def still_in_doubt():
        await stage.controller.idle()
        for pool, revision in first.items():
            await pool.condition("PossiblyStale", True)
            assert await pool.revision() == revision

    await still_in_doubt()
    template = (await replace.deployment())["spec"]["template"]["spec"]["infrastructureRef"]["name"]
    await stage.annotate("replace", machine_template=template)
    await in_place.edit(platform={"agent": {"agentLabelSelector": {"matchLabels": {"rack": "b"}}}})
    await still_in_doubt()

    await replace.edit(config=[{"name": "motd"}])
    await api.eventually(lambda: replace.events("RolloutStarted"))
    assert find_condition(await replace.get(), "PossiblyStale") is None
    await replace.edit(config=None)
    await still_in_doubt()
