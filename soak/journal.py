"""What a run did and found."""

import json
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hcp_controller.kube.objects import Obj

_MOST_SHOWN = 20
_ORDER = "nothing raises an unforeseen exception"


class Finding(NamedTuple):
    promise: str
    subject: str
    detail: str


class Journal:
    def __init__(self, out: Path, seed: int) -> None:
        self.seed = seed
        self.folder = out / f"seed-{seed}-{time.strftime('%Y%m%d-%H%M%S')}"
        self.folder.mkdir(parents=True)
        self.steps = self.folder / "steps.log"
        self.findings: list[Finding] = []
        self._reported: set[tuple[str, str]] = set()
        self.figures: list[str] = []
        self.objects: Callable[[], list[Obj]] = list  # saved with each finding
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._began = time.monotonic()

    def note(self, text: str) -> None:
        """In UTC, as the controller's log is."""
        with self.steps.open("a") as log:
            print(time.strftime("%H:%M:%S", time.gmtime()), text, file=log)

    def count(self, group: str, kind: str, detail: str = "") -> None:
        self._counts[group][kind] += 1
        if detail:
            self.note(f"{group}: {kind}: {detail}")

    def broken(self, promise: str, subject: str, detail: str) -> None:
        """The run goes on. A promise is reported once for each subject, until `forget_subjects`."""
        if (promise, subject) in self._reported:
            return
        self._reported.add((promise, subject))
        self.findings.append(Finding(promise, subject, detail))
        number = len(self.findings)
        self.note(f"BROKEN ({number}) {promise}: {subject}: {detail}")
        if number <= _MOST_SHOWN:
            (self.folder / f"objects-{number}.json").write_text(json.dumps(self.objects(), indent=1))

    def forget_subjects(self) -> None:
        self._reported.clear()

    @contextmanager
    def surviving(self, work: str) -> Iterator[None]:
        """An exception, of a command or of the soak itself, is a finding and does not end the run."""
        try:
            yield
        except Exception as error:
            if (_ORDER, subject := f"{work}: {type(error).__name__}") not in self._reported:
                self.note(traceback.format_exc())
            self.broken(_ORDER, subject, str(error))

    def verdict(self) -> str:
        lines = [f"Seed {self.seed}, {(time.monotonic() - self._began) / 60:.1f} minutes"]
        for group, counts in sorted(self._counts.items()):
            kinds = ", ".join(f"{kind} {count}" for kind, count in sorted(counts.items()))
            lines.append(f"{group} ({counts.total()}): {kinds}")
        lines += self.figures
        if not self.findings:
            return "\n".join([*lines, "Every promise was kept."])
        for promise, subject, detail in self.findings[:_MOST_SHOWN]:
            lines.append(f"BROKEN: {promise}: {subject}: {detail}")
        lines.append(f"{len(self.findings)} findings with --seed {self.seed}. The step log is {self.steps}")
        return "\n".join(lines)
