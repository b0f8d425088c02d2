"""How FleetRollouts stand, from those objects alone."""

from datetime import datetime

from hcp_controller.fleet.api.status import CheckState, Counts, Outcome, Phase, Status, WavePhase, WaveStatus
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.kube.objects import Obj, dig, name_of, parse_time
from hcp_controller.report.base import Report
from hcp_controller.report.rollouts_text import Text, describe_change

UNREADABLE = "its status is damaged or comes from a newer release"
_BEHIND = "the controller has yet to see the last edit of its spec"
_AT_WORK = (Outcome.STARTING, Outcome.ROLLING, Outcome.UNDOING)


class CheckReport(Report):
    name: Text
    state: CheckState
    message: Text


class WaveReport(Report):
    name: Text
    phase: WavePhase
    pools: Counts
    waiting_for: Text
    passed: datetime | None
    checks: list[CheckReport]
    rolling: list[Text]


class ProblemReport(Report):
    pool: Text
    wave: Text
    reason: Text
    message: Text


class CertificateRecord(Report):
    change: Text  # Added or Removed
    fingerprint: Text
    subject: Text


class TimeLeft(Report):
    seconds: int  # without waits for people
    end: datetime | None  # None while it needs a person
    guess: bool


class RolloutReport(Report):
    name: Text
    change: Text
    policy: Text  # empty for the pacing flags
    created: datetime | None
    finished: datetime | None
    phase: Phase | None  # None until a controller has picked it up
    current: bool  # whether the status speaks of the present spec
    notice: Text  # why it does not
    reason: Text
    waiting_for: Text
    pools: Counts
    estimate: TimeLeft | None
    waves: list[WaveReport]
    problems: list[ProblemReport]
    warnings: list[Text]
    certificates: list[CertificateRecord] = []


class RolloutList(Report):
    rollouts: list[RolloutReport]


def rollout_report(obj: Obj) -> RolloutReport:
    status = read_status(obj) or Status()
    change = dig(obj, "spec", "change", default={})
    waves = {str(member.pool): wave for wave, member in status.members()}
    problems = [
        ProblemReport(
            pool=each.pool,
            wave=waves.get(each.pool, ""),
            reason=each.reason,
            message=without_logins(each.message, change),
        )
        for each in status.problems
    ]
    notice = _notice(obj)
    return RolloutReport(
        name=name_of(obj),
        change=describe_change(change),
        policy=status.policy or dig(obj, "spec", "policy", default=""),
        created=parse_time(dig(obj, "metadata", "creationTimestamp", default="")),
        finished=status.finished,
        phase=status.phase,
        current=not notice,
        notice=notice,
        reason=status.reason,
        waiting_for=without_logins(status.waiting_for, change),
        pools=status.pools,
        estimate=_time_left(status),
        waves=[_wave(wave, change) for wave in status.waves],
        problems=problems,
        warnings=list(status.warnings),
        certificates=[CertificateRecord(**each.model_dump()) for each in status.certificates],
    )


def _notice(obj: Obj) -> str:
    status = read_status(obj)
    if status is None:
        return UNREADABLE
    if status.phase is None:
        shard = dig(obj, "spec", "shard")
        which = f" with --leader-election-id={shard}" if shard else ""
        return f"no controller has picked it up yet; is one running{which}?"
    return "" if status.observed_generation == dig(obj, "metadata", "generation") else _BEHIND


def _time_left(status: Status) -> TimeLeft | None:
    if (estimate := status.estimate) is None:
        return None
    return TimeLeft(seconds=round(estimate.remaining.total_seconds()), end=estimate.end, guess=estimate.guess)


def _wave(wave: WaveStatus, change: Obj) -> WaveReport:
    return WaveReport(
        name=wave.name,
        phase=wave.phase,
        pools=wave.pools,
        waiting_for=without_logins(wave.waiting_for, change),
        passed=wave.passed,
        checks=[CheckReport(name=each.name, state=each.state, message=each.message) for each in wave.checks],
        rolling=[str(each.pool) for each in wave.members if each.outcome in _AT_WORK],
    )
