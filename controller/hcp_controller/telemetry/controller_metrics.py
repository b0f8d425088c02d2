"""The `controller_runtime_*` metrics, with controller-runtime's names, labels and buckets."""

from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

Result = Literal["success", "error", "requeue", "requeue_after"]

_LABELS = ("controller",)
_BUCKET_MILLISECONDS = (
    *(5, 10, 25),
    *range(50, 500, 50),
    *range(500, 1_000, 100),
    *range(1_000, 2_000, 250),
    *range(2_000, 5_000, 500),
    *range(5_000, 10_000, 1_000),
    *range(10_000, 30_000, 5_000),
    *range(30_000, 60_001, 10_000),
)


class ControllerFamilies:
    """The metric families that all controllers share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *more_labels: str) -> Counter:
            return Counter(f"controller_runtime_{name}", text, (*_LABELS, *more_labels), registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"controller_runtime_{name}", text, _LABELS, registry=registry)

        self.total = counter("reconcile_total", "Finished passes, by result.", "result")
        self.errors = counter("reconcile_errors_total", "Passes that failed.")
        self.terminal = counter("terminal_reconcile_errors_total", "Failed passes that are not retried.")
        self.panics = counter("reconcile_panics_total", "Passes that raised an unforeseen exception.")
        self.timeouts = counter("reconcile_timeouts_total", "Passes that ran out of time.")
        self.active = gauge("active_workers", "Workers now in a pass.")
        self.workers = gauge("max_concurrent_reconciles", "Workers in all.")
        self.seconds = Histogram(
            "controller_runtime_reconcile_time_seconds",
            "Length of a pass.",
            _LABELS,
            buckets=[milliseconds / 1000 for milliseconds in _BUCKET_MILLISECONDS],
            registry=registry,
        )


class ControllerMetrics:
    """One controller's series. All start at zero, so that `rate()` sees the first failure."""

    def __init__(self, families: ControllerFamilies, name: str, workers: int) -> None:
        self._results = {result: families.total.labels(name, result) for result in get_args(Result)}
        self._errors = families.errors.labels(name)
        self._panics = families.panics.labels(name)
        for always_zero in (families.terminal, families.timeouts):  # dashboards expect them
            always_zero.labels(name)
        self._active = families.active.labels(name)
        self._seconds = families.seconds.labels(name)
        families.workers.labels(name).set(workers)

    def started(self) -> None:
        self._active.inc()

    def finished(self, result: Result, seconds: float, *, panic: bool = False) -> None:
        self._active.dec()
        self._results[result].inc()
        self._seconds.observe(seconds)
        if result == "error":
            self._errors.inc()
        if panic:
            self._panics.inc()
