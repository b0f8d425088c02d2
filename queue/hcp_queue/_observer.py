"""The seam where metrics attach, so that the queue needs no metrics library."""

from collections.abc import Hashable
from typing import Protocol


class QueueObserver(Protocol):
    """Told of each transition as it happens. Methods must neither block nor raise."""

    def added(self, priority: int) -> None:
        """A key began to wait. Merged adds are not reported, and delayed ones only when due."""

    def reprioritized(self, old: int, new: int) -> None:
        """A waiting key moved to a higher priority."""

    def retried(self) -> None:
        """An add asked for a delay."""

    def started(self, key: Hashable, priority: int, waited: float) -> None:
        """A worker took a key that had waited for so many seconds."""

    def finished(self, key: Hashable, worked: float) -> None:
        """A worker gave a key back after so many seconds."""


class Unobserved:
    def _ignore(self, *args: object, **kwargs: object) -> None:
        pass

    added = reprioritized = retried = started = finished = _ignore
