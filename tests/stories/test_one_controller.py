"""`--mode assist --hand-over`: our pools and stock's share the limit and the waves."""

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING
from tests.stories.cast import NAMESPACE
from tests.stories.world import Setup, World

POLICY = "hcp-controller-managed-pools"
OURS, STOCKS = "hcp-controller/finalizer", "hypershift.openshift.io/finalizer"


async def begin(*, policy=True, **setup):
    """Pool a is labelled as handed over, and pool e is not."""
    world = World(Setup("assist", "ae", tick=2, **setup))
    world.flags |= {"hand_over": True, "marker": "generated"}
    await world.begin()
    if policy:
        binding = {"policyName": POLICY, "validationActions": ["Deny"]}
        await world.user.create(ADMISSION_POLICY, ADMISSION_POLICY.new("", POLICY))
        await world.user.create(
            ADMISSION_POLICY_BINDING, ADMISSION_POLICY_BINDING.new("", POLICY, spec=binding)
        )
    await set_metadata(world, "a", labels={"hcp-controller/managed": "true"})
    world.oracle.changed_hands("a")
    await world.settle()
    return world


async def set_metadata(world, pool, **metadata):
    await world.user.patch(NODE_POOL, NAMESPACE, pool, {"metadata": metadata})


def finalizers(world):
    return [world.pool(pool)["metadata"]["finalizers"] for pool in "ae"]


@pytest.mark.parametrize(("first", "second"), ["ae", "ea"])
async def test_a_canary_of_either_kind_goes_first(first, second):
    world = await begin()
    assert finalizers(world) == [[OURS], [STOCKS]]
    await set_metadata(world, first, annotations={"hcp-controller/wave": "0"})
    await world.stall(first)
    await world.edit("trust", "AB")
    await world.settle()
    assert world.oracle.trusted(second) == ["AP"] * 2

    await world.resume(first)
    await world.settle()
    assert [world.oracle.trusted(pool) for pool in "ae"] == [["ABP"] * 2] * 2


async def test_one_limit_counts_both_kinds():
    world = await begin(limit=1)
    for pool in "ae":
        await world.stall(pool)
    await world.edit("trust", "AB")
    await world.settle()
    assert sorted(each.phase for each in (await world.oracle.phases()).values()) == ["Rolling", "Waiting"]

    assert not await world.end()
    assert [set(world.oracle.trusted(pool)) for pool in "ae"] == [{"ABP"}] * 2


async def test_a_pool_that_is_handed_back_is_assisted_again():
    world = await begin()
    await world.hand_back("a")
    await world.settle()
    assert finalizers(world) == [[STOCKS], [STOCKS]]

    await world.edit("trust", "AB")
    await world.settle()
    assert (world.oracle.trusted("a"), world.stock.operator.rollouts(NAMESPACE, "a")) == (["ABP"] * 2, 1)


async def test_a_pool_that_is_handed_back_keeps_no_condition_that_only_we_write():
    world = await begin()
    await world.damage("trust")
    await world.settle()
    assert find_condition(world.pool("a"), "ValidTrustBundle")["status"] == "False"

    await world.hand_back("a")
    await world.settle()
    types = {each["type"] for each in world.pool("a")["status"]["conditions"]}
    assert "Ready" in types
    assert not types & {"ValidTrustBundle", "SupportedSpec", "RolloutPending"}


async def test_without_the_policy_the_label_is_reported_and_stock_keeps_the_pool():
    world = await begin(policy=False)
    assert finalizers(world) == [[STOCKS], [STOCKS]]
    assert "AdmissionPolicyMissing" in {event.reason for event in world.controllers.events}
