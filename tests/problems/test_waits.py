"""A wait names who blocks it, and a blocker says whom it blocks."""

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.objects import Key
from tests.fleet.site import CANARY, PRODUCTION
from tests.problems.ward import Ward

NAMES = ("dev1", "prod1", "prod2")


async def rotate(ward):
    for name in ward.names:
        await ward.trust(name, "AB")
    await ward.settle()


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_a_stuck_rollout_is_followed_to_its_machine_from_the_pools_that_it_blocks(mode):
    ward = await Ward(mode, max_concurrent_rollouts=1, rollout_deadline="1h").begin(NAMES)
    ward.stock.machines.stall("dev1", "dev1")
    await rotate(ward)
    await ward.report(ward.machines("dev1")[-1], phase="Failed", failureMessage="QuotaExceeded")
    await ward.wait(hours=1, minutes=10)

    [problem] = (await ward.why("dev1")).problems
    assert problem.message == "rolling for additionalTrustBundle past its deadline, 0 of 1 nodes done"
    assert problem.causes[-1].endswith("has failed: QuotaExceeded")
    assert problem.impact == "holds a slot, blocks 2 pools"
    assert (await ward.pool("dev1")).phase == "Stuck"  # by the controller's deadline, which no flag repeats

    waiting, why = await ward.pool("prod2"), await ward.why("prod2")
    assert (waiting.reason, waiting.blocked_by) == ("WaitingForSlot", ["dev1/dev1"])
    assert waiting.waiting_for.endswith("has failed: QuotaExceeded")
    assert why.remedies[0].startswith("For dev1/dev1: If the change is at fault, revert it")
    rows = [line.split() for line in await ward.screen() if line.startswith(("critical", "info"))]
    assert [row[:4] for row in rows] == [
        ["critical", "pool", "dev1/dev1", "1h10m"],
        ["info", "2", "pools:", "prod1/prod1,"],
    ]


async def test_later_waves_name_the_held_cluster_and_how_to_release_it():
    ward = await Ward().begin(NAMES)
    await ward.annotate("dev1", wave="0", hold="true")
    await rotate(ward)
    waiting, why = await ward.pool("prod1"), await ward.why("prod1")
    assert (waiting.reason, waiting.blocked_by) == ("WaitingForWave", ["dev1/dev1"])
    assert "wave 0 waits for dev1/dev1" in waiting.waiting_for
    assert waiting.waiting_for.endswith("held by the annotation hcp-controller/hold")
    assert why.remedies[0].endswith("kubectl -n dev1 annotate hostedcluster dev1 hcp-controller/hold-")
    [held] = (await ward.why("dev1")).problems
    assert (held.code, held.message, held.impact) == (
        "NodesLackCA",
        "its nodes lack CN=CA B",
        "blocks 2 pools",
    )


async def test_a_pool_of_a_fleet_rollout_is_told_which_approval_it_waits_for():
    ward = await Ward().begin(NAMES, waves=[CANARY | {"approval": True}, PRODUCTION])
    await rotate(ward)
    [name] = ward.observed()
    why = await ward.why("prod1")
    assert f"Approve it: hcp-controller rollout approve {name} canary" in why.remedies
    assert "wave canary: waiting for somebody to approve" in (await ward.pool("prod1")).waiting_for


async def test_a_halted_fleet_rollout_is_critical_for_its_own_pools_only():
    ward = await Ward().begin(NAMES, waves=[CANARY, PRODUCTION])
    ward.stock.machines.stall("dev1", "dev1")
    await ward.start({"nodePool": {"config": []}}, clusterSelector={"matchLabels": {"env": "dev"}})
    await ward.report(ward.machines("dev1")[-1], phase="Failed", failureMessage="no disk")
    await ward.settle()
    assert sorted(await ward.codes("dev1")) == ["FleetRolloutHalted", "MachineFailed"]
    assert (await ward.why("dev1")).problems[0].causes[0].endswith("has failed: no disk")
    assert await ward.codes("prod1") == []


async def test_without_a_controller_that_is_what_a_change_waits_for():
    ward = await Ward().begin()
    await ward.kill_controller()
    await rotate(ward)
    pool = await ward.pool()
    assert "no controller is live to start it" in pool.waiting_for
    assert set(await ward.codes()) == {"TokenRefused", "NodesMayLackCA", "NoController"}


async def test_a_pool_that_an_observer_exports_as_stale_is_not_settled():
    ward = await Ward().begin()
    await ward.kill_controller()
    await ward.publish("observe")
    await ward.user.patch(
        NODE_POOL, "one", "one", {"metadata": {"annotations": {"hcp-controller/state": None}}}
    )
    await rotate(ward)
    problems = {each.code: each for each in (await ward.why()).problems}
    assert (await ward.pool()).phase != "Settled"
    assert problems["NodesMayLackCA"].remedy.startswith("First run hcp-controller in assist mode.")
    assert "CN=CA B" in problems["NodesMayLackCA"].message


async def test_a_pool_whose_marker_was_removed_needs_a_person():
    ward = await Ward(marker="listed").begin()
    await rotate(ward)
    await ward.user.patch(NODE_POOL, "one", "one", {"spec": {"config": [{"name": "motd"}]}})
    await ward.settle()
    pool = await ward.pool()
    assert (pool.reason, pool.severity, pool.phase != "Settled") == ("MarkerRemoved", "critical", True)
    assert (await ward.fleet(Key("one", ""))).clusters[0].severity == "critical"
