"""The fleet's scheduler in simulated time, with no API server: how short its rollouts are, and what it costs.

`python -m benchmarks.scheduler` prints what `measure_scheduler` returns. All times are CPU times.
"""

import gc
import heapq
import json
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import cast

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import POLICIES, ROLLOUTS
from hcp_controller.fleet.api.policy import Budget
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.editor import Editor
from hcp_controller.fleet.edits.receipts import EDITS, Receipt, with_receipt
from hcp_controller.fleet.estimate import GUESS_FOR_A_NODE, Durations
from hcp_controller.fleet.forward import forward
from hcp_controller.fleet.policies import Policy, read_policy
from hcp_controller.fleet.pools import Claim, Nodes, Pool, Pools
from hcp_controller.fleet.rollouts import Record, Rollout, read_rollout
from hcp_controller.fleet.scheduling.scheduler import Fleet, schedule
from hcp_controller.kube.cache import Cache, Topic
from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Key, Obj, format_time

START = datetime(2030, 1, 1, tzinfo=UTC)
SEEDS = (1, 2, 3)
POOLS_TO_ORDER = 600
SMALL, LARGE = 5_000, 50_000
POOLS_TO_HAND_OVER = 3_000
PLAYED = 500  # of a rollout's pools; all of 50,000 would take minutes

_FEWEST_RUNS = 3
_ONE_A_CLUSTER = {"pools": 1, "per": "cluster"}
_BY_REGION = {"nodes": "10%", "per": "label:region"}
_USUAL: list[Obj] = [{"pools": 10}, _ONE_A_CLUSTER, _BY_REGION]
BUDGETS: Mapping[str, list[Obj]] = {
    "10 pools": [{"pools": 10}],
    "150 nodes": [{"nodes": 150}],
    "20 pools, 1 a cluster": [{"pools": 20}, _ONE_A_CLUSTER],
    "10 pools, 6 a platform": [{"pools": 10}, {"pools": 6, "per": "platform"}],
    "200 nodes, 1 pool a cluster": [{"nodes": 200}, _ONE_A_CLUSTER],
    "10% of nodes a region": [_BY_REGION],
    "10 pools, 1 a cluster, 10% of nodes a region": _USUAL,
    "10 pools, 150 nodes": [{"pools": 10}, {"nodes": 150}],
}
_WAVES = [{"name": env, "clusterSelector": {"matchLabels": {"env": env}}} for env in ("dev", "prod")]
_PATCH = {"nodeLabels": {"rolled": "yes"}}
_AT_REST = Nodes()
_REPLACING = Nodes(replacing=True, unsettled="its machines are being replaced")


def measure_scheduler() -> Obj:
    """A flat object, but for the first entry.

    over_bound_by_budgets   for each set of budgets, its worst rollout's length over `lower_bound`
    over_bound              the worst of those
    one_run                 a run with nothing remembered, as after a restart or an edit of a policy
    declared                a FleetRollout through the board, one report at a time: the first reports and
                            runs over all pools, plus the mean for each of the first 500 that finish
    flags                   the same for a shared change under a limit of 10 pools
      _us_small, _us_large  for those three: microseconds for each pool, at 5,000 and at 50,000 pools
      _growth               and the second over the first
    declared_hand_over_ms   at 3,000 pools, the median from a report that frees a slot until the next pool
    flags_hand_over_ms      has its start or its turn; the passes and writes around that are not in it
    """
    ratios = {name: max(over_bound(budgets, seed) for seed in SEEDS) for name, budgets in BUDGETS.items()}
    return {"over_bound_by_budgets": ratios, "over_bound": max(ratios.values()), **measure_costs()}


def measure_costs() -> Obj:
    result: Obj = {}
    small, large = fleet_of(SMALL, 1), fleet_of(LARGE, 1)
    costs: Mapping[str, Callable[[Pools], float]] = {
        "one_run": _one_run,
        "declared": lambda pools: _Declared(pools).play(),
        "flags": lambda pools: _UnderFlags(pools).play(),
    }
    with _collecting_as_the_controller():
        for name, cost in costs.items():
            # The small fleet goes before and after, so that a machine that changes its pace misleads less.
            before, of_large, after = (cost(pools) * 1e6 for pools in (small, large, small))
            of_small = (before + after) / 2
            result |= {f"{name}_us_small": of_small, f"{name}_us_large": of_large}
            result[f"{name}_growth"] = of_large / of_small
        for name, rollout in (("declared", _Declared), ("flags", _UnderFlags)):
            played = rollout(fleet_of(POOLS_TO_HAND_OVER, 1))
            played.play()
            result[f"{name}_hand_over_ms"] = median(played.hand_overs) * 1e3
    return result


