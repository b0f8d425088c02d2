"""`--marker=generated`, with the oracle looking at the nodes after every step."""

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from tests.stories.cast import NAMESPACE, builder
from tests.stories.world import Setup, World

PLANE = builder("one").control_plane_namespace
both_kinds = pytest.mark.parametrize("pool", ["a", "b"], ids=["Replace", "InPlace"])


async def begin(pool="a", marker="generated"):
    world = World(Setup("assist", pool, tick=2))
    world.flags["marker"] = marker
    return await world.begin()


async def deliver(world, bundle, letters):
    await world.edit(bundle, letters)
    await world.settle()


async def restart_with(world, marker):
    await world.stop()
    world.flags["marker"] = marker
    await world.start()
    await world.settle()


def markers(world, pool="a"):
    """The listed one, and the generated one."""
    return [world.server.peek(CONFIG_MAP, where, f"{pool}-trust-marker") for where in (NAMESPACE, PLANE)]


def rollouts(world, pool="a"):
    return world.stock.operator.rollouts(NAMESPACE, pool)


@both_kinds
async def test_each_change_rolls_once_and_the_spec_is_left_alone(pool):
    world = await begin(pool)
    spec = world.pool(pool)["spec"]
    assert markers(world, pool) == [None, None]

    await deliver(world, "trust", "AB")
    await deliver(world, "proxy", "PQ")

    assert (world.oracle.trusted(pool), rollouts(world, pool)) == (["ABPQ"] * 2, 2)
    assert (world.pool(pool)["spec"], markers(world, pool)[0]) == (spec, None)
    assert await world.oracle.unverified("B") | await world.oracle.unverified("Q") == set()


@both_kinds
async def test_a_forced_sync_changes_nothing(pool):
    world = await begin(pool)
    await deliver(world, "proxy", "PQ")
    before = markers(world, pool)

    await world.replace_pool(pool)
    await world.settle()
    assert (markers(world, pool), rollouts(world, pool)) == (before, 1)
    assert await world.oracle.unverified("Q") == set()

    await deliver(world, "proxy", "PQR")
    assert (world.oracle.trusted(pool), rollouts(world, pool)) == (["APQR"] * 2, 2)


async def test_a_deleted_marker_is_made_again_and_the_machines_stay():
    world = await begin()
    await deliver(world, "trust", "AB")
    data, nodes = markers(world)[1]["data"], world.stock.machines.nodes(NAMESPACE, "a")

    await world.user.delete(CONFIG_MAP, PLANE, "a-trust-marker")
    await world.settle()

    assert (markers(world)[1]["data"], world.stock.machines.nodes(NAMESPACE, "a")) == (data, nodes)
    assert (await world.oracle.phases())["a"].phase == "Settled"


async def test_undoing_the_first_change_takes_the_marker_away_and_keeps_the_machines():
    world = await begin()
    nodes = world.stock.machines.nodes(NAMESPACE, "a")
    await world.stall("a")
    await deliver(world, "trust", "B")
    assert markers(world)[1]

    await deliver(world, "trust", "A")
    await world.resume("a")
    await world.settle()
    assert (markers(world), world.stock.machines.nodes(NAMESPACE, "a")) == ([None, None], nodes)


@pytest.mark.parametrize(("first", "then"), [("listed", "generated"), ("generated", "listed")])
async def test_a_pool_keeps_the_marker_that_it_has(first, then):
    world = await begin(marker=first)
    await deliver(world, "trust", "AB")
    before = markers(world)

    await restart_with(world, then)
    assert (markers(world), rollouts(world)) == (before, 1)

    await deliver(world, "trust", "ABC")
    assert [bool(each) for each in markers(world)] == [first == "listed", first == "generated"]
    assert (world.oracle.trusted("a"), rollouts(world)) == (["ABCP"] * 2, 2)


async def test_a_pool_with_ten_configs_has_room_for_it():
    world = await begin()
    names = [f"config-{number}" for number in range(10)]
    for name in names:
        await apply(world.user, objects.machine_config(NAMESPACE, name, name))
    world.oracle.asked_to_roll("a")
    await world.user.patch(
        NODE_POOL, NAMESPACE, "a", {"spec": {"config": [{"name": each} for each in names]}}
    )
    await world.settle()

    await deliver(world, "trust", "AB")
    assert world.oracle.trusted("a") == ["ABP"] * 2


async def test_a_listed_marker_that_a_sync_takes_out_does_not_move():
    world = await begin(marker="listed")
    await deliver(world, "trust", "AB")
    await restart_with(world, "generated")

    await world.unlist_marker("a")
    await world.control()
    await world.relist_marker("a")
    await world.settle()
    assert (markers(world)[1], rollouts(world)) == (None, 1)


async def test_a_marker_that_is_deleted_along_with_the_state_is_made_again():
    world = await begin()
    await deliver(world, "trust", "AB")
    data = markers(world)[1]["data"]

    await world.replace_pool("a")
    await world.user.delete(CONFIG_MAP, PLANE, "a-trust-marker")
    await world.settle()
    assert (markers(world)[1]["data"], rollouts(world)) == (data, 1)
