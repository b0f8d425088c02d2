"""Which image the API-server proxy runs when the management cluster has registry overrides."""

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, machine_config
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, component_image
from tests.nodepool.fleet import Pool
from tests.nodepool.recorded import OTHER_RELEASE, H, RecordedPool, every, proxy_image
from tests.support.paths import needs_recordings
from tests.support.recordings import FLAGS, SHARED_INGRESS_IMAGE, config_documents, proxy_pod

CANONICAL = H + "canonical-data-plane-images"
MIRROR = "mirror.example.com"
# Not the release image itself, which `--release-dir` knows by its own name.
OVERRIDES = "--registry-overrides=" + ",".join(
    f"registry.example.com/{path}={MIRROR}/{path}"
    for path in ("ocp/components", "ocp/art-dev", "hypershift", "own")
)
NAMED = "registry.example.com/own/proxy:1"
BEHIND_PROXY = {"configuration": {"proxy": {"httpsProxy": "http://proxy.example.com:3128"}}}


def mirrored(image):
    return image.replace("registry.example.com", MIRROR)


async def test_new_pools_get_the_canonical_image_and_a_change_of_overrides_rolls_nothing(api, controller):
    ns = await api.namespace()
    direct, proxied, custom = (ClusterBuilder(ns, name) for name in ("direct", "proxied", "custom"))
    await api.apply(
        direct.complete(), proxied.complete(spec=BEHIND_PROXY), custom.complete(spec=BEHIND_PROXY)
    )
    operator = {"metadata": {"annotations": {H + "control-plane-operator-image": NAMED}}}
    await api.patch(HOSTED_CLUSTER, ns, "custom", operator)
    expected = [
        (Pool(api, direct, "plain"), {}, component_image(OLD_VERSION, "haproxy-router")),
        (Pool(api, direct, "named"), {H + "haproxy-image": NAMED}, NAMED),
        (
            Pool(api, proxied, "behind"),
            {},
            component_image(NEW_VERSION, "hypershift"),
        ),  # the cluster's release
        (Pool(api, custom, "named-behind"), {}, NAMED),
    ]
    for pool, annotations, _ in expected:
        await api.apply(annotated(pool.guest.node_pool(pool.name), annotations))
    running = await controller(OVERRIDES)
    await every(api, running, *(pool.revision for pool, _, _ in expected))
    for pool, _, image in expected:
        assert await proxy_image(pool) == image
        assert annotations_of(await pool.get())[CANONICAL] == "true"

    await running.stop()
    running = await controller()
    await running.idle()
    assert [write for write in running.writes() if not write.resource.startswith(NODE_POOL.plural)] == []


def adopted(api, case, *, canonical, image=mirrored):
    """A pool as stock leaves it under the overrides, and the canonical form of its image."""
    pool = RecordedPool.of(api, case)
    pod = proxy_pod(config_documents(pool.guest.token["stringData"]["config"]))
    original = pod["spec"]["containers"][0]["image"]
    pool.guest.set_proxy_image(image(original))
    if not canonical:
        del pool.recorded("NodePool")["metadata"]["annotations"][CANONICAL]
    return pool, original


@needs_recordings
async def test_an_adopted_pool_keeps_its_image_until_its_nodes_are_replaced_anyway(api, controller):
    stable, haproxy = adopted(api, "agent", canonical=False)
    upgraded, _ = adopted(api, "agent", canonical=False)
    opted_in, _ = adopted(api, "agent", canonical=False)
    correct, _ = adopted(api, "agent", canonical=True, image=str)
    behind, operator = adopted(api, "agent-proxy", canonical=True)
    stable_behind, _ = adopted(api, "agent-proxy", canonical=False)
    shared, _ = adopted(api, "azure", canonical=False, image=str)
    named, _ = adopted(api, "agent", canonical=False, image=lambda _: NAMED)
    named.recorded("NodePool")["metadata"]["annotations"][H + "haproxy-image"] = NAMED
    after_a_config_change = [
        (stable, mirrored(haproxy)),
        (correct, haproxy),
        (behind, operator),
        (stable_behind, mirrored(operator)),
        (shared, SHARED_INGRESS_IMAGE),
        (named, NAMED),
    ]
    pools = [upgraded, opted_in, *(pool for pool, _ in after_a_config_change)]
    for pool in pools:
        await pool.guest.apply_stock(api)
    running = await controller(*FLAGS, OVERRIDES)
    await every(api, running, *(pool.is_adopted for pool in pools), *(pool.stayed for pool in pools))
    assert [await pool.is_stale() for pool in pools] == [False] * len(pools)

    await upgraded.edit(release=OTHER_RELEASE)
    await opted_in.annotate({CANONICAL: "true"})
    for pool, _ in after_a_config_change:
        await api.apply(machine_config(pool.guest.namespace, "added"))
        await pool.edit(config=[{"name": "added"}])
    await every(api, running, *(pool.rolled_once for pool in pools))
    for pool, image in [*after_a_config_change, (opted_in, haproxy)]:
        assert await proxy_image(pool) == image
    assert (await proxy_image(upgraded)).startswith("registry.example.com/ocp/art-dev@")
    assert annotations_of(await upgraded.get())[CANONICAL] == "true"
    assert CANONICAL not in annotations_of(await stable.get())