@contextmanager
def _collecting_as_the_controller() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(10_000, 20, 20)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def fleet_of(count: int, seed: int) -> dict[Key, Pool]:
    """Clusters of 1 to 8 pools, and pools of 1 to 100 nodes: half have 5 or fewer, one in 40 over 30."""
    dice, pools = random.Random(seed), dict[Key, Pool]()
    while len(pools) < count:
        labels = {"env": dice.choices(("dev", "prod"), (1, 4))[0], "region": dice.choice("abc")}
        name = f"cluster-{len(pools):05}"
        cluster = HOSTED_CLUSTER.new("clusters", name, {"labels": labels})
        platform = {"type": dice.choices(("AWS", "Agent", "KubeVirt"), (6, 3, 1))[0]}
        for number in range(min(dice.choice((1, 1, 2, 2, 3, 3, 4, 8)), count - len(pools))):
            spec = {"replicas": min(max(round(dice.lognormvariate(1.7, 0.9)), 1), 100), "platform": platform}
            pool = Pool.of(NODE_POOL.new("clusters", f"{name}-{number}", spec=spec), cluster)
            pools[pool.key] = replace(pool, nodes=_AT_REST)
    return pools


def _object(name: str, spec: Obj) -> Obj:
    metadata = {"name": name, "uid": name, "generation": 1, "resourceVersion": "1"}
    return {"metadata": metadata, "spec": spec}


def _policy(budgets: Sequence[Obj]) -> Obj:
    return _object("default", {"waves": _WAVES, "budgets": budgets, "deadline": "0"})


def _rollout() -> Obj:
    accepted = {"accepted": format_time(START), "policy": "default"}
    return _object("change", {"change": {"nodePool": _PATCH}}) | {"status": accepted}


def declared_fleet(pools: Pools, budgets: Sequence[Obj]) -> Fleet:
    rollout = replace(
        cast(Rollout, read_rollout(_rollout())), record=Record(accepted=START, policy="default")
    )
    return Fleet(pools, _flags(0), [read_policy(_policy(budgets))], [rollout])


def _flags(limit: int) -> Policy:
    return Policy.implicit(timedelta(0), limit, timedelta(0))


def _takes(pool: Pool) -> timedelta:
    return GUESS_FOR_A_NODE * pool.size


# How short its rollouts are.


def over_bound(budgets: Sequence[Obj], seed: int, count: int = POOLS_TO_ORDER) -> float:
    """The length of a rollout in two waves, as `plan` plays it, over its lower bound."""
    fleet = declared_fleet(fleet_of(count, seed), budgets)
    course = forward(fleet, ["change"], Durations((), fleet.pools), START)["change"]
    if (finished := course.standing.rollout.record.finished) is None:
        raise RuntimeError(f"the simulated rollout does not finish: {course.standing.wait}")
    return (finished - START) / lower_bound(list(fleet.pools.values()), fleet.policies[0])


def lower_bound(pools: Sequence[Pool], policy: Policy) -> timedelta:
    """No schedule is shorter. A pool takes time in proportion to its nodes, and is never interrupted.

    Waves do not overlap, so their bounds add up. A wave takes as long as its slowest pool at least. And for
    each budget and each of its groups, it takes at least as long as:
    - the group's pools would if they kept that budget exactly full; one that is above it fills it alone;
    - those of them that need more than half of it would, one after another.
    The bound knows nothing of how budgets get in each other's way, so the shortest schedule may be longer.
    """
    total = timedelta(0)
    for wave in {policy.wave_of(pool) for pool in pools}:
        own = [pool for pool in pools if policy.wave_of(pool) == wave]
        bounds = [bound for budget in policy.spec.budgets for bound in _bounds(budget, own, pools)]
        total += max([*bounds, *map(_takes, own)])
    return total


def _bounds(budget: Budget, wave: Sequence[Pool], fleet: Sequence[Pool]) -> Iterator[timedelta]:
    def group(pool: Pool) -> object:
        groups = {"cluster": pool.cluster.key, "platform": pool.platform}
        return (groups | {"label:region": pool.cluster_labels["region"]})[budget.per] if budget.per else None

    weights: Iterable[tuple[int | str | None, Callable[[Pool], int]]]
    weights = (budget.pools, lambda _: 1), (budget.nodes, lambda pool: pool.size)
    for amount, weight in weights:
        if amount is None:
            continue
        whole: Counter[object] = Counter()
        for pool in fleet:
            whole[group(pool)] += weight(pool)
        seconds: dict[object, float] = {}
        for pool in wave:
            share = min(weight(pool) / max(amount_of(amount, whole[group(pool)]), 1), 1)
            for way, part in (("full", share), ("in turn", share > 0.5)):
                key = way, group(pool)
                seconds[key] = seconds.get(key, 0) + _takes(pool).total_seconds() * part
        yield timedelta(seconds=max(seconds.values()))


