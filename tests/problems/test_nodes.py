"""A pool whose nodes are not well is never shown as settled, and `why` comes to the cause."""

import pytest

from hcp_controller.api.kinds import MACHINE, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.cli.why import _verdict
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import key_of, name_of, secret_data
from hcp_controller.nodepool.rollout.nodes import machines_of
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.objects import bundle
from tests.problems.ward import Ward
from tests.stories.cast import pem

MODES = pytest.mark.parametrize("mode", ["assist", "manage"])
X509 = "failed to pull the release image: x509: certificate signed by unknown authority"


def token_of(ward, name="one"):
    secrets = ward.server.peek_all(SECRET)
    return [each for each in secrets if name_of(each).startswith(f"token-{name}-")][-1]


async def growing(mode="assist", replicas=3):
    """A pool with one node, and Machines for more that do not boot."""
    ward = await Ward(mode).begin()
    ward.stock.machines.stall("one", "one")
    await ward.scale("one", replicas)
    return ward


@MODES
async def test_a_healthy_fleet_has_no_problem(mode):
    ward = await Ward(mode).begin(("one", "two"))
    assert (await ward.fleet()).problems == []
    assert (await ward.screen())[
        0
    ] == f"No problems: 2 clusters, 2 pools, 2/2 nodes ready; controller: {mode}"
    assert ((await ward.why()).ok, (await ward.why()).remedies) == (True, [])


@MODES
async def test_a_pool_short_of_nodes_shows_its_failed_machine_and_its_payload_error(mode):
    ward = await Ward(mode).begin()
    await ward.scale("one", 2)
    ward.stock.machines.stall("one", "one")
    await ward.scale("one", 10)
    await ward.report(ward.machines("one")[-1], phase="Failed", failureMessage="QuotaExceeded")
    error = {"data": secret_data({"reason": "InvalidConfig", "message": X509})}
    await ward.user.patch(SECRET, *key_of(token_of(ward)), error)

    pool, why = await ward.pool(), await ward.why()
    assert (pool.phase, pool.reason, pool.nodes.ready, pool.nodes.wanted) == (
        "Unhealthy",
        "MachineFailed",
        2,
        10,
    )
    assert pool.waiting_for.startswith("2 of 10 nodes are ready → Machine one-")
    failed, payload = why.problems
    assert failed.causes[-1].endswith("has failed: QuotaExceeded")
    assert "(and 6 more) has no node" in payload.causes[0]
    assert payload.causes[-1].endswith(X509)
    assert "registry's CA" in why.remedies[1]
    assert (await ward.screen())[0].startswith(
        "2 critical: 1 cluster, 1 pool (1 Unhealthy), 2/10 nodes ready"
    )


async def test_a_machine_gets_time_to_join_and_no_more():
    ward = await growing()
    assert ((await ward.pool()).phase, await ward.codes(), (await ward.why()).ok) == (
        "Provisioning",
        ["NodeJoining"],
        True,
    )
    await ward.wait(minutes=21)
    assert ((await ward.pool()).phase, await ward.codes()) == ("Unhealthy", ["NodeNotJoining"])


async def test_a_host_that_never_asked_for_its_payload_is_told_from_one_that_did():
    ward = await growing()
    await ward.wait(minutes=21)
    unreached = {"metadata": {"annotations": {"hypershift.openshift.io/ignition-reached": None}}}
    await ward.user.patch(SECRET, *key_of(token_of(ward)), unreached)
    assert await ward.codes() == ["IgnitionNotReached"]


async def test_a_machine_whose_token_is_gone_is_named():
    ward = await growing(replicas=2)
    await ward.wait(minutes=21)
    machine = ward.machines("one")[-1]
    await ward.user.patch(
        MACHINE, *key_of(machine), {"spec": {"bootstrap": {"dataSecretName": "user-data-one-0"}}}
    )
    [problem] = [each for each in (await ward.why()).problems if each.code == "TokenGone"]
    assert problem.remedy.endswith(f"delete machines.cluster.x-k8s.io {name_of(machine)}")


