"""`rollout wait`: for a pipeline, which learns from the exit status how a rollout ended."""

import argparse
import sys
from datetime import timedelta

import anyio

from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.output import add_output_flag, say
from hcp_controller.cli.rollout.display import NO_CONTACT, summary
from hcp_controller.cli.rollout.flags import add_name
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.fleet.api.status import Phase
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.report.rollouts import UNREADABLE, RolloutReport, rollout_report

_EXIT_STATUS: dict[Phase | None, int] = {Phase.COMPLETE: 0, Phase.HALTED: 3, Phase.UNDONE: 3}
_TIMED_OUT = 4


def _timeout(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name(parser)
    parser.add_argument(
        "--timeout", type=_timeout, metavar="DURATION", help="Such as 8h; 0 looks once. Without it: for ever."
    )
    add_output_flag(parser)
    parser.epilog = "Exit status: 0 complete, 3 halted or undone, 4 timed out."


async def run(rollouts: Rollouts, args: argparse.Namespace) -> int:
    report = rollout_report(await rollouts.get(args.name))
    said = ""
    with anyio.move_on_after(None if args.timeout is None else args.timeout.total_seconds()):
        async for obj in rollouts.follow(args.name):
            report = rollout_report(obj) if obj else report
            if _verdict(report) is not None:
                break
            if said != (said := summary(report) if obj else NO_CONTACT):
                say(said, stderr=True)
    verdict = _verdict(report)
    if verdict is None:
        print(f"hcp-controller: timed out after {format_duration(args.timeout)}", file=sys.stderr)
    say(report.json_text() if args.output == "json" else summary(report))
    return _TIMED_OUT if verdict is None else verdict


def _verdict(report: RolloutReport) -> int | None:
    """A halt from before `resume`, or a success from before `undo`, is no answer."""
    if report.notice == UNREADABLE:
        raise CommandError(f"cannot wait for {report.name}: {UNREADABLE}")
    return _EXIT_STATUS.get(report.phase) if report.current else None
