"""What the commands that look at a cluster share: their flag for the output, and how they print and fail."""

import argparse
from collections.abc import Awaitable, Callable

import anyio
from rich.console import Console
from rich.table import Table

from hcp_controller.cli.errors import CommandError
from hcp_controller.kube.errors import KubeError
from hcp_controller.runtime.errors import CannotRun, first_error
from hcp_controller.telemetry import logs


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=("table", "json"), default="table", help="Default: table.")


def console() -> Console:
    """Names and messages come from the cluster, so brackets in them are not markup."""
    terminal = Console().is_terminal
    return Console(markup=False, highlight=False, emoji=False, width=None if terminal else 200)


def table(*headings: str) -> Table:
    result = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        result.add_column(heading, overflow="fold")
    return result


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def run_against_cluster(work: Callable[[], Awaitable[int]]) -> int:
    logs.configure("error", "console")
    try:
        return anyio.run(work)
    except* (CannotRun, KubeError, CommandError) as group:
        error = first_error(group)
        raise error if isinstance(error, CommandError) else CommandError(str(error)) from None
