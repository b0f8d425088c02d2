"""`hcp-controller run`: the controller itself."""

import argparse
import signal
import sys

import anyio
import structlog

from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.cli.thrift import without_collection
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.tuning import tune_process
from hcp_controller.telemetry import logs

log = structlog.get_logger()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, Options)


def run(args: argparse.Namespace) -> int:
    options = read_options(Options, args)
    logs.configure(options.log_level, options.log_format)
    # Until the manager takes over. A container's first process ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with without_collection():
        from hcp_controller.runtime import manager  # slow to import; --help or a bad flag needs none of it

    tune_process()
    status = 0
    try:
        anyio.run(manager.run, options)
    except* CannotRun as group:
        log.error("cannot run", error=str(group.exceptions[0]))
        status = 1
    return status
