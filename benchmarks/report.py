"""Prints results as Markdown, and plots cost against fleet size."""

from collections.abc import Iterator
from pathlib import Path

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
            yield "| " + " | ".join((who, job, *(f"{figures[column]:,}" for column in _COLUMNS))) + " |"
    yield ""
    for who, job, figures in jobs:
        if "wall" not in figures:
            yield f"- {who}, {job}: " + ", ".join(f"{name} {value}" for name, value in figures.items())


def plot(results: Obj, sizes: list[int], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for who, style in (("controller", "-o"), ("floor", ":.")):
        runs = {size: results[name] for size in sizes if (name := f"{who}, {size} pools") in results}
        for each, field in zip(axes, ("wall", "cpu"), strict=False):
            for job, colour in (("cold start", "tab:blue"), ("fan-out", "tab:orange")):
                costs = [1000 * run[job][field] / size for size, run in runs.items()]
                each.plot(list(runs), costs, style, color=colour, label=f"{who}, {job}")
    peaks = [results[f"controller, {size} pools"]["fan-out"]["peak_mib"] for size in sizes]
    axes[2].plot(sizes, peaks, "-o", color="tab:green")
    axes[0].legend(frameon=False, fontsize="small")
    titles = ("Wall time per pool (ms)", "CPU per pool (ms)", "The controller's peak memory (MiB)")
    for each, title in zip(axes, titles, strict=True):
        each.set(title=title, xlabel="NodePools", xticks=sizes, ylim=(0, 1.15 * each.get_ylim()[1]))
        each.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