async def test_a_platform_that_provides_no_host_is_quoted():
    ward = await growing(replicas=2)
    await ward.wait(minutes=21)
    lacking = ward.condition("InfrastructureReady", "False", "NoSuitableAgents", "no agent\nmatches")
    await ward.report(ward.machines("one")[-1], conditions=[lacking])
    [problem] = (await ward.why()).problems
    assert (problem.code, problem.line.endswith("NoSuitableAgents: no agent matches")) == (
        "HostNotProvided",
        True,
    )


async def test_machines_that_do_not_join_are_followed_to_an_invalid_copy():
    ward = await growing()
    await apply(ward.user, bundle("one", "ca", pem("A")[:-100]))
    await ward.settle()
    problems = {each.code: each for each in (await ward.why()).problems}
    assert set(problems) == {"InvalidTrustBundle", "TokenRefused"}
    seen, cannot_boot, mismatch, copy = problems["TokenRefused"].causes
    assert ("has no node" in seen, "cannot boot" in cannot_boot) == (True, True)
    assert mismatch.endswith("does not match ConfigMap user-ca-bundle in one-one")
    assert "is invalid" in copy


@pytest.mark.parametrize(
    ("condition", "code"),
    [
        (("DrainingSucceeded", "False", "Draining", "Pod shop/db-0: its disruption budget"), "DrainStuck"),
        (("Deleting", "True", "DrainingNode", "Pod shop/db-0: its disruption budget"), "DrainStuck"),
        (
            ("VolumeDetachSucceeded", "False", "WaitingForVolumeDetach", "volume of shop/db-0"),
            "DeletionStuck",
        ),
    ],
)
async def test_a_removal_that_does_not_end_names_what_holds_it(condition, code):
    ward = await Ward().begin()
    ward.stalled.add("one")
    [machine] = ward.machines("one")
    await ward.report(machine, conditions=[ward.condition(*condition)])
    held = await ward.user.patch(
        MACHINE, *key_of(machine), {"metadata": {"finalizers": ["example.com/drain"]}}
    )
    await ward.user.delete(MACHINE, *key_of(held))
    assert await ward.codes() == ["Draining"]
    await ward.wait(minutes=16)
    [problem] = (await ward.why()).problems
    assert (problem.code, problem.severity, "shop/db-0" in problem.causes[-1]) == (code, "critical", True)


async def test_an_unhealthy_node_counts_though_every_machine_is_available():
    ward = await Ward().begin()
    await ward.wait(minutes=21)
    sick = ward.condition("NodeHealthy", "False", "NodeConditionsFailed", "DiskPressure")
    await ward.report(ward.machines("one")[0], conditions=[ward.condition("Ready", "True"), sick])
    pool = await ward.pool()
    assert (pool.phase, pool.reason, pool.since) == ("Unhealthy", "NodeUnhealthy", ward.now)


async def test_nodes_that_nothing_reports_on_are_unknown():
    ward = await Ward().begin()
    await ward.user.patch(MACHINE_DEPLOYMENT, "one-one", "one", {"status": None}, "status")
    await ward.user.patch(NODE_POOL, "one", "one", {"status": {"replicas": None}}, "status")
    assert "NodesUnknown" in await ward.codes()
    assert (await ward.pool()).phase != "Settled"
    assert "0/1 nodes ready, 1 unknown" in (await ward.screen())[0]


async def test_a_host_that_runs_and_never_joins_is_no_unhealthy_node():
    ward = await growing(replicas=2)
    no_node = ward.condition("NodeHealthy", "False", "NodeProvisioning")
    await ward.report(ward.machines("one")[-1], conditions=[ward.condition("Ready", "True"), no_node])
    assert await ward.codes() == ["NodeJoining"]
    assert _verdict(await ward.why())[0] == "waiting or under way"
    await ward.wait(minutes=21)
    assert await ward.codes() == ["NodeNotJoining"]


async def test_a_new_node_gets_time_to_become_ready():
    ward = await Ward().begin()
    await ward.scale("one", 2)
    starting = ward.condition("NodeHealthy", "False", "NodeConditionsFailed")
    await ward.report(ward.machines("one")[-1], conditions=[ward.condition("Ready", "True"), starting])
    assert (await ward.why()).ok
    await ward.wait(minutes=6)
    assert await ward.codes() == ["NodeUnhealthy"]


