"""Holds the results against the targets."""

from collections.abc import Callable, Iterator

from hcp_controller.kube.objects import Obj


def targets(results: Obj, pools: int, sizes: list[int]) -> Iterator[str]:
    """A Markdown table. A row whose job was not run is left out."""

    def ours(job: str, field: str, size: int = pools) -> float:
        return float(results[f"controller, {size} pools"][job][field])

    def against(who: str, job: str, field: str) -> float:
        return ours(job, field) / float(results[f"{who}, {pools} pools"][job][field])

    def growth(job: str, field: str) -> float:
        least, most = min([pools, *sizes]), max([pools, *sizes])
        if least == most:
            raise KeyError("one size")
        return ours(job, field, most) / most / (ours(job, field, least) / least)

    jobs = ("cold start", "fan-out")
    rows: dict[str, tuple[float, Callable[[], float]]] = {
        "Cold start, wall time over the floor's": (1.25, lambda: against("floor", "cold start", "wall")),
        "Fan-out, wall time over the floor's": (1.25, lambda: against("floor", "fan-out", "wall")),
        "Fan-out, CPU over the floor's": (3, lambda: against("floor", "fan-out", "cpu")),
        "Fan-out, CPU over kopf's": (1 / 3, lambda: against("kopf", "fan-out", "cpu")),
        "Cold start, writes for each pool": (6, lambda: ours("cold start", "writes") / pools),
        "Fan-out, writes for each pool": (7, lambda: ours("fan-out", "writes") / pools),
        "Refused writes": (0, lambda: sum(ours(job, "refused") for job in jobs)),
        "One edit, latency over the floor's": (2, lambda: against("floor", "one edit", "median_ms")),
        "Hand-over, worst in seconds": (3, lambda: ours("hand-over", "worst_ms") / 1000),
        "Restart, writes": (0, lambda: ours("restart", "writes")),
        "Restart, CPU over cold start's": (1 / 3, lambda: ours("restart", "cpu") / ours("cold start", "cpu")),
        "Rest, writes": (0, lambda: ours("rest", "writes")),
        "Rest, percent of a core": (0.5, lambda: 100 * ours("rest", "cpu") / ours("rest", "wall")),
        "Peak memory in MiB": (128, lambda: max(ours(job, "peak_mib") for job in (*jobs, "restart"))),
        "MiB more with clutter": (
            10,
            lambda: ours("restart with clutter", "peak_mib") - ours("restart", "peak_mib"),
        ),
        "Cold start, wall time for each pool, largest fleet over smallest": (
            1,
            lambda: growth("cold start", "wall"),
        ),
        "Fan-out, the same": (1, lambda: growth("fan-out", "wall")),
        "Memory, the same": (1, lambda: growth("fan-out", "peak_mib")),
    }
    yield "| | Measured | Target, at most | |"
    yield "|---|--:|--:|---|"
    for name, (limit, measure) in rows.items():
        try:
            value = measure()
        except KeyError:
            continue
        verdict = "met" if value <= limit else "**missed**"
        yield f"| {name} | {round(value, 2):g} | {round(limit, 2):g} | {verdict} |"
