"""Decides, for the whole fleet at once, who may start now. It is a pure function.

The controller runs it whenever a pool or a rollout has news. `plan` runs it forward in time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.fleet.api.policy import PolicySpec
from hcp_controller.fleet.api.rollout import DEFAULT_POLICY
from hcp_controller.fleet.policies import Policy, governing
from hcp_controller.fleet.pools import Pool, Pools
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.annotated import grant_by_annotations
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.floor import Floor
from hcp_controller.fleet.scheduling.granting import grant
from hcp_controller.fleet.scheduling.membership import with_observed
from hcp_controller.fleet.scheduling.run import Run, follow
from hcp_controller.fleet.scheduling.standing import Standing, standing_of
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.objects import Key


@dataclass(frozen=True, slots=True)
class Fleet:
    pools: Pools
    implicit: Policy  # of the flags and annotations
    policies: Sequence[Policy] = ()  # in the order of their names
    rollouts: Sequence[Rollout] = ()
    unseen: Collection[Key] = ()  # pools that may have news which they have yet to report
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
    turns: Mapping[Key, Turn]  # for each pool with a claim
    rollouts: Mapping[str, Standing]  # without those that are over
    again: datetime | None  # when time alone changes this


def schedule(fleet: Fleet, now: datetime) -> Schedule:
    governed: dict[str, list[Pool]] = defaultdict(list)
    for pool in fleet.pools.values():
        governed[(governing(fleet.policies, pool) or fleet.implicit).name].append(pool)
    runs, claims = _runs(fleet, governed, now)
    floor = Floor(_budgets(fleet, governed, runs), _owners(runs), claims, fleet.unseen)
    for run in sorted(runs, key=_precedence):
        grant(run, floor)
    ungoverned = [pool for pool in governed[""] if pool.key not in claims and pool.key not in floor.turns]
    again = grant_by_annotations(ungoverned, fleet.implicit, floor, now)
    records = {rollout.name: rollout.record for rollout in fleet.rollouts}
    standings = {
        run.rollout.name: standing_of(run, records.get(run.rollout.name, run.rollout.record)) for run in runs
    }
    times = (again, *(standing.again for standing in standings.values()))
    return Schedule(floor.turns, standings, min(filter(None, times), default=None))


def _runs(
    fleet: Fleet, governed: Mapping[str, list[Pool]], now: datetime
) -> tuple[list[Run], dict[Key, str]]:
    """And for each pool whose change is not a new observed one, the rollout that it comes from."""

    def run_of(rollout: Rollout) -> Run:
        policy = fleet.policy_of(rollout)
        return follow(rollout, policy, fleet.pools, governed.get(policy.name, ()), now)

    live = [rollout for rollout in fleet.rollouts if _is_live(rollout, fleet.pools)]
    declared = [run_of(rollout) for rollout in live if rollout.edit]
    undoing = [run_of(rollout) for rollout in live if not rollout.edit and rollout.is_undoing]
    claims = {key: run.rollout.name for run in (*undoing, *declared) for key in run.own_claims()}
    under_policies = {name: pools for name, pools in governed.items() if name}
    observed = with_observed(fleet.rollouts, under_policies, claims, fleet.shard)
    return declared + [
        run_of(each) for each in observed if not each.edit and _is_live(each, fleet.pools)
    ], claims


def _is_live(rollout: Rollout, pools: Pools) -> bool:
    """One that is over still holds back the change of a pool that it skipped."""
    skipped = (pools.get(Key(*name.split("/"))) for name in rollout.spec.skip)
    return not rollout.is_over or any(pool and pool.claim for pool in skipped)


def _precedence(run: Run) -> tuple[bool, bool, str, str]:
    """Undos, then declared changes, whose vetoes the observed ones need. Among equals the oldest."""
    rollout = run.rollout
    return not rollout.is_undoing, rollout.edit is None, rollout.created, rollout.name


def _budgets(fleet: Fleet, governed: Mapping[str, list[Pool]], runs: Sequence[Run]) -> dict[str, Budgets]:
    policies = {policy.name: policy for policy in (fleet.implicit, *(run.policy for run in runs))}
    found = {}
    for name, policy in policies.items():
        own = [run for run in runs if run.policy.name == name]
        population = {pool.key: pool for pool in governed.get(name, ())}
        population |= {pool.key: pool for run in own for _, pool in run.members()}
        budgets = found[name] = Budgets(policy.spec.budgets, list(population.values()))
        budgets.take(pool for pool in governed.get(name, ()) if pool.has_slot)
        budgets.take(pool for run in own for pool in run.busy())
    return found


def _owners(runs: Iterable[Run]) -> dict[object, set[str]]:
    owners: dict[object, set[str]] = {}
    for run in runs:
        for thing in run.occupied():
            owners.setdefault(thing, set()).add(run.rollout.name)
    return owners


def _missing(name: str) -> Policy:
    nobody = {"match_expressions": [{"key": "", "operator": "Exists"}]}
    policy = Policy(name, PolicySpec.model_validate({"cluster_selector": nobody}))
    return replace(policy, mistake=f"there is no RolloutPolicy {name}")
