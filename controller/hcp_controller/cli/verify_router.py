"""`hcp-controller verify-router`: does the router run with every Route, and did it start only once?"""

import argparse
import re
from typing import Any

from pydantic import create_model

from hcp_controller.cli.output import add_output_flag, console, run_against_cluster, table
from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.kube.client import Client
from hcp_controller.report.router import Pods, RouterVerdict, verify_router
from hcp_controller.runtime.leases import published_managed_service
from hcp_controller.runtime.options import ClusterOptions

_FLAGS = ("kubeconfig", "context", "managed_service")  # the other options have no bearing on a router


def _namespace(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError("expected a control plane's namespace, such as clusters-one")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("namespace", type=_namespace, metavar="NAMESPACE", help="The control plane's.")
    add_output_flag(parser)
    known = ClusterOptions.model_fields
    fields: dict[str, Any] = {name: (known[name].annotation, known[name]) for name in _FLAGS}
    add_flags(parser, create_model("RouterOptions", **fields))
    parser.epilog = (
        "Exit status 1 means no available pod, an unrendered Route, a second ReplicaSet or no answer."
    )


def run(args: argparse.Namespace) -> int:
    options = read_options(ClusterOptions, args)

    async def work() -> int:
        async with Client.connect(options.kubeconfig, options.context) as client:
            service = options.managed_service or await published_managed_service(client)
            verdict = await verify_router(client, args.namespace, service)
        if args.output == "json":
            print(verdict.json_text())
        else:
            _print(verdict)
        return 0 if verdict.ok else 1

    return run_against_cluster(work)


def _print(verdict: RouterVerdict) -> None:
    out = console()
    if not verdict.router_used:
        out.print(f"ok: the control plane in {verdict.namespace} uses no router", style="green")
        return
    if verdict.timeline:
        rows = table("TIME", "OBJECT", "WHAT")
        for moment in verdict.timeline:
            rows.add_row(moment.time, f"{moment.kind}/{moment.name}", moment.what)
        out.print(rows, "")
    for problem in verdict.problems:
        out.print(f"failed: {problem}", style="red", soft_wrap=True)
    if verdict.ok:
        summary = f"all {len(verdict.routes)} Routes are rendered, and there was never a second ReplicaSet"
        out.print(f"ok: {summary}", style="green")
        if not verdict.pods_wanted:
            out.print("warning: the router is scaled to 0 pods, so it serves none of them", style="yellow")
        elif verdict.pods_available < verdict.pods_wanted:
            out.print(f"warning: {Pods(verdict.pods_available, verdict.pods_wanted)}", style="yellow")
