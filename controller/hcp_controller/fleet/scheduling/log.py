"""A rollout's log of what people asked of it, and of its halts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from hcp_controller.fleet.api.status import Controls, LogEntry, Outcome
from hcp_controller.fleet.rollouts import Record, Rollout
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key

_MOST_ENTRIES = 200
_LONGEST_DETAIL = 300


def logged(record: Record, now: datetime, *events: tuple[str, str]) -> Record:
    entries = (LogEntry(time=now, event=event, detail=detail[:_LONGEST_DETAIL]) for event, detail in events)
    return replace(record, log=(*record.log, *entries)[-_MOST_ENTRIES:]) if events else record


def with_log(
    rollout: Rollout, before: Record, skipped: Iterable[Key], halt: Wait | None, now: datetime
) -> Record:
    """The rollout's record, with what has happened since `before`."""
    spec, record = rollout.spec, rollout.record
    controls = Controls(paused=spec.paused, undo=rollout.is_undoing, approved=spec.approved, retry=spec.retry)
    events = list(_requests(record.controls, controls))
    if spec.skip:
        was = ((key, before.members.get(key)) for key in sorted(skipped))
        events += [("Skipped", str(key)) for key, old in was if not old or old.outcome is not Outcome.SKIPPED]
    if halt and not record.halted:
        events.append(("Halted", halt.message))
    return logged(
        replace(record, controls=controls, halted=halt is not None, generation=rollout.generation),
        now,
        *events,
    )


def _requests(old: Controls, new: Controls) -> Iterator[tuple[str, str]]:
    if new.paused != old.paused:
        yield "Paused" if new.paused else "Resumed", ""
    if new.retry != old.retry:
        yield "Retried", ""
    if new.undo != old.undo:
        yield "Undo", ""
    yield from (("Approved", wave) for wave in new.approved if wave not in old.approved)
    yield from (("ApprovalWithdrawn", wave) for wave in old.approved if wave not in new.approved)
