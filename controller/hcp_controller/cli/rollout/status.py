"""`rollout status` and `rollout list`."""

import argparse
import sys
from datetime import UTC, datetime

from rich.live import Live

from hcp_controller.cli.output import add_output_flag, console
from hcp_controller.cli.rollout.attendance import warn_if_unattended
from hcp_controller.cli.rollout.display import NO_CONTACT, render, render_list
from hcp_controller.cli.rollout.flags import add_name
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.report.rollouts import RolloutList, RolloutReport, rollout_report


def add_list_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_flag(parser)


async def run_list(rollouts: Rollouts, args: argparse.Namespace) -> int:
    reports = [rollout_report(obj) for obj in await rollouts.all()]
    if args.output == "json":
        print(RolloutList(rollouts=reports).json_text())
    else:
        console().print(render_list(reports, datetime.now(UTC)))
    return 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name(parser)
    parser.add_argument(
        "-w",
        "--watch",
        action="store_true",
        help="Keep it current until it is complete or undone. In JSON, one line a change.",
    )
    add_output_flag(parser)


async def run(rollouts: Rollouts, args: argparse.Namespace) -> int:
    stored = await rollouts.get(args.name)
    report = rollout_report(stored)
    if not _is_over(report):
        await warn_if_unattended(rollouts.client, stored)
    if not args.watch:
        if args.output == "json":
            print(report.json_text())
        else:
            console().print(render(report, datetime.now(UTC)))
    elif console().is_terminal and args.output == "table":
        await _redraw(rollouts, args.name)
    else:
        await _print_changes(rollouts, args.name, args.output)
    return 0


async def _redraw(rollouts: Rollouts, name: str) -> None:
    with Live(console=console(), auto_refresh=False) as live:
        async for obj in rollouts.follow(name):
            report = rollout_report(obj) if obj else None
            live.update(render(report, datetime.now(UTC)) if report else NO_CONTACT, refresh=True)
            if _is_over(report):
                return


async def _print_changes(rollouts: Rollouts, name: str, output: str) -> None:
    shown = None
    async for obj in rollouts.follow(name):
        report = rollout_report(obj) if obj else None
        if report == shown:
            continue
        shown = report
        if report is None:
            print(NO_CONTACT, file=sys.stderr)
        elif output == "json":
            print(report.json_text(indent=None), flush=True)
        else:
            console().print(render(report, datetime.now(UTC)), "")
        if _is_over(report):
            return


def _is_over(report: RolloutReport | None) -> bool:
    return bool(report and report.current and report.phase and report.phase.is_final)
