"""Holds the pools' reports and the rollouts' records, runs the scheduler, and wakes whom it concerns.

It lives in memory for one term of leadership. A pool asks for its turn, decides and reports with no `await`
in between, and so does a rollout that takes a start. That is what keeps the budgets exact across workers.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from hcp_controller.fleet.api.kinds import POLICIES, ROLLOUTS
from hcp_controller.fleet.policies import Policy, governing, read_policy
from hcp_controller.fleet.pools import Pool, Pools, Trouble
from hcp_controller.fleet.rollouts import Record, Rollout, read_rollout, read_status
from hcp_controller.fleet.scheduling.memo import Memo
from hcp_controller.fleet.scheduling.scheduler import Fleet, schedule
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Restraints, Turn
from hcp_controller.kube.cache import Cache, Topic
from hcp_controller.kube.objects import Key, Obj, dig, name_of
from hcp_controller.kube.source import Source
from hcp_controller.trust.subjects import Subjects

# While pools are queued, the scheduler waits for one report for every so many pools that it last looked at.
_RUNS_IN_A_SWEEP = 50
_OLDEST_PASS = timedelta(minutes=1)
_NO_TURNS: Table[Turn] = Table()


@dataclass(frozen=True, slots=True)
class Shard:
    name: str = ""  # the --leader-election-id
    is_default: bool = True  # it also acts on the rollouts that name no shard

    def acts_on(self, rollout: Obj) -> bool:
        named = dig(rollout, "spec", "shard")
        return named == self.name if named else self.is_default

    def uses(self, policy: Obj) -> bool:
        return dig(policy, "spec", "shard") in (None, "", self.name)


def turn_topic(key: Key) -> Topic:
    return "turn", key


class Visit:
    """One pass over a pool, from before it gathers. However it ends, the board hears of it."""

    def __init__(self, board: "Board", key: Key, now: datetime) -> None:
        self._board, self._key, self._now = board, key, now
        self._times_woken = board.times_woken(key)
        self._has_reported = False

    def report(self, pool: Pool | None) -> None:
        times_woken = 0 if self._has_reported else self._times_woken
        self._has_reported = True
        self._board.report(self._key, pool, times_woken, self._now)

    def ask(self, pool: Pool) -> Turn | None:
        """None if the scheduler has yet to weigh this claim. The pool is woken once it has."""
        with self._board.answering(self._key):
            self.report(pool)
            return self._board.turn(self._key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._has_reported and (last := self._board.pools.get(self._key)):
            # It broke off, so the pool may have a change that we do not know of.
            self.report(replace(last, unfinished=True, trouble=Trouble.FAILING, nodes=None, claim=None))


class Board:
    def __init__(self, cache: Cache, implicit: Policy, shard: Shard | None = None) -> None:
        self._cache = cache
        self._implicit = implicit
        self.shard = shard or Shard()
        self.subjects = Subjects()  # of the certificates that pools have shown
        self._pools: Table[Pool] = Table()
        self._waves: Counter[int] = Counter()
        self._claiming: set[Key] = set()
        self._unseen: dict[Key, int] = {}  # pools woken since their last report, and how often
        self._strangers: set[Key] = set()  # those that have never reported
        self._policies: list[Policy] = []
        self._rollouts: dict[str, Rollout] = {}
        self._generations: list[tuple[str, int]] = []  # of the objects that those two were read from
        self._memo = Memo()
        self._scheduled: Table[Turn] = Table()  # by the last run
        self._turns: dict[Key, Turn] = {}  # as the pools hear them
        self._deviating: set[Key] = set()  # where those two may differ
        self._standings: dict[str, Standing] = {}
        self._asking: Key | None = None
        self._reports = 0  # since the last run
        self._has_news = False
        self._earliest_stirred = math.inf  # the first wave with a pool that was woken, or has changed, since
        self._now: datetime | None = None
        self._again: datetime | None = None

    # For the pools.

    @property
    def pools(self) -> Pools:
        return self._pools

    def enter(self, pool: Pool) -> None:
        """One that we have not looked at yet, as its stored state has it."""
        self._unseen[pool.key] = 1
        self._strangers.add(pool.key)
        self._set(pool.key, pool)

    def wake(self, key: Key, restraints: Restraints) -> None:
        """Something that the pool reads has changed. It may have been made a canary."""
        self._unseen[key] = self._unseen.get(key, 0) + 1
        if restraints.wave != self._pools[key].restraints.wave:
            self._set(key, replace(self._pools[key], restraints=restraints))
        self._stir(self._pools[key])

    def times_woken(self, key: Key) -> int:
        return self._unseen.get(key, 0)

    def visit(self, key: Key, now: datetime) -> Visit:
        return Visit(self, key, now)

    def report(self, key: Key, pool: Pool | None, times_woken: int, now: datetime) -> None:
        """None for a pool that is gone, or is not ours to roll."""
        if pool is None or self._unseen.get(key) == times_woken:
            self._unseen.pop(key, None)
        elif key in self._unseen:  # woken during the pass, so the pass's wave may be old
            pool = replace(pool, restraints=replace(pool.restraints, wave=self._pools[key].restraints.wave))
        self._has_news |= key in self._strangers
        self._strangers.discard(key)
        self._set(key, pool)
        self._reports += 1
        self.settle(now)

    @contextmanager
    def answering(self, key: Key) -> Iterator[None]:
        """A pool that gets its answer at once is not woken for it: that would cut its back-off short."""
        self._asking = key
        try:
            yield
        finally:
            self._asking = None

    def turn(self, key: Key) -> Turn | None:
        """A grant is weighed again if a pool of an earlier wave has stirred since it was given."""
        if self.is_unconstrained:
            return Turn()
        turn = self._turns.get(key)
        if turn and not turn.waits and self._now and self._earliest_stirred < self._rank(self._pools[key]):
            self._withdraw(key)
            self._has_news = True
            self.settle(self._now, at_once=True)
        return self._turns.get(key)

    def _stir(self, pool: Pool) -> None:
        if self._turns:
            self._earliest_stirred = min(self._earliest_stirred, self._rank(pool))

    def _rank(self, pool: Pool) -> int:
        policy = governing(self._policies, pool) or self._implicit
        return policy.rank(policy.wave_of(pool))

    def _set(self, key: Key, pool: Pool | None) -> None:
        old, self._pools = self._pools.get(key), self._pools.updated({key: pool})
        if old:
            self._waves[old.restraints.wave] -= 1
        if pool:
            self._waves[pool.restraints.wave] += 1
        (self._claiming.add if pool and pool.claim else self._claiming.discard)(key)
        if old != pool:
            self._has_news = True
            if pool:
                self._stir(pool)
            if _question(old) != _question(pool):
                self._withdraw(key)

    def _withdraw(self, key: Key) -> None:
        if self._turns.pop(key, None):
            self._deviating.add(key)

    # For the rollouts.

    @property
    def rollouts(self) -> Mapping[str, Rollout]:
        return self._rollouts

    def standing(self, name: str) -> Standing | None:
        """As of the last run. None before the first, and for one that was over by then."""
        return self._standings.get(name)

    def amend(self, name: str, change: Callable[[Rollout], Rollout]) -> None:
        """Note what the scheduler cannot see for itself: an edit that is on its way, or a check's result."""
        if name in self._rollouts:
            self._rollouts[name] = change(self._rollouts[name])
            self._has_news = True

    # The scheduler.

    @property
    def _has_rollouts(self) -> bool:
        return bool(self._policies) or not all(
            each.is_over and not each.spec.skip for each in self._rollouts.values()
        )

    @property
    def is_unconstrained(self) -> bool:
        """Then no pool's turn depends on another's, and a large fleet is spared the scheduler."""
        return not (self._has_rollouts or self._implicit.spec.budgets or len(+self._waves) > 1)

    def settle(self, now: datetime, *, at_once: bool = False) -> None:
        """Run the scheduler if there is news. Unless `at_once`, it may wait for more of the queued pools."""
        if self._now is None or not now < self._now < now + _OLDEST_PASS:
            self._now = now
        at_once |= self._read_objects()
        is_due = self._again is not None and self._now >= self._again
        is_worth_it = not self._unseen or self._reports >= self._memo.looked_at // _RUNS_IN_A_SWEEP
        if self.is_unconstrained or not (self._claiming or self._has_rollouts):
            self._again = None
            if self._memo.looked_at:
                self._memo.forget()
            self._tell_pools(_NO_TURNS)
        elif self._strangers and self._has_rollouts:
            return  # a rollout that knew only some of its pools would take itself for complete
        elif is_due or (self._has_news and (at_once or is_worth_it)):
            self._run(self._now)

    def _run(self, now: datetime) -> None:
        shard = "" if self.shard.is_default else self.shard.name
        rollouts = list(self._rollouts.values())
        fleet = Fleet(self._pools, self._implicit, self._policies, rollouts, self._unseen.keys(), shard)
        result = schedule(fleet, now, self._memo)
        self._reports, self._again, self._earliest_stirred = 0, result.again, math.inf
        self._has_news = bool(self._unseen)  # their reports count even if they hold nothing new
        for name, standing in result.rollouts.items():
            self._rollouts[name] = standing.rollout
            earlier, self._standings[name] = self._standings.get(name), standing
            if earlier != standing:
                self._cache.announce((ROLLOUTS, Key("", name)))
        self._tell_pools(result.turns)

    def _tell_pools(self, turns: Table[Turn]) -> None:
        keys = turns.differences(self._scheduled) | self._deviating
        self._scheduled, self._deviating = turns, set()
        for key in sorted(key for key in keys if self._turns.get(key) != turns.get(key)):
            old, new = self._turns.get(key), turns.get(key)
            if new and new.is_provisional and old and old.waits:
                self._deviating.add(key)  # a canary that was merely woken rewrites no pool's status
                continue
            if new:
                self._turns[key] = new
            else:
                del self._turns[key]
            if key != self._asking and (old or not self._changes_nothing(key)):
                self._cache.announce(turn_topic(key))

    def _changes_nothing(self, key: Key) -> bool:
        """Whether the pool would go on waiting for its own obstacle."""
        pool, turn = self._pools.get(key), self._turns.get(key, Turn())
        obstacle = pool.claim.obstacle if pool and pool.claim else None
        if obstacle is None:
            return False
        return not turn.waits or (turn.wait is not None and turn.wait.reason == obstacle.reason)

    def _read_objects(self) -> bool:
        """Whether a policy or a rollout has changed."""
        policies = list(filter(self.shard.uses, self._all(POLICIES)))
        rollouts = list(filter(self.shard.acts_on, self._all(ROLLOUTS)))
        generations = [
            (each["metadata"]["uid"], each["metadata"]["generation"]) for each in (*policies, *rollouts)
        ]
        if generations == self._generations:
            return False
        self._generations, self._has_news = generations, True
        self._policies = [self._cache.stores[POLICIES].derive(each, read_policy) for each in policies]
        found = {name_of(each): self._with_record(each) for each in rollouts}
        unwritten = {
            name: each for name, each in self._rollouts.items() if not each.uid and name not in found
        }
        self._rollouts = unwritten | {name: each for name, each in found.items() if each}
        self._standings = {
            name: each for name, each in self._standings.items() if self._rollouts.get(name) is each.rollout
        }
        return True

    def _all(self, source: Source) -> list[Obj]:
        store = self._cache.stores.get(source)
        return [obj for key in sorted(store) if (obj := store.get(key))] if store else []

    def _with_record(self, obj: Obj) -> Rollout | None:
        known, metadata = self._rollouts.get(name_of(obj)), obj["metadata"]
        if known and (known.uid, known.generation) == (metadata["uid"], metadata["generation"]):
            return known
        if not isinstance(rollout := read_rollout(obj), Rollout):
            return None
        if known and known.uid in ("", rollout.uid):
            return replace(rollout, record=known.record, stored=known.stored)
        if (status := read_status(obj)) is None:
            return None
        record = Record.of(status)
        return replace(rollout, record=record, stored=frozenset(record.members))


def _question(pool: Pool | None) -> object:
    """What a turn is an answer to."""
    return pool and (pool.claim, pool.restraints, pool.labels, pool.cluster_labels, pool.paused)
