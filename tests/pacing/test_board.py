"""The board under a simulated queue, in which passes overlap, edits land at any time and leaders change."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet import board as board_module
from hcp_controller.fleet import pools
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.waits import Restraints, Turn, Wait
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.pacing.pace import Pacing, pace
from hcp_controller.nodepool.stored.state import Pending

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PENDING = Pending(digest="", since=NOW)


def new_board(limit, wake):
    cache = Cache(None, ())
    cache.subscribe(lambda topic: wake(topic[1]))
    return Board(cache, Pacing(limit=limit).policy)


def facts(key, wave, *, hold=False, rolling=False, wanted=None):
    return pools.Pool(
        pools.Target(NODE_POOL, key),
        pools.Target(HOSTED_CLUSTER, key),
        restraints=Restraints(hold, wave),
        claim=None if wanted is None else pools.Claim(("proxy",), "", str(wanted)),
        unfinished=rolling or wanted is not None,
        has_slot=rolling,
    )


@dataclass
class Pool:
    wave: int
    wanted: int = 0
    target: int = 0
    hold: bool = False
    rolling: bool = False  # as its stored state says
    busy: bool = False  # its machines are being replaced


class Simulation:
    def __init__(self, rng):
        self.rng, self.limit, self.starts = rng, rng.randrange(4), 0
        self.pools = {Key("ns", f"p{i}"): Pool(rng.choice((0, 1, 100, 100))) for i in range(8)}
        self.new_leader()

    def new_leader(self):
        self.board = new_board(self.limit, self.add)
        self.queue, self.passes = set(), {}
        for key in self.pools:
            self.add(key)

    def add(self, key):
        self.queue.add(key)
        if (pool := self.pools.get(key)) and key in self.board.pools:
            self.board.wake(key, Restraints(pool.hold, pool.wave))
        elif pool:
            self.board.enter(facts(key, pool.wave, rolling=pool.rolling))

    def disturb(self):
        key = self.rng.choice(list(self.pools))
        match self.rng.choice(("edit", "edit", "edit", "hold", "wave", "touch", "delete", "leader")):
            case "edit":
                for each in self.rng.sample(list(self.pools), len(self.pools) - 1):
                    self.pools[each].wanted += 1
                    self.add(each)
            case "hold":
                self.pools[key].hold ^= True
            case "wave":
                self.pools[key].wave = self.rng.choice((0, 1, 100))
            case "delete" if len(self.pools) > 3:
                del self.pools[key]
            case "leader":
                self.new_leader()
        self.add(key)

    def step(self):
        """Do one of the things that can happen next. False if there is none."""
        moves = [(self.gather, key) for key in sorted(self.queue - self.passes.keys())]
        moves += [(self.decide, key) for key in self.passes]
        moves += [(self.finish, key) for key, pool in self.pools.items() if pool.busy]
        if moves:
            move, key = self.rng.choice(moves)
            move(key)
        return bool(moves)

    def finish(self, key):
        self.pools[key].busy = False
        self.add(key)

    def gather(self, key):
        self.queue.remove(key)
        pool = self.pools.get(key)
        self.passes[key] = self.board.visit(key, NOW), pool and Pool(**vars(pool))

    def decide(self, key):
        visit, seen = self.passes.pop(key)
        if (pool := self.pools.get(key)) is None:
            return visit.report(None)
        pool.rolling = seen.busy
        if seen.wanted != seen.target:
            turn = visit.ask(facts(key, seen.wave, hold=seen.hold, rolling=seen.busy, wanted=seen.wanted))
            if turn is None or pace(
                Pacing(limit=self.limit), Restraints(seen.hold, seen.wave), turn, PENDING, NOW
            ):
                return None
            self.start(pool, seen)
        return visit.report(facts(key, seen.wave, hold=seen.hold, rolling=pool.rolling))

    def start(self, pool, seen):
        for other in self.pools.values():
            if other is not pool and other.wave < pool.wave:
                assert (other.busy, other.target) == (False, other.wanted), "overtook an earlier wave"
        pool.target, pool.rolling, pool.busy = seen.wanted, True, True
        self.starts += 1
        assert not self.limit or sum(each.busy for each in self.pools.values()) <= self.limit


@pytest.mark.parametrize("runs_in_a_sweep", [50, 2], ids=["a small fleet", "as in a large one"])
def test_the_limit_and_the_waves_hold_and_every_change_arrives(runs_in_a_sweep, monkeypatch):
    monkeypatch.setattr(board_module, "_RUNS_IN_A_SWEEP", runs_in_a_sweep)
    starts = 0
    for seed in range(60):
        world = Simulation(random.Random(seed))
        for _ in range(12):
            world.disturb()
            for _ in range(world.rng.randrange(30)):
                world.step()
        for key, pool in world.pools.items():
            if pool.hold:
                pool.hold = False
                world.add(key)
        assert not all(world.step() for _ in range(2000)), f"seed {seed} never comes to rest"
        assert all(pool.target == pool.wanted for pool in world.pools.values()), f"seed {seed} lost a wake-up"
        starts += world.starts
    assert starts > 400


CANARY, FIRST, SECOND, THIRD = (Key("ns", name) for name in ("canary", "a", "b", "c"))


@pytest.fixture
def woken():
    return []


@pytest.fixture
def board(woken):
    """The canary is done, one pool has the only slot, and two wait for it."""
    board = new_board(1, woken.append)
    board.report(CANARY, facts(CANARY, 0), 0, NOW)
    board.report(FIRST, facts(FIRST, 100, rolling=True), 0, NOW)
    for key in (SECOND, THIRD):
        board.report(key, facts(key, 100, wanted=1), 0, NOW)
    woken.clear()
    return board


def test_a_freed_slot_wakes_one_pool(board, woken):
    board.report(FIRST, facts(FIRST, 100), 0, NOW)
    assert woken == [SECOND]


def test_a_pool_whose_start_is_refused_is_left_to_its_back_off(board, woken):
    board.report(FIRST, facts(FIRST, 100), 0, NOW)
    pool = facts(SECOND, 100, wanted=1)
    refused = replace(pool, claim=replace(pool.claim, obstacle=Wait("WriteRefused", "")))
    woken.clear()
    assert [board.visit(SECOND, NOW).ask(each) for each in (refused, pool, refused)] == [Turn()] * 3
    assert SECOND not in woken


def test_a_canary_that_is_yet_to_be_looked_at_is_not_overtaken_and_changes_no_reason(board, woken):
    board.wake(CANARY, Restraints(wave=0))
    board.report(FIRST, facts(FIRST, 100), 0, NOW)
    assert (board.turn(SECOND), woken) == (Turn(slot_free=False), [])
    board.report(CANARY, facts(CANARY, 0), board.times_woken(CANARY), NOW)
    assert (board.turn(SECOND), woken) == (Turn(), [SECOND])
