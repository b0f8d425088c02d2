"""The stand-in for stock does what stock was measured to do, with no controller beside it."""

from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, MACHINE, NODE_POOL
from hcp_controller.api.names import HYPERSHIFT, POOL, fnv
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import CONFIG_MAP, LEASE, SECRET
from hcp_controller.kube.objects import annotations_of, format_time, key_of, secret_data
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from hcp_controller.sandbox.standins.copier import DISABLE_PKI
from hcp_controller.sandbox.stock import Stock, fingerprints, live_lease, names
from hcp_controller.sandbox.stock.workloads import has_machines
from hcp_controller.trust.bundle import parse_bundle
from tests.sandbox.stock_pools import PROXY_URL, StockPool
from tests.trust.certificates import pem

MIRRORS = "apiVersion: config.openshift.io/v1\nkind: ImageDigestMirrorSet\nmetadata: {name: mirrors}\n"


class Clock:
    def __init__(self):
        self.now = datetime.now(UTC)

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def stock(api, clock):
    return Stock(api, clock=clock)


@pytest.fixture
async def pool(stock):
    return await StockPool.run_by(stock)


def trusts(pool):
    """For each node, the names of its CAs."""
    known = ("a", "b", "proxy", "proxy2")
    return [" ".join(ca for ca in known if fingerprints(pem(ca)) <= node.certificates) for node in pool.nodes]


async def put(pool, build, *arguments):
    await pool.api.apply(build(pool.namespace, *arguments))


async def settle(pool):
    await pool.stock.settle(pool.namespace)


async def rolls(pool):
    """Let stock act on the edits made so far, and say whether it rolled."""
    before = pool.hash
    await settle(pool)
    return pool.hash != before


async def set_proxy(pool, **proxy):
    await pool.patch_cluster(spec={"configuration": {"proxy": proxy}})


async def scale(pool, replicas):
    await pool.edit(replicas=replicas)
    await settle(pool)


def test_a_node_reads_the_same_fingerprints_as_the_controller_and_skips_what_is_broken():
    text = "# ours\n" + pem("a") + pem("b")
    assert fingerprints(text) == {each.fingerprint for each in parse_bundle(text).certificates}
    assert fingerprints(pem("a")[:-40] + "\n" + pem("b")) == fingerprints(pem("b"))


async def test_names_roll_a_pool_and_contents_do_not(pool, stock):
    await put(pool, objects.bundle, "user-ca", pem("b"))
    await put(pool, objects.bundle, "proxy-ca", pem("proxy2"))
    await put(pool, objects.pull_secret, pool.guest.pull_secret_name, '{"auths":{}}')
    guard = await pool.token_value(names.CONFIGURATION_GUARD)
    await pool.patch_cluster(spec={"configuration": {"scheduler": {"profile": "NoScoring"}}})
    stock.operator.restart()
    assert not await rolls(pool)
    assert await pool.token_value(names.BUNDLE_GUARD) == fnv(pem("a"))
    assert await pool.token_value(names.CONFIGURATION_GUARD) != guard

    await put(pool, objects.bundle, "renamed", pem("b"))
    await pool.patch_cluster(spec={"additionalTrustBundle": {"name": "renamed"}})
    assert await rolls(pool)
    await put(pool, objects.pull_secret, "login", '{"auths":{}}')
    await pool.patch_cluster(spec={"pullSecret": {"name": "login"}})
    assert await rolls(pool)
    assert (stock.operator.rollouts(*pool.key), stock.machines.replaced(*pool.key)) == (2, 4)


async def test_which_rollouts_say_that_they_update_config_or_version(pool, stock):
    async def updating():
        before = pool.hash
        await stock.operator.step(pool.namespace)
        said = [is_true(await pool.get(), f"Updating{what}") for what in ("Config", "Version")]
        await settle(pool)
        assert pool.hash != before
        assert annotations_of(await pool.get())[names.CURRENT_HASH] == pool.hash
        return said

    await put(pool, objects.bundle, "renamed", pem("proxy"))
    await set_proxy(pool, trustedCA={"name": "renamed"})
    assert await updating() == [False, False]
    await set_proxy(pool, httpProxy=PROXY_URL)
    assert await updating() == [False, False]
    await pool.edit(release={"image": release_image(NEW_VERSION)})
    assert await updating() == [True, True]
    await set_proxy(pool, httpsProxy=PROXY_URL)
    assert await updating() == [True, False]


