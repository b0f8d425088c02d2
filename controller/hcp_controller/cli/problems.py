"""Shows problems in a terminal, with those that many objects share as one."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.table import Table
from rich.text import Text

from hcp_controller.cli.output import counted, table
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.rollouts_text import rough_duration

STYLES = {Severity.CRITICAL: "bold red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}


def grouped(problems: Iterable[Problem]) -> list[list[Problem]]:
    """In the order of each group's first."""
    groups: dict[tuple[Severity, str, str, str], list[Problem]] = {}
    for each in problems:
        groups.setdefault((each.severity, each.code, each.line, each.impact), []).append(each)
    return list(groups.values())


def where(group: Sequence[Problem]) -> str:
    first = group[0]
    if not first.cluster:
        return "fleet"
    noun = "pool" if first.pool else "cluster"
    place = f"{first.namespace}/{first.pool or first.cluster}"
    return f"{noun} {place}" if len(group) == 1 else f"{counted(len(group), noun)}: {place}, …"


def age(problems: Iterable[Problem], now: datetime) -> str:
    """Of the oldest."""
    since = min((each.since for each in problems if each.since), default=None)
    return rough_duration(now - since) if since else ""


def problem_table(groups: Iterable[Sequence[Problem]], now: datetime) -> Table:
    rows = table("SEVERITY", "WHERE", "FOR", "PROBLEM")
    for group in groups:
        first = group[0]
        line = f"{first.line} ({first.impact})" if first.impact else first.line
        rows.add_row(Text(first.severity, STYLES[first.severity]), where(group), age(group, now), line)
    return rows
