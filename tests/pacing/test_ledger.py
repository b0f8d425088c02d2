"""The ledger under a simulated queue, in which passes overlap, edits land at any time and leaders change."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from hcp_controller.nodepool.pacing.ledger import Ledger

from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Restraints, Turn
from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.pacing.entry import Entry
from hcp_controller.nodepool.pacing.pace import Pacing, pace
from hcp_controller.nodepool.stored.state import Pending

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PENDING = Pending(digest="", since=NOW)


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
        self.ledger = Ledger(self.limit, lambda topic: self.add(topic[1]))
        self.queue, self.passes = set(), {}
        for key in self.pools:
            self.add(key)

    def add(self, key):
        self.queue.add(key)
        if (pool := self.pools.get(key)) and key in self.ledger:
            self.ledger.wake(key, pool.wave)
        elif pool:
            self.ledger.enter(key, Entry(pool.wave, unfinished=pool.rolling, has_slot=pool.rolling))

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
        self.passes[key] = self.ledger.times_woken(key), pool and Pool(**vars(pool))

    def decide(self, key):
        times_woken, seen = self.passes.pop(key)
        if (pool := self.pools.get(key)) is None:
            return self.ledger.report(key, None, 0)
        wait, pool.rolling = None, seen.busy
        if seen.wanted != seen.target:
            policy = Restraints(hold=seen.hold, wave=seen.wave)
            wait = pace(Pacing(limit=self.limit), policy, self.ledger.turn(key, seen.wave), PENDING, NOW)
            if wait is None:
                self.start(pool, seen)
        waits_for = wait.reason if wait else ""
        entry = Entry(seen.wave, pool.rolling or bool(wait), pool.rolling, waits_for=waits_for)
        return self.ledger.report(key, entry, times_woken)

    def start(self, pool, seen):
        for other in self.pools.values():
            if other is not pool and other.wave < seen.wave:
                assert (other.busy, other.target) == (False, other.wanted), "overtook an earlier wave"
        pool.target, pool.rolling, pool.busy = seen.wanted, True, True
        self.starts += 1
        assert not self.limit or sum(each.busy for each in self.pools.values()) <= self.limit


def test_the_limit_and_the_waves_hold_and_every_change_arrives():
    starts = 0
    for seed in range(150):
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
    assert starts > 1000


CANARY, FIRST, SECOND, THIRD = (Key("ns", name) for name in ("canary", "a", "b", "c"))


@pytest.fixture
def woken():
    return []


@pytest.fixture
def ledger(woken):
    """The canary is done, one pool has the only slot, and two wait for it."""
    ledger = Ledger(1, lambda topic: woken.append(topic[1]))
    ledger.report(CANARY, Entry(0), 0)
    ledger.report(FIRST, Entry(100, unfinished=True, has_slot=True), 0)
    for key in (SECOND, THIRD):
        ledger.report(key, Entry(100, unfinished=True, waits_for=WAITING_FOR_SLOT), 0)
    return ledger


def test_a_freed_slot_wakes_one_pool(ledger, woken):
    ledger.report(FIRST, Entry(100), 0)
    assert woken == [SECOND]


def test_a_woken_canary_changes_no_waiting_pools_reason(ledger):
    ledger.wake(CANARY, 0)
    assert ledger.turn(SECOND, 100) == Turn(slot_free=False)


def test_a_canary_that_is_yet_to_be_looked_at_is_not_overtaken(ledger, woken):
    ledger.wake(CANARY, 0)
    ledger.report(FIRST, Entry(100), 0)
    assert (ledger.turn(SECOND, 100), woken) == (Turn(earlier_wave_open=True), [])
    ledger.report(CANARY, Entry(0), ledger.times_woken(CANARY))
    assert (ledger.turn(SECOND, 100), woken) == (Turn(), [SECOND])
