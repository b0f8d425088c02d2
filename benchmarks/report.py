"""Prints results as Markdown, and plots cost against fleet size."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import OURS
from hcp_controller.kube.objects import Obj

_COLUMNS = ("wall", "cpu", "server_cpu", "peak_mib", "reads", "writes", "refused", "events", "leases")
_HEADINGS = (
    "Wall s",
    "CPU s",
    "Server CPU s",
    "Peak MiB",
    "Reads",
    "Writes",
    "Refused",
    "Events",
    "Lease writes",
)


def markdown(results: Obj) -> Iterator[str]:
    yield "| " + " | ".join(("Who", "Job", *_HEADINGS)) + " |"
    yield "|---|---|" + "--:|" * len(_HEADINGS)
    jobs = [(who, job, figures) for who, each in results.items() for job, figures in each.items()]
    for who, job, figures in jobs:
        if "wall" in figures:
            yield (
                "| "
                + " | ".join((who, job, *(f"{round(figures[column], 2):,}" for column in _COLUMNS)))
                + " |"
            )
    yield ""
    for who, job, figures in jobs:
        if "wall" not in figures:
            yield f"- {who}, {job}: " + _listed(figures)


def _listed(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_listed(each)}" for name, each in value.items())
    return str(round(value, 2) if isinstance(value, float) else value)


def plot(results: Obj, sizes: list[int], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for who, style in ((OURS.name, "-o"), ("floor", ":.")):
        sheets = {size: results.get(f"{who}, {size} pools", {}) for size in sizes}
        runs = {size: run for size, run in sheets.items() if "wall" in run.get("manage fan-out", {})}
        for each, field in zip(axes, ("wall", "cpu"), strict=False):
            for job, colour in (("manage cold start", "tab:blue"), ("manage fan-out", "tab:orange")):
                costs = [1000 * run[job][field] / size for size, run in runs.items()]
                each.plot(list(runs), costs, style, color=colour, label=f"{who}, {job}")
        if who != "floor":
            peaks = [run["manage fan-out"]["peak_mib"] for run in runs.values()]
            axes[2].plot(list(runs), peaks, style, color="tab:green")
    axes[0].legend(frameon=False, fontsize="small")
    titles = ("Wall time per pool (ms)", "CPU per pool (ms)", "Peak memory (MiB)")
    for each, title in zip(axes, titles, strict=True):
        each.set(title=title, xlabel="NodePools", xticks=sizes, ylim=(0, 1.15 * each.get_ylim()[1]))
        each.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
