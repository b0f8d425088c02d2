"""Keys that fall due later: a heap in which each key has one live entry."""

import heapq
import itertools
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

# Dead entries tolerated beyond one per live key, so that a small heap is not rebuilt all the time.
_SLACK = 64


class Delays(Generic[K]):
    def __init__(self) -> None:
        # (due, serial, key). The serial keeps arrival order and spares keys from being compared.
        # An entry is live while `_live` holds that very tuple; the top of the heap always is.
        self._heap: list[tuple[float, int, K]] = []
        self._live: dict[K, tuple[float, int, K]] = {}
        self._priorities: dict[K, int] = {}
        self._serials = itertools.count()

    @property
    def next_due(self) -> float | None:
        return self._heap[0][0] if self._heap else None

    def schedule(self, key: K, due: float, priority: int) -> None:
        """Keep the earlier time and the higher priority."""
        self._priorities[key] = max(priority, self._priorities.get(key, priority))
        if key not in self._live or due < self._live[key][0]:
            self._live[key] = entry = (due, next(self._serials), key)
            heapq.heappush(self._heap, entry)
            self._sweep()

    def cancel(self, key: K) -> int | None:
        """Remove the key and return its priority, if it was here."""
        if self._live.pop(key, None) is None:
            return None
        self._sweep()
        return self._priorities.pop(key)

    def pop_due(self, now: float) -> Iterator[tuple[K, float, int]]:
        """Remove and yield (key, due, priority), earliest first."""
        while self._heap and self._heap[0][0] <= now:
            due, _, key = self._heap[0]
            priority = self._priorities[key]
            self.cancel(key)
            yield key, due, priority

    def _sweep(self) -> None:
        if len(self._heap) > 2 * len(self._live) + _SLACK:
            self._heap = sorted(self._live.values())
        while self._heap and self._live.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
