"""Keeps one store current: a paged list, then watches, then a new list whenever history is lost."""

import math
import random
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

import anyio
import structlog

from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served, is_superseded, served_kind
from hcp_controller.kube.errors import ApiError, Forbidden, Gone, KubeError, NotFound, Unreachable
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.store import Store

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class WatchTiming:
    # A dead socket shows only when a watch outlives its timeout, so this bounds how late a change can
    # be. Each watch picks between one and two times this, which keeps them from renewing in step.
    watch_seconds: int = 30
    # Sooner than that: a watch that owes us the event of our own write, and says nothing for this long,
    # is opened anew. If it was only slow, that costs one request.
    echo_seconds: float = 5.0
    first_retry: float = 0.2
    longest_retry: float = 5.0
    longest_forbidden_retry: float = 30.0  # each try is a full list
    missing_kind_retry: float = 30.0


class Informer:
    def __init__(
        self,
        client: Client,
        store: Store,
        *,
        timing: WatchTiming | None = None,
        on_contact: Callable[[str], None] = lambda resource: None,
        on_rewind: Callable[[], None] | None = None,
    ) -> None:
        """With `on_rewind`, each broken watch is followed by a check that versions have not gone back.

        They do when etcd is restored, and a watch from a version yet to come opens well and stays silent.
        """
        self._client = client
        self._store = store
        self._source = store.source
        self._timing = timing or WatchTiming()
        self._on_contact = on_contact
        self._on_rewind = on_rewind
        self.is_distrusted = False  # so the next list overrules whatever the store holds
        self._unbroken = True  # the last watch ran its time, or a list has come since
        self._version: str | None = None  # where the next watch starts; None calls for a list
        self._attempt = anyio.CancelScope()
        self._silence = anyio.CancelScope()
        self._catching_up: list[anyio.Event] = []
        self._answered = anyio.Event()
        self._refusal: Forbidden | None = None
        self._trouble = ""  # the last failure that was logged, until a watch works again
        store.on_promise = self._expect_event

    async def fill(self) -> None:
        """List once. Raises what the server answers, so that start-up can explain it."""
        source, waiters = self._source, list(self._catching_up)  # later ones need a later list
        objects: list[Obj] = []
        kind = await served_kind(self._client, source)
        known = self._store.newest
        try:
            async for page in self._client.pages(
                kind,
                labels=source.labels,
                fields=source.field_selector,
                metadata_only=source.metadata_only,
                shape=source.listed_shape,
            ):
                objects += map(self._store.slim, page["items"])
                version = page["metadata"]["resourceVersion"]
        except (NotFound, Forbidden) as error:
            # Without a grant the server refuses even a kind that it does not have.
            if not source.optional or (isinstance(error, Forbidden) and await is_served(self._client, kind)):
                raise
            self._store.replace((), 0)
        else:
            went_back = int(version) < known
            respelt, self._store.kind = kind != self._store.kind, kind  # then nothing held may stay either
            self._store.replace(objects, int(version), rewound=went_back or respelt or self.is_distrusted)
            if went_back and not self.is_distrusted and self._on_rewind:
                self._on_rewind()
            self._version = version
        self.is_distrusted, self._unbroken = False, True
        self._on_contact(str(source))
        for waiter in waiters:
            self._catching_up.remove(waiter)
            waiter.set()

    async def confirm(self) -> None:
        """Wait for the first watch to open, and raise Forbidden if it may not. Needs `run`."""
        await self._answered.wait()
        if self._refusal:
            raise self._refusal

    async def catch_up(self) -> None:
        """Return once the store holds everything that was written before this call. Needs `run`."""
        listed = anyio.Event()
        self._catching_up.append(listed)
        self._version = None
        self._attempt.cancel()
        await listed.wait()

    def distrust(self) -> None:
        """List again, and believe the list even where the store has a later version."""
        self.is_distrusted, self._version = True, None
        self._attempt.cancel()

    async def run(self) -> None:
        pause = 0.0
        while True:
            with anyio.CancelScope() as self._attempt:
                if pause:
                    await anyio.sleep(pause * random.uniform(1, 1.25))
                pause = await self._follow(pause)
            if self._attempt.cancel_called:
                self._version, pause = None, 0.0

    async def _follow(self, last_pause: float) -> float:
        """List if need be, watch until that ends, and say how long to pause before the next try."""
        timing, started, asked = self._timing, 0.0, 0.0
        longest = timing.longest_retry
        try:
            if self._version is not None and await is_superseded(
                self._client, self._source, self._store.kind
            ):
                self._version = None
            if self._version is not None and not self._unbroken:
                await self._check_version()
            if self._version is None:
                await self.fill()
            if self._version is None:
                self._answered.set()
                return timing.missing_kind_retry
            started = time.monotonic()
            await self._watch(self._version)
        except KubeError as error:
            self._report(error)
            # Resuming is safe after a broken connection. Any answer but "slow down" may mean that our
            # version is of no use to this server.
            if isinstance(error, ApiError):
                asked = error.retry_after or 0.0
                if error.status != 429:
                    self._version = None
            if isinstance(error, Forbidden):
                self._refusal, longest = error, timing.longest_forbidden_retry
                self._answered.set()
        # A watch that held for a while starts afresh. One that ends at once, even cleanly, backs off.
        if started and time.monotonic() - started >= 1 and not asked:
            return 0.0
        return max(asked, min(max(2 * last_pause, timing.first_retry), longest))

    async def _check_version(self) -> None:
        if self._on_rewind is None:
            return
        source, known = self._source, self._store.newest
        fields = source.field_selector if source.name else ""  # RBAC may grant only that name
        try:
            page = await anext(
                self._client.pages(self._store.kind, fields=fields, metadata_only=True, limit=1)
            )
        except Unreachable:
            self._version = None  # by the time it is back, a restored server may have passed our version
            raise
        if int(page["metadata"]["resourceVersion"]) < known:
            self._on_rewind()

    def _report(self, error: KubeError) -> None:
        """An outage gets one line for each kind of failure, however long it lasts."""
        fields = {"resource": str(self._source), "error": str(error)}
        starting = isinstance(error, Forbidden) and not self._answered.is_set()  # `confirm` tells
        if isinstance(error, Gone) or starting or str(error) == self._trouble:
            log.debug("watch interrupted", **fields)
            return
        self._trouble = str(error)
        if isinstance(error, Forbidden):
            log.error("changes arrive late or never: grant permission to list and watch", **fields)
        else:
            log.warning("watch interrupted", **fields)

    def _opened(self) -> None:
        self._refusal = None
        self._answered.set()
        if self._trouble:
            self._trouble = ""
            log.info("watch restored", resource=str(self._source))

    def _expect_event(self) -> None:
        if self._store.is_ahead and self._silence.deadline == math.inf:
            self._silence.deadline = anyio.current_time() + self._timing.echo_seconds

    async def _watch(self, version: str) -> None:
        source, seconds = self._source, self._timing.watch_seconds
        resource, seconds = str(source), random.randint(seconds, 2 * seconds)
        due, self._unbroken = time.monotonic() + seconds, False
        events = self._client.watch(
            self._store.kind,
            version,
            seconds=seconds,
            labels=source.labels,
            fields=source.field_selector,
            metadata_only=source.metadata_only,
            on_open=self._opened,
        )
        async with aclosing(events):
            with anyio.CancelScope() as self._silence:
                self._expect_event()
                async for event, obj in events:
                    self._version = obj["metadata"]["resourceVersion"]
                    self._store.observe(event, obj)
                    self._on_contact(resource)
                    self._silence.deadline = math.inf
                    self._expect_event()
        if self._silence.cancelled_caught:
            raise Unreachable(f"watching {source.kind.resource}: our own write did not come back")
        self._unbroken = time.monotonic() > due - 1
        self._on_contact(resource)
