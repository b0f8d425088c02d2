"""One look at a fleet, for a command that then prints its answer and ends."""

import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager

from hcp_controller.cli.thrift import without_collection
from hcp_controller.kube.source import Source
from hcp_controller.runtime.focus import Focus
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import Survey, survey

_ERASE = "\r\x1b[2K"
_SECONDS_BETWEEN_LINES = 0.1


@asynccontextmanager
async def one_look(
    options: SurveyOptions, sources: Iterable[Source], focus: Focus | None = None
) -> AsyncIterator[Survey]:
    every_pool = not focus and not options.cluster_selector
    with without_collection(), _progress_line() as show:
        async with survey(options, sources, focus=focus, every_pool=every_pool, on_progress=show) as fleet:
            yield fleet


@contextmanager
def _progress_line() -> Iterator[Callable[[str], None]]:
    """It is gone when the block ends, and a pipe gets none."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    due = 0.0

    def show(text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(f"{_ERASE}{text}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(_ERASE, end="", file=sys.stderr, flush=True)
