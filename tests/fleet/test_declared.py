"""Declared changes, from the FleetRollout to the nodes."""

import json
from datetime import timedelta
from itertools import pairwise

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.reporting import SELF_UNDO, samples
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from hcp_controller.trust.bundle import parse_bundle
from tests.fleet.site import CANARY, PRODUCTION, WAVES, Site
from tests.stories.cast import pem
from tests.stories.server import MemoryClient

both_modes = pytest.mark.parametrize("mode", ["assist", "manage"])
UPGRADE = {"nodePool": {"release": {"image": release_image(NEW_VERSION)}}}
ALL = ["dev1", "prod1", "prod2"]


def self_undos(site):
    return [each.value for each in samples("change", site.status()) if each.gauge is SELF_UNDO]


def removal(letter, **more):
    return {"trustBundle": {"remove": [parse_bundle(pem(letter)).certificates[0].fingerprint], **more}}


def upgraded(site):
    return [name for name in site.names if site.spec(name)["release"] == UPGRADE["nodePool"]["release"]]


@both_modes
async def test_an_upgrade_waits_for_the_soak_the_approval_and_the_budget(mode):
    waves = [CANARY | {"soak": "1h"}, PRODUCTION | {"approval": True}]
    site = await Site(mode).begin(waves=waves, budgets=[{"pools": 1}])
    await site.start(UPGRADE)
    assert (site.stands(), upgraded(site), site.replaced()) == (("Waiting", "Soaking"), ["dev1"], ["dev1"])

    writes = len(site.status_writes)
    await site.settle(1800)
    await site.restart()
    await site.settle()
    assert len(site.status_writes) == writes
    await site.settle(1800)
    assert (site.stands(), site.status().estimate.end) == (("Waiting", "WaitingForApproval"), None)

    site.stalled = {"prod1"}
    await site.ask(approved=["production"])
    assert (site.stands(), upgraded(site)) == (("Progressing", "WaitingForSlot"), ["dev1", "prod1"])
    await site.restart()
    await site.settle()
    assert upgraded(site) == ["dev1", "prod1"]

    site.stalled = set()
    await site.settle()
    assert (site.stands(), site.replaced(), site.status().pools.done) == (("Complete", ""), ALL, 3)
    assert [each.event for each in site.status().log] == ["Approved", "Complete"]
    assert all(later - earlier >= timedelta(seconds=2) for earlier, later in pairwise(site.status_writes))


@both_modes
async def test_a_canary_past_its_deadline_is_undone_and_keeps_its_machines(mode):
    site = await Site(mode).begin(waves=WAVES, deadline="10m", onFailure="Undo")
    specs = [site.spec(name) for name in ALL]
    site.stalled = {"dev1"}
    await site.start(UPGRADE)
    await site.settle(600)
    assert upgraded(site) == []

    site.stalled = set()
    await site.settle()
    assert (site.stands(), site.replaced()) == (("Undone", ""), [])
    assert [site.spec(name) for name in ALL] == specs
    assert [each.event for each in site.status().log] == ["Halted", "Undo", "Undone"]
    assert self_undos(site) == [site.status().log[1].time.timestamp()]


async def test_an_undo_that_somebody_asks_for_after_a_halt_is_not_exported_as_its_own():
    site = await Site("assist").begin(waves=WAVES, deadline="10m")
    site.stalled = {"dev1"}
    await site.start(UPGRADE)
    await site.settle(900)
    site.stalled = set()
    await site.user.patch(FLEET_ROLLOUT, "", "change", {"spec": {"undo": True}})
    await site.settle()
    assert [each.event for each in site.status().log] == ["Halted", "Undo", "Undone"]
    assert self_undos(site) == []


async def test_a_halt_ends_with_a_retry_or_a_skip():
    site = await Site("assist").begin(waves=WAVES, deadline="10m")
    site.stalled = {"dev1", "prod1"}
    await site.start(UPGRADE)
    await site.settle(600)
    site.stalled = {"prod1"}
    await site.settle()
    assert (site.stands(), upgraded(site)) == (("Halted", "Deadline"), ["dev1"])

    await site.ask(retry=1)
    await site.settle(600)
    assert (site.stands(), site.outcomes()["prod1"]) == (("Halted", "Deadline"), "Failed")
    await site.ask(skip=["prod1/prod1"])
    assert (site.stands(), site.status().pools.skipped) == (("Complete", ""), 1)


