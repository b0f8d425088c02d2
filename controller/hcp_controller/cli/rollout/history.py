"""`rollout history`: the record, for a terminal, a script, a spreadsheet or a browser."""

import argparse
import sys
from datetime import UTC, datetime

from hcp_controller.cli.output import console, table
from hcp_controller.cli.rollout.display import NO_ROLLOUTS
from hcp_controller.cli.rollout.flags import object_name
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.kube.objects import format_time
from hcp_controller.report.rollouts_history import History, RolloutRecord, rollout_record
from hcp_controller.report.rollouts_page import history_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", type=object_name, metavar="NAME", help="One FleetRollout. Without it: all."
    )
    parser.add_argument(
        "-o", "--output", choices=("table", "json", "csv", "html"), default="table", help="Default: table."
    )


async def run(rollouts: Rollouts, args: argparse.Namespace) -> int:
    objects = [await rollouts.get(args.name)] if args.name else await rollouts.all()
    now = datetime.now(UTC).replace(microsecond=0)
    history = History(generated=now, rollouts=[rollout_record(obj) for obj in objects])
    if args.output == "json":
        print(history.json_text())
    elif args.output == "csv":
        sys.stdout.buffer.write(history.csv_text().encode())
    elif args.output == "html":
        sys.stdout.buffer.write(history_page(history).encode())
    elif not history.rollouts:
        print(NO_ROLLOUTS)
    else:
        for rollout in history.rollouts:
            _print(rollout)
    return 0


def _print(rollout: RolloutRecord) -> None:
    out = console()
    out.print(
        f"{rollout.name} ({rollout.phase or 'Unknown'}): {rollout.change}", style="bold", soft_wrap=True
    )
    if rollout.notice:
        out.print(rollout.notice, style="yellow", soft_wrap=True)
    for each in rollout.certificates:
        out.print(f"{each.change} {each.fingerprint} {each.subject}", soft_wrap=True)
    pools = table("WAVE", "POOL", "OUTCOME", "START", "END", "UNDONE", "WHY")
    for pool in rollout.pools:
        times = (format_time(moment) if moment else "" for moment in (pool.start, pool.end, pool.undone))
        pools.add_row(pool.wave, pool.pool, pool.outcome, *times, pool.message or pool.reason)
    events = table("TIME", "EVENT", "DETAIL")
    for event in rollout.events:
        events.add_row(format_time(event.time), event.event, event.detail)
    for rows in (pools, events):
        if rows.row_count:
            out.print("", rows)
    out.print()
