"""The record of FleetRollouts, for an auditor: what each pool got and when, and what people asked for."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime

from hcp_controller.fleet.api.status import Counts, Outcome, Phase, Status
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.kube.objects import Obj, dig, format_time
from hcp_controller.report.base import Report
from hcp_controller.report.rollouts import CertificateRecord, rollout_report
from hcp_controller.report.rollouts_text import Text

_COLUMNS = (
    *("rollout", "record", "wave", "pool", "change", "added", "removed"),
    *("start", "end", "undone", "outcome", "reason", "detail"),
)
_FORMULA_SIGNS = ("=", "+", "-", "@")


class PoolRecord(Report):
    pool: Text
    wave: Text
    outcome: Outcome
    start: datetime | None
    end: datetime | None
    undone: datetime | None
    reason: Text
    message: Text


class EventRecord(Report):
    time: datetime
    event: Text
    detail: Text


class RolloutRecord(Report):
    name: Text
    change: Text
    version: Text
    policy: Text
    phase: Phase | None
    notice: Text  # why the record may be behind
    created: datetime | None
    accepted: datetime | None
    finished: datetime | None
    counts: Counts
    certificates: list[CertificateRecord]
    pools: list[PoolRecord]
    events: list[EventRecord]


class History(Report):
    generated: datetime
    rollouts: list[RolloutRecord]

    def csv_text(self) -> str:
        """A row for each rollout, each of its pools and each of its events."""
        text = io.StringIO()
        # Quoted throughout, so that a spreadsheet which splits at semicolons finds no formula after one.
        writer = csv.DictWriter(text, _COLUMNS, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writeheader()
        for rollout in self.rollouts:
            writer.writerows({name: _cell(each) for name, each in row.items()} for row in _rows(rollout))
        return text.getvalue()


def rollout_record(obj: Obj) -> RolloutRecord:
    report, status = rollout_report(obj), read_status(obj) or Status()
    change = dig(obj, "spec", "change")
    messages = {(each.pool, each.reason): each.message for each in report.problems}
    pools = [
        PoolRecord(
            pool=str(member.pool),
            wave=wave,
            outcome=member.outcome,
            start=member.start,
            end=member.end,
            undone=member.undone,
            reason=member.reason,
            message=messages.get((str(member.pool), member.reason), ""),
        )
        for wave, member in status.members()
    ]
    return RolloutRecord(
        name=report.name,
        change=report.change,
        version=status.version,
        policy=report.policy,
        phase=report.phase,
        notice=report.notice,
        created=report.created,
        accepted=status.accepted,
        finished=report.finished,
        counts=report.pools,
        certificates=[CertificateRecord(**each.model_dump()) for each in status.certificates],
        pools=pools,
        events=[
            EventRecord(time=each.time, event=each.event, detail=without_logins(each.detail, change))
            for each in status.log
        ],
    )


def _rows(rollout: RolloutRecord) -> Iterator[dict[str, object]]:
    name: dict[str, object] = {"rollout": rollout.name}
    change = name | {
        "change": rollout.change,
        "added": _subjects(rollout, "Added"),
        "removed": _subjects(rollout, "Removed"),
    }
    times = {"start": rollout.created, "end": rollout.finished}
    yield change | times | {"record": "rollout", "outcome": rollout.phase, "detail": rollout.notice}
    for pool in rollout.pools:
        yield change | pool.model_dump(exclude={"message"}) | {"record": "pool", "detail": pool.message}
    for event in rollout.events:
        yield name | {"record": "event", "start": event.time, "outcome": event.event, "detail": event.detail}


def _subjects(rollout: RolloutRecord, change: str) -> str:
    certificates = (each for each in rollout.certificates if each.change == change)
    return " | ".join(f"{each.subject} ({each.fingerprint})".strip() for each in certificates)


def _cell(value: object) -> str:
    text = format_time(value) if isinstance(value, datetime) else str(value or "")
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
