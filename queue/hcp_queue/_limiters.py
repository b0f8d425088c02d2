"""How long a failed key waits before its next try. The defaults are client-go's."""

import time
from collections.abc import Callable, Hashable
from typing import Protocol


class RateLimiter(Protocol):
    def when(self, key: Hashable) -> float:
        """Count one failure of the key and return the seconds it should wait."""

    def forget(self, key: Hashable) -> None:
        """Drop the key's history."""


class ExponentialBackoff:
    """Doubles each key's delay with each of its failures."""

    def __init__(self, base: float = 0.005, cap: float = 1000.0) -> None:
        if not 0 < base <= cap:
            raise ValueError(f"backoff needs 0 < base <= cap, got base={base} and cap={cap}")
        self._base = base
        self._cap = cap
        # Holding the delay rather than a count means that no power of two can overflow.
        self._next: dict[Hashable, float] = {}

    def when(self, key: Hashable) -> float:
        delay = self._next.get(key, self._base)
        self._next[key] = min(delay * 2, self._cap)
        return delay

    def forget(self, key: Hashable) -> None:
        self._next.pop(key, None)


class TokenBucket:
    """Spaces out the retries of all keys together, so that an outage does not end in a stampede."""

    def __init__(
        self, rate: float = 10.0, burst: int = 100, *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        if not (rate > 0 and burst >= 1):
            raise ValueError(f"a bucket needs rate > 0 and burst >= 1, got rate={rate} and burst={burst}")
        self._rate = rate
        self._burst = burst
        self._clock = clock
        # Below zero, this counts the future tokens that are already promised.
        self._tokens = float(burst)
        self._counted_at = clock()

    def when(self, key: Hashable) -> float:
        now = self._clock()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._rate) - 1
        self._counted_at = now
        return max(0.0, -self._tokens / self._rate)

    def forget(self, key: Hashable) -> None:
        """A spent token stays spent."""


class MaxOf:
    """The longest delay that any of several limiters asks for."""

    def __init__(self, first: RateLimiter, *others: RateLimiter) -> None:
        self._limiters = (first, *others)

    def when(self, key: Hashable) -> float:
        return max(limiter.when(key) for limiter in self._limiters)

    def forget(self, key: Hashable) -> None:
        for limiter in self._limiters:
            limiter.forget(key)


def default_rate_limiter(clock: Callable[[], float] = time.monotonic) -> RateLimiter:
    return MaxOf(ExponentialBackoff(), TokenBucket(clock=clock))
