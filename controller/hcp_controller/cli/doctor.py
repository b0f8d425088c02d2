"""`hcp-controller doctor`: a fleet's risks by severity. It needs a kubeconfig, and no controller."""

import argparse
import sys
from collections.abc import Sequence
from datetime import UTC, datetime

from rich.console import Console
from rich.text import Text

from hcp_controller.cli import targets
from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.looking import one_look
from hcp_controller.cli.output import console, run_against_cluster
from hcp_controller.cli.problems import STYLES, age, grouped, where
from hcp_controller.cli.settings import add_flags
from hcp_controller.report.doctor import Diagnosis, by_kind, diagnose, reach
from hcp_controller.report.doctor_page import doctor_page
from hcp_controller.report.fleet import SOURCES, fleet_status
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.options import SurveyOptions

_MOST_CASES = 3  # of one kind


def add_arguments(parser: argparse.ArgumentParser) -> None:
    targets.add_namespace_flag(parser)
    targets.add_selector_flag(parser)
    parser.add_argument(
        "--fail-on",
        choices=[severity.value for severity in Severity],
        default=Severity.CRITICAL.value,
        help="Exit 1 for a finding of this severity or worse. Default: critical.",
    )
    parser.add_argument(
        "-o", "--output", choices=("table", "json", "html"), default="table", help="Default: table."
    )
    add_flags(parser, SurveyOptions)
    parser.epilog = "Exit status 1 means a finding at or above --fail-on, or no answer."


def run(args: argparse.Namespace) -> int:
    options = targets.read_selecting_options(args)

    async def work() -> int:
        async with one_look(options, SOURCES, Focus(args.namespace)) as fleet:
            now = datetime.now(UTC)
            status = await fleet_status(fleet, targets.read_target(None, args.namespace), now)
        if not status.clusters and (args.namespace or args.selector):  # a typo must not pass for health
            raise CommandError("no HostedCluster matches that namespace and selector")
        diagnosis = diagnose(status, Severity(args.fail_on), now)
        if args.output == "json":
            print(diagnosis.json_text())
        elif args.output == "html":
            sys.stdout.buffer.write(doctor_page(diagnosis).encode())
        else:
            print_diagnosis(diagnosis)
        return 0 if diagnosis.ok else 1

    return run_against_cluster(work)


def print_diagnosis(diagnosis: Diagnosis) -> None:
    out, kinds = console(), by_kind(diagnosis.findings)
    out.print(diagnosis.verdict, style=STYLES[kinds[0][0].severity] if kinds else "green")
    for kind in kinds:
        first = kind[0]
        out.print()
        out.print(
            Text.assemble((f"{first.severity} {first.code}", STYLES[first.severity]), f": {reach(kind)}")
        )
        _print_cases(out, kind, diagnosis.generated)


def _print_cases(out: Console, kind: Sequence[Problem], now: datetime) -> None:
    """Unwrapped, so that a remedy's command can be copied. A remedy that several share is given once."""
    cases = grouped(kind)
    shown = cases[:_MOST_CASES]
    for case, following in zip(shown, [*shown[1:], None], strict=True):
        first = case[0]
        place = f"{where(case)}: " if first.cluster else ""
        lasted = f" (for {duration})" if (duration := age(case, now)) else ""
        out.print(Text.assemble("  ", (place, "bold"), first.line, lasted), soft_wrap=True)
        if following is None or following[0].remedy != first.remedy:
            out.print(f"    Do: {first.remedy}", style="dim", soft_wrap=True)
    if rest := [each for case in cases[_MOST_CASES:] for each in case]:
        out.print(f"  Also: {reach(rest)}. -o json and -o html list them all.")
