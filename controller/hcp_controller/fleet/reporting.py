"""Turns how a rollout stands into its status, its conditions and its metrics."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice, pairwise
from typing import Any

from hcp_controller.fleet.api.status import (
    CheckStatus,
    Counts,
    Member,
    Outcome,
    Phase,
    Problem,
    Status,
    WavePhase,
    WaveStatus,
)
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.scheduling.waves import WAITING_FOR_APPROVAL, Stage
from hcp_controller.fleet.waits import WAITING_FOR_SLOT
from hcp_controller.kube.conditions import Condition, merge_conditions
from hcp_controller.kube.objects import Obj
from hcp_controller.telemetry.gauges import Gauge, Sample

PHASE = Gauge("hcp_fleet_rollout_phase", "1 for the phase that a FleetRollout is in.", ("name", "phase"))
POOLS = Gauge(
    "hcp_fleet_rollout_pools", "The pools of an unfinished FleetRollout.", ("name", "wave", "state")
)
AWAITING_APPROVAL = Gauge(
    "hcp_fleet_rollout_awaiting_approval", "1 while a FleetRollout waits for an approval.", ("name",)
)
SELF_UNDO = Gauge(
    "hcp_fleet_rollout_self_undo_timestamp_seconds",
    "When a FleetRollout began to undo itself after a failure.",
    ("name",),
)

_MOST_PROBLEMS = 25  # of each sort
_LONGEST_MESSAGE = 500


def status_of(standing: Standing) -> Status:
    """Without its conditions and its estimate, which depend on the time."""
    rollout, wait = standing.rollout, standing.wait
    record = rollout.record
    return Status(
        observed_generation=rollout.generation,
        phase=standing.phase,
        reason=wait.reason if wait else "",
        waiting_for=_text(wait.message) if wait else "",
        pools=_count(record.members.values()),
        accepted=record.accepted,
        finished=record.finished,
        policy=record.policy or rollout.spec.policy,
        version=record.version,
        certificates=record.certificates,
        warnings=record.warnings,
        problems=tuple(_problems(standing)),
        waves=tuple(_wave(standing, stage) for stage in standing.stages),
        log=tuple(each.model_copy(update={"detail": _text(each.detail)}) for each in record.log),
        controls=record.controls,
    )


def stored_form(status: Status, raw: Obj, now: datetime) -> Obj:
    """As a wanted value: what is empty is to be absent."""
    conditions = merge_conditions(raw, _conditions(status), now, generation=status.observed_generation)
    form: Obj = _without_empties(status.model_dump(mode="json", by_alias=True))
    return form | {"conditions": conditions}


def samples(name: str, status: Status) -> Iterator[Sample]:
    if status.phase is None:
        return
    yield PHASE.sample(1, name, status.phase)
    if status.reason in (WAITING_FOR_APPROVAL, "WaitingForCanary"):
        yield AWAITING_APPROVAL.sample(1, name)
    if began := _self_undo(status):
        yield SELF_UNDO.sample(began.timestamp(), name)
    for wave in () if status.phase.is_final else status.waves:
        counts = wave.pools.model_dump(exclude={"total"})
        for state, count in (counts | {"pending": wave.pools.total - sum(counts.values())}).items():
            yield POOLS.sample(count, name, wave.name, state)


def _self_undo(status: Status) -> datetime | None:
    """`onFailure: Undo` logs the halt and the undo at once, whereas a person answers a halt later."""
    for halt, undo in pairwise(status.log):
        if (halt.event, undo.event) == ("Halted", "Undo") and halt.time == undo.time:
            return undo.time
    return None


def _conditions(status: Status) -> list[Condition]:
    """As kstatus reads them. One that is undone will never be ready, which makes it stalled."""
    phase = status.phase or Phase.WAITING
    is_stalled = phase in (Phase.HALTED, Phase.UNDONE)
    reason, message = status.reason or phase.value, status.waiting_for
    if phase is Phase.UNDONE:
        message = next(
            (each.detail for each in reversed(status.log) if each.event == "Halted"), "it was undone"
        )
    return [
        Condition("Ready", phase is Phase.COMPLETE, reason, message),
        Condition("Reconciling", not is_stalled and phase is not Phase.COMPLETE, reason, message),
        Condition("Stalled", is_stalled, reason, message if is_stalled else ""),
    ]


def _wave(standing: Standing, stage: Stage) -> WaveStatus:
    is_stopped = standing.rollout.is_undoing or standing.phase is Phase.HALTED
    name, results = stage.wave.name, standing.rollout.record.checks
    checks = (
        CheckStatus(name=check.name, state=result.state, message=_text(result.message))
        for check in stage.wave.checks
        if (result := results.get((name, check.name)))
    )
    return WaveStatus(
        name=name,
        phase=WavePhase.STOPPED if standing.rollout.is_undoing else stage.phase,
        pools=_count(stage.members),
        waiting_for=_text(stage.wait.message) if stage.wait and not is_stopped else "",
        passed=None if standing.rollout.is_undoing else stage.passed,
        checks=tuple(checks),
        members=tuple(stage.members),
    )


def _count(members: Iterable[Member]) -> Counts:
    found = Counter(member.outcome for member in members)
    return Counts(
        total=found.total() - found[Outcome.WITHDRAWN] - found[Outcome.GONE],
        done=found[Outcome.DONE] + found[Outcome.UNCHANGED],
        rolling=found[Outcome.STARTING] + found[Outcome.ROLLING] + found[Outcome.UNDOING],
        failed=found[Outcome.FAILED] + found[Outcome.NOT_UNDONE],
        skipped=found[Outcome.SKIPPED],
        undone=found[Outcome.UNDONE],
    )


def _problems(standing: Standing) -> Iterator[Problem]:
    failed = (each for each in standing.rollout.record.members.values() if each.message)
    for member in islice(failed, _MOST_PROBLEMS):
        yield Problem(pool=str(member.pool), reason=member.reason, message=_text(member.message))
    blocked = sorted((key, wait) for key, wait in standing.waits.items() if wait.reason != WAITING_FOR_SLOT)
    for key, wait in blocked[:_MOST_PROBLEMS]:
        yield Problem(pool=str(key), reason=wait.reason, message=_text(wait.message))


def _text(message: str) -> str:
    return without_logins(message)[:_LONGEST_MESSAGE]


def _without_empties(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empties(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_empties(item) for item in value] or None
    return None if value == "" else value
