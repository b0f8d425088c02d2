"""`hcp-controller status`: what each cluster is waiting for, and how far each bundle has come."""

import argparse
import sys
from collections.abc import AsyncIterator
from datetime import UTC, datetime

import anyio
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar

from hcp_controller.cli.output import add_output_flag, console, run_against_cluster, table
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.kube.objects import Key
from hcp_controller.report.fleet import SOURCES, FleetStatus, fleet_status
from hcp_controller.report.rotation import ONE_CERTIFICATE, BundleStatus
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import Survey, survey

_REFRESH_SECONDS = 1.0
_NO_CONTACT = "No contact with the API server; still trying."


def _cluster(text: str) -> Key:
    namespace, _, name = text.partition("/")
    if not namespace or not name or "/" in name:
        raise argparse.ArgumentTypeError("expected NAMESPACE/CLUSTER")
    return Key(namespace, name)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cluster",
        nargs="?",
        type=_cluster,
        metavar="NAMESPACE/CLUSTER",
        help="One cluster, with all its pools.",
    )
    parser.add_argument(
        "-w", "--watch", action="store_true", help="Keep it current until Ctrl-C. In JSON, one line a change."
    )
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)


def run(args: argparse.Namespace) -> int:
    options = read_options(SurveyOptions, args)

    async def work() -> int:
        async with survey(options, SOURCES, follow=args.watch) as fleet:
            if args.watch:
                await _watch(fleet, args)
            status = await fleet_status(fleet, args.cluster, datetime.now(UTC))
        if args.output == "json":
            print(status.json_text())
        else:
            console().print(_render(status, every_pool=args.cluster is not None))
        return 0

    return run_against_cluster(work)


async def _changes(fleet: Survey, only: Key | None) -> AsyncIterator[FleetStatus | None]:
    """None while the server is out of reach: an old "may go" must not pass for the present one."""
    shown: list[FleetStatus | None] = []
    while True:
        status = await fleet_status(fleet, only, datetime.now(UTC)) if await fleet.in_contact() else None
        if shown != [status]:
            shown = [status]
            yield status
        await anyio.sleep(_REFRESH_SECONDS)


async def _watch(fleet: Survey, args: argparse.Namespace) -> None:
    out, every_pool = console(), args.cluster is not None
    if out.is_terminal and args.output == "table":
        with Live(console=out, auto_refresh=False) as live:
            async for status in _changes(fleet, args.cluster):
                live.update(_render(status, every_pool=every_pool) if status else _NO_CONTACT, refresh=True)
    async for status in _changes(fleet, args.cluster):
        if status is None:
            print(_NO_CONTACT, file=sys.stderr)
        elif args.output == "json":
            print(status.json_text(indent=None), flush=True)
        else:
            out.print(_render(status, every_pool=every_pool), "")


def _render(status: FleetStatus, *, every_pool: bool) -> RenderableType:
    if not status.clusters:
        return "There are no HostedClusters."
    # Progress goes first: a live display shows only as much as fits the screen.
    bundles = table("BUNDLE", "PROGRESS", "POOLS", "BY VERSION", "OLD CA")
    for bundle in status.bundles:
        bundles.add_row(f"{bundle.namespace}/{bundle.name}", *_progress(bundle))
    clusters = table("CLUSTER", "SETTLED", "WAITING FOR")
    pools = table("POOL", "WAVE", "PHASE", "WAITING FOR")
    for cluster in status.clusters:
        settled = sum(pool.phase == "Settled" for pool in cluster.pools)
        clusters.add_row(
            f"{cluster.namespace}/{cluster.name}",
            f"{settled}/{len(cluster.pools)}",
            cluster.waiting_for or "nothing",
        )
        for pool in cluster.pools:
            if every_pool or pool.phase not in ("Settled", "Waiting"):
                wave = "" if pool.wave is None else str(pool.wave)
                pools.add_row(f"{cluster.namespace}/{pool.name}", wave, pool.phase, pool.waiting_for)
    filled = [part for rows in (bundles, clusters, pools) if rows.row_count for part in ("", rows)]
    return Group(*filled[1:])


def _progress(bundle: BundleStatus) -> list[RenderableType]:
    total = sum(version.pools for version in bundle.versions)
    done = sum(version.pools for version in bundle.versions if version.current)
    versions = ", ".join(
        f"{each.pools} on {'current' if each.current else each.fingerprint[:8]}" for each in bundle.versions
    )
    verdict = {"": "may go", ONE_CERTIFICATE: "none"}.get(bundle.why_not, f"must stay: {bundle.why_not}")
    return [
        ProgressBar(total=total or 1, completed=done if total else 1, width=20),
        f"{done}/{total}",
        versions,
        verdict,
    ]
