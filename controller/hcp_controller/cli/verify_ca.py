"""`hcp-controller verify-ca`: is every node known to trust the certificates in a file?"""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime

from hcp_controller.cli import targets
from hcp_controller.cli.check_bundle import certificates_in
from hcp_controller.cli.looking import one_look
from hcp_controller.cli.output import add_output_flag, console, counted, run_against_cluster, table
from hcp_controller.cli.settings import add_flags
from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.nodepool.sources import SOURCES
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input
from hcp_controller.report.verify import CAVerdict, verify_ca
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.trust.certificate import Certificate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="A PEM file, or a ConfigMap manifest; - is standard input."
    )
    targets.add_selector_flag(parser)
    parser.add_argument(
        "--bundle",
        choices=[input_.value for input_ in BUNDLES],
        help="Only the clusters that name this bundle, which must hold the certificates.",
    )
    add_output_flag(parser)
    add_flags(parser, SurveyOptions)
    parser.epilog = "Exit status 1 means that some node lacks a certificate or may, or that none was checked."


def run(args: argparse.Namespace) -> int:
    options, certificates = targets.read_selecting_options(args), certificates_in(args.file)

    async def work() -> int:
        async with one_look(options, SOURCES) as fleet:
            bundle = Input(args.bundle) if args.bundle else None
            verdict = await verify_ca(fleet, certificates, bundle, datetime.now(UTC))
        if args.output == "json":
            print(verdict.json_text())
        else:
            _print(verdict, certificates)
        return 0 if verdict.ok else 1

    return run_against_cluster(work)


def _print(verdict: CAVerdict, certificates: Sequence[Certificate]) -> None:
    out = console()
    what = "the certificate" if len(certificates) == 1 else f"all {len(certificates)} certificates"
    what += f": {summarise([each.name for each in certificates])}"
    checked = f"{counted(verdict.pools, 'pool')} in {counted(verdict.clusters, 'cluster')}"
    if verdict.ok:
        out.print(f"ok: every node of {checked} is known to trust {what}", style="green", soft_wrap=True)
    elif verdict.missing:
        rows = table("CLUSTER", "POOL", "WHY")
        for each in verdict.missing:
            rows.add_row(f"{each.namespace}/{each.cluster}", each.pool or "-", each.why)
        out.print(rows, "")
        out.print(
            f"failed: not every node of {checked} is known to trust {what}", style="red", soft_wrap=True
        )
    else:
        out.print("failed: no selected cluster names such a bundle, so nothing was checked", style="red")
