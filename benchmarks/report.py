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


def plot(by_size: dict[int, Obj], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    sizes = sorted(by_size)
    figure, axes = pyplot.subplots(1, 3, figsize=(10, 3), layout="constrained")
    for each, field, title in zip(
        axes[:2], ("wall", "cpu"), ("Wall time per pool (ms)", "CPU per pool (ms)"), strict=True
    ):
        for job in ("cold start", "fan-out"):
            each.plot(
                sizes, [1000 * by_size[size][job][field] / size for size in sizes], marker="o", label=job
            )
        each.set_title(title)
    axes[2].plot(
        sizes, [by_size[size]["fan-out"]["peak_mib"] for size in sizes], marker="o", color="tab:green"
    )
    axes[2].set_title("Peak memory (MiB)")
    axes[0].legend(frameon=False)
    for each in axes:
        each.set(xlabel="NodePools", xticks=sizes, ylim=(0, 1.15 * each.get_ylim()[1]))
        each.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
