"""Holds the results against the targets. A row whose job was not run, or failed, says so."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.bench import OURS, RELEASED
from benchmarks.manage import COLD_START, FAN_OUT
from hcp_controller.kube.objects import Obj

SMALL_FLEET = 10
_TOLERANCE = 1.1
_RESTART = "assist restart"
# The figures in which every job is compared with the release's. A job has one of the first two.
_COMPARED = {"wall": "Time", "median_ms": "Time", "cpu": "CPU", "peak_mib": "Memory", "writes": "Writes"}

Rows = dict[str, tuple[float, Callable[[], float]]]


def _ratio(ours: float, theirs: float) -> float:
    if theirs == 0:
        return math.inf if ours else 1
    return ours / theirs


def _verdict(value: float, limit: float) -> str:
    return "met" if value <= limit else "**missed**"


@dataclass(frozen=True)
class Targets:
    results: Obj
    pools: int
    slot_pools: int
    sizes: list[int]

    def tables(self) -> Iterator[str]:
        """In Markdown, each followed by an empty line."""
        yield from self._table("Target", self._named())
        yield from self._against_the_release()
        yield from self._table("Further target, in `manage`", self._further())

    def _named(self) -> Rows:
        ours, over, release = self._ours, self._over, RELEASED.name
        measured: Rows = {
            "`assist` restart, writes": (0, partial(ours, _RESTART, "writes")),
            f"`assist` restart, CPU over {release}'s": (0.5, partial(over, release, _RESTART, "cpu")),
            "`assist` restart, MiB": (112, partial(ours, _RESTART, "peak_mib")),
            "`manage` fan-out, time over the floor's": (1.15, partial(over, "floor", FAN_OUT, "wall")),
            f"`manage` fan-out, CPU over {release}'s": (0.7, partial(over, release, FAN_OUT, "cpu")),
            "`manage` fan-out, writes a pool": (7, lambda: ours(FAN_OUT, "writes") / self.pools),
            "`manage` fan-out, MiB": (128, partial(ours, FAN_OUT, "peak_mib")),
            f"`status NAME`, time over that at {SMALL_FLEET} pools": (
                1.5,
                partial(self._slower, "status NAME"),
            ),
            f"`why NAME`, time over that at {SMALL_FLEET} pools": (1.5, partial(self._slower, "why NAME")),
            f"`status`, time over {release}'s": (0.5, partial(over, release, "status", "wall")),
            f"`doctor`, time over {release}'s `status`": (0.5, self._doctor),
            "`status`, share of its time with a blank terminal": (0.5, partial(self._blank, "status")),
            "`doctor`, the same": (0.5, partial(self._blank, "doctor")),
            f"Free slot to next edit at {self.slot_pools:,} pools, in bare writes": (3, self._slot),
        }
        return measured | self._simulated()

    def _simulated(self) -> Rows:
        def worst(ending: str) -> float:
            figures = self.results["scheduler"]["simulated"]
            found = [float(value) for name, value in figures.items() if name.endswith(ending)]
            if not found:
                raise KeyError(ending)
            return max(found)

        return {
            "Simulated rollout, time over the lower bound": (1.05, partial(worst, "over_bound")),
            "Simulated scheduler, CPU a pool at 50,000 pools over 5,000": (1.2, partial(worst, "_growth")),
        }

    def _further(self) -> Rows:
        ours, floor, restart = self._ours, partial(self._over, "floor"), "manage restart"
        return {
            "Cold start, time over the floor's": (1.25, partial(floor, COLD_START, "wall")),
            "Cold start, writes a pool": (6, lambda: ours(COLD_START, "writes") / self.pools),
            "Fan-out, CPU over the floor's": (3, partial(floor, FAN_OUT, "cpu")),
            "Refused writes": (0, lambda: ours(COLD_START, "refused") + ours(FAN_OUT, "refused")),
            "One edit, time over the floor's": (2, partial(floor, "manage one edit", "median_ms")),
            "Hand-over, seconds": (3, lambda: ours("manage hand-over", "worst_ms") / 1000),
            "Restart, writes": (0, partial(ours, restart, "writes")),
            "Restart, CPU over cold start's": (1 / 3, lambda: ours(restart, "cpu") / ours(COLD_START, "cpu")),
            "Rest, writes": (0, partial(ours, "manage rest", "writes")),
            "Rest, percent of a core": (
                0.5,
                lambda: 100 * ours("manage rest", "cpu") / ours("manage rest", "wall"),
            ),
            "MiB more with clutter": (
                10,
                lambda: ours(f"{restart} with clutter", "peak_mib") - ours(restart, "peak_mib"),
            ),
            "Cold start, time a pool, largest fleet over smallest": (
                1,
                partial(self._growth, COLD_START, "wall"),
            ),
            "Fan-out, the same": (1, partial(self._growth, FAN_OUT, "wall")),
            "Memory, the same": (1, partial(self._growth, FAN_OUT, "peak_mib")),
        }

    def _against_the_release(self) -> Iterator[str]:
        headings = list(dict.fromkeys(_COMPARED.values()))
        yield f"| Over {RELEASED.name}'s, at most {_TOLERANCE} | {' | '.join(headings)} | |"
        yield "|---|" + "--:|" * len(headings) + "---|"
        for who, jobs in self.results.items():
            name, _, fleet = who.partition(", ")
            theirs = self.results.get(f"{RELEASED.name}, {fleet}", {}) if name == OURS.name else {}
            for job in (job for job in jobs if job in theirs):
                ratios = {
                    heading: _ratio(jobs[job][field], theirs[job][field])
                    for field, heading in _COMPARED.items()
                    if field in jobs[job] and field in theirs[job]
                }
                cells = (f"{ratios[heading]:.2f}" if heading in ratios else "" for heading in headings)
                verdict = _verdict(max(ratios.values()), _TOLERANCE) if ratios else "not measured"
                title = job if fleet == f"{self.pools} pools" else f"{job}, {fleet}"
                yield f"| {title} | {' | '.join(cells)} | {verdict} |"
        yield ""

    @staticmethod
    def _table(title: str, rows: Rows) -> Iterator[str]:
        yield f"| {title} | Measured | At most | |"
        yield "|---|--:|--:|---|"
        for name, (limit, measure) in rows.items():
            try:
                value = measure()
            except KeyError:
                yield f"| {name} | | {round(limit, 2):g} | not measured |"
            else:
                yield f"| {name} | {round(value, 2):g} | {round(limit, 2):g} | {_verdict(value, limit)} |"
        yield ""

    def _figure(self, who: str, pools: int, job: str, field: str) -> float:
        return float(self.results[f"{who}, {pools} pools"][job][field])

    def _ours(self, job: str, field: str) -> float:
        return self._figure(OURS.name, self.pools, job, field)

    def _over(self, who: str, job: str, field: str) -> float:
        return _ratio(self._ours(job, field), self._figure(who, self.pools, job, field))

    def _slower(self, job: str) -> float:
        return self._ours(job, "wall") / self._figure(OURS.name, SMALL_FLEET, job, "wall")

    def _doctor(self) -> float:
        return self._ours("doctor", "wall") / self._figure(RELEASED.name, self.pools, "status", "wall")

    def _blank(self, command: str) -> float:
        return self._ours(f"{command} on a terminal", "first_output_s") / self._ours(command, "wall")

    def _slot(self) -> float:
        median = partial(self._figure, OURS.name, self.slot_pools, field="median_ms")
        return median("slot to edit") / median("one bare write")

    def _growth(self, job: str, field: str) -> float:
        if len(self.sizes) < 2:
            raise KeyError("one size")
        least, most = self.sizes[0], self.sizes[-1]
        each = {size: self._figure(OURS.name, size, job, field) / size for size in (least, most)}
        return each[most] / each[least]
