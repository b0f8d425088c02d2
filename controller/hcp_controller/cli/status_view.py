"""Lays `status` out: one line, then the problems, then as much of the rest as fits a screen."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import Enum

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.text import Text

from hcp_controller.cli.output import counted, table
from hcp_controller.cli.problems import STYLES, grouped, problem_table
from hcp_controller.report.fleet import ClusterStatus, FleetStatus
from hcp_controller.report.nodes import NodeCounts
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.rotation import NOTHING_ADDED, ONE_CERTIFICATE, BundleStatus
from hcp_controller.telemetry.wording import some

_MOST_ROWS = 10  # of each table but that of the problems which need a person
_VERDICTS = {"": "may go", ONE_CERTIFICATE: "none", NOTHING_ADDED: "none known: no CA was seen added"}


class Detail(Enum):
    PROBLEMS = "the problems alone"
    SCREEN = "what fits a screen"
    ALL = "every bundle and pool"


def render(status: FleetStatus, detail: Detail, now: datetime) -> RenderableType:
    parts: list[RenderableType] = [_summary_line(status), *_problems(status.problems, detail, now)]
    if detail is not Detail.PROBLEMS:
        parts += _bundles(status.bundles, detail)
        is_small = max(status.summary.pools, len(status.clusters)) <= _MOST_ROWS
        if status.clusters and (is_small or detail is Detail.ALL):
            parts.append(_pools(status.clusters))
    return Group(*[each for part in parts for each in ("", part)][1:])


def _summary_line(status: FleetStatus) -> Text:
    summary, has_leaving = status.summary, any(each.cluster for each in status.problems)
    if not (summary.clusters or summary.pools or has_leaving):
        return Text("There are no HostedClusters.")
    line = Text()
    if summary.critical or summary.warnings:
        counts = {
            f"{summary.critical} critical": summary.critical,
            counted(summary.warnings, "warning"): summary.warnings,
        }
        style = STYLES[Severity.CRITICAL if summary.critical else Severity.WARNING]
        line.append(", ".join(text for text, count in counts.items() if count), style)
    else:
        line.append("No problems", "green")
    phases = ", ".join(f"{count} {phase}" for phase, count in summary.phases.items() if phase != "Settled")
    unknown = f", {summary.unknown_nodes} unknown" if summary.unknown_nodes else ""
    line.append(f": {counted(summary.clusters, 'cluster')}, {counted(summary.pools, 'pool')}")
    line.append(f" ({phases})" if phases else "")
    line.append(f", {summary.ready_nodes}/{summary.nodes} nodes ready{unknown}")
    line.append(f"; controller: {', '.join(summary.modes)}" if summary.modes else "")
    return line


def _problems(problems: Sequence[Problem], detail: Detail, now: datetime) -> Iterator[RenderableType]:
    groups = [[each] for each in problems] if detail is Detail.ALL else grouped(problems)
    serious = [group for group in groups if group[0].severity is not Severity.INFO]
    routine = [group for group in groups if group[0].severity is Severity.INFO]
    # What holds others up is worth its row before what merely waits.
    routine.sort(key=lambda group: not group[0].impact)
    shown = routine if detail is Detail.ALL else routine[:_MOST_ROWS]
    if not serious and not shown:
        return
    lines: list[RenderableType] = [problem_table([*serious, *shown], now)]
    if left_out := sum(map(len, routine[len(shown) :])):
        lines.append(f"{left_out} more are under way or waiting; --all shows them.")
    if first := next((group[0] for group in serious if group[0].cluster), None):
        name = f"{first.namespace}/{first.pool or first.cluster}"
        hint = f"For the cause and what to do: hcp-controller why {name}"
        lines.append(Text(hint, "dim"))
    yield Group(*lines)


def _bundles(bundles: Sequence[BundleStatus], detail: Detail) -> Iterator[RenderableType]:
    shown = bundles
    if detail is Detail.SCREEN and len(bundles) > _MOST_ROWS:
        in_rotation = [each for each in bundles if each.why_not not in (ONE_CERTIFICATE, NOTHING_ADDED)]
        shown = sorted(in_rotation, key=lambda each: each.old_ca_may_go)[:_MOST_ROWS]
    rows = table("BUNDLE", "PROGRESS", "POOLS", "CERTIFICATES", "OLD CA")
    for bundle in shown:
        rows.add_row(f"{bundle.namespace}/{bundle.name}", *_progress(bundle))
    parts: list[RenderableType] = [rows] if shown else []
    if len(shown) < len(bundles):
        current = sum(all(version.current for version in each.versions) for each in bundles)
        may_go = sum(each.old_ca_may_go for each in bundles)
        verdict = f", and the old CA may go from {may_go}" if may_go else ""
        parts.append(f"{current} of {len(bundles)} bundles are on every node{verdict}; --all shows them.")
    if parts:
        yield Group(*parts)


def _progress(bundle: BundleStatus) -> list[RenderableType]:
    total = sum(version.pools for version in bundle.versions)
    done = sum(version.pools for version in bundle.versions if version.current)
    subjects = [
        f"{each.subject}{' (new)' if each.fingerprint[:16] in bundle.added else ''}"
        for each in bundle.certificates
    ]
    subjects.sort(key=lambda subject: not subject.endswith(" (new)"))
    verdict = _VERDICTS.get(bundle.why_not, f"must stay: {bundle.why_not}")
    return [
        ProgressBar(total=total or 1, completed=done if total else 1, width=20),
        f"{done}/{total}",
        some(subjects),
        verdict,
    ]


def _pools(clusters: Sequence[ClusterStatus]) -> RenderableType:
    rows = table("CLUSTER", "POOL", "WAVE", "PHASE", "NODES")
    for cluster in clusters:
        name = f"{cluster.namespace}/{cluster.name}"
        for pool in cluster.pools:
            rows.add_row(
                name, pool.name, "" if pool.wave is None else str(pool.wave), pool.phase, _nodes(pool.nodes)
            )
        if not cluster.pools:
            rows.add_row(name, "none")
    return rows


def _nodes(nodes: NodeCounts | None) -> str:
    if nodes is None:
        return "?"
    return f"{'?' if nodes.ready is None else nodes.ready}/{nodes.wanted}"
