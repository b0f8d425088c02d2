"""How a rollout looks in a terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hcp_controller.cli.output import counted, table
from hcp_controller.fleet.api.status import Counts, Phase, WavePhase
from hcp_controller.kube.objects import format_time
from hcp_controller.report.rollouts import RolloutReport, TimeLeft, WaveReport
from hcp_controller.report.rollouts_text import rough_duration
from hcp_controller.trust.certificate import certificate_name

NO_CONTACT = "No contact with the API server; still trying."
NO_ROLLOUTS = "There are no FleetRollouts."

_BAR_WIDTH = 20
_MOST_NAMED = 3
# Each has a sign of its own, so that a bar can be read without colour, as in a pipeline's log.
_SEGMENTS = {
    "done": ("#", "green"),
    "undone": ("<", "magenta"),
    "failed": ("x", "red"),
    "skipped": ("-", "yellow"),
    "rolling": (">", "cyan"),
}
_PHASE_STYLES: dict[Phase | None, str] = {
    Phase.PROGRESSING: "cyan",
    Phase.COMPLETE: "green",
    Phase.HALTED: "red",
    Phase.UNDOING: "magenta",
    Phase.UNDONE: "magenta",
}


def summary(report: RolloutReport) -> str:
    if report.phase is None:
        return f"{report.name}: {report.notice}"
    parts = (f"{report.name} is {report.phase}: {_counts(report.pools)}", report.waiting_for, report.notice)
    return "; ".join(filter(None, parts))


def render(report: RolloutReport, now: datetime) -> RenderableType:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="bold", no_wrap=True)
    facts.add_column(overflow="fold")
    for label, value in _facts(report, now):
        if value:
            facts.add_row(label, value)
    waves = table("WAVE", "PROGRESS", "POOLS", "PHASE", "DETAIL")
    waves.columns[1].no_wrap = True
    for wave in report.waves:
        waves.add_row(wave.name, bar(wave.pools), _counts(wave.pools), wave.phase, "\n".join(_details(wave)))
    problems = table("POOL", "WAVE", "REASON", "WHY")
    for each in report.problems:
        problems.add_row(each.pool, each.wave, each.reason, each.message)
    return Group(facts, *(part for rows in (waves, problems) if rows.row_count for part in ("", rows)))


def render_list(reports: Sequence[RolloutReport], now: datetime) -> RenderableType:
    rows = table("NAME", "PHASE", "POOLS", "AGE", "CHANGE", "WAITING FOR")
    for each in reports:
        age = rough_duration(now - each.created) if each.created else ""
        change = Text(each.change)
        change.truncate(70, overflow="ellipsis")
        pools = _counts(each.pools) if each.phase else ""
        rows.add_row(each.name, _phase(each), pools, age, change, each.notice or each.waiting_for)
    return rows if reports else NO_ROLLOUTS


def bar(counts: Counts) -> Text:
    """One failed pool among a thousand still shows, and so does one that is still to come."""
    numbers = {style: getattr(counts, name) for name, style in _SEGMENTS.items()}
    numbers[".", "dim"] = max(counts.total - sum(numbers.values()), 0)
    total = sum(numbers.values()) or 1
    widths = {style: max(_BAR_WIDTH * number // total, 1) for style, number in numbers.items() if number}
    widths = widths or {(".", "dim"): 0}
    widths[max(widths, key=widths.__getitem__)] += _BAR_WIDTH - sum(widths.values())
    return Text.assemble("[", *((sign * width, colour) for (sign, colour), width in widths.items()), "]")


def _facts(report: RolloutReport, now: datetime) -> Iterator[tuple[str, str | Text]]:
    yield "Rollout", report.name
    yield "Change", report.change
    yield "Adds", _certificates(report, "Added")
    yield "Removes", _certificates(report, "Removed")
    yield "Notice", Text(report.notice, "yellow")
    if report.phase is None:
        return
    yield "Policy", report.policy or "none: the controller's pacing flags"
    yield "Phase", _phase(report)
    yield "Why", report.waiting_for
    yield "Pools", _counts(report.pools)
    yield "Time left", _time_left(report.estimate, now) if report.estimate else ""
    yield "Finished", format_time(report.finished) if report.finished else ""
    yield "Next", _next_step(report) if report.current else ""
    for warning in report.warnings:
        yield "Warning", Text(warning, "yellow")


def _certificates(report: RolloutReport, change: str) -> str:
    found = (each for each in report.certificates if each.change == change)
    names = [certificate_name(each.fingerprint, each.subject) for each in found]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more, which `rollout history` lists"]
    return "\n".join(names)


def _phase(report: RolloutReport) -> Text:
    return Text(report.phase or "Unknown", _PHASE_STYLES.get(report.phase, "yellow"))


def _counts(counts: Counts) -> str:
    others = (
        f"{number} {name}" for name in _SEGMENTS if name != "done" and (number := getattr(counts, name))
    )
    return ", ".join((f"{counts.done}/{counts.total} done", *others))


def _time_left(estimate: TimeLeft, now: datetime) -> str:
    if estimate.end is None:
        left = f"about {rough_duration(timedelta(seconds=estimate.seconds))}, plus the time that it waits"
    elif estimate.end > now:
        left = f"about {rough_duration(estimate.end - now)}, until {format_time(estimate.end)}"
    else:
        left = f"not known: it was expected to end at {format_time(estimate.end)}"
    return f"{left} (a guess: no pool has been timed yet)" if estimate.guess else left


def _next_step(report: RolloutReport) -> str:
    command = "hcp-controller rollout"
    current = next((wave for wave in report.waves if wave.phase is not WavePhase.PASSED), None)
    if report.reason in ("WaitingForApproval", "WaitingForCanary") and current:
        return f"{command} approve {report.name} {current.name}"
    if report.phase is Phase.PAUSED and report.reason != "WaitingForRevert":
        return f"{command} resume {report.name}"
    if report.phase is Phase.HALTED and report.pools.failed and report.reason != "CannotUndo":
        return f"{command} resume {report.name} tries again; or use skip, or undo"
    return ""


def _details(wave: WaveReport) -> Iterator[str]:
    if wave.waiting_for:
        yield wave.waiting_for
    if wave.rolling:
        unnamed = len(wave.rolling) - _MOST_NAMED
        more = f" and {counted(unnamed, 'other')}" if unnamed > 0 else ""
        yield f"rolling {', '.join(wave.rolling[:_MOST_NAMED])}{more}"
    for check in wave.checks:
        yield ": ".join(filter(None, (f"check {check.name}", check.state, check.message)))
