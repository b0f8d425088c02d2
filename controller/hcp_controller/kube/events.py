"""Posts Kubernetes Events in the background, so that they never delay or fail a reconcile."""

import hashlib
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import anyio
import structlog

from hcp_controller.kube.client import FIELD_MANAGER, Client
from hcp_controller.kube.errors import Conflict, KubeError
from hcp_controller.kube.kinds import EVENT, Kind
from hcp_controller.kube.objects import Key, Obj, format_time, key_of

log = structlog.get_logger()

_BACKLOG = 10_000  # room for a fan-out to every pool of the largest fleet
_REMEMBERED = 10_000
_ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    about: Obj
    reason: str
    message: str
    warning: bool = False
    # For an Event that describes a lasting state, and so comes up on every pass: what tells one
    # occurrence from the next. It is posted once per occurrence, even across restarts.
    occurrence: str | None = None


class LastingEvents:
    """Notices a lasting state that ended and came back, which the Recorder would take for a repeat."""

    def __init__(self) -> None:
        # For each object: the states of its latest pass, and those that its earlier passes had.
        self._states: dict[Key, tuple[set[int], deque[int]]] = {}

    def recorder_for(self, key: Key, record: Callable[[Event], None]) -> Callable[[Event], None]:
        """For one pass over one object."""
        before, seen = self._states.get(key) or (set(), deque(maxlen=16))
        present: set[int] = set()
        if seen:
            self._states[key] = present, seen

        def record_in_pass(event: Event) -> None:
            if event.occurrence is not None:
                state = hash((event.reason, event.message, event.occurrence))
                if state not in seen:
                    seen.append(state)
                elif state not in before and state not in present:
                    event = replace(event, occurrence=None)
                present.add(state)
                self._states[key] = present, seen
            record(event)

        return record_in_pass

    def forget(self, key: Key) -> None:
        self._states.pop(key, None)


class Recorder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: deque[tuple[Obj, bool]] = deque(maxlen=_BACKLOG)
        self._posted: dict[str, None] = {}
        self._wake = anyio.Event()
        self._closing = False

    def record(self, event: Event) -> None:
        key, lasting = key_of(event.about), event.occurrence is not None
        reference = event.kind.reference(event.about) | {"namespace": key.namespace}
        identity = (
            reference["uid"],
            event.reason,
            event.message,
            event.occurrence if lasting else time.time_ns(),
        )
        suffix = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        if lasting:
            if suffix in self._posted:
                return
            self._posted[suffix] = None
            if len(self._posted) > _REMEMBERED:
                del self._posted[next(iter(self._posted))]
        now = format_time(datetime.now(UTC))
        body = EVENT.new(
            key.namespace or "default",  # where those about a cluster-scoped object belong
            f"{key.name[:200].rstrip('.-')}.{suffix}",
            involvedObject=reference,
            type="Warning" if event.warning else "Normal",
            reason=event.reason,
            message=event.message[:1024],
            source={"component": FIELD_MANAGER},
            reportingComponent=FIELD_MANAGER,
            firstTimestamp=now,
            lastTimestamp=now,
            count=1,
        )
        self._waiting.append((body, lasting))
        self._wake.set()

    def close(self) -> None:
        """Let `run` return once everything recorded is posted."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        while self._waiting or not self._closing:
            if self._waiting:
                await self._post(*self._waiting.popleft())
            else:
                self._wake = anyio.Event()
                await self._wake.wait()

    async def _post(self, body: Obj, lasting: bool) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                if not lasting or await self._client.get(EVENT, *key_of(body)) is None:
                    await self._client.create(EVENT, body)
                return
            except Conflict:
                return
            except KubeError as error:
                if attempt == _ATTEMPTS or not error.transient:
                    if error.transient:  # let a later pass try again
                        self._posted.pop(key_of(body).name.rpartition(".")[2], None)
                    log.warning("dropped an Event", reason=body["reason"], error=str(error))
                    return
                await anyio.sleep(attempt)