async def test_slow_hosts_get_the_time_that_their_health_check_gives_them():
    ward = await growing(replicas=2)
    patience = {"hypershift.openshift.io/machine-health-check-node-startup-timeout": "1h"}
    await ward.user.patch(NODE_POOL, "one", "one", {"metadata": {"annotations": patience}})
    await ward.wait(minutes=50)
    assert await ward.codes() == ["NodeJoining"]
    await ward.wait(minutes=11)
    assert await ward.codes() == ["NodeNotJoining"]


async def test_machines_that_are_replaced_before_they_are_late_do_not_hide_a_long_shortage():
    ward = await Ward().begin()
    not_ready = ward.condition("Ready", "False", "WaitingForAvailableMachines")
    await ward.wait(minutes=41)
    ward.stock.machines.stall("one", "one")
    await ward.scale("one", 2)
    repairing = {"spec": {"management": {"autoRepair": True}}}
    await ward.report(
        await ward.user.patch(NODE_POOL, "one", "one", repairing), NODE_POOL, conditions=[not_ready]
    )
    [problem] = (await ward.why()).problems
    assert (problem.code, problem.severity) == ("NodeNotJoining", "warning")


async def test_a_paused_pool_has_no_bad_payload_for_lack_of_a_token_and_is_told_to_unpause():
    ward = await Ward().begin()
    paused = await ward.user.patch(NODE_POOL, "one", "one", {"spec": {"pausedUntil": "true"}})
    await ward.report(
        paused, NODE_POOL, conditions=[ward.condition("ValidGeneratedPayload", "False", "NotFound")]
    )
    assert await ward.codes() == []
    await ward.scale("one", 3)
    assert (await ward.why()).remedies == ["Remove spec.pausedUntil from the NodePool when it may go on."]


async def deleted(ward, kind, key):
    await ward.user.patch(kind, *key, {"metadata": {"finalizers": ["example.com/wait"]}})
    await ward.user.delete(kind, *key)


async def test_a_drain_may_take_as_long_as_the_pool_allows():
    ward = await Ward().begin()
    ward.stalled.add("one")
    await ward.user.patch(NODE_POOL, "one", "one", {"spec": {"nodeDrainTimeout": "1h"}})
    await deleted(ward, MACHINE, key_of(ward.machines("one")[0]))
    await ward.wait(minutes=59)
    assert await ward.codes() == ["Draining"]
    await ward.wait(minutes=17)
    assert await ward.codes() == ["DeletionStuck"]


async def test_a_pool_that_is_being_deleted_is_not_settled():
    ward = await Ward().begin()
    ward.stalled.add("one")
    await deleted(ward, NODE_POOL, ("one", "one"))
    assert ((await ward.pool()).phase, await ward.codes()) == ("Deleting", ["Deleting"])
    await ward.wait(minutes=6)
    assert await ward.codes() == ["DeletionStuck"]


async def test_no_answer_repeats_a_proxys_password():
    ward = await growing(replicas=2)
    error = "cannot connect to http://bob:hunter2@proxy.example.com:3128"
    await ward.report(ward.machines("one")[-1], phase="Failed", failureMessage=f"{'x' * 364} {error}")
    invalid = ward.condition("ValidReleaseImage", "False", "ValidationFailed", error)
    await ward.report(await ward.user.get(NODE_POOL, "one", "one"), NODE_POOL, conditions=[invalid])
    answer = (await ward.fleet()).json_text()
    assert ("bob:" in answer, "<redacted>@proxy.example.com" in answer) == (False, True)


async def test_a_host_that_runs_but_is_no_node_is_no_evidence_of_what_it_booted_with():
    ward = await growing(replicas=2)
    waiting = ward.condition("NodeHealthy", "False", "NodeProvisioning")
    await ward.report(ward.machines("one")[-1], conditions=[ward.condition("Ready", "True"), waiting])
    survey = await ward.survey()
    [snapshot] = await survey.snapshots(survey.pools())
    seen = [(node.seen_up is not None, node.ready_since is not None) for node in machines_of(snapshot)]
    assert seen == [(True, True), (False, False)]
