"""A plan, for a terminal or a CI log."""

from collections.abc import Iterator

from rich.console import Console

from hcp_controller.cli.output import console, counted, table
from hcp_controller.report.planning.model import NewObject, Plan, PlannedRollout
from hcp_controller.report.rollout_plan import RolloutPlan, WavePlan
from hcp_controller.trust.subjects import Subjects


def print_plan(plan: Plan, *, strict: bool) -> None:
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
    for line in (*dict.fromkeys(_certificates(plan)), *map(_creation, plan.creates)):
        out.print(line, soft_wrap=True)
    for rollout in plan.fleet_rollouts:
        if rollout.waves:
            _print_rollout(out, rollout)
    for label, style, texts in (
        ("note", None, plan.notes),
        ("warning", "yellow", plan.warnings),
        ("error", "red", plan.errors),
    ):
        for text in texts:
            out.print(f"{label}: {text}", style=style, soft_wrap=True)
    out.print(_verdict(plan), style="bold", soft_wrap=True)
    if strict and plan.warnings and not plan.errors:
        failure = f"The check failed under --strict, with {counted(len(plan.warnings), 'warning')}."
        out.print(failure, style="bold red", soft_wrap=True)


def _certificates(plan: Plan) -> Iterator[str]:
    subjects = Subjects()
    for rollout in (*plan.rollouts, *plan.held):
        for each in (*rollout.certificates_added, *rollout.certificates_removed):
            subjects.add(each.fingerprint[:16], each.subject)
        if rollout.certificates:
            yield subjects.put_into(rollout.certificates)


def _creation(new: NewObject) -> str:
    name = f"{new.namespace}/{new.name}" if new.namespace else new.name
    nodes = "" if new.nodes is None else f", with {counted(new.nodes, 'node')}"
    return f"would create {new.kind} {name}{nodes}"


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
    if not plan.may_roll:
        return f"{pools if rolling else 'No pool'} would roll.{held}"
    sure = f"{pools} would roll. " if rolling else ""
    return f"{sure}{counted(len(plan.may_roll), 'other pool' if rolling else 'pool')} may roll.{held}"
