"""A work queue for reconcilers, in the manner of client-go's. It knows nothing of Kubernetes."""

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
