"""Without evidence the old CA stays, until somebody vouches for the nodes."""

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.kube.conditions import find_condition
from hcp_controller.sandbox.objects import bundle
from tests.evidence.site import both_modes

pytestmark = pytest.mark.slow

KARPENTER = {"platform": "AWS", "aws": {"roleARN": "arn:aws:iam::123456789012:role/nodes"}}
AUTO_NODE = {"autoNode": {"provisionerConfig": {"name": "Karpenter", "karpenter": KARPENTER}}}
UPI = {"platform": {"type": "IBMCloud", "agent": None, "ibmcloud": {"providerType": "UPI"}}}


async def test_the_old_ca_stays_until_a_certificate_was_seen_added_and_has_arrived(site):
    await site.trust("ca", "old", "unrelated")
    await site.cluster("one", "Agent", "workers", trust_bundle="ca")
    await site.run("assist")
    await site.shows(workers="Settled")
    await site.lacks("workers", "new", "ca")
    assert await site.missing("old") == {}

    await site.trust("ca", "old", "unrelated", "new")
    await site.half_roll("workers")
    await site.lacks("workers", "new", "ca")
    assert await site.missing("old") == {}, "both the old nodes and the new have it"
    site.machines.resume(site.namespace, "workers")
    await site.arrives("new")
    await site.api.eventually(lambda: site.may_go("ca"))

    await site.trust("ca", "unrelated", "new")
    await site.settle()
    assert site.has_exactly("workers", "unrelated", "new")
    assert not await site.may_go("ca"), "that rotation is over, and says nothing of the next"


async def test_nodes_that_no_rollout_replaces_are_a_doubt_by_name(api, site):
    await site.trust("ca", "old")
    await site.cluster("karpenter", "Agent", "workers", trust_bundle="ca", spec=AUTO_NODE)
    await site.cluster("bare", "None", "own-hosts", trust_bundle="ca")
    ibm = await site.cluster("ibm", "Agent", trust_bundle="ca", spec=UPI)
    await site.pool(ibm, "upi", spec=UPI)
    await site.run("assist")
    await site.trust("ca", "old", "new")
    await site.settle()
    assert site.has("workers", "new")
    assert not await site.may_go("ca")
    missing = await site.missing("new")
    assert missing.keys() == {"karpenter", "own-hosts", "upi"}
    assert "autoNode" in missing["karpenter"]
    assert "no rollout replaces" in missing["upi"]

    before = await site.footprint()
    for name in ("karpenter", "bare", "upi"):
        await site.annotate(name, acknowledge="reinstalled")
    await site.settle()
    assert (await site.missing("new")).keys() == {"karpenter"}
    assert await site.footprint() == before
    [ca] = (await site.commands.json("status"))["bundles"]
    assert (ca["oldCAMayGo"], "karpenter" in ca["whyNot"]) == (False, True), ca

    await api.patch(HOSTED_CLUSTER, site.namespace, "karpenter", {"spec": {"autoNode": None}})
    assert await site.may_go("ca")

    await site.trust("ca", "old", "new", "newer")
    await site.settle()
    assert (await site.missing("newer")).keys() == {"own-hosts", "upi"}, "each value vouches once"


@both_modes
async def test_what_happened_before_first_sight_is_a_doubt_that_can_be_acknowledged(api, site, mode):
    for name in ("edited", "invalid", "untouched"):
        await site.trust(name, "old")
        await site.cluster(f"{name}-cluster", "Agent", name, proxy_ca=name)
    await site.stock.settle(site.namespace)
    await site.trust("edited", "old", "new")
    await api.apply(bundle(site.namespace, "invalid", "oops"))
    await site.annotate("edited", acknowledge="from long ago")
    before = await site.footprint()
    await site.run(mode)
    await site.trust("invalid", "old")
    await site.settle()

    await site.shows(edited="PossiblyStale", invalid="PossiblyStale", untouched="Settled")
    assert await site.stale() == {"edited", "invalid"}
    await site.lacks("edited", "new", "edited")
    assert "invalid" in await site.missing("old")
    if mode == "manage":
        await site.pools["edited"].condition("PossiblyStale", True)
    else:
        await api.eventually(lambda: site.pools["edited"].events("PossiblyStale"))

    await site.annotate("invalid-cluster", acknowledge="checked")
    await site.shows(edited="PossiblyStale", invalid="Settled")
    await site.annotate("edited", acknowledge="checked")
    await site.shows(edited="Settled")
    await site.controller.restart()
    await site.settle()
    assert set((await site.phases()).values()) == {"Settled"}
    assert (await site.stale(), await site.missing("old")) == (set(), {})
    assert find_condition(await site.pools["edited"].get(), "PossiblyStale") is None
    assert await site.footprint() == before

    await site.annotate("invalid", hold="true")
    await site.trust("invalid", "old", "newer")
    await site.copy()
    await site.annotate("invalid", acknowledge="wishful")
    await site.settle()
    await site.lacks("invalid", "newer", "invalid")
    await site.waits("invalid", "Held")
