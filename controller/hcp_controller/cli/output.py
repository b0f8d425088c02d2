"""What the commands that look at a cluster share: their flag for the output, and how they print and fail."""

import argparse
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import anyio
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Span, Text

from hcp_controller.cli.errors import CommandError
from hcp_controller.kube.errors import KubeError
from hcp_controller.runtime.errors import CannotRun, first_error
from hcp_controller.telemetry import logs
from hcp_controller.telemetry.terminal import visible
from hcp_controller.telemetry.wording import counted as counted


def add_output_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=("table", "json"), default="table", help="Default: table.")


def _shown(part: RenderableType) -> RenderableType:
    if not isinstance(part, Text) or (safe := visible(part.plain)) == part.plain:
        return part
    shown = part.copy()
    shown.plain = safe
    shown.spans = [
        Span(len(visible(part.plain[:start])), len(visible(part.plain[:end])), style)
        for start, end, style in part.spans
    ]
    return shown


class _Console(Console):
    """Every string and Text passes through one of these, however deeply it is nested."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(visible(text), **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        return super().render(_shown(renderable), options)


class _Table(Table):
    def add_row(self, *renderables: RenderableType | None, **options: Any) -> None:
        """Columns are measured before anything is rendered."""
        super().add_row(*(cell and _shown(cell) for cell in renderables), **options)


def console() -> Console:
    """Names and messages come from the cluster: no bracket in them is markup, and no character a command."""
    width = None if Console().is_terminal else 200
    return _Console(markup=False, highlight=False, emoji=False, width=width)


def say(line: str, *, stderr: bool = False) -> None:
    """In place of `print`, for a line that is not wrapped."""
    print(visible(line), file=sys.stderr if stderr else sys.stdout)


def table(*headings: str) -> Table:
    result = _Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        result.add_column(heading, overflow="fold")
    return result


def run_against_cluster(work: Callable[[], Awaitable[int]]) -> int:
    logs.configure("error", "console")
    try:
        return anyio.run(work)
    except* (CannotRun, KubeError, CommandError) as group:
        error = first_error(group)
        raise error if isinstance(error, CommandError) else CommandError(str(error)) from None
