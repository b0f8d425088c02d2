"""`hcp-controller plan`: which pools would roll if a file were applied."""

import argparse
from datetime import UTC, datetime

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.files import decode_text, display_name, read_input
from hcp_controller.cli.output import add_output_flag, console, counted, run_against_cluster, table
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.kube.documents import DocumentError, load_objects
from hcp_controller.kube.objects import Obj
from hcp_controller.nodepool.sources import SOURCES
from hcp_controller.report.overlay import is_relevant, placed
from hcp_controller.report.preview import Plan, preview
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f",
        "--filename",
        action="append",
        required=True,
        metavar="FILE",
        help="ConfigMaps, HostedClusters and NodePools; - is standard input. May be repeated.",
    )
    parser.add_argument("-n", "--namespace", help="For the manifests that name none.")
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


def run(args: argparse.Namespace) -> int:
    options = read_options(SurveyOptions, args)
    objects = [obj for path in args.filename for obj in _read(path)]
    manifests = [placed(obj, args.namespace) for obj in objects if is_relevant(obj)]
    skipped = sorted({obj["kind"] for obj in objects if not is_relevant(obj)})
    if not objects:
        raise UsageError("the input holds no manifest")

    async def work() -> int:
        async with survey(options, SOURCES) as fleet:
            plan = await preview(fleet, manifests, datetime.now(UTC))
        if skipped:
            plan.warnings.append(f"not looked at: objects of kind {', '.join(skipped)}")
        if args.output == "json":
            print(plan.json_text())
        else:
            _print(plan)
        return 1 if plan.errors else 0

    return run_against_cluster(work)


def _read(path: str) -> list[Obj]:
    try:
        return load_objects(decode_text(read_input(path)))
    except DocumentError as error:
        raise UsageError(f"{display_name(path)}: {error}") from error


def _print(plan: Plan) -> None:
    out = console()
    if plan.rollouts or plan.held:
        rows = table("ORDER", "POOL", "NODES", "WHY", "WAITS FOR")
        orders = [
            *("at once" if each.wave is None else f"wave {each.wave}" for each in plan.rollouts),
            *["held"] * len(plan.held),
        ]
        for order, each in zip(orders, (*plan.rollouts, *plan.held), strict=True):
            rows.add_row(
                order,
                f"{each.namespace}/{each.name}",
                str(each.nodes),
                ", ".join(each.reasons),
                each.waits_for,
            )
        out.print(rows, "")
    for change in dict.fromkeys(
        each.certificates for each in (*plan.rollouts, *plan.held) if each.certificates
    ):
        out.print(change, soft_wrap=True)
    for label, style, texts in (("warning", "yellow", plan.warnings), ("error", "red", plan.errors)):
        for text in texts:
            out.print(f"{label}: {text}", style=style, soft_wrap=True)
    out.print(_verdict(plan), style="bold", soft_wrap=True)


def _verdict(plan: Plan) -> str:
    if plan.errors:
        return f"The check failed with {counted(len(plan.errors), 'error')}."
    pools = f"{counted(len(plan.rollouts), 'pool')} with {counted(plan.nodes, 'node')}"
    held = f" {counted(len(plan.held), 'pool')} would be held." if plan.held else ""
    return f"{pools if plan.rollouts else 'No pool'} would roll.{held}"
