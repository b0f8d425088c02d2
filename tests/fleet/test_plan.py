"""`plan` runs the scheduler forward for a FleetRollout, and orders other edits by their RolloutPolicy."""

from dataclasses import replace
from datetime import timedelta

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.pools import Nodes, Pool
from hcp_controller.fleet.rollouts import Record, read_rollout
from hcp_controller.fleet.scheduling.scheduler import Fleet
from hcp_controller.fleet.waits import Restraints
from hcp_controller.kube.objects import Key
from hcp_controller.report.rollout_plan import plans_of
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import annotated, bundle, labelled
from hcp_controller.sandbox.standins import ClusterApi
from tests.cli.commands import commands  # noqa: F401
from tests.fleet.simulation import IMPLICIT, START
from tests.fleet.test_simulations import Story
from tests.nodepool.fleet import Fleet as RealFleet

MINUTE, HOUR = 60, 3600
LABEL = {"change": {"nodePool": {"nodeLabels": {"tier": "new"}}}}
CANARY = {"name": "canary", "poolSelector": {"matchLabels": {"env": "dev"}}}


def pool(name, size, env="prod", **facts):
    raw = NODE_POOL.new("space", name, {"labels": {"env": env}}, spec={"replicas": size})
    return replace(Pool.of(raw, HOSTED_CLUSTER.new("space", "one")), **{"nodes": Nodes()} | facts)


def accepted(name, spec, **record):
    rollout = read_rollout({"metadata": {"name": name, "uid": name}, "spec": spec})
    return replace(rollout, record=Record(accepted=START, policy="default", **record))


def planned(pools, policy, spec=LABEL, others=(), **record):
    policies = [read_policy({"metadata": {"name": "default"}, "spec": policy})]
    fleet = Fleet({each.key: each for each in pools}, IMPLICIT, policies, others)
    return plans_of(fleet, [accepted("new", spec, **record)], START)[0]


def batches(plan):
    return [
        (wave.name, [name[6:] for name in each.pools], each.start_seconds, [it.reason for it in each.waits])
        for wave in plan.waves
        for each in wave.batches
    ]


def test_batches_wait_for_the_soak_the_approval_the_freeze_the_window_and_the_budget():
    canary = CANARY | {"soak": "1h", "checks": [{"name": "pulls", "promql": "up"}]}
    policy = {
        "waves": [canary, {"name": "production", "approval": True, "window": "0 22 * * * 4h UTC"}],
        "budgets": [{"pools": 2}],
        "freezes": [{"from": "2030-01-01T01:00:00Z", "until": "2030-01-01T05:00:00Z"}],
    }

    plan = planned([pool("a", 1, "dev"), pool("b", 5), pool("c", 2), pool("d", 1)], policy)

    assert batches(plan) == [
        ("canary", ["a"], 0, []),
        ("production", ["b", "c"], 22 * HOUR, ["WaitingForApproval", "Frozen", "OutsideWindow"]),
        ("production", ["d"], 22 * HOUR + 12 * MINUTE, ["WaitingForSlot"]),
    ]
    assert (plan.waves[0].soak_seconds, plan.waves[0].checks) == (HOUR, ["pulls"])
    assert (plan.seconds, plan.nodes, plan.needs_people) == (22 * HOUR + 30 * MINUTE, 9, True)
    assert "no earlier rollout" in plan.guess


def test_what_needs_a_person_is_named_and_the_later_waves_are_still_shown():
    pools = [
        pool("held", 1, "dev", restraints=Restraints(hold=True)),
        pool("ill", 1, nodes=Nodes(unhealthy="it is not Ready", version="4.20.0")),
        pool("old", 1, control_plane=("4.20.0", "")),
        pool("skipped", 1),
    ]
    spec = {"change": {"nodePool": {"release": {"image": "next"}}}, "skip": ["space/skipped"], "paused": True}

    plan = planned(pools, {"waves": [CANARY]}, spec, version="4.21.0")

    assert batches(plan) == [
        ("canary", ["held"], 0, ["RolloutPaused", "Held"]),
        ("rest", ["ill", "old"], 6 * MINUTE, ["Unhealthy", "WaitingForControlPlane"]),
    ]
    assert (plan.skipped, plan.seconds, plan.needs_people) == (["space/skipped"], 12 * MINUTE, True)


