"""A bundle that is broken and mended, while stock's two copies of it are a step apart."""

import pytest

from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.state import read_state
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from tests.stories.cast import NAMESPACE, pem
from tests.stories.world import Setup, World


async def break_and_mend(mode, replicas):
    world = await World(Setup(mode, "a", tick=2)).begin()
    good = world.server.peek(objects.CONFIG_MAP, NAMESPACE, "trust")["data"]["ca-bundle.crt"]
    await apply(world.user, objects.bundle(NAMESPACE, "trust", pem("A")[:-100]))
    await world.scale("a", replicas)
    await world.stock.copier.step()
    await world.stock.ignition.step()
    for _ in range(3):
        await world.control()
        if mode == "assist":
            await world.stock.operator.step()
        await world.stock.machines.step()
    await apply(world.user, objects.bundle(NAMESPACE, "trust", good))
    await world.stock.copier.step_bundle()
    await world.stock.ignition.step()
    await world.stock.machines.step()
    await world.settle()
    return world


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_a_machine_that_waited_for_the_mend_may_have_booted_from_the_broken_copy(mode):
    world = await break_and_mend(mode, replicas=3)
    assert "A" not in world.oracle.trusted("a")[-1]
    assert (await world.oracle.unverified("A"), world.oracle.rollouts) == ({"a"}, {})


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_without_such_a_machine_there_is_no_doubt(mode):
    world = await break_and_mend(mode, replicas=2)
    assert await world.oracle.unverified("A") == set()


@pytest.mark.parametrize("pool", ["a", "b"])
async def test_a_token_made_while_the_copy_is_invalid_is_not_credited_with_the_bundle(pool):
    world = await World(Setup("assist", pool, tick=2)).begin()
    await world.damage("trust")
    await world.configure(pool, "edit")
    await world.settle()
    assert set(world.oracle.trusted(pool)) == {"P"}

    await world.mend("trust")
    await world.settle()
    assert await world.oracle.unverified("A") == {pool}


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_with_both_bundles_broken_a_waiting_machine_is_sure_of_neither(mode):
    world = await World(Setup(mode, "a", tick=2)).begin()
    for name in ("trust", "proxy"):
        await apply(world.user, objects.bundle(NAMESPACE, name, "no certificates"))
    await world.copy()
    await world.scale("a", 3)
    await world.settle()
    [delivery] = read_state(world.pool("a")).evidence.deliveries
    assert len(delivery.every_certificate) == 2
    assert as_set(*(drift.lost for drift in delivery.drifts)) == delivery.every_certificate


async def test_an_edit_that_is_undone_unseen_is_noticed_after_a_broken_bundle_too():
    world = await World(Setup("assist", "a", tick=2)).begin()

    async def stay_down(*_):
        """The world would start the controller before a second unseen edit."""

    world.stock.copier.client.before_write = stay_down
    world.oracle.asks_at_every_step = False
    await world.damage("trust")
    await world.settle()
    await world.stop()
    await world.mend("trust")
    await world.edit("proxy", "Q")
    await world.settle()
    await world.restart_ignition()
    await world.scale("a", 3)
    await world.settle()
    await world.wait(30)
    await world.edit("proxy", "P")
    await world.settle()
    await world.start()
    await world.settle()
    assert world.oracle.trusted("a") == ["AP", "AP", "AQ"]
    assert await world.oracle.unverified("P") == {"a"}


@pytest.mark.parametrize(("mode", "bundle"), [("assist", "trust"), ("manage", "trust"), ("manage", "proxy")])
async def test_a_bundle_that_is_seen_to_break_and_mend_leaves_running_nodes_in_no_doubt(mode, bundle):
    """In `assist` the server may keep a payload without the proxy's CA, so that one does leave a doubt."""
    world = await World(Setup(mode, "a", tick=2)).begin()
    await world.damage(bundle)
    await world.settle()
    await world.mend(bundle)
    await world.settle()
    assert await world.oracle.unverified("A") == await world.oracle.unverified("P") == set()
