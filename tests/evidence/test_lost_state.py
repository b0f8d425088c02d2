"""Users and their tools wipe and restore the state annotation."""

import pytest

from hcp_controller.sandbox.objects import annotated
from tests.evidence.site import both_modes

pytestmark = pytest.mark.slow

LIMIT = "--max-concurrent-rollouts=1"


async def replace(site, name, annotations):
    """As `kubectl replace` does with the manifest from which the pool was made."""
    pool = site.pools[name]
    manifest = annotated(pool.guest.node_pool(name), annotations)
    manifest["metadata"]["resourceVersion"] = (await pool.get())["metadata"]["resourceVersion"]
    path = f"/apis/hypershift.openshift.io/v1beta1/namespaces/{site.namespace}/nodepools/{name}"
    await site.api.request("PUT", path, manifest)
    await site.rest()


@pytest.mark.parametrize(("mode", "field"), [("assist", "proxy_ca"), ("manage", "trust_bundle")])
async def test_a_change_arrives_within_the_limit_though_the_pools_are_replaced(site, mode, field):
    await site.trust("ca", "old")
    await site.cluster("one", "Agent", "rolling", "waiting", "held", **{field: "ca"})
    await site.annotate("held", hold="true")
    await site.annotate("waiting", hold="true")
    await site.run(mode, LIMIT)
    await site.trust("ca", "old", "new")
    await site.half_roll("rolling")
    await site.annotate("waiting", hold=None)
    await site.waits("waiting", "WaitingForSlot")
    await site.rest()

    await replace(site, "rolling", {})
    await replace(site, "waiting", {})
    await replace(site, "held", {"hcp-controller/hold": "true"})
    await site.settle()
    await site.lacks("held", "new", "ca")
    site.machines.resume(site.namespace, "rolling")

    async def only_the_held_pool_is_left():
        return (await site.check_honesty("new")).keys() == {"held"}

    await site.until(only_the_held_pool_is_left)
    assert site.replaced("held") == 0
    await site.annotate("held", hold=None)
    await site.arrives("new")
    assert site.machines.most_at_once == 1


@both_modes
async def test_nothing_rolls_when_an_earlier_state_is_put_back(site, mode):
    await site.trust("ca", "old")
    await site.trust("proxy", "old proxy")
    await site.cluster("one", "Agent", "workers", trust_bundle="ca", proxy_ca="proxy")
    await site.run(mode, "--quiet-period=1s")
    pool = site.pools["workers"]
    earlier = [await site.state("workers")]
    await site.annotate("workers", hold="true")
    await site.trust("ca", "old", "new")
    await site.trust("proxy", "old proxy", "new proxy")
    await site.copy()
    await site.waits("workers", "Held")
    earlier.append(await site.state("workers"))
    await site.annotate("workers", hold=None)
    await site.half_roll("workers")
    earlier.append(await site.state("workers"))
    site.machines.resume(site.namespace, "workers")
    await site.arrives("new")
    await site.settle()
    before, user_data = await site.footprint(), await pool.secrets("user-data")

    for state in earlier:
        await site.annotate("workers", state=state)
        await site.settle()
        assert await site.footprint() == before
        await site.shows(workers="Settled")
        assert await site.footprint() == before
        assert await pool.secrets("user-data") == user_data
    assert (await site.missing("new"), await site.missing("new proxy")) == ({}, {})
