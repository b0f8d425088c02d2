"""Gauges about single objects. An owner states all its series at once, so none outlives its object."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector


@dataclass(frozen=True, slots=True)
class Gauge:
    """A declaration only: it holds no values, so pure code can keep one as a module constant."""

    name: str
    help: str
    labels: tuple[str, ...] = ()

    def sample(self, value: float, *label_values: str) -> "Sample":
        if len(label_values) != len(self.labels):
            raise ValueError(f"{self.name} has the labels {self.labels}, but got {len(label_values)} values")
        return Sample(self, float(value), label_values)


@dataclass(frozen=True, slots=True)
class Sample:
    gauge: Gauge
    value: float
    label_values: tuple[str, ...]


class ObjectGauges(Collector):
    def __init__(self) -> None:
        # In order of publication, so that the freshest word on a shared series wins.
        self._by_owner: dict[Hashable, tuple[Sample, ...]] = {}

    def publish(self, owner: Hashable, samples: Iterable[Sample]) -> None:
        """Replace all the owner's samples. With none, the owner is forgotten."""
        fresh = tuple(samples)
        self._by_owner.pop(owner, None)
        if fresh:
            self._by_owner[owner] = fresh

    def clear(self) -> None:
        self._by_owner.clear()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        series = {
            (sample.gauge.name, sample.label_values): sample
            for samples in list(self._by_owner.values())  # a copy, as a scrape may run in a thread
            for sample in samples
        }
        families: dict[str, GaugeMetricFamily] = {}
        for (name, label_values), sample in series.items():
            if name not in families:
                families[name] = GaugeMetricFamily(name, sample.gauge.help, labels=sample.gauge.labels)
            families[name].add_metric(label_values, sample.value)
        yield from families.values()
