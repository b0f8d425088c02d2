"""How a rollout stands after a run: its phase, and the one thing that it most waits for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.fleet.api.status import Member, Outcome, Phase, WavePhase
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.rollouts import Record, Rollout
from hcp_controller.fleet.scheduling.budgets import no_room
from hcp_controller.fleet.scheduling.following import LEFT_OUT, UNDER_WAY
from hcp_controller.fleet.scheduling.granting import stop_of
from hcp_controller.fleet.scheduling.log import logged, with_log
from hcp_controller.fleet.scheduling.run import Run, Start
from hcp_controller.fleet.scheduling.waves import Stage
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Wait
from hcp_controller.kube.objects import Key
from hcp_controller.telemetry.wording import some
from hcp_controller.trust.certificate import certificate_name


@dataclass(frozen=True, slots=True)
class Standing:
    rollout: Rollout  # with the record that the next run is to be given
    policy: Policy
    phase: Phase
    wait: Wait | None
    stages: Sequence[Stage]
    waits: Mapping[Key, Wait]  # of single pools whose wave is open
    starts: Sequence[Start]
    again: datetime | None


def standing_of(run: Run, before: Record) -> Standing:
    now = run.follower.now
    phase, wait = _undoing(run) if run.rollout.is_undoing else _advancing(run)
    skipped = run.roster.outcomes[Outcome.SKIPPED]
    record = with_log(run.rollout, before, skipped, wait if phase is Phase.HALTED else None, now)
    if phase.is_final and (record.finished is None or before.controls.undo != record.controls.undo):
        record = logged(replace(record, finished=now), now, (phase.value, ""))
    passed = {stage.wave.name: stage.passed for stage in run.stages if stage.passed}
    record = replace(record, passed=passed, finished=record.finished if phase.is_final else None)
    rollout = replace(run.rollout, record=record)
    return Standing(rollout, run.policy, phase, wait, run.stages, run.waits, run.starts, run.next_look())


def _advancing(run: Run) -> tuple[Phase, Wait | None]:
    if run.halt:
        return Phase.HALTED, run.halt
    current = next((stage for stage in run.stages if stage.phase is not WavePhase.PASSED), None)
    is_accepted = run.rollout.edit is None or run.rollout.record.accepted
    if current is None and is_accepted:
        is_withdrawn = all(member.outcome in LEFT_OUT for member in run.rollout.record.members.values())
        return Phase.UNDONE if is_withdrawn and run.rollout.edit is None else Phase.COMPLETE, None
    stop = stop_of(run)
    if run.rollout.spec.paused:
        return Phase.PAUSED, stop
    rolling = any(run.roster.outcomes[outcome] for outcome in UNDER_WAY)
    wait = stop or (current and current.wait) or _first_blocked(run)
    if rolling or run.starts:
        return Phase.PROGRESSING, wait
    return Phase.WAITING if wait else Phase.PROGRESSING, wait


def _first_blocked(run: Run) -> Wait | None:
    """A full budget is the usual state of a rollout at work, so any other cause says more."""
    blocked = run.roster.blocked.items()
    first = min(blocked, key=lambda item: (item[1].reason == WAITING_FOR_SLOT, item[0]), default=None)
    if first is None:
        return no_room(run.policy.spec.budgets) if run.waits else None
    key, wait = first
    return wait if wait.reason == WAITING_FOR_SLOT else replace(wait, message=f"{key}: {wait.message}")


def _undoing(run: Run) -> tuple[Phase, Wait | None]:
    left = [(member, pool) for member, pool in run.members() if member.start and member.outcome not in _BACK]
    if run.rollout.edit is None:
        unreverted = [
            pool for member, pool in left if member.outcome is not Outcome.UNDOING and not pool.claim
        ]
        unreverted += [pool for _, pool in run.members() if run.follower.is_claimed_by(pool)]
        if unreverted:
            return Phase.PAUSED, Wait(
                "WaitingForRevert", _what_to_revert(run, [pool.key for pool in unreverted])
            )
    refused = [member for member, _ in left if member.outcome is Outcome.NOT_UNDONE]
    if run.starts or run.waits or len(refused) < len(left):
        return Phase.UNDOING, run.rollout.objection or _first_blocked(run) or _first_unhealthy(run)
    if refused:
        return Phase.HALTED, Wait("CannotUndo", _cannot_undo(refused))
    return Phase.UNDONE, None


_BACK = (Outcome.UNDONE, *LEFT_OUT)


def _first_unhealthy(run: Run) -> Wait | None:
    for member, pool in run.members(Outcome.UNDOING):
        if pool.nodes and pool.nodes.unhealthy and not pool.nodes.unsettled:
            return Wait("Unhealthy", f"waiting for {member.pool} to be healthy: {pool.nodes.unhealthy}")
    return None


def _cannot_undo(members: Sequence[Member]) -> str:
    pools = some([each.pool for each in members], 1)
    return f"cannot undo {pools}: {members[0].message or members[0].reason}"


def _what_to_revert(run: Run, pools: Sequence[Key]) -> str:
    observed = run.rollout.spec.change.observed
    added, removed = (observed.added, observed.removed) if observed else ((), ())
    subjects = {each.fingerprint: each.subject for each in run.rollout.record.certificates}
    named = {each: certificate_name(each, subjects.get(each, "")) for each in (*added, *removed)}
    steps = [f"take certificate {named[each]} out" for each in added]
    steps += [f"put certificate {named[each]} back" for each in removed]
    if not steps:
        edited = ", ".join(observed.inputs if observed else ())
        return (
            f"revert your edit of {edited} for NodePool {min(pools)} and the others; the revert is not held"
        )
    bundles = (target for key in pools for target in run.pools[key].bundles)
    edited_bundles = (each for each in bundles if each.certificates & {*added} or not added)
    names = sorted({str(each.key) for each in edited_bundles})
    where = ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
    return f"revert your edit of ConfigMap {where}: {'; '.join(steps[:4])}; the revert is not held"
