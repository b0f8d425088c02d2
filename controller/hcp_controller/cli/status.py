"""`hcp-controller status`: what is wrong, what is under way, and how far each bundle has come."""

import argparse
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime

import anyio
from rich.console import RenderableType
from rich.live import Live

from hcp_controller.cli import targets
from hcp_controller.cli.looking import one_look
from hcp_controller.cli.output import add_output_flag, console, run_against_cluster
from hcp_controller.cli.settings import add_flags
from hcp_controller.cli.status_view import Detail, render
from hcp_controller.kube.objects import Key
from hcp_controller.report.fleet import SOURCES, FleetStatus, fleet_status
from hcp_controller.report.problems.base import Severity
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import Survey, survey

_REFRESH_SECONDS = 1.0
_NO_CONTACT = "No contact with the API server; still trying."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cluster",
        nargs="?",
        type=targets.name_argument,
        metavar="[NAMESPACE/]NAME",
        help="A cluster or a pool.",
    )
    targets.add_namespace_flag(parser)
    targets.add_selector_flag(parser)
    detail = parser.add_mutually_exclusive_group()
    detail.add_argument("--problems", action="store_true", help="Only what is critical or a warning.")
    detail.add_argument("--all", action="store_true", help="Every bundle and pool, however many there are.")
    parser.add_argument(
        "-w", "--watch", action="store_true", help="Keep it current until Ctrl-C. In JSON, one line a change."
    )
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


@dataclass(frozen=True, slots=True)
class _Question:
    target: Key
    detail: Detail

    async def answer(self, fleet: Survey) -> FleetStatus:
        status = await fleet_status(fleet, self.target, datetime.now(UTC))
        return _only_problems(status) if self.detail is Detail.PROBLEMS else status

    def render(self, status: FleetStatus) -> RenderableType:
        return render(status, self.detail, datetime.now(UTC))


def run(args: argparse.Namespace) -> int:
    options = targets.read_selecting_options(args)
    question = _Question(targets.read_target(args.cluster, args.namespace), _detail(args))

    async def work() -> int:
        if args.watch:
            async with survey(options, SOURCES, follow=True) as fleet:
                await _watch(fleet, question, args.output)
        async with one_look(options, SOURCES, Focus(*question.target)) as fleet:
            status = await question.answer(fleet)
        if args.output == "json":
            print(status.json_text())
        else:
            console().print(question.render(status))
        return 0

    return run_against_cluster(work)


def _detail(args: argparse.Namespace) -> Detail:
    if args.problems:
        return Detail.PROBLEMS
    return Detail.ALL if args.all or args.cluster else Detail.SCREEN


def _only_problems(status: FleetStatus) -> FleetStatus:
    serious = (Severity.CRITICAL, Severity.WARNING)
    problems = [each for each in status.problems if each.severity in serious]
    clusters = [each for each in status.clusters if each.severity in serious]
    return status.model_copy(update={"problems": problems, "clusters": clusters})


async def _answers(fleet: Survey, question: _Question) -> AsyncIterator[FleetStatus | None]:
    """None while the server is out of reach: an old "may go" must not pass for the present one."""
    while True:
        yield await question.answer(fleet) if await fleet.in_contact() else None
        await anyio.sleep(_REFRESH_SECONDS)


async def _watch(fleet: Survey, question: _Question, output: str) -> None:
    out = console()
    if out.is_terminal and output == "table":
        with Live(console=out, auto_refresh=False) as live:
            async for status in _answers(fleet, question):
                live.update(question.render(status) if status else _NO_CONTACT, refresh=True)
    shown: list[FleetStatus | None] = []
    async for status in _answers(fleet, question):
        if shown == [status]:
            continue
        shown = [status]
        if status is None:
            print(_NO_CONTACT, file=sys.stderr)
        elif output == "json":
            print(status.json_text(indent=None), flush=True)
        else:
            out.print(question.render(status), "")
