"""A work queue for reconcilers, in the manner of client-go's. It knows nothing of Kubernetes.

    async def worker(queue: WorkQueue[str]) -> None:
        while True:
            try:
                key = await queue.get()
            except ShutDown:
                return
            try:
                await reconcile(key)
            except Exception:
                queue.add_rate_limited(key)
            else:
                queue.forget(key)  # or the key's backoff stays in memory
            finally:
                queue.done(key)

- A key is with at most one worker. Added while in work, it runs again after `done`.
- Higher priorities go first, and equals in order of arrival. A busy priority starves those below.
- By default a key's retries wait 5 ms, doubling up to 1,000 s, and all keys together get 10 retries a second
  after a burst of 100.
- There is no background task. Idle workers hold the timer, so while all are busy the observer learns of a due
  key only at the next call.
"""

from hcp_queue._limiters import ExponentialBackoff, MaxOf, RateLimiter, TokenBucket, default_rate_limiter
from hcp_queue._observer import QueueObserver
from hcp_queue._queue import BACKLOG, ShutDown, WorkQueue

__all__ = [
    "BACKLOG",
    "ExponentialBackoff",
    "MaxOf",
    "QueueObserver",
    "RateLimiter",
    "ShutDown",
    "TokenBucket",
    "WorkQueue",
    "default_rate_limiter",
]
