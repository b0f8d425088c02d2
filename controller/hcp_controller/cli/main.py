"""Picks the command. Only that command's module is imported, so the controller carries no demo."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from types import ModuleType

from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.thrift import exit_without_collection, import_structlog_alone, without_collection
from hcp_controller.telemetry.terminal import visible

COMMANDS = {
    "run": "Run the controller.",
    "demo": "Watch the controller work on an embedded API server.",
    "status": "Show what is wrong or under way, and how far each trust bundle has come.",
    "why": "Follow what is wrong with a cluster or a pool to its cause, and say what to do.",
    "doctor": "List a fleet's risks by severity. It needs no installed controller.",
    "plan": "Show which pools would roll if a file were applied, and why.",
    "rollout": "Start, watch, gate and undo a change to many clusters, and show its record.",
    "verify-ca": "Check that every node is known to trust the certificates in a file.",
    "verify-router": "Check that a router serves every Route, and that it started only once.",
    "check-bundle": "Say whether a PEM file or ConfigMap manifest is usable, and give its fingerprint.",
}


def _load(command: str) -> ModuleType:
    exit_without_collection()
    with without_collection():
        import_structlog_alone()
        return importlib.import_module(f"hcp_controller.cli.{command.replace('-', '_')}")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="hcp-controller", description="A controller for fleets of HyperShift hosted clusters."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('hcp-controller')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            module = _load(name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except CommandError as error:
        print(visible(f"hcp-controller: {error}"), file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; without this Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
