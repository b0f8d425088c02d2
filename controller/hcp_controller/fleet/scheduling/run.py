"""One rollout in one run of the scheduler: first how it stands, then whom it lets start."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from hcp_controller.fleet.api.policy import REST
from hcp_controller.fleet.api.status import CheckState, Member, Outcome
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool, Pools, Target
from hcp_controller.fleet.rollouts import Record, Rollout
from hcp_controller.fleet.scheduling.bearing import put_back
from hcp_controller.fleet.scheduling.census import Census
from hcp_controller.fleet.scheduling.following import LEFT_OUT, Follower
from hcp_controller.fleet.scheduling.log import logged
from hcp_controller.fleet.scheduling.membership import with_members
from hcp_controller.fleet.scheduling.roster import Roster
from hcp_controller.fleet.scheduling.waves import Stage, stages_of
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key

FAILED = "Failed"
UNCHECKED = Wait("Checking", "the change is being checked")


@dataclass(frozen=True, slots=True)
class Start:
    """Edits that are to be made now, and the pools that roll for them."""

    pools: tuple[Key, ...]
    targets: tuple[Target, ...]
    undo: bool = False


@dataclass(slots=True)
class Run:
    rollout: Rollout  # with its members brought up to date
    follower: Follower
    pools: Pools
    roster: Roster
    stages: list[Stage]
    halt: Wait | None  # a failure, or bad input
    starts: list[Start] = field(default_factory=list)
    taken: set[object] = field(default_factory=set)  # the pools and targets that this run has granted

    @property
    def policy(self) -> Policy:
        return self.follower.policy

    @property
    def waits(self) -> Mapping[Key, Wait]:
        return self.roster.waits

    def members(self, *outcomes: Outcome, among: Set[Key] | None = None) -> Iterator[tuple[Member, Pool]]:
        """In the order of their names."""
        keys: Iterable[Key] = self.roster.members
        if outcomes:
            groups = (self.roster.outcomes[outcome] for outcome in outcomes)
            keys = sorted(key for group in groups for key in (group if among is None else group & among))
        for key in keys:
            if pool := self.pools.get(key):
                yield self.roster.members[key], pool

    def occupies(self, thing: object) -> bool:
        """Whether no other rollout may touch this pool or target for now."""
        return thing in self.taken or thing in self.roster.occupied.groups

    def next_look(self) -> datetime | None:
        now = self.follower.now
        times = [self.roster.next_look(now)]
        times += [stage.wait.until for stage in self.stages if stage.wait]
        times += [stage.next_check for stage in self.stages]
        return min((time for time in times if time and time > now), default=None)


def follow(
    rollout: Rollout,
    policy: Policy,
    census: Census,
    roster: Roster | None,
    news: Iterable[Key],
    now: datetime,
) -> Run:
    """Given the last run's roster, it follows only the pools with `news`."""
    record, pools = rollout.record, census.pools
    retrying = rollout.spec.retry != record.controls.retry
    if retrying:
        checks = {key: each for key, each in record.checks.items() if each.state is not CheckState.FAILED}
        rollout = replace(rollout, record=replace(record, checks=checks))
    follower = Follower(rollout, policy, now, frozenset(rollout.spec.skip), retrying)
    if roster is None:
        roster = Roster(with_members(rollout, policy, pools))
        news = roster.members
    roster.follow(follower, pools, news)
    if roster.members is not record.members:
        rollout = replace(rollout, record=replace(rollout.record, members=roster.members))
        follower = replace(follower, rollout=rollout)
    stages = list(stages_of(follower, roster, census))
    failure = _failure(roster, policy, rollout.record)
    is_to_undo = policy.spec.on_failure == "Undo" and rollout.edit and not rollout.is_undoing
    if is_to_undo and (failure := failure or _lost_undo(rollout, roster, pools)):
        controls = rollout.record.controls.model_copy(update={"undo": True, "retry": rollout.spec.retry})
        record = logged(
            replace(rollout.record, controls=controls), now, ("Halted", failure.message), ("Undo", "")
        )
        return follow(replace(rollout, record=record), policy, census, None, (), now)
    halt = None if rollout.is_undoing or record.finished else _mistake(rollout, policy) or failure
    return Run(rollout, follower, pools, roster, stages, halt)


def _lost_undo(rollout: Rollout, roster: Roster, pools: Pools) -> Wait | None:
    """A kill can come between the first write of an undo and the status that tells of it."""
    if not roster.put_back:
        return None
    target = put_back(rollout, pools[min(roster.put_back)])
    return Wait(FAILED, f"a failure had begun its undo before a restart, as {target} shows")


def _mistake(rollout: Rollout, policy: Policy) -> Wait | None:
    if policy.mistake:
        return Wait("InvalidPolicy", policy.mistake)
    return unknown_wave(rollout.spec.approved, policy) or rollout.objection


def unknown_wave(approved: Collection[str], policy: Policy) -> Wait | None:
    known = [*(wave.name for wave in policy.spec.waves), REST]
    for wave in approved:
        if policy.rank(wave) < 0:
            there_are = (
                f"it has {', '.join(dict.fromkeys(known))}" if policy.name else "its waves are numbers"
            )
            return Wait(
                "UnknownWave", f"spec.approved names wave {wave}, which the policy lacks; {there_are}"
            )
    return None


def _failure(roster: Roster, policy: Policy, record: Record) -> Wait | None:
    failed = [roster.members[key] for key in roster.outcomes[Outcome.FAILED]]
    total = len(roster.members) - sum(len(roster.outcomes[outcome]) for outcome in LEFT_OUT)
    if len(failed) > amount_of(policy.spec.max_failures, total):
        first = min(failed, key=lambda member: (member.end is None, member.end, member.pool))
        return Wait(first.reason or FAILED, f"{first.pool} failed: {first.message or first.reason}")
    for (wave, name), result in record.checks.items():
        if result.state is CheckState.FAILED and any(each.name == name for each in policy.wave(wave).checks):
            return Wait("CheckFailed", f"check {name} of wave {wave} does not pass: {result.message}")
    return None
