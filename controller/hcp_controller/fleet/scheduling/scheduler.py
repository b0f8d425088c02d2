"""Decides, for the whole fleet at once, who may start now. It is a pure function.

The controller runs it whenever a pool or a rollout has news. `plan` runs it forward in time. Both hand
it a `Memo`, with which a run takes time only for the pools that have news, and gives the same answers.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.fleet.api.policy import PolicySpec
from hcp_controller.fleet.api.rollout import DEFAULT_POLICY
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pools
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.floor import Floor
from hcp_controller.fleet.scheduling.granting import grant
from hcp_controller.fleet.scheduling.membership import with_observed
from hcp_controller.fleet.scheduling.memo import Memo, terms_of
from hcp_controller.fleet.scheduling.run import Run, follow
from hcp_controller.fleet.scheduling.standing import Standing, standing_of
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.objects import Key


@dataclass(frozen=True, slots=True)
class Fleet:
    pools: Pools
    implicit: Policy  # of the flags and annotations
    policies: Sequence[Policy] = ()  # in the order of their names
    rollouts: Sequence[Rollout] = ()
    unseen: Set[Key] = frozenset()  # pools that may have news which they have yet to report
    shard: str = ""

    def policy_of(self, rollout: Rollout) -> Policy:
        """A rollout keeps the policy that it was accepted under, so deleting that lets nothing loose."""
        by_name = {policy.name: policy for policy in self.policies}
        name = rollout.spec.policy or rollout.record.policy
        if not name and rollout.record.accepted is None and DEFAULT_POLICY in by_name:
            name = DEFAULT_POLICY
        if not name:
            return self.implicit
        return by_name.get(name) or _missing(name)


@dataclass(frozen=True, slots=True)
class Schedule:
    turns: Table[Turn]  # for each pool with a claim
    rollouts: Mapping[str, Standing]  # without those that are over
    again: datetime | None  # when time alone changes this


def schedule(fleet: Fleet, now: datetime, memo: Memo | None = None) -> Schedule:
    memo = memo or Memo()
    runs, news = _resumed(fleet, memo, now) or _afresh(fleet, memo, now)
    floor = _floor(fleet, memo, runs, news)
    for run in sorted(runs, key=_precedence):
        grant(run, floor)
    again = memo.annotated.grant(fleet.implicit, floor, now)
    answers = {key: floor.turns.get(key) or memo.annotated.turns.get(key) for key in floor.stirred}
    memo.turns, memo.unsettled, memo.looked_at = memo.turns.updated(answers), floor.unsettled, len(answers)
    memo.end(_terms(fleet, runs), now)
    records = {rollout.name: rollout.record for rollout in fleet.rollouts}
    standings = {
        run.rollout.name: standing_of(run, records.get(run.rollout.name, run.rollout.record)) for run in runs
    }
    times = (again, *(standing.again for standing in standings.values()))
    return Schedule(memo.turns, standings, min(filter(None, times), default=None))


_Followed = tuple[list[Run], Collection[Key]]  # and the pools that were looked at for them


def _afresh(fleet: Fleet, memo: Memo, now: datetime) -> _Followed:
    news = memo.begin(Table.of(fleet.pools), fleet.policies)
    runs, _ = _runs(fleet, memo, news, now)
    memo.rosters = {run.rollout.name: run.roster for run in runs}
    memo.budgets = _budgets(fleet, memo, runs)
    return runs, news


def _resumed(fleet: Fleet, memo: Memo, now: datetime) -> _Followed | None:
    """None if the memo does not hold, or a pool joins a rollout, or one begins to undo itself."""
    live = [rollout for rollout in fleet.rollouts if _is_live(rollout, fleet.pools)]
    if (news := memo.resume(Table.of(fleet.pools), live, _terms(fleet, ()), now)) is None:
        return None
    for roster in memo.rosters.values():
        news |= roster.due(now)
    runs, has_joined = _runs(fleet, memo, news, now)
    return None if has_joined or any(run.rollout.is_undoing for run in runs) else (runs, news)


def _terms(fleet: Fleet, runs: Iterable[Run]) -> object:
    rollouts = terms_of((*fleet.rollouts, *(run.rollout for run in runs)))
    return fleet.implicit, tuple(fleet.policies), fleet.shard, rollouts


def _runs(fleet: Fleet, memo: Memo, news: Collection[Key], now: datetime) -> tuple[list[Run], bool]:
    """And whether a pool has joined an observed rollout."""

    def run_of(rollout: Rollout) -> Run:
        return follow(rollout, fleet.policy_of(rollout), memo.census, rosters.get(rollout.name), news, now)

    rosters = memo.rosters
    live = [rollout for rollout in fleet.rollouts if _is_live(rollout, fleet.pools)]
    declared = [run_of(rollout) for rollout in live if rollout.edit]
    undoing = [run_of(rollout) for rollout in live if not rollout.edit and rollout.is_undoing]
    spoken_for = {key for run in (*undoing, *declared) for key in run.roster.explained.intersection(news)}
    rollouts = with_observed(fleet.rollouts, memo.census.claiming(news), spoken_for, fleet.shard)
    if has_joined := rollouts != list(fleet.rollouts):
        rosters = {}
    observed = [run_of(each) for each in rollouts if not each.edit and _is_live(each, fleet.pools)]
    return declared + observed, has_joined


def _is_live(rollout: Rollout, pools: Pools) -> bool:
    """One that is over still holds back the change of a pool that it skipped."""
    skipped = (pools.get(Key(*name.split("/"))) for name in rollout.spec.skip)
    return not rollout.is_over or any(pool and pool.claim for pool in skipped)


def _precedence(run: Run) -> tuple[bool, bool, str, str]:
    """Undos, then declared changes, whose vetoes the observed ones need. Among equals the oldest."""
    rollout = run.rollout
    return not rollout.is_undoing, rollout.edit is None, rollout.created, rollout.name


def _budgets(fleet: Fleet, memo: Memo, runs: Sequence[Run]) -> dict[str, Budgets]:
    """Empty ones."""
    found = {}
    for policy in (fleet.implicit, *(run.policy for run in runs)):
        if policy.name not in found:
            own = (run.roster.members for run in runs if run.policy.name == policy.name)
            keys = memo.census.governed[policy.name].union(*own)
            population = [pool for key, pool in fleet.pools.items() if key in keys]
            found[policy.name] = Budgets(policy.spec.budgets, population)
    return found


def _floor(fleet: Fleet, memo: Memo, runs: Sequence[Run], news: Collection[Key]) -> Floor:
    """With the stirred pools' answers taken back, and those of them counted that are at work."""
    census, stirred = memo.census, memo.unsettled.union(news)
    for key in memo.rollouts_turns.keys() & stirred:
        del memo.rollouts_turns[key]
    holders = [pool for pool in filter(None, map(census.pools.get, stirred)) if pool.has_slot]
    for name, budgets in memo.budgets.items():
        budgets.release(stirred)
        budgets.take(pool for pool in holders if census.policy_of[pool.key] == name)
    for run in runs:
        memo.budgets[run.policy.name].take(census.pools[key] for key in run.roster.busy & stirred)
    by_name = sorted(runs, key=lambda run: run.rollout.name)
    claimants = sorted(runs, key=lambda run: run.rollout.edit is not None)
    return Floor(census, by_name, claimants, memo.budgets, fleet.unseen, stirred, memo.rollouts_turns)


def _missing(name: str) -> Policy:
    nobody = {"match_expressions": [{"key": "", "operator": "Exists"}]}
    policy = Policy(name, PolicySpec.model_validate({"cluster_selector": nobody}))
    return replace(policy, mistake=f"there is no RolloutPolicy {name}")
