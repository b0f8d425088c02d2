"""Drives one reconciler: changes become queued keys, and workers turn those into passes."""

import heapq
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from hcp_controller.kube.apply import Applier
from hcp_controller.kube.cache import Cache, Topic
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict, HeldBack, KubeError
from hcp_controller.kube.events import Event, LastingEvents
from hcp_controller.kube.fights import Fights
from hcp_controller.kube.objects import Key, dig, version_of
from hcp_controller.kube.offload import Lanes, Turn
from hcp_controller.kube.reconciler import FleetAware, Pass, Reconciler
from hcp_controller.kube.view import Readers, View
from hcp_controller.runtime.fights import FightReports
from hcp_controller.telemetry.metrics import Metrics
from hcp_queue import BACKLOG, ExponentialBackoff, MaxOf, ShutDown, TokenBucket, WorkQueue

log = structlog.get_logger()

# client-go backs off to 1,000 s, which would delay a change that long after an outage has ended.
_LONGEST_BACKOFF = 60.0
_RECENT = 16


class Controller:
    """Lives for one term of leadership."""

    def __init__(
        self,
        reconciler: Reconciler,
        cache: Cache,
        client: Client,
        record: Callable[[Event], None],
        metrics: Metrics,
        workers: int,
    ) -> None:
        self._reconciler = reconciler
        self._cache = cache
        self._client = client
        self._record = record
        self._workers = workers
        self._slots = anyio.Semaphore(workers, fast_acquire=True)
        self._lanes = Lanes()
        self._gauges = metrics.objects
        self._metrics = metrics.controller(reconciler.name, workers)
        self._readers = Readers()
        self._lasting = LastingEvents()
        self._fights = Fights()
        self._fight_reports = FightReports(reconciler.primary.kind, record, metrics.objects)
        self._stopping = False
        self._queued = reconciler.queued if isinstance(reconciler, FleetAware) else lambda key: None
        self._queue: WorkQueue[Key] = WorkQueue(
            rate_limiter=MaxOf(ExponentialBackoff(cap=_LONGEST_BACKOFF), TokenBucket()),
            observer=metrics.queue_observer(reconciler.name),
        )

    async def run(self) -> None:
        """Work until `stop` is called and the passes under way have ended."""
        unsubscribe = self._cache.subscribe(self._changed)
        try:
            for key in self._backlog():
                self._add(key, BACKLOG)
            async with anyio.create_task_group() as workers:
                for _ in range(self._workers):
                    self._hire(workers)
        finally:
            unsubscribe()

    def _backlog(self) -> list[Key]:
        """Every key, led by the last to be written: an edit made while nobody led is among them."""
        store = self._cache.stores[self._reconciler.primary]
        versions = {key: version_of(obj) for key in store if (obj := store.get(key))}
        recent = set(heapq.nlargest(_RECENT, versions, key=versions.__getitem__))
        return sorted(versions, key=lambda key: (key not in recent, key))

    def stop(self) -> None:
        """Start no further pass. What is still queued is found again by whoever leads next."""
        self._stopping = True
        self._queue.shut_down()

    def _changed(self, topic: Topic) -> None:
        keys = self._readers.of(topic)
        if isinstance(topic, tuple) and len(topic) == 2 and topic[0] is self._reconciler.primary:
            keys = {topic[1], *keys}
        for key in sorted(keys):
            self._add(key)

    def _add(self, key: Key, priority: int = 0) -> None:
        self._queued(key)
        self._queue.add(key, priority=priority)

    def _hire(self, workers: TaskGroup) -> None:
        workers.start_soon(self._work, workers, name=f"{self._reconciler.name} worker")

    async def _work(self, workers: TaskGroup) -> None:
        """A worker whose pass has to wait for a thread is replaced, and leaves after that pass."""
        replaced = False

        @asynccontextmanager
        async def turn(tenant: str) -> AsyncIterator[None]:
            nonlocal replaced
            if not replaced:
                replaced = True
                self._hire(workers)
            self._slots.release()
            try:
                async with self._lanes.turn(tenant):
                    yield
            finally:
                await self._slots.acquire()

        while not replaced:
            try:
                key = await self._queue.get()
            except ShutDown:
                return
            try:
                async with self._slots:
                    if not self._stopping:
                        with structlog.contextvars.bound_contextvars(
                            controller=self._reconciler.name, namespace=key.namespace, name=key.name
                        ):
                            await self._reconcile(key, partial(turn, key.namespace))
            finally:
                self._queue.done(key)

    async def _reconcile(self, key: Key, turn: Turn) -> None:
        read: set[Topic] = set()

        def on_read(topic: Topic) -> None:
            read.add(self._readers.add(key, topic))

        publish = partial(self._gauges.publish, (self._reconciler.name, key))
        primaries = self._cache.stores[self._reconciler.primary]
        owner = key, dig(primaries.get(key), "metadata", "uid")
        applier = Applier(self._client, self._cache, self._fights, owner)
        record = self._lasting.recorder_for(key, self._record)
        this = Pass(key, datetime.now(UTC), View(self._cache, on_read, turn), applier, record, publish)
        complete = await self._attempt(this)
        if (wait := self._fight_reports.after_pass(key, primaries.get(key), applier.held)) is not None:
            self._queue.add_after(key, max(wait, 0.01))
        if complete and primaries.get(key) is None:
            publish(())
            self._lasting.forget(key)
            for topic in self._readers.settle(key, read, complete=True):
                self._cache.release(topic)
            read = set()
        for topic in self._readers.settle(key, read, complete=complete):
            self._cache.release(topic)

    async def _attempt(self, this: Pass) -> bool:
        started = time.monotonic()
        self._metrics.started()
        try:
            again = await self._reconciler.reconcile(this)
        except Conflict as error:  # the store was behind, and the watch will bring it up to date
            log.debug("lost a race with another writer", error=str(error))
            self._metrics.finished("requeue", time.monotonic() - started)
        except HeldBack:  # retried with backoff all the same: the pass could not say when it is next due
            self._metrics.finished("requeue", time.monotonic() - started)
        except KubeError as error:
            log.warning("reconcile failed and will be retried", error=str(error))
            self._metrics.finished("error", time.monotonic() - started)
        except Exception:  # a bug that one object triggers must not stop the fleet
            log.exception("reconcile failed unexpectedly and will be retried")
            self._metrics.finished("error", time.monotonic() - started, panic=True)
        except BaseException:  # leadership ended
            self._metrics.finished("requeue", time.monotonic() - started)
            raise
        else:
            self._queue.forget(this.key)
            if again is not None:
                self._queue.add_after(this.key, max((again - datetime.now(UTC)).total_seconds(), 0.01))
            self._metrics.finished(
                "success" if again is None else "requeue_after", time.monotonic() - started
            )
            return True
        self._queue.add_rate_limited(this.key)
        return False
