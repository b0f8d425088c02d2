"""What an upgrade takes over from the last release's records, and what it does not take on trust."""

import anyio
import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.sandbox.objects import bundle, config_map
from tests.evidence.site import both_modes, pems
from tests.upgrade.test_from_the_last_release import BUNDLES, rotate, run_the_release, upgrade

pytestmark = pytest.mark.slow


@both_modes
async def test_later_writes_to_a_bundle_or_its_copy_leave_at_most_a_doubt(api, site, mode):
    for name, field in BUNDLES.items():
        for history in ("commented", "rewritten"):
            await site.trust(f"{name}-{history}", "old")
            await site.cluster(
                f"c-{name}-{history}", "Agent", f"{name}-{history}", **{field: f"{name}-{history}"}
            )
    await run_the_release(site, mode)
    for name in site.pools:
        await site.trust(name, "old", "new")
    for name in site.pools:
        await rotate(site, name, ["old", "new"], name)
    await anyio.sleep(1)  # the server's times have whole seconds
    for name in BUNDLES:
        await api.apply(bundle(site.namespace, f"{name}-commented", "# ours\n", pems("old", "new")))
        plane = site.pools[f"{name}-rewritten"].guest.control_plane_namespace
        await api.apply(config_map(plane, "machine-config-server", {"root-ca.crt": "renewed"}))
    await site.settle()
    before = await site.footprint()

    await upgrade(site)
    assert await site.footprint() == before
    assert set((await site.phases()).values()) <= {"Settled", "PossiblyStale"}

    for pool in site.pools.values():
        patch = {"metadata": {"annotations": {"hcp-controller/acknowledge": "1"}}}
        await api.patch(NODE_POOL, site.namespace, pool.name, patch)
    await site.settle()
    assert await site.phases() == dict.fromkeys(site.pools, "Settled")


async def test_undoing_a_first_rollout_of_the_releases_takes_the_marker_out(site):
    await site.trust("ca", "old")
    await site.cluster("one", "Agent", "workers", trust_bundle="ca")
    await run_the_release(site, "assist")
    revision = await site.pools["workers"].revision()
    await site.trust("ca", "old", "bad")
    await site.half_roll("workers")
    await upgrade(site)

    await site.trust("ca", "old")
    await site.settle()
    assert (await site.listed("workers"), await site.pools["workers"].revision()) == ([], revision)
