"""What `assist` does to a pool's `spec.config`, and how it takes that back."""

import pytest

from hcp_controller.sandbox.objects import bundle, machine_config
from tests.evidence.site import pems


@pytest.mark.parametrize(("mode", "field"), [("assist", "trust_bundle"), ("manage", "proxy_ca")])
async def test_an_undo_is_not_held_and_keeps_the_machines_known_to_be_right(site, mode, field):
    await site.trust("ca", "old")
    guest = await site.cluster("one", "Agent", **{field: "ca"})
    await site.pool(guest, "workers", replicas=3)
    await site.run(mode)
    pool = site.pools["workers"]

    async def undo_half_way(*good):
        revision, listed, nodes = await pool.revision(), await site.listed("workers"), site.nodes("workers")
        await site.trust("ca", *good, "bad")
        await site.half_roll("workers")
        untouched = set(nodes) & set(site.nodes("workers"))
        await site.annotate("workers", hold="true")
        await site.trust("ca", *good)
        await site.settle()
        site.machines.resume(site.namespace, "workers")

        async def mended():
            return site.has_exactly("workers", *good)

        await site.until(mended)
        await site.settle()
        assert len(untouched) == 2
        assert untouched < set(site.nodes("workers"))
        assert (await pool.revision(), await site.listed("workers")) == (revision, listed)
        await site.shows(workers="Settled")
        assert await site.missing(good[-1]) == {}
        await site.annotate("workers", hold=None)

    await undo_half_way("old")
    await site.trust("ca", "old", "new")
    await site.arrives("new")
    await undo_half_way("old", "new")
    assert await pool.events("MarkerRemoved") == []


async def test_a_first_rollout_raises_no_warning(api, site):
    await site.trust("ca", "old")
    await site.cluster("one", "Agent", "a", "b", trust_bundle="ca")
    await site.run("assist")
    await site.trust("ca", "old", "new")
    await site.settle()
    await api.eventually(lambda: site.pools["b"].events("RolloutFinished"))
    assert [each["reason"] for each in await api.events(site.namespace) if each["type"] == "Warning"] == []


async def test_a_pool_with_no_room_for_the_marker_is_named_as_blocked(api, site):
    configs = [f"config-{number}" for number in range(10)]
    await api.apply([machine_config(site.namespace, name) for name in configs])
    await site.trust("ca", "old")
    guest = await site.cluster("one", "Agent", "later", trust_bundle="ca")
    await site.pool(guest, "full", config=configs)
    await site.pool(guest, "peer")
    await site.annotate("full", wave="0")
    await site.annotate("peer", wave="0")
    await site.run("assist", "--max-concurrent-rollouts=1")

    plan = await site.commands.plan(bundle(site.namespace, "ca", pems("old", "new")))
    assert [each["name"] for each in plan["rollouts"]] == ["peer"]
    assert [each["name"] for each in plan["held"]] == ["full", "later"]

    await site.trust("ca", "old", "new")
    await site.settle()
    await site.waits("full", "TooManyConfigs")
    await site.waits("later", "WaitingForWave")
    await site.shows(full="Blocked", peer="Settled", later="Waiting")
    assert f"{site.namespace}/full" in (await site.shown())["later"]["waitingFor"]
    assert [write for write in site.controller.writes() if write.code == 422] == []

    await site.pools["full"].edit(config=[{"name": name} for name in configs[1:]])
    await site.arrives("new")