async def test_conditions_follow_the_machines_whoever_wrote_them_last(api, pool, stock):
    async def holding():
        found = await pool.get()
        return [type_ for type_ in types if is_true(found, type_)]

    types = ["Ready", "AllMachinesReady", "AllNodesHealthy", "ReachedIgnitionEndpoint"]
    assert await holding() == types
    stock.machines.stall(*pool.key)
    await scale(pool, len(pool.nodes) + 1)
    assert await holding() == ["ReachedIgnitionEndpoint"]
    stock.machines.resume(*pool.key)
    await settle(pool)
    assert await holding() == types

    wanted = (await pool.get())["status"]["conditions"]
    opposite = [each | {"status": str(each["status"] != "True")} for each in wanted]
    await api.patch(NODE_POOL, *pool.key, {"status": {"conditions": opposite}}, "status")
    await settle(pool)
    assert await holding() == types
    assert not is_true(await pool.get(), "UpdatingPlatformMachineTemplate")


async def test_configs_roll_by_their_text_and_an_undo_brings_the_hash_back(api, pool):
    motd = objects.machine_config(pool.namespace, "motd")["data"]["config"]
    await put(pool, objects.config_map, "motd", {"config": "# a comment\n" + motd})
    assert not await rolls(pool)
    for text in (MIRRORS, "# a comment\n" + MIRRORS):
        await put(pool, objects.config_map, "motd", {"config": f"{motd}---\n{text}"})
        assert await rolls(pool)
    await api.apply(objects.machine_config(pool.plane, "ignition-config-fips", "another"))
    assert await rolls(pool)

    before, generated = pool.hash, objects.machine_config(pool.plane, "generated")
    for owner in ("another", pool.name):
        labels = {HYPERSHIFT + "nto-generated-machine-config": "true", POOL: owner}
        await api.apply(objects.labelled(generated, labels))
        assert await rolls(pool) == (owner == pool.name)
    await api.delete(CONFIG_MAP, *key_of(generated))
    await settle(pool)
    assert pool.hash == before


async def test_scaling_and_a_new_selector_keep_the_secrets(pool, stock):
    first = pool.nodes
    await scale(pool, 3)
    assert (pool.nodes[:2], (await pool.get())["status"]["replicas"]) == (first, 3)
    await scale(pool, 2)
    assert pool.nodes == first
    await pool.edit(platform={"agent": {"agentLabelSelector": {"matchLabels": {"a": "b"}}}})
    assert not await rolls(pool)
    assert stock.machines.replaced(*pool.key) == 2


@pytest.mark.parametrize(("missing", "valid"), [("motd", False), ("user-ca", True)])
async def test_a_missing_config_map_stops_even_scaling(api, pool, missing, valid):
    await api.delete(CONFIG_MAP, pool.namespace, missing)
    await scale(pool, 3)
    assert (len(pool.nodes), is_true(await pool.get(), "ValidMachineConfig")) == (2, valid)


async def test_a_bundle_edited_in_place_locks_new_nodes_out_until_the_guard_follows(api, pool, stock):
    await put(pool, objects.bundle, "user-ca", pem("a") + pem("b"))
    await stock.copier.step_bundle(pool.namespace)
    await stock.ignition.step(pool.namespace)
    assert await pool.token_value("reason") == "AsExpected"  # no restart before the merged copy is written
    await scale(pool, 3)
    assert (len(pool.nodes), await pool.token_value("reason")) == (2, "InvalidConfig")

    guard = secret_data({names.BUNDLE_GUARD: fnv(pem("a") + pem("b"))})
    await api.patch(SECRET, pool.plane, names.token(pool.name, pool.hash), {"data": guard})
    await settle(pool)
    assert trusts(pool) == ["a proxy", "a proxy", "a b proxy"]


async def test_a_payload_outlives_a_new_proxy_ca_and_rotations_but_not_a_restart(pool, stock, clock):
    values = [await pool.token_value("token")]
    await put(pool, objects.bundle, "proxy-ca", pem("proxy2"))
    await stock.ignition.rotate(pool.namespace)
    await settle(pool)
    values.append(await pool.token_value("token"))
    clock.now += timedelta(hours=5.5)
    await scale(pool, 3)
    assert trusts(pool) == ["a proxy"] * 3
    assert await pool.token_value("old_token") == values[1]
    assert [bool(await stock.ignition.fetch(pool.plane, value)) for value in values] == [False, True]

    await stock.ignition.restart(pool.namespace)
    await scale(pool, 4)
    assert trusts(pool)[3:] == ["a proxy2"]


