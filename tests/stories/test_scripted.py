"""Ways in which a CA was said to have arrived and had not, step by step.

The oracle looks at the nodes after every step. `end` lifts all holds and faults, checks that every node
ends up right, and returns the pools that needed roll-now for that.
"""

import pytest

from tests.stories.world import Setup, World

both_modes = pytest.mark.parametrize("mode", ["assist", "manage"])
both_upgrade_types = pytest.mark.parametrize("pool", ["a", "b"], ids=["Replace", "InPlace"])


async def begin(mode, pools="a", **setup):
    return await World(Setup(mode, pools, tick=2, **setup)).begin()


async def add_a_ca_under_a_hold(world, pool):
    await world.hold(pool)
    await world.edit("proxy", "PQ")
    await world.settle()


async def phase(world, pool):
    return (await world.oracle.phases())[pool].phase


@both_modes
async def test_a_rotation_rolls_each_pool_twice_and_the_old_ca_may_go_in_between(mode):
    world = await begin(mode, "abc", limit=1)
    await world.edit("proxy", "PQ")
    assert not await world.oracle.may_go("proxy")
    await world.settle()
    assert await world.oracle.may_go("proxy")

    await world.edit("proxy", "Q")

    assert not await world.end()
    assert world.oracle.rollouts == {"a": 2, "b": 2, "c": 2}


@both_upgrade_types
async def test_a_token_revived_by_an_undone_config_does_not_deliver_a_ca(pool):
    world = await begin("assist", pool)
    await world.configure(pool, "second")
    await world.settle()
    await add_a_ca_under_a_hold(world, pool)

    await world.configure(pool, "first")
    await world.settle()

    assert await phase(world, pool) == "Waiting"
    assert not await world.end()


@both_upgrade_types
async def test_a_token_revived_by_a_relisted_marker_does_not_deliver_a_ca(pool):
    world = await begin("assist", pool)
    await world.edit("trust", "AB")
    await world.settle()
    await world.unlist_marker(pool)
    await world.settle()
    await add_a_ca_under_a_hold(world, pool)

    await world.relist_marker(pool)
    await world.settle()

    assert not await world.end()


@both_upgrade_types
async def test_a_token_revived_by_pointing_back_at_a_bundle_does_not_deliver_a_ca(pool):
    world = await begin("assist", pool)
    await world.point("one", "proxy", "proxy-2")
    await world.settle()
    await add_a_ca_under_a_hold(world, pool)

    await world.point("one", "proxy", "proxy")
    await world.settle()

    assert not await world.end()


@both_upgrade_types
async def test_a_ca_that_a_hand_back_takes_from_the_nodes_arrives_again(pool):
    world = await begin("assist", pool)
    await world.hand_over(pool)
    await world.settle()
    await world.edit("proxy", "PQ")
    await world.settle()

    await world.hand_back(pool)
    await world.settle()

    assert not await world.end()


@both_modes
async def test_a_pool_that_boots_from_a_lagging_copy_is_not_taken_for_current(mode):
    world = await begin(mode, "a")
    await world.edit("proxy", "PQ")
    await world.wait(0.3)
    await world.add_pool("e")
    await world.settle(copying=False)

    assert await world.end() <= {"e"}


@both_upgrade_types
async def test_a_revision_that_returns_after_an_ignition_restart_gets_a_new_payload(pool):
    world = await begin("manage", pool, proxy="PR")
    await world.edit("proxy", "QR")
    await world.settle()
    await world.restart_ignition()

    await world.edit("proxy", "PR")

    assert not await world.end()


async def test_a_rollout_that_is_seen_late_gets_no_credit_for_a_later_ca():
    world = await begin("assist")
    await world.hold("a")
    await world.stall("a")
    await world.delay_watch("MachineDeployment")
    await world.configure("a", "second")
    await world.settle()
    await world.edit("proxy", "PQ")
    await world.settle()

    await world.catch_up()
    await world.control()
    await world.resume("a")
    await world.settle()

    assert await phase(world, "a") == "Waiting"
    assert not await world.end()


