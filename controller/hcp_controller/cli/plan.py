"""`hcp-controller plan`: which pools would roll if some files were applied."""

import argparse
from datetime import UTC, datetime

from hcp_controller.cli.manifests import read_manifests
from hcp_controller.cli.output import add_output_flag, run_against_cluster
from hcp_controller.cli.plan_text import print_plan
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.nodepool.sources import SOURCES
from hcp_controller.report.preview import preview
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f",
        "--filename",
        action="extend",
        nargs="+",
        required=True,
        metavar="PATH",
        help="Files or directories with ConfigMaps, HostedClusters, NodePools, FleetRollouts and "
        "RolloutPolicies; - is standard input. May be repeated.",
    )
    parser.add_argument("-R", "--recursive", action="store_true", help="Read subdirectories too.")
    parser.add_argument("-n", "--namespace", help="For the manifests that name none.")
    parser.add_argument("--strict", action="store_true", help="Exit 1 on any warning, as on an error.")
    parser.add_argument(
        "--ignore-kind",
        action="append",
        default=[],
        metavar="KIND",
        help="Do not warn that objects of this kind are not looked at. May be repeated.",
    )
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


def run(args: argparse.Namespace) -> int:
    options = read_options(SurveyOptions, args)
    given = read_manifests(args.filename, args.namespace, args.ignore_kind, recursive=args.recursive)

    async def work() -> int:
        async with survey(options, SOURCES) as fleet:
            plan = await preview(fleet, given.manifests, datetime.now(UTC), given.namespaces)
        plan.warnings.extend(given.warnings)
        plan.notes.extend(given.notes)
        if args.output == "json":
            print(plan.json_text())
        else:
            print_plan(plan, strict=args.strict)
        return 1 if plan.errors or (args.strict and plan.warnings) else 0

    return run_against_cluster(work)
