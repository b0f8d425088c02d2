"""The history as one HTML file with a timeline. It runs no script and loads nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Self

from hcp_controller.report.page import Markup, headings, joined, page, short, table, tag
from hcp_controller.report.rollouts_history import History, PoolRecord, RolloutRecord
from hcp_controller.report.rollouts_text import rough_duration

# The style of each phase, outcome and event.
_TONES = {
    word: tone
    for tone, words in {
        "good": "Complete Done Unchanged Approved",
        "bad": "Halted Failed NotUndone",
        "busy": "Progressing Starting Rolling Resumed Retried",
        "held": "Waiting Paused Skipped ApprovalWithdrawn",
        "back": "Undo Undoing Undone",
    }.items()
    for word in words.split()
}
_UNENDED = ("Starting", "Rolling", "Undoing")


@dataclass(frozen=True, slots=True)
class _Axis:
    first: datetime
    last: datetime

    @classmethod
    def of(cls, rollout: RolloutRecord, now: datetime) -> Self:
        times = [rollout.created, rollout.finished or now, *(each.time for each in rollout.events)]
        times += [moment for pool in rollout.pools for moment in (pool.start, pool.end, pool.undone)]
        known = [moment for moment in times if moment]
        return cls(min(known), max(known))

    def place(self, moment: datetime) -> float:
        return 100 * ((moment - self.first) / max(self.last - self.first, timedelta(seconds=1)))

    def span(self, start: datetime, end: datetime | None, tone: str) -> Markup:
        left, right = self.place(start), self.place(end or self.last)
        style = f"left:{left:.2f}%;width:{max(right - left, 0):.2f}%"
        return tag("i", css=f"span {tone}" if end else f"span open {tone}", style=style)

    def point(self, moment: datetime, tone: str) -> Markup:
        return tag("i", css=f"point {tone}", style=f"left:{self.place(moment):.2f}%", title=_time(moment))


def history_page(history: History) -> str:
    legend = "All times are UTC. A striped bar has not ended; a diamond is a moment."
    sections = joined(*(_section(each, history.generated) for each in history.rollouts))
    return page(
        "Fleet rollout history",
        "rollouts_page.css",
        tag("p", f"As of {_time(history.generated)}. {legend}"),
        _index(history.rollouts) if len(history.rollouts) > 1 else "",
        sections or tag("p", "There are no FleetRollouts."),
    )


def _index(rollouts: Sequence[RolloutRecord]) -> Markup:
    rows = (
        tag(
            "tr",
            tag("td", tag("a", each.name, href=f"#{each.name}"), css="short"),
            _word(each.phase or "Unknown"),
            tag("td", each.change),
            short(f"{each.counts.done} of {each.counts.total}"),
            *(short(_time(moment)) for moment in (each.created, each.finished)),
        )
        for each in rollouts
    )
    return table(headings("Rollout", "Phase", "Change", "Pools done", "Created", "Finished"), *rows)


def _section(rollout: RolloutRecord, now: datetime) -> Markup:
    phase = rollout.phase or "Unknown"
    heading = tag("h2", rollout.name, " ", tag("span", phase, css=_tone(phase)))
    facts = (joined(tag("dt", label), tag("dd", text)) for label, text in _facts(rollout) if text)
    return tag("section", heading, tag("dl", *facts), _timeline(rollout, now), id=rollout.name)


def _facts(rollout: RolloutRecord) -> Iterator[tuple[str, str]]:
    yield "Notice", rollout.notice
    yield "Change", rollout.change
    yield "Version", rollout.version
    for each in rollout.certificates:
        yield each.change, f"{each.subject} (SHA-256 {each.fingerprint}…)"
    yield "Policy", rollout.policy
    counts = (f"{number} {name}" for name, number in rollout.counts.model_dump().items() if number)
    yield "Pools", ", ".join(counts)
    yield "Created", _time(rollout.created)
    yield "Finished", _time(rollout.finished)


def _timeline(rollout: RolloutRecord, now: datetime) -> str:
    if not rollout.pools and not rollout.events:
        return ""
    axis = _Axis.of(rollout, now)
    ends = tag("div", tag("span", _time(axis.first)), tag("span", _time(axis.last)), css="axis")
    titles = headings("Event or pool", "Outcome", "Start", "End", "Took")
    rows = list(_events(rollout, axis))
    for wave, pools in groupby(rollout.pools, key=lambda pool: pool.wave):
        rows.append(_group(f"Wave {wave}"))
        rows += [_pool(pool, axis) for pool in sorted(pools, key=lambda pool: pool.start or axis.last)]
    return table(joined(titles, tag("th", ends, css="timeline")), *rows)


def _events(rollout: RolloutRecord, axis: _Axis) -> Iterator[Markup]:
    if rollout.events:
        yield _group("Events")
    for index, event in enumerate(rollout.events):
        end, mark = None, axis.point(event.time, _tone(event.event))
        if event.event == "Paused":
            endings = (each for each in rollout.events[index:] if each.event in ("Resumed", "Undo"))
            end = next((each.time for each in endings), rollout.finished)
            mark = axis.span(event.time, end, _tone(event.event))
        name = tag("td", event.event, tag("small", event.detail), css=_tone(event.event), colspan="2")
        yield _row(name, event.time, end, mark)


def _pool(pool: PoolRecord, axis: _Axis) -> Markup:
    notes = [": ".join(filter(None, (pool.reason, pool.message)))]
    marks = []
    if pool.start and (pool.end or pool.undone or pool.outcome in _UNENDED):
        marks.append(axis.span(pool.start, pool.end or pool.undone, _tone(pool.outcome)))
    elif pool.start:
        marks.append(axis.point(pool.start, _tone(pool.outcome)))
    if pool.undone:
        marks.append(axis.point(pool.undone, _tone("Undone")))
        notes.append(f"undone at {_time(pool.undone)}")
    name = tag("td", pool.pool, *(tag("small", note) for note in notes if note))
    return _row(joined(name, _word(pool.outcome)), pool.start, pool.end, *marks)


def _row(first_cells: Markup, start: datetime | None, end: datetime | None, *marks: Markup) -> Markup:
    took = rough_duration(end - start) if start and end else ""
    track = tag("td", tag("div", *marks, css="track"))
    return tag("tr", first_cells, *map(short, (_time(start), _time(end), took)), track)


def _group(title: str) -> Markup:
    return tag("tr", tag("td", title, colspan="6"), css="group")


def _word(word: str) -> Markup:
    return tag("td", word, css=f"short {_tone(word)}")


def _tone(word: str) -> str:
    return _TONES.get(word, "idle")


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if moment else ""
