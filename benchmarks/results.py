"""Saves each job's figures as soon as it has them, and lets the run go on after a failure."""

import json
import sys
import time
import traceback
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

import anyio

from hcp_controller.kube.objects import Obj

_LONGEST_JOB = 600


class Results:
    def __init__(self, path: Path, *, update: bool) -> None:
        self._path, self._began = path, time.monotonic()
        self.figures: Obj = json.loads(path.read_text()) if update and path.exists() else {}
        self.failures: list[str] = []

    def keep(self, who: str, job: str, figures: Obj) -> None:
        self.figures.setdefault(who, {})[job] = figures
        self._path.write_text(json.dumps(self.figures, indent=2))
        self._say(f"{who}, {job}: {json.dumps(figures)}")

    def fail(self, what: str, why: str) -> None:
        self.failures.append(f"{what}: {why}")
        self._say(f"{what} FAILED: {why}")

    def _say(self, text: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._began), 60)
        print(f"[{minutes}:{seconds:02}] {text}", file=sys.stderr, flush=True)


def explain(error: Exception) -> str:
    """Prints the traceback, and returns one line."""
    traceback.print_exception(error)
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return " ".join(f"{type(error).__name__}: {error}".split())


@dataclass(frozen=True)
class Sheet:
    """The results of one contender on one fleet."""

    results: Results
    who: str

    async def job(self, name: str, measuring: Awaitable[Obj]) -> bool:
        """Whether it succeeded."""
        try:
            with anyio.fail_after(_LONGEST_JOB):
                figures = await measuring
        except Exception as error:
            figures = {"failed": explain(error)}
            self.results.fail(f"{self.who}, {name}", figures["failed"])
        self.results.keep(self.who, name, figures)
        return "failed" not in figures
