"""The scheduler's memo saves work and changes no answer. `test_simulations` checks that for whole stories."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from benchmarks.scheduler import BUDGETS, START, declared_fleet, fleet_of, over_bound
from hcp_controller.fleet.api.window import Window
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Claim, Nodes, Trouble
from hcp_controller.fleet.scheduling.memo import Memo
from hcp_controller.fleet.scheduling.scheduler import schedule
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Restraints, Wait
from hcp_controller.kube.objects import Key

WINDOW = Window.parse("*/10 * * * * 5m")


def test_a_table_behaves_as_copies_of_a_dict():
    dice, versions = random.Random(0), [(Table(), {})]
    for _ in range(600):
        table, plain = versions[-1] if dice.random() < 0.9 else dice.choice(versions)
        changes = {Key("", str(dice.randrange(60))): dice.choice((None, 0, 1, 2)) for _ in range(2)}
        table = table.updated(changes)
        plain = {key: value for key, value in (plain | changes).items() if value is not None}
        other, other_plain = dice.choice(versions[-20:])
        assert (dict(table), len(table), dict(other)) == (plain, len(plain), other_plain)
        assert table.differences(other) == {key for key, _ in plain.items() ^ other_plain.items()}
        assert (table == other) == (plain == other_plain)
        versions.append((table, plain))


def stirred(pool, dice, now):
    claim = Claim(("proxy",), "old", "new", others=frozenset(dice.choice("aab")), since=now)
    changes = (
        {"claim": claim, "unfinished": True},
        {"claim": replace(claim, obstacle=Wait("WaitingForCopy", "")), "unfinished": True},
        {"claim": None, "unfinished": True, "has_slot": True, "nodes": Nodes(inputs="new", unsettled="yes")},
        {"claim": None, "unfinished": False, "has_slot": False, "nodes": Nodes(inputs="new")},
        {"trouble": dice.choice((None, None, Trouble.STUCK))},
        {"restraints": replace(pool.restraints, hold=dice.random() < 0.3)},
        {"paused": dice.random() < 0.3},
        {"size": dice.randint(1, 30)},
    )
    return replace(pool, **dice.choice(changes))


@pytest.mark.parametrize("seed", range(8))
def test_it_changes_no_answer_whatever_pools_report(seed):
    dice, now, memo, resumed = random.Random(seed), START, Memo(), 0
    pools = Table(
        {
            key: replace(
                pool, restraints=Restraints(False, dice.choice((0, 100)), dice.choice((None, WINDOW)))
            )
            for key, pool in fleet_of(12, seed).items()
        }
    )
    fleet = declared_fleet(pools, [{"pools": 3}, {"pools": 1, "per": "cluster"}, {"nodes": 25}])
    fleet = replace(
        fleet,
        implicit=Policy.implicit(timedelta(seconds=40), 2, timedelta(minutes=20)),
        policies=fleet.policies if seed % 2 else (),
        rollouts=[
            replace(each, record=replace(each.record, policy="")) for each in fleet.rollouts if seed > 3
        ],
    )
    for _ in range(100):
        now += timedelta(seconds=dice.randrange(30))
        key = dice.choice(list(pools))
        pools = pools.updated({key: stirred(pools[key], dice, now)})
        fleet = replace(fleet, pools=pools, unseen={each for each in pools if dice.random() < 0.05})
        census = memo.census
        result = schedule(fleet, now, memo)
        assert result == schedule(fleet, now)
        resumed += memo.census is census
        rollouts = {each.name: each for each in fleet.rollouts}
        for name, standing in result.rollouts.items():
            rollouts[name] = replace(standing.rollout, stored=frozenset(standing.rollout.record.members))
        fleet = replace(fleet, rollouts=list(rollouts.values()))
    assert resumed > 20


def test_a_freed_slot_has_it_look_at_two_pools_of_hundreds():
    pools = Table({key: replace(each, claim=Claim((), "", "")) for key, each in fleet_of(300, 1).items()})
    first, second, *_ = sorted(pools)
    pools = pools.updated({first: replace(pools[first], claim=None, has_slot=True)})
    fleet = replace(declared_fleet(pools, []), policies=(), rollouts=())
    fleet, memo = replace(fleet, implicit=Policy.implicit(timedelta(0), 1, timedelta(0))), Memo()
    schedule(fleet, START, memo)

    freed = pools.updated({first: replace(pools[first], has_slot=False)})
    turns = schedule(replace(fleet, pools=freed), START, memo).turns

    assert ([key for key, turn in turns.items() if not turn.waits], memo.looked_at) == ([second], 2)


@pytest.mark.parametrize("budgets", ["20 pools, 1 a cluster", "10 pools, 6 a platform"])
def test_the_order_of_starts_is_near_the_shortest(budgets):
    assert 1 <= over_bound(BUDGETS[budgets], seed=1, count=200) < 1.05


def test_large_pools_run_beside_small_ones_where_pools_and_nodes_are_both_scarce():
    assert 1 <= over_bound(BUDGETS["10 pools, 150 nodes"], seed=2) < 1.05