@both_modes
async def test_a_ca_is_added_wave_by_wave_and_removed_only_once_the_other_is_trusted(mode):
    site = await Site(mode).begin(waves=[CANARY, PRODUCTION | {"approval": True}])
    before = site.text("prod1")
    await site.start({"trustBundle": {"add": pem("B")}})
    assert (site.trusting("AB"), site.text("prod1"), site.text("dev1")) == (
        ["dev1"],
        before,
        before + pem("B"),
    )

    await site.start(removal("A"), "early")
    assert (site.stands("early"), site.trusting("AB")) == (("Halted", "EmptyBundle"), ["dev1"])
    await site.user.delete(FLEET_ROLLOUT, "", "early")
    await site.ask(approved=["production"])
    assert (site.stands(), site.trusting("AB")) == (("Complete", ""), ALL)
    assert [(each.subject, each.change) for each in site.status().certificates] == [("CN=CA B", "Added")]

    await site.start(removal("A"), "removal", approved=["production"])
    assert (site.stands("removal"), site.trusting("B")) == (("Complete", ""), ALL)
    await site.ask("removal", undo=True)
    assert (site.stands("removal"), site.trusting("AB")) == (("Undone", ""), ALL)
    assert (site.text("prod1"), site.observed()) == (before + pem("B"), [])


@pytest.mark.parametrize(
    ("force", "stands"), [(False, ("Waiting", "WaitingForTrust")), (True, ("Complete", ""))]
)
async def test_a_swap_without_overlap_needs_force(force, stands):
    site = await Site("assist").begin(["dev1"])
    await site.start(removal("A", add=pem("B"), force=force))
    assert (site.stands(), site.trusting("B")) == (stands, ["dev1"] * force)


@both_modes
async def test_a_clusters_edit_rolls_its_pools_and_shows_no_password(mode):
    site = await Site(mode).begin(["dev1", "prod1"], waves=WAVES)
    before = site.cluster_spec("dev1")
    site.stalled = {"dev1"}
    await site.start(
        {"hostedCluster": {"configuration": {"proxy": {"httpProxy": "http://u:hunter2@p.example:1"}}}}
    )
    assert site.outcomes() == {"dev1": "Rolling", "prod1": "Pending"}

    site.stalled = set()
    await site.settle()
    assert (site.stands(), site.replaced(), site.observed()) == (("Complete", ""), ["dev1", "prod1"], [])
    await site.ask(undo=True)
    assert (site.stands(), site.cluster_spec("dev1")) == (("Undone", ""), before)
    assert "hunter2" not in json.dumps(site.server.peek(FLEET_ROLLOUT, "", "change")["status"])


async def test_a_selected_cluster_without_pools_is_named():
    site = await Site("assist").begin(["dev1"])
    await apply(site.user, objects.ClusterBuilder("dev1", "empty").hosted_cluster())
    await site.start({"trustBundle": {"add": pem("B")}})
    assert [each.rpartition(": ")[2] for each in site.status().warnings] == ["HostedCluster dev1/empty"]


async def test_a_reverted_edit_fails_the_pool_by_name_and_is_not_made_again():
    site = await Site("assist").begin(waves=WAVES)
    release = site.spec("dev1")["release"]
    site.stalled = {"dev1"}
    await site.start(UPGRADE)
    await MemoryClient(site.server, "argocd").patch(NODE_POOL, "dev1", "dev1", {"spec": {"release": release}})
    await site.settle()
    assert (site.stands(), upgraded(site)) == (("Halted", "Reverted"), [])
    assert "field manager argocd" in site.status().waiting_for


async def test_a_pool_waits_for_its_hold_its_control_plane_and_another_rollout():
    site = await Site("assist").begin(budgets=[{"pools": 5}])
    await site.user.patch(
        NODE_POOL, "dev1", "dev1", {"metadata": {"annotations": {"hcp-controller/hold": "true"}}}
    )
    older = {"history": [{"state": "Completed", "version": "4.20.0"}]}
    await site.user.patch(HOSTED_CLUSTER, "prod1", "prod1", {"status": {"version": older}}, "status")
    site.stalled = {"prod2"}
    await apply(site.user, objects.machine_config("prod2", "other", "other"))
    only_prod2 = {"matchLabels": {"first": "yes"}}
    await site.user.patch(NODE_POOL, "prod2", "prod2", {"metadata": {"labels": only_prod2["matchLabels"]}})
    await site.start({"nodePool": {"config": [{"name": "other"}]}}, "another", poolSelector=only_prod2)

    await site.start(UPGRADE)
    reasons = [each.reason for each in site.status().problems]
    assert (reasons, upgraded(site)) == (["Held", "WaitingForControlPlane", "WaitingForRollout"], [])


@pytest.mark.parametrize(
    ("change", "spec", "reason"),
    [
        (UPGRADE, {"clusterSelector": {"matchLabels": {"env": "none"}}}, "NothingSelected"),
        (UPGRADE, {"policy": "absent"}, "InvalidPolicy"),
        (UPGRADE, {"approved": ["prod"]}, "UnknownWave"),
        ({"nodePool": {"replicas": 0}}, {}, "InvalidChange"),
        ({"trustBundle": {"add": pem("B")[:-90]}}, {}, "InvalidChange"),
    ],
)
async def test_bad_input_stalls_it_and_edits_nothing(change, spec, reason):
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    before = site.spec("dev1"), site.text("dev1")
    await site.start(change, **spec)
    stalled = next(each for each in site.status().conditions if each["type"] == "Stalled")
    assert (stalled["status"], stalled["reason"], (site.spec("dev1"), site.text("dev1"))) == (
        "True",
        reason,
        before,
    )


