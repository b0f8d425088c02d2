"""Edits that somebody else makes, under a RolloutPolicy."""

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.api.status import CheckState
from hcp_controller.fleet.checks import Prometheus
from hcp_controller.kube.errors import Unreachable
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from tests.fleet.site import CANARY, PRODUCTION, WAVES, Site
from tests.stories.server import MemoryClient

both_modes = pytest.mark.parametrize("mode", ["assist", "manage"])


@both_modes
async def test_production_waits_for_the_canary_whose_edit_comes_later(mode):
    site = await Site(mode).begin(waves=[CANARY | {"soak": "10m"}, PRODUCTION])
    await site.trust("prod1", "AB")
    await site.settle()
    [name] = site.observed()
    assert (site.stands(name), site.replaced()) == (("Waiting", "WaitingForCanary"), [])

    await site.trust("dev1", "AB")
    await site.settle()
    await site.restart()
    await site.trust("prod2", "AB")
    await site.settle()
    assert (site.stands(name), site.replaced()) == (("Waiting", "Soaking"), ["dev1"])
    await site.settle(600)
    assert (site.observed(), site.stands(name), site.trusting("AB")) == ([name], ("Complete", ""), site.names)


async def test_an_unrelated_change_is_not_blocked_and_an_approval_stands_in_for_the_canary():
    site = await Site("assist").begin(waves=WAVES)
    site.stalled = {"dev1"}
    await site.trust("prod1", "AC")
    await site.settle()
    [name] = site.observed()
    await site.ask(name, approved=["production"])
    assert site.trusting("AC") == ["prod1"]

    await site.trust("dev1", "AB")
    await site.trust("prod2", "AD")
    await site.settle()
    assert (site.trusting("AD"), len(site.observed())) == (["prod2"], 3)


async def test_equal_edits_of_a_machine_config_are_one_rollout():
    site = await Site("manage").begin(waves=[CANARY, PRODUCTION | {"approval": True}])
    for name in site.names:
        await apply(site.user, objects.machine_config(name, "motd", "second"))
    await site.settle()
    [name] = site.observed()
    assert (site.stands(name), site.replaced()) == (("Waiting", "WaitingForApproval"), ["dev1"])


@both_modes
async def test_an_undo_says_what_to_revert_and_the_revert_is_never_held(mode):
    site = await Site(mode).begin(["dev1", "prod1"], waves=[CANARY, PRODUCTION | {"approval": True}])
    for cluster in site.names:
        await site.trust(cluster, "AB")
    await site.settle()
    [name] = site.observed()
    await site.ask(name, undo=True, approved=["production"])
    assert (site.stands(name), site.trusting("AB")) == (("Paused", "WaitingForRevert"), ["dev1"])
    assert 'ConfigMap dev1/ca, prod1/ca: take certificate "CN=CA B" (' in site.status(name).waiting_for

    await site.user.patch(
        NODE_POOL, "dev1", "dev1", {"metadata": {"annotations": {"hcp-controller/hold": "true"}}}
    )
    for cluster in site.names:
        await site.trust(cluster, "A")
    await site.settle()
    assert (site.stands(name), site.observed(), site.trusting("A")) == (("Undone", ""), [name], site.names)
    assert site.replaced() == ["dev1"]


async def test_the_same_change_a_second_time_is_a_second_rollout():
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    for letters in ("AB", "A", "AB"):
        await site.trust("dev1", letters)
        await site.settle()
    assert ([site.stands(name)[0] for name in site.observed()], site.trusting("AB")) == (
        ["Complete"] * 3,
        ["dev1"],
    )

    await site.settle(91 * 24 * 3600)
    assert site.observed() == []


async def test_a_canary_that_is_given_another_ca_instead_lets_production_wait():
    site = await Site("assist").begin(["dev1", "prod1"], waves=WAVES)
    site.stalled = {"dev1"}
    for cluster in site.names:
        await site.trust(cluster, "AB")
    await site.settle()
    await site.trust("dev1", "AC")
    await site.settle()
    site.stalled = set()
    await site.settle()
    assert (site.trusting("AC"), site.trusting("A")) == (["dev1"], ["prod1"])


@pytest.mark.parametrize("instead", ["first", "third"])
async def test_a_canary_that_gives_up_a_machine_config_lets_production_wait(instead):
    site = await Site("manage").begin(["dev1", "prod1"], waves=WAVES)
    site.stalled = {"dev1"}
    for name in site.names:
        await apply(site.user, objects.machine_config(name, "motd", "bad"))
    await site.settle()
    [name] = site.observed()
    await apply(site.user, objects.machine_config("dev1", "motd", instead))
    await site.settle()
    site.stalled = set()
    await site.settle()
    assert (site.stands(name), "prod1" in site.replaced()) == (("Waiting", "WaitingForCanary"), False)


async def test_deleting_the_policy_lets_no_waiting_pool_go():
    site = await Site("assist").begin(["prod1"], waves=[PRODUCTION | {"approval": True}])
    await site.trust("prod1", "AB")
    await site.settle()
    [name] = site.observed()
    await site.user.delete(ROLLOUT_POLICY, "", "default")
    await site.settle()
    assert (site.stands(name), site.replaced()) == (("Halted", "InvalidPolicy"), [])

    await site.user.delete(FLEET_ROLLOUT, "", name)
    await site.settle()
    assert site.trusting("AB") == ["prod1"]


async def test_a_failed_check_also_stops_a_canary_that_joins_later(monkeypatch):
    async def empty(self, promql):
        return CheckState.FAILED, "its result is empty"

    monkeypatch.setattr(Prometheus, "check", empty)
    site = await Site("assist").begin(
        ["dev1", "dev2"], waves=[CANARY | {"checks": [{"name": "a", "promql": "a"}]}]
    )
    for cluster in site.names:
        await site.trust(cluster, "AB")
        await site.settle()
    assert (site.stands(*site.observed()), site.replaced()) == (("Halted", "CheckFailed"), ["dev1"])


async def test_a_change_arrives_though_no_write_of_its_status_is_ever_answered(monkeypatch):
    site = await Site("assist").begin(("dev1",), waves=WAVES)
    patch = MemoryClient.patch

    async def unanswered(client, kind, *arguments, **options):
        reply = await patch(client, kind, *arguments, **options)
        if kind is FLEET_ROLLOUT:
            raise Unreachable("the connection was cut")
        return reply

    monkeypatch.setattr(MemoryClient, "patch", unanswered)
    await site.trust("dev1", "AB")
    for _ in range(20):
        await site.round()
    assert site.trusting("AB") == ["dev1"]
