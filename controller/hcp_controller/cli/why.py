"""`hcp-controller why`: follows what is wrong with a cluster or a pool to its cause, and says what to do."""

import argparse
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hcp_controller.cli import targets
from hcp_controller.cli.looking import one_look
from hcp_controller.cli.output import add_output_flag, console, counted, run_against_cluster
from hcp_controller.cli.problems import STYLES, age, grouped, where
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.report.explanation import Explanation, explain
from hcp_controller.report.fleet import SOURCES
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.options import SurveyOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        type=targets.name_argument,
        metavar="[NAMESPACE/]NAME",
        help="A cluster or a pool. A control plane, its namespace or a bundle stands for its clusters.",
    )
    targets.add_namespace_flag(parser)
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


def run(args: argparse.Namespace) -> int:
    options, target = read_options(SurveyOptions, args), targets.read_target(args.name, args.namespace)

    async def work() -> int:
        async with one_look(options, SOURCES, Focus(*target)) as fleet:
            explanation = await explain(fleet, target, datetime.now(UTC))
        if args.output == "json":
            print(explanation.json_text())
        else:
            _print(explanation, datetime.now(UTC))
        return 0

    return run_against_cluster(work)


def _print(explanation: Explanation, now: datetime) -> None:
    out = console()
    out.print(_heading(explanation), soft_wrap=True)
    for group in grouped(explanation.problems):
        out.print()
        for part in _chain(group, now):
            out.print(part)
    out.print()
    if not explanation.remedies:
        out.print("Nothing to do but wait." if explanation.problems else "Nothing to do.")
        return
    out.print("What to do:", style="bold")
    for remedy in explanation.remedies:
        out.print(f"  - {remedy}", soft_wrap=True)  # so that a command in it can be copied whole


def _heading(explanation: Explanation) -> Text:
    summary = explanation.summary
    unknown = f", {summary.unknown_nodes} unknown" if summary.unknown_nodes else ""
    nodes = f"{summary.ready_nodes} of {counted(summary.nodes, 'node')} ready{unknown}"
    return Text.assemble((explanation.name, "bold"), ": ", _verdict(explanation), f"; {nodes}")


def _verdict(explanation: Explanation) -> tuple[str, str]:
    """What waits behind another's failure has no fault of its own, and is not well either."""
    if not explanation.ok:
        return "needs attention", "red"
    if any(each.cluster for each in explanation.problems):
        return "waiting or under way", STYLES[Severity.INFO]
    return "no problem found", "green"


def _chain(group: Sequence[Problem], now: datetime) -> Iterator[RenderableType]:
    first, lasted = group[0], age(group, now)
    title = f" {where(group)}, {first.code}" + (f", for {lasted}" if lasted else "")
    yield Text.assemble((first.severity, STYLES[first.severity]), title)
    steps = Table.grid(padding=(0, 1))
    steps.add_column(width=1)
    steps.add_column(overflow="fold")
    steps.add_row("", first.message)
    for step in filter(None, (*first.causes, first.impact)):
        steps.add_row("→", step)
    yield Padding(steps, (0, 0, 0, 2), expand=False)
