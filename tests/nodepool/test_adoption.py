"""Taking pools over from stock in every state that it may leave them in."""

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, MACHINE_DEPLOYMENT
from hcp_controller.api.names import HYPERSHIFT, fnv
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import annotations_of, key_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from hcp_controller.sandbox.stock import live_lease
from tests.nodepool.fleet import BUNDLE_GUARD, CURRENT_HASH, EXPIRY
from tests.nodepool.recorded import every, proxy_image
from tests.sandbox.stock_pools import StockPool
from tests.support.stock import ThriftyStock
from tests.trust.certificates import pem

ROLL_NOW = "hcp-controller/roll-now"
OTHER_RELEASE = {"image": release_image(NEW_VERSION)}


async def test_a_rollout_in_flight_finishes_as_it_is(api, controller):
    stock = ThriftyStock(api)
    pool = await StockPool.run_by(stock)
    old = pool.hash
    await api.apply(objects.machine_config(pool.namespace, "motd", "another"))
    await stock.operator.step(pool.namespace)
    await stock.ignition.step(pool.namespace)
    while stock.machines.replaced(*pool.key) < 1:
        assert await stock.machines.advance(*pool.key)
    expiry = annotations_of((await pool.secrets("token"))[old])[EXPIRY]
    running = await controller()
    await pool.condition("UpdatingConfig", True)
    assert annotations_of(await pool.get())[CURRENT_HASH] == old

    await stock.machines.step(pool.namespace)
    await pool.condition("UpdatingConfig", False)
    await running.idle()
    assert annotations_of(await pool.get())[CURRENT_HASH] == pool.hash
    assert await pool.tokens() == {old, pool.hash}
    assert running.writes("machinedeployments") == []
    assert annotations_of((await pool.secrets("token"))[old])[EXPIRY] == expiry
    assert [node.hash for node in pool.nodes] == [pool.hash] * 2


async def test_edits_from_before_we_came_are_reported_and_roll_only_on_request(api, controller):
    stock = ThriftyStock(api)
    bundle, config = [await StockPool.run_by(stock, proxy=True) for _ in range(2)]
    image, selector, upgraded = [await StockPool.run_by(stock) for _ in range(3)]
    await api.apply(objects.bundle(bundle.namespace, "user-ca", pem("b")))
    await stock.settle(bundle.namespace)  # which overlooks it; the other edits come after stock has stopped
    await api.apply(objects.machine_config(config.namespace, "motd", "another"))
    await image.annotate({HYPERSHIFT + "haproxy-image": "example.com/mine:1"})
    await selector.edit(platform={"agent": {"agentLabelSelector": {"matchLabels": {"a": "b"}}}})
    await upgraded.edit(release=OTHER_RELEASE)
    doubted = [
        (bundle, "additionalTrustBundle"),
        (config, "machineConfig"),
        (image, "apiServerProxyImage"),
        (selector, "machineTemplate"),
    ]
    running = await controller()
    for pool, input_ in doubted:
        await pool.condition("PossiblyStale", True, reason="EditedBeforeAdoption", saying=input_)
    await bundle.token_gets(BUNDLE_GUARD, fnv(pem("b")))  # so that new nodes can boot
    await running.restart()  # the guard was the evidence, and the doubt must outlive it
    await every(api, running, upgraded.rolled_once, *(p.stayed for p, _ in doubted), bundle.is_stale)

    for pool, _ in doubted:
        await pool.annotate({ROLL_NOW: "1"})
    await selector.condition("UpdatingPlatformMachineTemplate", True)
    await every(api, running, bundle.rolled_once, config.rolled_once, image.rolled_once, selector.stayed)
    assert await proxy_image(image) == "example.com/mine:1"
    assert [input_ for pool, input_ in doubted if await pool.is_stale()] == []


async def test_we_stand_back_while_stock_is_live_and_then_keep_what_it_did(api, controller):
    stock = ThriftyStock(api)
    rolled = await StockPool.run_by(stock, proxy=True)
    renamed_template, edited = [await StockPool.run_by(stock) for _ in range(2)]
    pools, home = (rolled, renamed_template, edited), await api.namespace()
    await api.apply(live_lease(home, 600))
    running = await controller()
    await running.idle()
    assert running.writes() == []
    assert (await running.metrics()).total("hcp_standing_back", kind="NodePool") == 3
    assert any("--mode assist" in line for line in running.log_lines())

    await api.apply(live_lease(home, 1))  # its last renewal
    await every(api, running, *(pool.is_adopted for pool in pools))
    assert (await running.metrics()).series("hcp_standing_back") == []

    async def standing_back():
        return (await running.metrics()).total("hcp_standing_back", kind="NodePool") == 3

    await api.apply(live_lease(home, 600))
    await api.eventually(standing_back)
    await running.idle()
    running.mark()
    # Stock gives one pool new Secrets, and another a template of the same meaning under its own name.
    first = rolled.hash
    await api.apply(objects.machine_config(rolled.namespace, "motd", "another"))
    await stock.settle(rolled.namespace)
    await renamed_template.rename_template("stocks-new-name")
    await api.apply(objects.bundle(rolled.namespace, "proxy-ca", pem("b")))
    await stock.copier.step(rolled.namespace)
    await edited.edit(release=OTHER_RELEASE)  # and stock dies before it sees this
    await running.idle()
    assert running.writes(events=False) == []

    await api.delete(LEASE, *key_of(live_lease(home, 1)))
    await every(api, running, edited.rolled_once, renamed_template.stayed)
    await rolled.condition("PossiblyStale", True, saying="proxyTrustedCA")
    assert await rolled.revision() == rolled.hash != first
    assert await rolled.tokens() == {first, rolled.hash}
    in_use = await renamed_template.template()
    assert in_use == "stocks-new-name"
    assert await api.get(AGENT_MACHINE_TEMPLATE, renamed_template.guest.control_plane_namespace, in_use)
    moved = {write.namespace for write in running.writes(MACHINE_DEPLOYMENT.plural)}
    assert moved == {edited.guest.control_plane_namespace}