# What it costs.


def _one_run(pools: Pools) -> float:
    """Seconds for each pool. One run is over too soon to even out the machine's drift."""
    fleet, began = declared_fleet(pools, _USUAL), time.process_time()
    runs = max(LARGE // len(pools), _FEWEST_RUNS)
    for _ in range(runs):
        schedule(fleet, START)
    return (time.process_time() - began) / runs / len(pools)


class _Rolling:
    """Pools that report to a real board. Only the time in the board and the scheduler is counted."""

    def __init__(self, pools: Pools, limit: int) -> None:
        self.seconds = 0.0
        self.hand_overs: list[float] = []
        self._pools, self._now = pools, START
        self._cache = Cache(cast(Client, None), (POLICIES, ROLLOUTS))
        self._board = Board(self._cache, _flags(limit))
        self._ends: list[tuple[datetime, Key]] = []

    def play(self) -> float:
        """Seconds for each pool."""
        for pool in self._pools.values():
            self._timed(self._board.enter, pool)
        for pool in self._pools.values():
            self._report(self._waiting(pool))
        self._start(self._next())
        at_first = self.seconds
        for _ in range(PLAYED):
            if not self._ends:
                raise RuntimeError("the simulated rollout has come to a stop")
            self._now, key = heapq.heappop(self._ends)
            before = self.seconds
            self._report(replace(self._board.pools[key], nodes=_AT_REST, has_slot=False, unfinished=False))
            if starting := self._next():
                self.hand_overs.append(self.seconds - before)
            self._start(starting)
        return at_first / len(self._pools) + (self.seconds - at_first) / PLAYED

    def _timed(self, work: Callable[..., object], *arguments: object) -> None:
        began = time.process_time()
        work(*arguments)
        self.seconds += time.process_time() - began

    def _report(self, pool: Pool) -> None:
        self._timed(self._board.report, pool.key, pool, self._board.times_woken(pool.key), self._now)

    def _start(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._report(self._rolling(self._pools[key]))
            heapq.heappush(self._ends, (self._now + _takes(self._pools[key]), key))

    def _waiting(self, pool: Pool) -> Pool:
        raise NotImplementedError

    def _rolling(self, pool: Pool) -> Pool:
        raise NotImplementedError

    def _next(self) -> list[Key]:
        """The pools that may start now."""
        raise NotImplementedError


class _Declared(_Rolling):
    """Without the writes of its status, each of which lists every pool."""

    def __init__(self, pools: Pools) -> None:
        super().__init__(pools, limit=0)
        self._cache.stores[POLICIES].wrote(_policy(_USUAL))
        self._cache.stores[ROLLOUTS].wrote(_rollout())
        self._editor = Editor(cast(Client, None), self._cache, self._board)

    def _waiting(self, pool: Pool) -> Pool:
        return pool

    def _rolling(self, pool: Pool) -> Pool:
        receipts = with_receipt({"metadata": {}}, "change", Receipt(rollout="change", at=self._now))[EDITS]
        edited = replace(pool.own, spec=pool.own.spec | _PATCH, receipts=receipts)
        return replace(pool, own=edited, nodes=_REPLACING)

    def _next(self) -> list[Key]:
        """As a pass over the rollout does, before its edits and after."""
        self._timed(lambda: self._board.settle(self._now, at_once=True))
        standing = self._board.standing("change")
        if standing is None:
            return []
        for start in standing.starts:
            self._timed(self._editor.take, standing.rollout, start, self._now)
        return [key for start in standing.starts for key in start.pools]

    def _start(self, keys: Iterable[Key]) -> None:
        self._timed(lambda: self._board.settle(self._now, at_once=True))
        super()._start(keys)


class _UnderFlags(_Rolling):
    def __init__(self, pools: Pools) -> None:
        super().__init__(pools, limit=10)
        self._woken: deque[Topic] = deque()
        self._cache.subscribe(self._woken.append)

    def _waiting(self, pool: Pool) -> Pool:
        return replace(pool, claim=Claim(("additionalTrustBundle",), "old", "new"), unfinished=True)

    def _rolling(self, pool: Pool) -> Pool:
        return replace(pool, nodes=_REPLACING, has_slot=True, unfinished=True)

    def _next(self) -> list[Key]:
        woken = dict.fromkeys(cast(tuple[str, Key], topic)[1] for topic in self._woken)
        self._woken.clear()
        return [key for key in woken if (turn := self._board.turn(key)) and not turn.waits]


if __name__ == "__main__":
    print(json.dumps(measure_scheduler(), indent=2))