def test_durations_come_from_past_rollouts_and_a_running_one_takes_its_share_of_the_budget():
    key = Key("space", "a")
    members = {key: Member(key, "rest", Outcome.DONE, START - timedelta(minutes=2), START)}
    past = accepted("past", LABEL, members=members, finished=START, generation=1)
    other = {"change": {"nodePool": {"arch": "arm64"}}, "poolSelector": CANARY["poolSelector"]}

    plan = planned(
        [pool("a", 2), pool("b", 5, "dev")],
        {"budgets": [{"pools": 1}]},
        others=[past, accepted("before", other)],
    )

    assert (plan.seconds, plan.guess, plan.needs_people) == ((5 + 5 + 2) * MINUTE, "", False)
    assert plan.warnings == ["FleetRollout before is not over, and shares its budgets"]


def test_a_pool_that_would_miss_its_deadline_halts_the_plan():
    plan = planned([pool("a", 30, "dev"), pool("b", 1)], {"waves": [CANARY]})

    assert (plan.seconds, plan.waves[1].held) == (None, ["space/b"])
    assert "space/a failed: it is past its deadline" in plan.stops_at


@pytest.mark.parametrize("seed", range(12))
def test_the_plan_is_what_then_happens_to_the_machines(seed):
    story = Story(seed)
    world, change = story.world, list(story.possible_changes())[seed % 4]
    story.changes, story.bad, story.kills = [replace(change, begins=0, undo_at=None)], None, 0
    waves = [wave | {"approval": False} for wave in story.policy["waves"]]
    story.policy |= {"waves": waves}
    world.policy = read_policy({"metadata": {"name": "default"}, "spec": story.policy})
    members = {
        key: Member(key, "rest", Outcome.DONE, START - each.takes, START)
        for key, each in world.machines.items()
    }
    past = accepted("past", LABEL, members=members, finished=START, generation=1)
    plan = planned(map(world.facts, world.machines.values()), story.policy, change.spec, [past])

    story.play()

    foretold = {name: it.start_seconds for wave in plan.waves for it in wave.batches for name in it.pools}
    assert foretold == {str(each.key): (each.since - START).total_seconds() for each in change.pools}


async def test_the_command_plans_rollouts_and_orders_other_edits_by_the_policy(api, controller, commands):  # noqa: F811
    space, old, new = await api.namespace(), new_ca("old").pem, new_ca("new").pem
    fleet = RealFleet(api, space, controller)
    await api.apply(bundle(space, "ca", old))
    one = await fleet.cluster("one", "Agent", trust_bundle="ca")
    await fleet.pool(one, "big", replicas=5)
    await fleet.pool(one, "small", replicas=1)
    small = labelled(one.node_pool("small", replicas=1), {"env": "dev"})
    await api.apply(annotated(small, {"hcp-controller/wave": "200"}))
    await api.play(ClusterApi)
    await fleet.start()
    waves = [CANARY | {"soak": "2h"}, {"name": "production", "approval": True}]
    policy = ROLLOUT_POLICY.new("", "default", spec={"waves": waves})

    def rollout(**spec):
        return FLEET_ROLLOUT.new("", "next", spec={"change": {"trustBundle": {"add": new}}} | spec)

    plan = await commands.plan(policy, bundle(space, "ca", old, new))
    assert [
        (each["name"], each["wave"], each["waveName"], each["waitsFor"]) for each in plan["rollouts"]
    ] == [
        ("small", 0, "canary", ""),
        ("big", 1, "production", "waiting for somebody to approve wave production"),
    ]

    status, out, _ = await commands.run("plan", commands.file(policy, rollout()))
    assert status == 0
    assert [line.split()[:6] for line in out.splitlines()[4:7]] == [
        ["canary", "1", "0s", "6m", "1", f"{space}/small"],
        ["canary", "soak", "2h"],
        ["production", "1", "2h6m", "30m", "5", f"{space}/big"],
    ], out
    assert out.startswith("would create RolloutPolicy default\nwould create FleetRollout next\n")
    assert "about 2h36m, plus the time that it waits for people. This is a guess" in out
    assert f"warning: FleetRollout next: ConfigMap {space}/ca is edited in wave canary" in out
    assert out.endswith("2 pools with 6 nodes would roll.\n")

    causes = {
        "there is no RolloutPolicy typo": rollout(policy="typo"),
        "names wave typo": rollout(approved=["typo"]),
        "match no NodePool": rollout(poolSelector={"matchLabels": {"env": "typo"}}),
        "may not patch replicas": rollout(change={"nodePool": {"replicas": 1}}),
        "cannot read the release": rollout(change={"nodePool": {"release": {"image": "127.0.0.1:1/r:next"}}}),
    }
    refused = (each | {"metadata": {"name": f"r{number}"}} for number, each in enumerate(causes.values()))
    errors = (await commands.plan(policy, *refused, exits=1))["errors"]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 5, errors