@pytest.mark.parametrize(
    ("meanwhile", "ca", "revived"),
    [("nothing", "proxy", True), ("restart", "proxy2", True), ("expiry", "proxy2", False)],
)
async def test_a_token_comes_back_with_whatever_payload_the_server_holds(
    pool, stock, clock, meanwhile, ca, revived
):
    first, value = pool.hash, await pool.token_value("token")
    await put(pool, objects.bundle, "proxy-ca", pem("proxy2"))
    await put(pool, objects.machine_config, "motd", "another")
    await settle(pool)
    assert trusts(pool) == ["a proxy2"] * 2
    assert set(await pool.secrets("user-data")) == {pool.hash}
    expiry = annotations_of((await pool.secrets("token"))[first])[names.EXPIRES_AT]
    assert expiry == format_time(clock.now + timedelta(hours=2))

    if meanwhile == "restart":
        await stock.ignition.restart(pool.namespace)
    clock.now += timedelta(minutes=121 if meanwhile == "expiry" else 119)
    await settle(pool)
    await put(pool, objects.machine_config, "motd")
    await settle(pool)
    assert (pool.hash, await pool.token_value("token") == value) == (first, revived)
    assert trusts(pool) == [f"a {ca}"] * 2


async def test_a_token_made_before_the_copy_keeps_the_old_proxy_ca(pool, stock):
    await put(pool, objects.bundle, "proxy-ca", pem("proxy2"))
    await put(pool, objects.machine_config, "motd", "another")
    await stock.operator.step(pool.namespace)
    await stock.ignition.step(pool.namespace)
    await settle(pool)
    assert (trusts(pool), stock.machines.replaced(*pool.key)) == (["a proxy"] * 2, 2)


async def test_without_pki_reconciliation_no_rollout_brings_a_new_ca(pool, stock):
    await pool.patch_cluster(metadata={"annotations": {DISABLE_PKI: "true"}})
    await put(pool, objects.bundle, "user-ca", pem("b"))
    await put(pool, objects.machine_config, "motd", "another")
    await settle(pool)
    assert (trusts(pool), stock.machines.replaced(*pool.key)) == (["a proxy"] * 2, 2)


async def test_machines_go_one_at_a_time_and_an_undo_keeps_those_that_match(api, pool, stock):
    first, seen = pool.nodes, []
    await put(pool, objects.machine_config, "motd", "another")
    await stock.operator.step(pool.namespace)
    await stock.ignition.step(pool.namespace)
    stock.machines.stall(*pool.key)
    assert [await stock.machines.advance(*pool.key) for _ in range(2)] == [True, False]
    stock.machines.resume(*pool.key)
    for _ in range(3):
        status = (await pool.deployment())["status"]
        seen.append([status[field] for field in ("replicas", "updatedReplicas", "availableReplicas")])
        assert await stock.machines.advance(*pool.key)
    assert seen == [[3, 1, 2], [3, 1, 3], [2, 1, 2]]
    booted = [each for each in await api.list(MACHINE, pool.plane) if is_true(each, "NodeHealthy")]
    assert [each["status"]["nodeRef"]["name"] for each in booted] == [node.name for node in pool.nodes]

    await put(pool, objects.machine_config, "motd")
    await settle(pool)
    assert [node.hash for node in pool.nodes] == [first[0].hash] * 2
    assert pool.nodes[0] == first[1]


async def test_an_undo_in_place_is_called_done_though_a_node_differs(stock):
    pool = await StockPool.run_by(stock, in_place=True)
    machines = [node.name for node in pool.nodes]
    await put(pool, objects.bundle, "proxy-ca", pem("proxy2"))
    await put(pool, objects.machine_config, "motd", "another")
    await stock.copier.step(pool.namespace)
    await stock.operator.step(pool.namespace)
    assert not await stock.machines.advance(*pool.key)  # the token has no payload yet
    await stock.ignition.step(pool.namespace)
    assert await stock.machines.advance(*pool.key)

    await put(pool, objects.machine_config, "motd")
    await settle(pool)
    assert (trusts(pool), is_true(await pool.get(), "UpdatingConfig")) == (["a proxy2", "a proxy"], False)
    await put(pool, objects.machine_config, "motd", "a third")
    await settle(pool)
    assert (trusts(pool), [node.name for node in pool.nodes]) == (["a proxy2"] * 2, machines)


