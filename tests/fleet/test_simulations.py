"""Seeded stories for the scheduler, judged by what happens to the machines and the objects.

`SIMULATIONS=0:2000 pytest tests/fleet/test_simulations.py` plays more of them.
"""

import json
import os
import random
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.acceptance import objection
from hcp_controller.fleet.api.status import LogEntry, Member, Outcome, Phase, Status
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.pools import Nodes, Pool
from hcp_controller.fleet.reporting import status_of, stored_form
from hcp_controller.fleet.rollouts import Record, read_rollout
from hcp_controller.fleet.scheduling.scheduler import Fleet, schedule
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.trust.bundle import KEY, parse_bundle
from tests.fleet.simulation import (
    IMPLICIT,
    SECOND,
    START,
    Controller,
    Killed,
    Machines,
    World,
    certificates_in,
)

SEEDS = range(*map(int, os.environ.get("SIMULATIONS", "0:25").split(":")))
# Stories that once broke a rule. Other dice would make others of them.
ONCE_BROKEN = (25, 46, 48, 55, 65, 95, 105, 117, 194, 294, 389, 813)
ROOT, RETIRED, DECLARED, OBSERVED = (new_ca(name).pem for name in ("root", "retired", "declared", "observed"))
WAVES = ("dev", "stage", "prod")
LONGEST = 1500  # seconds


def fingerprint(pem):
    return parse_bundle(pem).certificates[0].short_fingerprint


@dataclass
class Change:
    name: str
    value: str  # what machines have, once they have it
    spec: dict | None  # None for an observed one
    pools: list
    begins: int
    undo_at: int | None = None

    @property
    def by_cluster(self):
        return "hostedCluster" in (self.spec or {}).get("change", {})


