"""Everything `/metrics` serves, in a registry of its own so that two controllers can share a process."""

import time
from collections.abc import Callable, Iterable
from functools import cache

import prometheus_client as prometheus

from hcp_controller.telemetry.controller_metrics import ControllerFamilies, ControllerMetrics
from hcp_controller.telemetry.gauges import ObjectGauges
from hcp_controller.telemetry.queue_metrics import QueueFamilies, QueueMetrics
from hcp_queue import QueueObserver

__all__ = ["ControllerMetrics", "Metrics"]


class Metrics:
    def __init__(self, *, clock: Callable[[], float] = time.monotonic) -> None:
        # Go's client exports no `_created` series. The library only has a process-wide switch.
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._clock = clock
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        prometheus.PlatformCollector(registry=registry)
        self.objects = ObjectGauges()
        registry.register(self.objects)
        self._queues = QueueFamilies(registry)
        self._controllers = ControllerFamilies(registry)
        # client-go has a `host` label as well, but no label of ours may hold a hostname.
        self._requests = prometheus.Counter(
            "rest_client_requests_total", "Requests to the API server.", ("code", "method"), registry=registry
        )
        self._leading = prometheus.Gauge(
            "leader_election_master_status", "1 while holding the Lease.", ("name",), registry=registry
        )
        self._contact = prometheus.Gauge(
            "hcp_watch_last_contact_timestamp_seconds",
            "When a watch last heard from the API server.",
            ("resource",),
            registry=registry,
        )
        # Looking a series up costs more than moving it, and these two move with every request and event.
        self._requests_for, self._contact_for = cache(self._requests.labels), cache(self._contact.labels)
        self._rollouts = prometheus.Counter(
            "hcp_nodepool_rollouts_total", "Rollouts started, by cause.", ("reason",), registry=registry
        )

    def queue_observer(self, name: str) -> QueueObserver:
        return QueueMetrics(self._queues, name, self._clock)

    def controller(self, name: str, workers: int) -> ControllerMetrics:
        return ControllerMetrics(self._controllers, name, workers)

    def request(self, method: str, code: str) -> None:
        self._requests_for(code, method).inc()

    def leading(self, name: str, is_leader: bool) -> None:
        self._leading.labels(name).set(is_leader)

    def watch_contact(self, source: str) -> None:
        self._contact_for(source).set_to_current_time()

    def rollout(self, reason: str) -> None:
        self._rollouts.labels(reason).inc()

    def declare_rollout_reasons(self, reasons: Iterable[str]) -> None:
        """Start the series at zero: `increase()` cannot see a counter that is born at one."""
        for reason in reasons:
            self._rollouts.labels(reason)

    def render(self) -> tuple[bytes, str]:
        """The body and content type of a scrape, in the text format that every Prometheus reads."""
        return prometheus.generate_latest(self.registry), prometheus.CONTENT_TYPE_PLAIN_0_0_4
