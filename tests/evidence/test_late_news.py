"""Copies that lag, and watches that do."""

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.sandbox.objects import config_map, machine_config
from hcp_controller.sandbox.standins.copier import DISABLE_PKI, MERGED_KEY

pytestmark = pytest.mark.slow


async def test_a_pool_born_from_a_lagging_copy_is_not_credited_with_the_new_ca(site):
    await site.trust("proxy", "old")
    guest = await site.cluster("one", "Agent", "elder", proxy_ca="proxy")
    await site.run("assist")
    await site.trust("proxy", "old", "new")
    await site.pool(guest, "newborn")
    for part in (site.stock.operator, site.stock.ignition, site.machines, site.stock.operator):
        await part.step(site.namespace)
        await site.rest()
    await site.lacks("newborn", "new", "proxy")

    await site.settle()
    if not site.has("newborn", "new"):
        await site.lacks("newborn", "new", "proxy")
        await site.shows(newborn="PossiblyStale")
        await site.annotate("newborn", roll_now="1")
    await site.arrives("new")


async def test_a_rollout_that_began_before_the_edit_gets_no_credit_when_seen_late(api, site, proxy):
    await site.trust("proxy", "old")
    await api.apply(machine_config(site.namespace, "motd", "a"))
    await site.cluster("one", "Agent", "workers", config=["motd"], proxy_ca="proxy")
    await site.annotate("workers", hold="true")
    await site.run("assist", kubeconfig=proxy.kubeconfig, user=proxy.user)

    [watch] = proxy.watches("machinedeployments")
    watch.silence()
    site.controller.overlooked = {"machinedeployments"}
    await api.apply(machine_config(site.namespace, "motd", "b"))
    await site.stock.operator.step(site.namespace)
    await site.stock.ignition.step(site.namespace)
    await site.trust("proxy", "old", "new")
    await site.copy()
    await site.waits("workers", "Held")
    watch.resume()
    site.controller.overlooked = set()
    await site.settle()
    assert site.replaced("workers") == 2
    await site.lacks("workers", "new", "proxy")

    await site.annotate("workers", hold=None)
    await site.arrives("new")


async def test_a_pool_waits_and_says_why_while_the_merged_copy_is_never_refreshed(api, site):
    async def disable_pki(value):
        for name in ("one", "two"):
            patch = {"metadata": {"annotations": {DISABLE_PKI: value}}}
            await api.patch(HOSTED_CLUSTER, site.namespace, name, patch)

    await site.trust("ca", "old")
    await site.cluster("one", "Agent", "frozen", trust_bundle="ca")
    two = await site.cluster("two", "Agent", "blank", trust_bundle="ca")
    await disable_pki("true")
    await site.run("assist")
    await api.apply(config_map(two.control_plane_namespace, "machine-config-server", {MERGED_KEY: ""}))
    before = await site.footprint()

    await site.trust("ca", "old", "new")
    await site.settle()
    assert await site.footprint() == before
    for name, pool in (await site.shown()).items():
        await site.waits(name, "WaitingForCopy")
        assert "disable-pki-reconciliation" in pool["waitingFor"]
        await site.lacks(name, "new", "ca")

    await disable_pki(None)
    await site.arrives("new")
    assert [site.replaced(name) for name in site.pools] == [2, 2]