class Story:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.policy = self._policy()
        self.world = World(read_policy({"metadata": {"name": "default"}, "spec": self.policy}), self._judge)
        self.labels = {}
        self._build()
        self.original = deepcopy(self.world.objects)
        self.changes = dice.sample(list(self.possible_changes()), dice.randint(1, 4))
        self.bad = self._spoil() if dice.random() < 0.35 else None
        self.kills = dice.choice((0, 0.03, 0.15))
        self.approved, self.controller = set(), None
        self.agenda = defaultdict(list)

    # The dice.

    def _policy(self):
        dice = self.dice
        waves = [
            {
                "name": name,
                "poolSelector": {"matchLabels": {"env": name}},
                "soak": f"{dice.choice((0, 0, 3, 8))}s",
                "approval": dice.random() < 0.25,
            }
            for name in WAVES[: dice.randint(0, 3)]
        ]
        limits = ({"pools": 1}, {"pools": 2}, {"pools": 4}, {"pools": "30%"}, {"nodes": 6}, {"nodes": "40%"})
        groups = (None, None, "cluster", "platform", "label:region")
        return {
            "waves": waves,
            "budgets": [
                dice.choice(limits) | {"per": dice.choice(groups)} for _ in range(dice.randint(0, 3))
            ],
            "quietPeriod": f"{dice.choice((0, 2))}s",
            "deadline": "60s",
            "maxFailures": dice.choice((0, 0, 0, 1, "20%")),
            "onFailure": dice.choice(("Halt", "Undo")),
        }

    def _build(self):
        dice, world = self.dice, self.world
        for number in range(dice.randint(2, 5)):
            cluster = Key(f"space-{dice.randint(0, number)}", f"cluster-{number}")
            bundle, env = Key(cluster.namespace, "ca"), dice.choice(WAVES)
            labels, platform = {"region": dice.choice("ab")}, dice.choice(("AWS", "Agent"))
            world.add(CONFIG_MAP, CONFIG_MAP.new(*bundle, data={KEY: f"# ours\n{RETIRED}\n{ROOT}# end"}))
            spec = {"sshKey": {"name": "old"}}
            world.add(HOSTED_CLUSTER, HOSTED_CLUSTER.new(*cluster, {"labels": labels}, spec=spec))
            for index in range(dice.randint(1, 3)):
                key = Key(cluster.namespace, f"pool-{number}-{index}")
                own = {"env": env if dice.random() < 0.7 else dice.choice(WAVES), "half": dice.choice("xy")}
                spec = {"replicas": dice.randint(1, 8), "platform": {"type": platform}}
                spec |= dice.choice(({}, {"nodeLabels": {"first": "old"}}))
                world.add(NODE_POOL, NODE_POOL.new(*key, {"labels": own}, spec=spec))
                machines = world.machines[key] = Machines(key, cluster, bundle, dice.randint(1, 9) * SECOND)
                machines.target = machines.running = world.wanted(machines)
                groups = {None: None, "cluster": cluster, "platform": platform}
                self.labels[key] = own | groups | {"label:region": labels["region"], "size": spec["replicas"]}

    def possible_changes(self):
        dice, everyone = self.dice, list(self.world.machines.values())

        half = self.labels[everyone[0].key]["half"]
        some = [each for each in everyone if self.labels[each.key]["half"] == half]
        bundle = {"add": DECLARED}
        if dice.random() < 0.3:
            bundle |= {"remove": [parse_bundle(RETIRED).certificates[0].fingerprint], "force": True}
        selector = {"poolSelector": {"matchLabels": {"half": half}}}
        for name, value, spec, pools in (
            ("first", "first=new", {"change": {"nodePool": {"nodeLabels": {"first": "new"}}}}, everyone),
            (
                "other",
                "other=new",
                {"change": {"nodePool": {"nodeLabels": {"other": "new"}}}} | selector,
                some,
            ),
            ("key", "key=new", {"change": {"hostedCluster": {"sshKey": {"name": "new"}}}}, everyone),
            ("bundle", fingerprint(DECLARED), {"change": {"trustBundle": bundle}}, everyone),
            ("observed", fingerprint(OBSERVED), None, everyone),
        ):
            begins = dice.randint(0, 25)
            undo_at = begins + dice.randint(1, 60) if spec and dice.random() < 0.3 else None
            yield Change(name, value, spec, pools, begins, undo_at)

    def _spoil(self):
        """One change breaks some pools. If that does not undo it, a person does."""
        change = next((each for each in self.changes if each.spec), None)
        if change:
            for machines in self.dice.sample(change.pools, min(len(change.pools), self.dice.randint(1, 3))):
                machines.breaks_with = frozenset([change.value])
            change.undo_at = change.begins + self.dice.randint(40, 150)
        return change

    # The people.

    def _plan(self):
        world = self.world
        for change in self.changes:
            if change.spec:
                self.agenda[change.begins].append(lambda c=change: world.create(c.name, dict(c.spec)))
            else:
                for key in sorted({each.bundle for each in change.pools}):
                    self.agenda[change.begins + self.dice.randint(0, 12)].append(
                        lambda k=key: self._add_ca(k)
                    )
            if change.undo_at:
                self.agenda[change.undo_at].append(lambda c=change: world.amend(c.name, undo=True))

    def _add_ca(self, key):
        self.world.get(CONFIG_MAP, key)["data"][KEY] += f"\n{OBSERVED}"

    def _approve(self, statuses):
        for name, status in statuses.items():
            if status.reason == "WaitingForApproval" and self.dice.random() < 0.3:
                wave = status.waiting_for.split()[-1]
                self.world.amend(
                    name, approved=[*self.world.rollouts[name]["spec"].get("approved", ()), wave]
                )
                self.approved.add((name.partition("-")[0], wave))

    def _retry(self, statuses):
        """The rollouts that a bad one has dragged down with it."""
        if self.bad and self.bad.name in statuses and statuses[self.bad.name].controls.undo:
            for name, status in statuses.items():
                if status.phase is Phase.HALTED and self.dice.random() < 0.1:
                    self.world.amend(name, retry=self.world.rollouts[name]["spec"].get("retry", 0) + 1)

    def play(self):
        self._plan()
        world, calm = self.world, 0
        for second in range(LONGEST):
            world.now = START + second * SECOND
            for act in self.agenda.pop(second, ()):
                act()
            world.move()
            self.controller = self.controller or Controller(world, lambda: self.dice.random() < self.kills)
            try:
                self.controller.work()
            except Killed:
                self.controller = None
            if self.dice.random() < self.kills / 3:
                self.controller = None
            statuses = {name: Status.model_validate_json(text) for name, text in world.statuses.items()}
            self._approve(statuses)
            self._retry(statuses)
            is_over = all(each.phase.is_final for each in statuses.values())
            is_still = not any(each.until or each.claimed for each in world.machines.values())
            calm = calm + 1 if is_over and is_still and self.controller and not self.agenda else 0
            if calm > 4:
                return statuses
        waiting = {name: (each.phase, each.waiting_for, each.problems) for name, each in statuses.items()}
        raise AssertionError(f"it never ends: {waiting}")

    # The rules.

    def _judge(self, starting, had_turn):
        """Called as machines are about to be replaced."""
        self._judge_budgets(starting)
        for machines in starting:
            new = self.world.wanted(machines) - machines.target
            for change in self.changes:
                is_carried = "=" not in change.value and not had_turn  # nobody can keep a bundle from a node
                is_cure = machines.is_broken and not machines.breaks_with & self.world.wanted(machines)
                if change.value in new and not is_carried and not (is_cure and change.spec is None):
                    self._judge_order(change, machines)

    def _judge_budgets(self, starting):
        everyone = self.world.machines.values()
        for budget in self.policy["budgets"]:
            unit = "pools" if "pools" in budget else "nodes"

            def weight(pools, unit=unit):
                return sum(1 if unit == "pools" else self.labels[each.key]["size"] for each in pools)

            group = self.labels[starting[0].key][budget["per"]]
            peers = [each for each in everyone if self.labels[each.key][budget["per"]] == group]
            limit = budget[unit]
            limit = limit if isinstance(limit, int) else weight(peers) * int(limit[:-1]) // 100
            others = [each for each in peers if each.until and each not in starting]
            if self._has_given_up():
                others = [each for each in others if not each.is_broken]
            if others and not all(each.until for each in starting):  # what is above a budget goes alone
                assert weight([*others, *starting]) <= limit, (budget, self.world.now, starting, others)

    def _has_given_up(self):
        """A rollout that completes in spite of failures holds no room for them any more."""
        bad = self.bad and self.controller and self.controller.rollouts.get(self.bad.name)
        return bool(bad and bad.record.finished)

    def _rank(self, change, machines):
        names = [wave["name"] for wave in self.policy["waves"]]
        together = [
            each
            for each in change.pools
            if each is machines or (change.by_cluster and each.cluster == machines.cluster)
        ]
        envs = (self.labels[each.key]["env"] for each in together)
        return max(names.index(env) if env in names else len(names) for env in envs)

    def _judge_order(self, change, machines):
        waves, rank, now = self.world.policy.spec.waves, self._rank(change, machines), self.world.now
        where = change.name, machines.key, now
        assert machines in change.pools, where
        if rank < len(waves) and waves[rank].approval:
            assert (change.name, waves[rank].name) in self.approved, where
            if change.spec is None:
                return  # an approval stands in for the canaries
        # Once a declared edit has made bundles differ, no pool is another's twin, and changes merge.
        is_merging = change.spec is None and any(each.name == "bundle" for each in self.changes)
        failed = 0
        for earlier in change.pools:
            if (own := self._rank(change, earlier)) >= rank:
                continue
            arrived = earlier.arrivals.get(change.value)
            is_soaked = arrived is not None and arrived + waves[own].soak <= now
            if is_merging:
                has_edit = change.value in self.world.wanted(earlier)
                assert arrived or not has_edit or self.bad, (*where, earlier.key)
            elif not is_soaked:
                assert earlier.breaks_with, (*where, earlier.key)
                failed += 1
        allowed = self.policy["maxFailures"]
        assert failed <= (len(change.pools) // 5 if allowed == "20%" else allowed), where


@pytest.mark.parametrize("seed", sorted({*SEEDS, *ONCE_BROKEN}))
def test_a_story_keeps_the_rules(seed):
    story = Story(seed)
    statuses = story.play()
    world = story.world

    assert max(world.edits.values(), default=1) == 1, world.edits.most_common(1)
    undone = {name for name, status in statuses.items() if status.phase is Phase.UNDONE}
    for change in story.changes:
        is_undone = change.name in undone
        assert is_undone == bool(change.undo_at) or (is_undone and story.bad), change.name
        for machines in world.machines.values():
            assert (change.value in machines.running) == (machines in change.pools and not is_undone)
    staying = {each.name for each in story.changes} - undone
    for (kind, key), before in story.original.items():
        after = world.objects[kind, key]
        if kind != CONFIG_MAP.name:
            assert _without(after["spec"], staying) == _without(before["spec"], staying)
        elif not staying & {"bundle", "observed"}:
            assert after["data"] == before["data"]
        elif "bundle" not in staying:
            assert certificates_in(after["data"][KEY]) == certificates_in(ROOT + RETIRED + OBSERVED)


def _without(spec, changes):
    """The values that those changes leave alone."""
    labels = {name: value for name, value in spec.get("nodeLabels", {}).items() if name not in changes}
    return spec | {"nodeLabels": labels} | ({"sshKey": None} if "key" in changes else {})


@pytest.mark.parametrize("outcome", [Outcome.DONE, Outcome.FAILED, Outcome.UNDONE])
def test_the_record_of_5000_pools_with_long_names_fits_into_an_object(outcome):
    cluster = HOSTED_CLUSTER.new("n" * 30, "cluster")
    raws = (NODE_POOL.new("n" * 30, f"{number:p>54}", spec={"arch": "arm64"}) for number in range(5000))
    pools = {each.key: each for each in (replace(Pool.of(raw, cluster), nodes=Nodes()) for raw in raws)}
    spec = {"change": {"nodePool": {"arch": "arm64"}}, "undo": outcome is Outcome.UNDONE}
    rollout = read_rollout({"metadata": {"name": "large", "uid": "large"}, "spec": spec})
    assert objection(rollout.edit, list(pools.values()), "") is None
    times = START, START, START if outcome is Outcome.UNDONE else None
    cause = () if outcome is Outcome.DONE else ("UnhealthyInSoak", "m" * 2000)
    members = {key: Member(key, "100", outcome, *times, *cause) for key in pools}
    log = (LogEntry(time=START, event="Halted", detail="d" * 300),) * 200
    rollout = replace(rollout, record=Record(members=members, accepted=START, log=log))

    status = status_of(schedule(Fleet(pools, IMPLICIT, rollouts=[rollout]), START).rollouts["large"])

    stored = json.dumps(stored_form(status, {}, START), separators=(",", ":"))
    assert len(stored) < 1 << 20
    assert {key: each.outcome for key, each in Record.of(status).members.items()} == dict.fromkeys(
        pools, outcome
    )