async def test_a_pause_halts_the_machines_but_not_the_janitor(api, pool, stock):
    first = pool.hash
    stranger = objects.secret(pool.plane, "user-data-workers-unmarked", {})
    stray = objects.annotated(
        objects.secret(pool.plane, "user-data-workers-stray", {}), {POOL: str(pool.key)}
    )
    await api.apply(stranger, stray)
    await pool.edit(pausedUntil="true")
    await put(pool, objects.machine_config, "motd", "another")
    assert not await rolls(pool)
    assert set(await pool.secrets("user-data")) == {first, "unmarked"}
    await api.delete(MACHINE, pool.plane, pool.nodes[0].name)
    stock.operator.restart()
    await settle(pool)
    assert (set(await pool.secrets("user-data")), len(pool.nodes)) == ({"unmarked"}, 1)

    await pool.edit(pausedUntil=None)
    assert await rolls(pool)
    assert [node.hash for node in pool.nodes] == [pool.hash] * 2


async def test_a_deleted_pool_keeps_its_secrets_until_its_machines_have_gone(api, pool, stock):
    await api.delete(NODE_POOL, *pool.key)
    await stock.operator.step(pool.namespace)
    assert (await pool.deployment(), await pool.tokens()) == (None, {pool.hash})
    await settle(pool)
    assert (await pool.get(), await pool.tokens(), pool.nodes) == (None, set(), [])
    assert await api.list(MACHINE, pool.plane) == []
    assert len(await api.list(AGENT_MACHINE_TEMPLATE, pool.plane)) == 1


async def test_a_pool_without_machines_is_done_at_once(stock):
    pool = await StockPool.run_by(stock, platform="None")
    await put(pool, objects.machine_config, "motd", "another")
    await stock.operator.step(pool.namespace)
    assert (await pool.revision(), await pool.deployment()) == (pool.hash, None)
    assert stock.operator.rollouts(*pool.key) == 1

    ibm = {"spec": {"platform": {"type": "IBMCloud"}}}
    clusters = [{"spec": {"platform": {"ibmcloud": {"providerType": each}}}} for each in ("UPI", "VPC")]
    assert [has_machines(ibm, cluster) for cluster in clusters] == [False, True]


async def test_as_a_task_it_holds_the_lease_and_follows_edits(api):
    home = await api.namespace()
    stock = await api.play(Stock, lease_namespace=home, lag=0.2)
    assert await api.get(LEASE, *key_of(live_lease(home)))
    guest = objects.ClusterBuilder(home, "one")
    pool = StockPool(api, guest, "workers", stock=stock)
    await api.apply(
        objects.bundle(home, "ca", pem("a")), guest.complete(trust_bundle="ca"), guest.node_pool("workers")
    )
    await api.eventually(lambda: trusts(pool) == ["a"] * 2)
    await api.apply(objects.bundle(home, "renamed", pem("b")), guest.hosted_cluster(trust_bundle="renamed"))
    # The first new node may boot between the two copies, and so get the old bundle.
    await api.eventually(
        lambda: trusts(pool) in (["a", "b"], ["b", "b"]) and stock.machines.replaced(home, "workers") == 2
    )


async def test_its_nodes_boot_from_what_manage_makes(api, controller):
    stock = await api.play(Stock, operator=False)
    guest = objects.ClusterBuilder(await api.namespace(), "one")
    pools = [StockPool(api, guest, name, stock=stock) for name in ("replace", "in-place")]
    await api.apply(objects.bundle(guest.namespace, "ca", pem("a")), guest.complete(trust_bundle="ca"))
    await api.apply(guest.node_pool("replace"), guest.node_pool("in-place", upgrade_type="InPlace"))
    await controller()
    await api.eventually(lambda: [trusts(pool) for pool in pools] == [["a"] * 2] * 2)
    await api.apply(objects.bundle(guest.namespace, "ca", pem("a") + pem("b")))
    await api.eventually(lambda: [trusts(pool) for pool in pools] == [["a b"] * 2] * 2)
    assert [stock.machines.replaced(*pool.key) for pool in pools] == [2, 2]