async def test_without_the_right_to_edit_or_with_its_policy_gone_nothing_is_let_loose():
    site = await Site("assist", fleet_edits=False).begin(["dev1"])
    await site.start(UPGRADE)
    assert (site.stands(), upgraded(site)) == (("Halted", "EditsDisabled"), [])

    site = await Site("assist").begin(["dev1", "prod1"], waves=[CANARY, PRODUCTION | {"approval": True}])
    await site.start(UPGRADE)
    await site.user.delete(ROLLOUT_POLICY, "", "default")
    await site.settle()
    assert (site.stands(), upgraded(site)) == (("Halted", "InvalidPolicy"), ["dev1"])


async def test_a_check_that_cannot_be_asked_lets_no_wave_pass():
    site = await Site("assist").begin(
        waves=[CANARY | {"checks": [{"name": "up", "promql": "up"}]}, PRODUCTION]
    )
    await site.start(UPGRADE)
    await site.settle(3600)
    assert (site.stands(), upgraded(site)) == (("Waiting", "CheckError"), ["dev1"])


@pytest.mark.parametrize("writes", range(7))
async def test_a_kill_between_any_two_writes_loses_no_edit_and_no_earlier_value(writes):
    site = await Site("assist").begin(["dev1", "prod1"], waves=WAVES)
    before = site.text("dev1")
    site.controllers.writes_to_live = writes
    await site.start({"trustBundle": {"add": pem("B")}})
    await site.controllers.start()
    await site.settle()
    assert (site.stands(), site.text("prod1")) == (("Complete", ""), before + pem("B"))

    await site.ask(undo=True)
    assert (site.stands(), site.trusting("A"), site.text("dev1")) == (
        ("Undone", ""),
        ["dev1", "prod1"],
        before,
    )


async def test_a_kill_right_after_a_retried_edit_loses_no_earlier_value():
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    release = site.spec("dev1")["release"]
    site.stalled = {"dev1"}
    await site.start(UPGRADE)
    await site.user.patch(NODE_POOL, "dev1", "dev1", {"spec": {"release": release}})
    site.stalled = set()
    await site.settle()
    await site.ask(retry=1, paused=True)
    site.controllers.writes_to_live = 1
    await site.ask(paused=False)
    await site.controllers.start()
    assert upgraded(site) == ["dev1"]

    await site.ask(undo=True)
    assert (site.stands(), upgraded(site)) == (("Undone", ""), [])


async def test_a_later_rollout_of_another_field_hides_no_revert():
    site = await Site("assist").begin(["dev1"], waves=[CANARY | {"soak": "1h"}])
    release = site.spec("dev1")["release"]
    await site.start(UPGRADE)
    await site.start({"nodePool": {"nodeDrainTimeout": "5m"}}, "drain")
    await site.user.patch(NODE_POOL, "dev1", "dev1", {"spec": {"release": release}})
    await site.settle()
    assert site.stands() == ("Halted", "Reverted")


async def test_a_pool_whose_other_bundle_has_the_ca_is_done_only_once_it_has_rolled():
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    await apply(site.user, objects.bundle("dev1", "proxy", pem("B")))
    proxy = {"configuration": {"proxy": {"trustedCA": {"name": "proxy"}}}}
    await site.user.patch(HOSTED_CLUSTER, "dev1", "dev1", {"spec": proxy})
    await site.settle()
    site.stalled = {"dev1"}
    await site.start({"trustBundle": {"add": pem("B")}})
    assert site.outcomes() == {"dev1": "Rolling"}


async def test_undoing_a_whole_rotation_takes_the_new_ca_out_last():
    site = await Site("assist").begin(["dev1"], waves=WAVES)
    await site.start({"trustBundle": {"add": pem("B")}}, "add")
    await site.start(removal("A"), "remove")
    site.stalled = {"dev1"}
    await site.ask("remove", undo=True)
    await site.ask("add", undo=True)
    assert pem("B") in site.text("dev1")

    site.stalled = set()
    await site.settle()
    assert (site.stands("add"), site.trusting("A")) == (("Undone", ""), ["dev1"])


async def test_a_control_plane_that_cannot_be_undone_is_named_and_frees_no_other_change():
    site = await Site("manage").begin(["prod1"], waves=WAVES)
    await site.start({"hostedCluster": {"controlPlaneRelease": {"image": release_image(NEW_VERSION)}}})
    await site.ask(undo=True)
    assert site.stands() == ("Halted", "CannotUndo")

    await site.user.patch(
        NODE_POOL, "prod1", "prod1", {"metadata": {"annotations": {"hcp-controller/hold": "true"}}}
    )
    await apply(site.user, objects.machine_config("prod1", "motd", "second"))
    await site.settle()
    assert site.replaced() == []
