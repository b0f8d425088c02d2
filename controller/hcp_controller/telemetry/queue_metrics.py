"""The `workqueue_*` metrics, with controller-runtime's names, labels and buckets."""

from collections.abc import Callable, Hashable
from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_LABELS = ("name", "controller")
_BUCKETS = tuple(float(f"1e{power}") for power in range(-8, 4))


class QueueFamilies:
    """The metric families that all queues share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.depth = Gauge(
            "workqueue_depth", "Keys waiting for a worker.", (*_LABELS, "priority"), registry=registry
        )
        self.adds = Counter("workqueue_adds_total", "Keys that began to wait.", _LABELS, registry=registry)
        self.retries = Counter("workqueue_retries_total", "Adds with a delay.", _LABELS, registry=registry)
        self.waited = Histogram(
            "workqueue_queue_duration_seconds",
            "Time a key waited for a worker.",
            _LABELS,
            buckets=_BUCKETS,
            registry=registry,
        )
        self.worked = Histogram(
            "workqueue_work_duration_seconds",
            "Time a worker held a key.",
            _LABELS,
            buckets=_BUCKETS,
            registry=registry,
        )
        self.unfinished = Gauge(
            "workqueue_unfinished_work_seconds",
            "Time spent so far on all keys now in work.",
            _LABELS,
            registry=registry,
        )
        self.longest = Gauge(
            "workqueue_longest_running_processor_seconds",
            "Time spent so far on the oldest key now in work.",
            _LABELS,
            registry=registry,
        )


class QueueMetrics:
    """A `QueueObserver` for one queue."""

    def __init__(self, families: QueueFamilies, name: str, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._started_at: dict[Hashable, float] = {}
        self._depth = cache(partial(families.depth.labels, name, name))  # by priority
        self._adds = families.adds.labels(name, name)
        self._retries = families.retries.labels(name, name)
        self._waited = families.waited.labels(name, name)
        self._worked = families.worked.labels(name, name)
        families.unfinished.labels(name, name).set_function(lambda: sum(self._ages()))
        families.longest.labels(name, name).set_function(lambda: max(self._ages(), default=0))
        self._depth(0)  # an unused queue shows as empty, not as missing

    def added(self, priority: int) -> None:
        self._adds.inc()
        self._depth(priority).inc()

    def reprioritized(self, old: int, new: int) -> None:
        self._depth(old).dec()
        self._depth(new).inc()

    def retried(self) -> None:
        self._retries.inc()

    def started(self, key: Hashable, priority: int, waited: float) -> None:
        self._depth(priority).dec()
        self._waited.observe(waited)
        self._started_at[key] = self._clock()

    def finished(self, key: Hashable, worked: float) -> None:
        self._worked.observe(worked)
        self._started_at.pop(key, None)

    def _ages(self) -> list[float]:
        starts = list(self._started_at.values())  # a copy, as a scrape may run in a thread
        now = self._clock()
        return [now - start for start in starts]
