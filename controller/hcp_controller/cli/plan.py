"""`hcp-controller plan`: which pools would roll if a file were applied."""

import argparse
from datetime import UTC, datetime

from rich.console import Console

from hcp_controller.cli.errors import UsageError
from hcp_controller.cli.files import decode_text, display_name, read_input
from hcp_controller.cli.output import add_output_flag, console, counted, run_against_cluster, table
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.kube.documents import DocumentError, load_objects
from hcp_controller.kube.objects import Obj
from hcp_controller.nodepool.sources import SOURCES
from hcp_controller.report.overlay import is_of_fleet, is_relevant, named, placed
from hcp_controller.report.preview import Plan, PlannedRollout, preview
from hcp_controller.report.rollout_plan import RolloutPlan, WavePlan
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import survey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f",
        "--filename",
        action="append",
        required=True,
        metavar="FILE",
        help="ConfigMaps, HostedClusters, NodePools, FleetRollouts and RolloutPolicies; - is standard input. "
        "May be repeated.",
    )
    parser.add_argument("-n", "--namespace", help="For the manifests that name none.")
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


def run(args: argparse.Namespace) -> int:
    options = read_options(SurveyOptions, args)
    objects = [obj for path in args.filename for obj in _read(path)]
    manifests = [placed(obj, args.namespace) for obj in objects if is_relevant(obj)]
    manifests += [named(obj) for obj in objects if is_of_fleet(obj)]
    skipped = sorted({obj["kind"] for obj in objects if not (is_relevant(obj) or is_of_fleet(obj))})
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
        orders = [*map(_order, plan.rollouts), *["held"] * len(plan.held)]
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
    for rollout in plan.fleet_rollouts:
        if rollout.waves:
            _print_rollout(out, rollout)
    for label, style, texts in (("warning", "yellow", plan.warnings), ("error", "red", plan.errors)):
        for text in texts:
            out.print(f"{label}: {text}", style=style, soft_wrap=True)
    out.print(_verdict(plan), style="bold", soft_wrap=True)


def _order(rollout: PlannedRollout) -> str:
    return "at once" if rollout.wave is None else f"wave {rollout.wave_name or rollout.wave}"


def _print_rollout(out: Console, plan: RolloutPlan) -> None:
    under = f"RolloutPolicy {plan.policy}" if plan.policy else "the pacing flags"
    out.print(f"FleetRollout {plan.name}, under {under}", style="bold", soft_wrap=True)
    rows = table("WAVE", "BATCH", "AFTER", "TAKES", "NODES", "POOLS", "WAITS FOR")
    for wave in plan.waves:
        for number, batch in enumerate(wave.batches, 1):
            rows.add_row(
                wave.name,
                str(number),
                _about(batch.start_seconds),
                _about(batch.seconds),
                str(batch.nodes),
                "\n".join(batch.pools),
                "\n".join(each.message for each in batch.waits),
            )
        if wave.soak_seconds or wave.checks:
            rows.add_row(wave.name, "soak", "", _about(wave.soak_seconds), "", "", _checks(wave))
        if wave.held:
            rows.add_row(wave.name, "held", "", "", "", "\n".join(wave.held), "")
    out.print(rows)
    for pools, words in ((plan.unchanged, "Already changed"), (plan.skipped, "Skipped")):
        if pools:
            out.print(f"{words}: {counted(len(pools), 'pool')}.")
    out.print(_duration(plan) + "\n", soft_wrap=True)


def _checks(wave: WavePlan) -> str:
    return "\n".join(f"check {name}" for name in wave.checks)


def _duration(plan: RolloutPlan) -> str:
    if plan.seconds is None:
        return f"It would get no further: {plan.stops_at}."
    people = ", plus the time that it waits for people" if plan.needs_people else ""
    guess = f"This is a guess: {plan.guess}." if plan.guess else "This goes by earlier rollouts."
    return f"It would take about {_about(plan.seconds)}{people}. {guess}"


def _about(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    return "".join(
        f"{amount}{unit}" for amount, unit in ((days, "d"), (hours, "h"), (minutes, "m")) if amount
    )


def _verdict(plan: Plan) -> str:
    if plan.errors:
        return f"The check failed with {counted(len(plan.errors), 'error')}."
    waves = [wave for rollout in plan.fleet_rollouts for wave in rollout.waves]
    rolling = len(plan.rollouts) + sum(len(batch.pools) for wave in waves for batch in wave.batches)
    holding = len(plan.held) + sum(len(wave.held) for wave in waves)
    pools = f"{counted(rolling, 'pool')} with {counted(plan.nodes, 'node')}"
    held = f" {counted(holding, 'pool')} would be held." if holding else ""
    return f"{pools if rolling else 'No pool'} would roll.{held}"
