"""The controller and its commands, run pass by pass on the server in memory."""

import tempfile
from datetime import timedelta
from pathlib import Path

import anyio

from hcp_controller.api.stock import Stock
from hcp_controller.kube.apply import Applier
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.errors import Conflict, KubeError
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.view import Readers, View
from hcp_controller.nodepool.reconciler import NodePoolReconciler
from hcp_controller.release.catalog import Catalog
from hcp_controller.release.directory import read_release
from hcp_controller.runtime.options import Options, SurveyOptions
from hcp_controller.runtime.survey import Survey
from hcp_controller.runtime.wiring import sources_for
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image, write_releases
from hcp_controller.telemetry.metrics import Metrics
from tests.stories.server import MemoryClient

try:
    from hcp_controller.fleet.board import Board
    from hcp_controller.fleet.policy_reports import PolicyReconciler
    from hcp_controller.fleet.reconciler import RolloutReconciler
except ImportError:  # the stories are also told of the last release
    HAS_FLEET = False
else:
    HAS_FLEET = True

RETRY = timedelta(seconds=1)
_ALL_SOURCES = sources_for(Options())
_catalogs = []


async def loaded_catalog():
    """One for all stories. It holds every release, so no pass waits for a lookup."""
    if not _catalogs:
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_releases(Path(scratch))

            async def fetch(image, pull_secret):
                return read_release(folder, image)

            async with anyio.create_task_group() as tasks:
                _catalogs.append(catalog := Catalog(fetch, tasks, lambda topic: None))
                for version in (OLD_VERSION, NEW_VERSION):
                    catalog.lookup(View(Cache(None, ())), release_image(version), b"")
    return _catalogs[0]


async def _filled(server, client, sources):
    cache = Cache(client, sources)
    stock = Stock(cache, warn=False)
    for source, store in cache.stores.items():
        listed = server.list(source.kind, "", source.labels, source.field_selector)
        store.replace(map(store.slim, listed), server.version)
    await cache.preload()
    return cache, stock


async def fresh_survey(server, flags, more_sources=()):
    """What a command that is started now would read."""
    client = MemoryClient(server, "a command")
    cache, stock = await _filled(server, client, dict.fromkeys((*_ALL_SOURCES, *more_sources)))
    return Survey(SurveyOptions(**flags), client, cache, await loaded_catalog(), stock)


class Process:
    """One life of `hcp-controller run`, with the reconcilers of pools and rollouts, and one worker."""

    def __init__(self, server, mode, flags, now, before_write, record):
        self._server, self._now, self._record = server, now, record
        self._options = Options(mode=mode, **flags)
        self._client = MemoryClient(server, FIELD_MANAGER)
        self._client.before_write = before_write
        self._readers = {}  # by reconciler
        self._queue = {}  # of reconcilers with keys, in order of arrival
        self._timers = {}
        self.errors = {}  # of each pool's last pass
        self.publish = list  # called with the samples of a pass

    async def start(self):
        options = self._options
        self._cache, stock = await _filled(self._server, self._client, sources_for(options))
        self._watches = {
            source: self._server.watch(source.kind, source.labels, source.field_selector)
            for source in self._cache.stores
        }
        settings = options.pool_settings(options.scope)
        cache, catalog = self._cache, await loaded_catalog()
        self._pools, *others = self._reconcilers(settings, cache, catalog, stock)
        self._readers = {each: Readers() for each in (self._pools, *others)}
        cache.subscribe(self._changed)
        for reconciler in self._readers:
            for key in sorted(cache.stores[reconciler.primary]):
                self._add(reconciler, key)
        return self

    def _reconcilers(self, settings, cache, catalog, stock):
        if not HAS_FLEET:
            return [NodePoolReconciler(settings, cache, catalog, stock, Metrics())]
        board = Board(cache, settings.pacing.policy)
        return [
            NodePoolReconciler(settings, cache, catalog, stock, Metrics(), board),
            RolloutReconciler(self._options.fleet_settings, self._client, cache, board, catalog, self._now),
            PolicyReconciler(board),
        ]

    def stop(self):
        for source, watch in self._watches.items():
            self._server.end_watch(source.kind, watch)

    @property
    def next_timer(self):
        return min(self._timers.values(), default=None)

    async def step(self, late=()):
        """Take the events of all kinds but the `late` ones, and make one pass. False if there was none."""
        for source, watch in self._watches.items():
            while watch and source.kind.name not in late:
                self._cache.stores[source].observe(*watch.take())
        due = (each for each, time in self._timers.items() if time <= self._now())
        for key in sorted(due, key=lambda each: each[1]):
            del self._timers[key]
            self._queue[key] = None
        if not self._queue:
            return False
        key = next(iter(self._queue))
        del self._queue[key]
        await self._reconcile(*key)
        return True

    def _changed(self, topic):
        for reconciler, readers in self._readers.items():
            keys = set(readers.of(topic))
            if isinstance(topic, tuple) and len(topic) == 2 and topic[0] is reconciler.primary:
                keys.add(topic[1])
            for key in sorted(keys):
                self._add(reconciler, key)

    def _add(self, reconciler, key):
        if reconciler is self._pools:
            reconciler.queued(key)
        self._queue[reconciler, key] = None

    async def _reconcile(self, reconciler, key):
        read, now, readers = set(), self._now(), self._readers[reconciler]
        view = View(self._cache, lambda topic: read.add(readers.add(key, topic)))
        this = Pass(key, now, view, Applier(self._client, self._cache), self._record, self.publish)
        self.errors.pop(key, None)
        try:
            again, complete = await reconciler.reconcile(this), True
        except KubeError as error:  # any other exception is a bug, and fails the story
            again, complete = now + RETRY, False
            if not isinstance(error, Conflict):
                self.errors[key] = error
        if again is not None:
            again = max(again, now + timedelta(milliseconds=10))
            self._timers[reconciler, key] = min(again, self._timers.get((reconciler, key), again))
        for topic in readers.settle(key, read, complete=complete):
            self._cache.release(topic)
