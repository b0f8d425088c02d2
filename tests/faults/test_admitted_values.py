"""No value that HyperShift's CRDs admit raises in a pass."""

import os
import random
from contextlib import suppress

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, NODE_POOL
from hcp_controller.controlplane.reconciler import ControlPlaneReconciler, ControlPlaneSettings
from hcp_controller.kube.apply import Applier
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.objects import key_of
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.view import View
from hcp_controller.nodepool.bundle_reports import BundleReconciler
from hcp_controller.nodepool.reconciler import NodePoolReconciler
from hcp_controller.release.model import ReleaseError
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.wiring import sources_for
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.telemetry.metrics import Metrics
from tests.faults.drawn import mutated, on_platform, schema_of
from tests.stories.cast import NAMESPACE, builder
from tests.stories.process import _filled, loaded_catalog
from tests.stories.server import MemoryClient
from tests.stories.world import Setup, World
from tests.support.paths import REAL_CRDS

DRAWS = int(os.environ.get("TEST_DRAWS", "30"))
PLATFORMS = ("Agent", "Agent", "AWS", "AWS", "Azure", "Azure", "None", "KubeVirt", "IBMCloud", "OpenStack")
GUEST = builder("one")
KEYS = {
    NODE_POOL: (NAMESPACE, "a"),
    HOSTED_CLUSTER: (NAMESPACE, "one"),
    HOSTED_CONTROL_PLANE: (GUEST.control_plane_namespace, "one"),
}

needs_crds = pytest.mark.skipif(not REAL_CRDS, reason="no CRDs in ../shared/hypershift or HYPERSHIFT_DIR")
both_modes = pytest.mark.parametrize("mode", ["manage", "assist"])


class TwoReleases:
    def __init__(self, catalog):
        self._catalog = catalog

    def lookup(self, view, image, pull_secret):
        known = image in map(release_image, (OLD_VERSION, NEW_VERSION))
        return self._catalog.lookup(view, image, b"") if known else ReleaseError("no such image")


async def begin(mode):
    world = await World(Setup(mode)).begin()
    world.controllers.stop()
    world.server.on_change = lambda *change: None
    for obj in (GUEST.hosted_control_plane(), *GUEST.routes_and_services()):
        await apply(world.user, obj)
    return world


async def store(world, kind, obj):
    await world.user.update(kind, obj | {"metadata": world.server.peek(kind, *key_of(obj))["metadata"]})
    for status in (None, obj.get("status", {})):
        await world.user.patch(kind, *key_of(obj), {"status": status}, "status")


async def passes(world):
    """Two of every reconciler over each of its objects. Returns how many ran to their end."""
    options, client, completed = Options(mode=world.setup.mode), MemoryClient(world.server, "controller"), 0
    cache, stock = await _filled(world.server, client, sources_for(options))
    catalog = TwoReleases(await loaded_catalog())
    planes = ControlPlaneSettings(options.scope, options.registry_overrides, None, options.components_dir)
    reconcilers = (
        NodePoolReconciler(options.pool_settings(options.scope), cache, catalog, stock, Metrics()),
        BundleReconciler(options.scope, stock),
        ControlPlaneReconciler(planes, catalog, stock),
    )
    for reconciler in reconcilers * 2:
        for key in list(cache.stores[reconciler.primary]):
            with suppress(KubeError):
                await reconciler.reconcile(
                    Pass(key, world.now, View(cache), Applier(client, cache), lambda event: None, list)
                )
                completed += 1
    return completed


@needs_crds
@both_modes
async def test_drawn_pools_clusters_and_control_planes(mode):
    world = await begin(mode)
    working = {kind: world.server.get(kind, *key) for kind, key in KEYS.items()}
    for seed in range(DRAWS):
        rng = random.Random(f"{mode} {seed}")
        platform = rng.choice(PLATFORMS)
        for kind, obj in working.items():
            schema = schema_of(f"{kind.name.lower()}s")
            await store(world, kind, mutated(on_platform(obj, schema, platform, rng), schema, rng))
        assert await passes(world), seed
