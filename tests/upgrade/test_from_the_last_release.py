"""The last release runs the pools, and this one takes over."""

import pytest

from tests.evidence.site import both_modes
from tests.support.released import released_pythonpath

LIMIT = "--max-concurrent-rollouts=2"
BUNDLES = {"ca": "trust_bundle", "proxy": "proxy_ca"}


async def run_the_release(site, mode, *flags):
    await site.run(mode, *flags, env={"PYTHONPATH": released_pythonpath()})


async def upgrade(site):
    await site.rest()
    assert await site.controller.stop() == 0
    del site.controller.env["PYTHONPATH"]
    await site.controller.start()
    await site.settle()


async def rotate(site, bundle, certificates, *pools):
    """Without `verify-ca`, which judges by today's rules."""

    async def arrived():
        return all(site.has_exactly(name, *certificates) for name in pools)

    await site.trust(bundle, *certificates)
    await site.until(arrived)
    await site.settle()


@both_modes
async def test_an_upgrade_rolls_nothing_and_loses_no_change(api, site, mode):
    await site.trust("steady", "old", "new")
    await site.trust("steady-proxy", "proxy")
    await site.cluster("steady", "Agent", "untouched", trust_bundle="steady", proxy_ca="steady-proxy")
    for name, field in BUNDLES.items():
        await site.trust(f"{name}-done", "old")
        guest = await site.cluster(f"{name}-past", "Agent", f"{name}-rolled", **{field: f"{name}-done"})
        await site.pool(guest, f"{name}-inplace", upgrade_type="InPlace")
        await site.trust(name, "old")
        pools = [f"{name}-{role}" for role in ("rolling", "waiting", "held")]
        await site.cluster(f"{name}-present", "Agent", *pools, **{field: name})
        await site.annotate(f"{name}-waiting", hold="true")
        await site.annotate(f"{name}-held", hold="true")
    await run_the_release(site, mode, LIMIT)
    for name in BUNDLES:
        await rotate(site, f"{name}-done", ["old", "new"], f"{name}-rolled", f"{name}-inplace")
    for name in BUNDLES:
        await site.trust(name, "old", "new")
        await site.half_roll(f"{name}-rolling")
    for name in BUNDLES:
        await site.annotate(f"{name}-waiting", hold=None)
        await site.waits(f"{name}-waiting", "WaitingForSlot")
    await site.settle()
    before = await site.footprint()
    if mode == "assist":
        assert ";at=" in await site.marker("ca-rolled"), "the release's markers hold a time"

    await upgrade(site)
    assert await site.footprint() == before
    roles = {"rolling": "Rolling", "waiting": "Waiting", "held": "Waiting"}
    expected = {name: roles.get(name.rpartition("-")[2], "Settled") for name in site.pools}
    assert await site.phases(LIMIT) == expected
    unfinished = {name for name, phase in expected.items() if phase != "Settled"}
    assert await site.stale() <= unfinished
    assert (await site.check_honesty("new")).keys() == unfinished
    assert (await site.missing("old")).keys() <= unfinished
    for name in BUNDLES:
        await site.waits(f"{name}-waiting", "WaitingForSlot")
        await site.waits(f"{name}-held", "Held")

    for name in BUNDLES:
        site.machines.resume(site.namespace, f"{name}-rolling")
        await site.annotate(f"{name}-held", hold=None)
    await site.arrives("new")
    await site.settle()
    assert {name: site.replaced(name) for name in site.pools} == dict.fromkeys(site.pools, 2) | {
        "untouched": 0
    }
    assert site.machines.most_at_once == 2
    for name, (revision, marker, *_) in (await site.footprint()).items():
        if expected[name] != "Waiting":
            assert (revision, marker) == before[name][:2], name
    assert [await site.may_go(name) for name in BUNDLES] == [True, True]
    assert await api.events(site.namespace, reason="PossiblyStale") == []

    await rotate(site, "proxy-done", ["new"], "proxy-rolled", "proxy-inplace")
    assert site.replaced("proxy-rolled") == 4


@both_modes
@pytest.mark.slow
async def test_a_rollout_that_the_release_began_can_be_undone(site, mode):
    """In `assist`, `first` had no marker before its rollout, and `second` had one with a time in it."""
    await site.trust("first", "old", "new")
    await site.trust("second", "old")
    await site.cluster("one", "Agent", "first", trust_bundle="first")
    await site.cluster("two", "Agent", "second", proxy_ca="second")
    await run_the_release(site, mode)
    await rotate(site, "second", ["old", "new"], "second")
    good = {name: set(site.nodes(name)) for name in site.pools}
    for name in site.pools:
        await site.trust(name, "old", "new", "bad")
        await site.half_roll(name)
        await site.annotate(name, hold="true")
        good[name] &= set(site.nodes(name))
    await upgrade(site)

    for name in site.pools:
        await site.trust(name, "old", "new")
    await site.settle()
    for name in site.pools:
        site.machines.resume(site.namespace, name)
        await rotate(site, name, ["old", "new"], name)
    assert len(good["second"] & set(site.nodes("second"))) == 1
    if mode == "manage":
        assert len(good["first"] & set(site.nodes("first"))) == 1

    # Only the release's bookkeeping speaks for the machines that stayed, so a doubt may be left.
    assert set((await site.phases()).values()) <= {"Settled", "PossiblyStale"}
    before = await site.footprint()
    for name in site.pools:
        await site.annotate(name, acknowledge="undone")
    await site.settle()
    await site.shows(first="Settled", second="Settled")
    assert (await site.missing("new"), await site.footprint()) == ({}, before)
