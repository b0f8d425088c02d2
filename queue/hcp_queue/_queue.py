"""Waiting and waking around the state machine. Idle workers keep the timer, so no task has to."""

import math
import time
from collections.abc import Callable
from typing import Final, Generic

import anyio
import anyio.lowlevel

from hcp_queue._delays import K
from hcp_queue._limiters import RateLimiter, default_rate_limiter
from hcp_queue._observer import QueueObserver, Unobserved
from hcp_queue._state import QueueState

# For keys from a first list, which fresh changes should overtake. The value is controller-runtime's.
BACKLOG: Final = -100


class ShutDown(Exception):
    """The queue is shut down and will never hand out another key."""


class WorkQueue(Generic[K]):
    """Merges repeats and never gives one key to two workers. Use it from one event loop."""

    def __init__(
        self,
        *,
        rate_limiter: RateLimiter | None = None,
        observer: QueueObserver | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._limiter = default_rate_limiter(clock) if rate_limiter is None else rate_limiter
        self._state: QueueState[K] = QueueState(Unobserved() if observer is None else observer)
        # Calls of get() that sleep and have not been woken, oldest first.
        self._sleepers: dict[anyio.Event, None] = {}
        self._drained: anyio.Event | None = None

    def __len__(self) -> int:
        """The number of keys for which `is_waiting` holds."""
        self._state.advance(self._clock())
        return len(self._state)

    def is_waiting(self, key: K) -> bool:
        """Whether the key is ready to be handed out, or was added again while in work."""
        self._state.advance(self._clock())
        return key in self._state

    def add(self, key: K, *, priority: int = 0) -> None:
        """Ask for a run now, cancelling any pending delay. Higher priorities go first."""
        self.add_after(key, 0, priority=priority)

    def add_after(self, key: K, delay: float, *, priority: int = 0) -> None:
        """Ask for a run in `delay` seconds. A repeat keeps the earlier time and the higher priority."""
        if math.isnan(delay):
            raise ValueError(f"the delay for {key!r} is not a number")
        self._state.add(key, delay, priority, self._clock())
        self._wake()

    def add_rate_limited(self, key: K) -> None:
        """Ask for a retry when the limiter allows. Called before `done`, it keeps the key's priority."""
        if not self._state.closed:
            self.add_after(key, self._limiter.when(key), priority=self._state.priority_in_work(key))

    def forget(self, key: K) -> None:
        """Reset the key's backoff. A pending run is not cancelled."""
        self._limiter.forget(key)

    async def get(self) -> K:
        """Wait for a key, which is the caller's alone until `done`. A cancelled call takes none."""
        await anyio.lowlevel.checkpoint()
        try:
            while True:
                now = self._clock()
                self._state.advance(now)
                if self._state.has_ready:
                    return self._state.take(now)
                if self._exhausted:
                    raise ShutDown
                await self._sleep(now)
        finally:
            # This call may have absorbed a wake-up or held the only timer: pass both on.
            self._wake()

    def done(self, key: K) -> None:
        """Give back a key from `get`. If it was added meanwhile, it joins the back of its priority."""
        self._state.done(key, self._clock())
        self._wake()
        if self._drained is not None and self._state.idle:
            self._drained.set()

    def shut_down(self) -> None:
        """Drop delayed keys and ignore further adds. Waiting keys are still handed out."""
        self._state.close(self._clock())
        self._wake()

    async def drain(self) -> None:
        """Shut down, then wait until the workers have finished every waiting and in-work key."""
        self.shut_down()
        if self._drained is None:
            self._drained = anyio.Event()
        if self._state.idle:
            self._drained.set()
        await self._drained.wait()

    @property
    def _exhausted(self) -> bool:
        return self._state.closed and not self._state

    async def _sleep(self, now: float) -> None:
        due = self._state.next_due
        woken = anyio.Event()
        self._sleepers[woken] = None
        try:
            with anyio.move_on_after(None if due is None else due - now):
                await woken.wait()
        finally:
            self._sleepers.pop(woken, None)

    def _wake(self) -> None:
        """Wake one sleeper, if it has a key to take, a timer to set or a shutdown to learn of."""
        if self._sleepers and (self._state.has_ready or self._state.next_due is not None or self._exhausted):
            oldest = next(iter(self._sleepers))
            del self._sleepers[oldest]
            oldest.set()
