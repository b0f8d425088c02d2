"""Doubts, acknowledgements and undos, with the oracle looking at the nodes after every step."""

import pytest

from tests.stories.world import Setup, World

ACKNOWLEDGE = "hcp-controller/acknowledge"
both_modes = pytest.mark.parametrize("mode", ["assist", "manage"])


async def begin(mode="assist", pools="a", **setup):
    return await World(Setup(mode, pools, tick=2, **setup)).begin()


async def status(world, pool):
    return (await world.oracle.phases())[pool]


async def spoil_the_payload(world, pool):
    """Q leaves the proxy's CA and comes back, and the ignition server restarts in between."""
    await world.hold(pool)
    await world.edit("proxy", "P")
    await world.settle()
    await world.restart_ignition()
    await world.edit("proxy", "PQ")
    await world.settle()
    await world.lift_hold(pool)
    await world.settle()


async def test_after_an_acknowledgement_later_nodes_get_the_ca_too():
    world = await begin(proxy="PQ")
    await spoil_the_payload(world, "a")
    assert (await status(world, "a")).phase == "PossiblyStale"

    await world.annotate_cluster("one", ACKNOWLEDGE, "1")
    await world.settle()
    await world.scale("a", 3)
    await world.settle()

    assert (world.oracle.trusted("a"), await world.oracle.unverified("Q")) == (["APQ"] * 3, set())
    assert not world.oracle.rollouts


async def test_an_in_place_pool_that_returns_to_a_spoiled_token_is_in_doubt():
    world = await begin(pools="b", proxy="PQ")
    await spoil_the_payload(world, "b")
    for content in ("second", "first"):
        await world.configure("b", content)
        await world.settle()
    assert (world.oracle.trusted("b"), (await status(world, "b")).phase) == (["AP"] * 2, "PossiblyStale")


async def test_a_marker_that_a_user_listed_proves_nothing_about_a_lagging_copy():
    world = await begin()
    await world.edit("proxy", "PQ")
    await world.add_pool("e")
    await world._list_configs("e", ["e-config", "e-trust-marker"])
    for step in (world.control, world.operate, world.serve, world.copy, world.control, world.settle):
        await step()
    assert (world.oracle.trusted("e"), await world.oracle.unverified("Q")) == (["AP"] * 2, {"e"})


@both_modes
async def test_an_undo_is_not_held_along_with_another_change(mode):
    world = await begin(mode)
    await world.stall("a")
    await world.edit("trust", "B")
    await world.settle()
    await world.hold("a")
    await world.edit("proxy", "PQ")
    await world.settle()
    assert "held by the annotation" in (await status(world, "a")).waiting_for

    await world.edit("trust", "A")
    await world.resume("a")
    await world.settle()
    assert world.oracle.trusted("a") == ["APQ"] * 2


@both_modes
async def test_going_back_on_a_rollout_that_ended_unseen_is_a_change_like_any_other(mode):
    world = await begin(mode)
    await world.stall("a")
    await world.edit("proxy", "PQ")
    await world.settle()
    await world.stop()
    await world.resume("a")
    await world.settle()
    await world.hold("a")
    await world.edit("proxy", "P")
    await world.start()
    await world.settle()
    assert ((await status(world, "a")).phase, world.oracle.rollouts) == ("Waiting", {"a": 1})


async def test_a_pool_that_lists_another_pools_marker_is_blocked_by_name():
    world = await begin()
    await world.edit("proxy", "PQ")
    await world.settle()
    await world.add_pool("e")
    await world._list_configs("e", ["e-config", "a-trust-marker"])
    await world.hold("a")
    await world.settle()
    await world.edit("proxy", "PQR")
    await world.settle()
    blocked = await status(world, "e")
    assert (blocked.phase, "a-trust-marker" in blocked.waiting_for) == ("Blocked", True)
