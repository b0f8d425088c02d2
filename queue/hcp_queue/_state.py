"""The queue's rules as a synchronous state machine. It is told the time, and never waits."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic

from hcp_queue._delays import Delays, K
from hcp_queue._observer import QueueObserver


@dataclass(frozen=True, slots=True)
class _Ticket:
    priority: int
    since: float


class QueueState(Generic[K]):
    def __init__(self, observer: QueueObserver) -> None:
        self._observer = observer
        # Keys that need a run. One that is also in work needs another after this one.
        self._waiting: dict[K, _Ticket] = {}
        self._in_work: dict[K, _Ticket] = {}
        # Exactly the keys that are waiting and not in work, by priority. No lane is empty.
        self._lanes: dict[int, OrderedDict[K, None]] = {}
        # Never holds a waiting key: the coming run decides afresh when to look again.
        self._delays: Delays[K] = Delays()
        self.closed = False

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, key: K) -> bool:
        return key in self._waiting

    @property
    def has_ready(self) -> bool:
        return bool(self._lanes)

    @property
    def idle(self) -> bool:
        return not self._waiting and not self._in_work

    @property
    def next_due(self) -> float | None:
        return self._delays.next_due

    def priority_in_work(self, key: K) -> int:
        ticket = self._in_work.get(key)
        return ticket.priority if ticket else 0

    def advance(self, now: float) -> None:
        """Let the keys whose time has come begin to wait."""
        for key, due, priority in self._delays.pop_due(now):
            self._begin_waiting(key, _Ticket(priority, due))

    def add(self, key: K, delay: float, priority: int, now: float) -> None:
        if self.closed:
            return
        self.advance(now)
        if delay > 0:
            self._observer.retried()
        if key in self._waiting:
            self._raise_priority(key, priority)
        elif delay > 0:
            self._delays.schedule(key, now + delay, priority)
        else:
            earlier = self._delays.cancel(key)
            self._begin_waiting(key, _Ticket(priority if earlier is None else max(priority, earlier), now))

    def take(self, now: float) -> K:
        """Hand out the oldest key of the highest priority. Needs `has_ready`."""
        priority = max(self._lanes)
        key = next(iter(self._lanes[priority]))
        self._leave_lane(key, priority)
        ticket = self._waiting.pop(key)
        self._in_work[key] = _Ticket(priority, now)
        self._observer.started(key, priority, now - ticket.since)
        return key

    def done(self, key: K, now: float) -> None:
        if key not in self._in_work:
            raise ValueError(f"done() was called for {key!r}, which is not in work")
        self.advance(now)
        ticket = self._in_work.pop(key)
        if key in self._waiting:
            self._join_lane(key, self._waiting[key].priority)
        self._observer.finished(key, now - ticket.since)

    def close(self, now: float) -> None:
        self.advance(now)
        self._delays = Delays()
        self.closed = True

    def _begin_waiting(self, key: K, ticket: _Ticket) -> None:
        self._waiting[key] = ticket
        if key not in self._in_work:
            self._join_lane(key, ticket.priority)
        self._observer.added(ticket.priority)

    def _raise_priority(self, key: K, priority: int) -> None:
        ticket = self._waiting[key]
        if priority <= ticket.priority:
            return
        self._waiting[key] = _Ticket(priority, ticket.since)
        if key not in self._in_work:
            self._leave_lane(key, ticket.priority)
            self._join_lane(key, priority)
        self._observer.reprioritized(ticket.priority, priority)

    def _join_lane(self, key: K, priority: int) -> None:
        self._lanes.setdefault(priority, OrderedDict())[key] = None

    def _leave_lane(self, key: K, priority: int) -> None:
        del self._lanes[priority][key]
        if not self._lanes[priority]:
            del self._lanes[priority]