@both_modes
async def test_a_ca_arrives_within_the_limit_at_pools_that_were_replaced_in_mid_rotation(mode):
    world = await begin(mode, "ace", limit=1)
    await world.hold("e")
    await world.stall("a")
    await world.edit("proxy", "PQ")
    await world.settle()
    assert [await phase(world, pool) for pool in "ace"] == ["Rolling", "Waiting", "Waiting"]

    for pool in "ace":
        await world.replace_pool(pool)
    await world.settle()

    assert world.oracle.rollouts == {"a": 1}
    assert not await world.end()
    assert world.oracle.rollouts == {"a": 1, "c": 1, "e": 1}


@both_modes
@both_upgrade_types
async def test_an_earlier_state_put_back_rolls_nothing(mode, pool):
    world = await begin(mode, pool, quiet=30)
    await world.back_up_state(pool)
    await world.edit("proxy", "PQ")
    await world.settle()

    await world.restore_state(pool)

    assert not await world.end()
    assert world.oracle.rollouts == {pool: 1}


@both_modes
async def test_the_old_ca_may_not_go_from_a_bundle_that_the_rotation_left_out(mode):
    world = await begin(mode, "c", proxy="PS")
    assert not await world.oracle.may_go("proxy")

    await world.edit("proxy", "PQS")
    await world.settle()

    assert await world.oracle.may_go("proxy")


@both_upgrade_types
async def test_a_proxy_ca_edited_before_the_controller_came_is_a_doubt(pool):
    world = await begin("assist", pool, installed="later")
    await world.edit("proxy", "PQ")
    await world.settle()

    await world.start()
    await world.settle()

    assert not world.oracle.rollouts
    assert await world.end() == {pool}


@both_modes
async def test_a_pool_waits_for_a_merged_copy_that_is_never_refreshed(mode):
    frozen = "hypershift.openshift.io/disable-pki-reconciliation"
    world = await begin(mode)
    await world.annotate_cluster("one", frozen, "true")

    await world.edit("trust", "AB")
    await world.settle()

    assert not world.oracle.rollouts
    assert "copy" in (await world.oracle.phases())["a"].waiting_for
    await world.annotate_cluster("one", frozen, None)
    assert not await world.end()


@both_modes
async def test_an_undo_keeps_the_machines_that_are_known_to_be_right(mode):
    world = await begin(mode)
    await world.edit("proxy", "PQ")
    await world.settle()
    right = world.stock.machines.nodes("clusters", "a")
    await world.stall("a")
    await world.edit("proxy", "PQR")
    await world.settle()

    await world.edit("proxy", "PQ")
    await world.settle()

    assert not await world.end()
    assert world.stock.machines.nodes("clusters", "a")[:2] == right


@both_upgrade_types
async def test_a_token_that_is_seen_after_its_workload_still_gets_the_credit(pool):
    world = await begin("assist", pool)
    await world.delay_watch("Secret")
    await world.edit("proxy", "PQ")
    await world.settle()

    assert not await world.end()
    assert world.oracle.rollouts == {pool: 1}


@pytest.mark.parametrize("pool", ["c", "d"], ids=["Replace", "InPlace"])
async def test_a_new_pool_whose_token_is_seen_after_its_workload_is_in_no_doubt(pool):
    world = await begin("assist", "c" if pool == "d" else "d")
    await world.delay_watch("Secret")
    await world.add_pool(pool)
    await world.settle()

    assert not await world.end()


async def test_a_token_that_is_seen_before_its_user_data_is_judged_only_with_it():
    world = await begin("assist", "c")
    await world._write_bundle("elsewhere", "PQ")
    await world.point("two", "proxy", "elsewhere")
    await world.copy()

    async def look_in_between(kind, key):
        if key.name.startswith("user-data"):
            await world.control()

    world.stock.operator.client.before_write = look_in_between
    await world.settle()
    assert (world.oracle.trusted("c"), world.stock.operator.rollouts("clusters", "c")) == (["PQ"] * 2, 1)
