"""The contract between a reconciler and the runtime that drives it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from hcp_controller.kube.apply import Applier
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.telemetry.gauges import Sample


@dataclass(frozen=True, slots=True)
class Pass:
    """Everything one reconcile may use. It is never told which change woke it."""

    key: Key
    now: datetime
    view: View
    applier: Applier
    record: Callable[[Event], None]
    # Replaces this object's metric series. They go by themselves when the object does.
    publish: Callable[[Iterable[Sample]], None]


class Reconciler(Protocol):
    @property
    def name(self) -> str:
        """The `controller` label of its metrics."""

    @property
    def primary(self) -> Source:
        """Each object of this source is reconciled, and once more after it is gone."""

    async def reconcile(self, this: Pass) -> datetime | None:
        """Converge, and return when to look again if nothing that was read changes before then.

        An exception is retried with backoff.
        """


@runtime_checkable
class FleetAware(Protocol):
    """A reconciler whose decision on one object depends on which others are still to be looked at."""

    def queued(self, key: Key) -> None:
        """Called as a change puts the key into the queue, before any pass can have seen that change."""
