"""One rollout in one run of the scheduler: first how it stands, then whom it lets start."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from hcp_controller.fleet.api.policy import REST
from hcp_controller.fleet.api.status import CheckState, Member, Outcome
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.edits.changes import BundleEdit, SpecEdit
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool, Pools, Target
from hcp_controller.fleet.rollouts import Record, Rollout
from hcp_controller.fleet.scheduling.following import UNDER_WAY, UNFINISHED, Follower, may_cause
from hcp_controller.fleet.scheduling.log import logged
from hcp_controller.fleet.scheduling.membership import with_members
from hcp_controller.fleet.scheduling.waves import Stage, stages_of
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key

FAILED = "Failed"
UNCHECKED = Wait("Checking", "the change is being checked")
LEFT_OUT = (Outcome.WITHDRAWN, Outcome.GONE)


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
    stages: list[Stage] = field(default_factory=list)
    halt: Wait | None = None  # a failure, or bad input
    starts: list[Start] = field(default_factory=list)
    waits: dict[Key, Wait] = field(default_factory=dict)  # of single pools whose wave is open

    @property
    def policy(self) -> Policy:
        return self.follower.policy

    def members(self, *outcomes: Outcome) -> Iterator[tuple[Member, Pool]]:
        for member in self.rollout.record.members.values():
            if (not outcomes or member.outcome in outcomes) and (pool := self.pools.get(member.pool)):
                yield member, pool

    def busy(self) -> Iterator[Pool]:
        """The pools that count against the budgets. A failure does not stop machines from being replaced."""
        edits_specs = isinstance(self.rollout.edit, SpecEdit)
        for member, pool in self.members():
            if member.start is None or member.outcome in (Outcome.DONE, Outcome.UNDONE, *LEFT_OUT):
                continue
            is_at_work = member.outcome in UNDER_WAY or (edits_specs and member.outcome is Outcome.UNDOING)
            if is_at_work or pool.has_slot or (pool.nodes and pool.nodes.replacing):
                yield pool

    def occupied(self) -> Iterator[object]:
        """The pools and targets that no other rollout may touch for now."""
        edit, uid = self.rollout.edit, self.rollout.uid
        for member, pool in self.members(*UNFINISHED, Outcome.UNDOING):
            targets = edit.targets(pool) if edit else ()
            if member.outcome is not Outcome.PENDING and edit:
                # A bundle's edit that has merged with another can only arrive as an observed change.
                if not (isinstance(edit, BundleEdit) and pool.claim and not self._explains(member, pool)):
                    yield pool.key
                yield from (target.id for target in targets)
            elif not self.rollout.is_undoing:
                yield from (target.id for target in targets if target.receipt(uid))

    def own_claims(self) -> Iterator[Key]:
        """The pools whose shared change is this rollout's doing, or its undo, and nothing else."""
        for member, pool in self.members():
            if self._explains(member, pool):
                yield pool.key

    def _explains(self, member: Member, pool: Pool) -> bool:
        rollout, edit, claim = self.rollout, self.rollout.edit, pool.claim or pool.unpaced
        if claim is None:
            return False
        if edit is None:
            return rollout.is_undoing and member.start is not None and claim.after == member.before
        if isinstance(edit, BundleEdit):
            is_way_back = rollout.is_undoing and bool(claim.removed & edit.add or claim.added & edit.remove)
            if is_way_back and member.start and pool.nodes and pool.nodes.fault:
                return True  # the cure of a broken pool must not wait for an edit that it has merged with
            is_edited = any(target.receipt(rollout.uid) for target in pool.bundles)
            is_to_come = member.outcome in UNFINISHED and not rollout.is_undoing
            explained = edit.explains(claim, undo=False) or (
                rollout.is_undoing and edit.explains(claim, undo=True)
            )
            return explained and (is_edited or is_to_come)
        if member.outcome in (Outcome.NOT_UNDONE, Outcome.UNDONE):
            return False
        is_moving = member.outcome in (*UNDER_WAY, Outcome.UNDOING) or (rollout.is_undoing and member.start)
        return bool(is_moving) and may_cause(edit, claim)

    def next_look(self) -> datetime | None:
        times = [self.follower.next_look(member, pool) for member, pool in self.members(*UNDER_WAY)]
        times += [stage.wait.until for stage in self.stages if stage.wait]
        times += [stage.next_check for stage in self.stages]
        times += [wait.until for wait in self.waits.values()]
        return min((time for time in times if time and time > self.follower.now), default=None)


def follow(rollout: Rollout, policy: Policy, pools: Pools, governed: Sequence[Pool], now: datetime) -> Run:
    record = rollout.record
    retrying = rollout.spec.retry != record.controls.retry
    if retrying:
        checks = {key: each for key, each in record.checks.items() if each.state is not CheckState.FAILED}
        rollout = replace(rollout, record=replace(record, checks=checks))
    follower = Follower(rollout, policy, now, frozenset(rollout.spec.skip), retrying)
    members = {
        key: follower.follow(member, pools.get(key))
        for key, member in sorted(with_members(rollout, policy, pools).items())
    }
    rollout = replace(rollout, record=replace(rollout.record, members=members))
    follower = replace(follower, rollout=rollout)
    stages = list(stages_of(follower, members.values(), pools, governed))
    failure = _failure(members.values(), policy, rollout.record)
    is_to_undo = policy.spec.on_failure == "Undo" and rollout.edit and not rollout.is_undoing
    if is_to_undo and (failure := failure or _lost_undo(rollout, pools)):
        controls = rollout.record.controls.model_copy(update={"undo": True, "retry": rollout.spec.retry})
        record = logged(
            replace(rollout.record, controls=controls), now, ("Halted", failure.message), ("Undo", "")
        )
        return follow(replace(rollout, record=record), policy, pools, governed, now)
    halt = None if rollout.is_undoing or record.finished else _mistake(rollout, policy) or failure
    return Run(rollout, follower, pools, stages, halt)


def _lost_undo(rollout: Rollout, pools: Pools) -> Wait | None:
    """A kill can come between the first write of an undo and the status that tells of it."""
    present = (pool for key in rollout.record.members if (pool := pools.get(key)))
    for target in (target for pool in present if rollout.edit for target in rollout.edit.targets(pool)):
        if (receipt := target.receipt(rollout.uid)) and receipt.undone:
            return Wait(FAILED, f"a failure had begun its undo before a restart, as {target} shows")
    return None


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


def _failure(members: Collection[Member], policy: Policy, record: Record) -> Wait | None:
    failed = [member for member in members if member.outcome is Outcome.FAILED]
    total = sum(member.outcome not in LEFT_OUT for member in members)
    if len(failed) > amount_of(policy.spec.max_failures, total):
        first = min(failed, key=lambda member: (member.end is None, member.end, member.pool))
        return Wait(first.reason or FAILED, f"{first.pool} failed: {first.message or first.reason}")
    for (wave, name), result in record.checks.items():
        if result.state is CheckState.FAILED and any(each.name == name for each in policy.wave(wave).checks):
            return Wait("CheckFailed", f"check {name} of wave {wave} does not pass: {result.message}")
    return None
