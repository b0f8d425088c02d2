"""Reads as much of a fleet as a command needs and its user may see, and keeps track of how much that is."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import anyio
from anyio.abc import TaskGroup

from hcp_controller.api.names import OWNED, POOL
from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS, SECRETS
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden, KubeError
from hcp_controller.kube.objects import Key, Obj, annotations_of, labels_of, name_of
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.stored.names import TOKEN_PREFIX
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.focus import ESSENTIAL, EVERYWHERE, Focus, places_of
from hcp_controller.runtime.listing import fill_from, may_list
from hcp_controller.runtime.watching import Watches, explain_failures

_FEW_CLUSTERS = 10  # each takes some twenty lists, and the whole fleet about as many larger ones
_NO_OBJECT = "hcp-controller-access-check"  # the answer is either "forbidden" or "not found"
_TOKENS_AT_ONCE = 8
_RELIST_SECONDS = 2.0
_RELIST_SHARE = 0.2  # of the time, at most


class LenientCache(Cache):
    """An object that the user may not get counts as absent, and its source as unseen."""

    def __init__(self, client: Client, sources: Iterable[Source]) -> None:
        super().__init__(client, sources)
        self.unreadable: set[Source] = set()

    async def load(self, source: Source, key: Key, *, fresh: bool = False) -> Obj | None:
        if source in self.unreadable:
            return None
        try:
            return await super().load(source, key, fresh=fresh)
        except Forbidden:
            self.unreadable.add(source)
            return None


class Reading:
    """The whole fleet is followed by watches. A part is listed again and again, which takes fewer."""

    def __init__(
        self, client: Client, cache: LenientCache, tasks: TaskGroup, *, follow: bool, every_pool: bool = False
    ) -> None:
        """With `every_pool`, whoever reads the whole fleet is going to need all of its tokens."""
        self._every_pool = every_pool
        self._client = client
        self._cache = cache
        self._tasks = tasks
        self._follow = follow
        self._foci: list[Focus] = []
        self._unlisted: set[Source] = set()
        self._listed_at = datetime.now(UTC)
        self._turn = anyio.Lock()
        self.clusters: set[Key] | None = set()  # whose objects have been read; None for all
        self.is_stale = False  # listing again has failed

    @property
    def unseen(self) -> frozenset[Source]:
        return frozenset(self._unlisted | self._cache.unreadable)

    @property
    def as_of(self) -> datetime:
        """The moment that the stores show."""
        is_watched = self._follow and self.clusters is None
        return datetime.now(UTC) if is_watched else self._listed_at

    async def start(self, focus: Focus) -> None:
        if not focus:
            return await self._read_whole()
        await self.widen(focus)
        if self._follow:
            self._tasks.start_soon(self._keep_listing)
        return None

    async def widen(self, focus: Focus) -> bool:
        async with self._turn:
            if self.clusters is None:
                return True
            if not focus:
                return await self._try_whole(self.clusters)
            self._foci.append(focus)
            await self._read_part()
            return True

    async def _keep_listing(self) -> None:
        took = 0.0
        while True:
            await anyio.sleep(max(_RELIST_SECONDS, took / _RELIST_SHARE))
            async with self._turn:
                if self.clusters is None:
                    self.is_stale = False
                    return
                started, self.is_stale = time.monotonic(), not await self._has_listed_again()
                took = 0.0 if self.is_stale else time.monotonic() - started

    async def _has_listed_again(self) -> bool:
        has_listed = True
        try:
            await self._read_part()
        except* (KubeError, CannotRun):  # an API server that has just restarted refuses everybody
            has_listed = False
        return has_listed

    async def _read_part(self) -> None:
        cache, started = self._cache, datetime.now(UTC)
        namespaces = {each for focus in self._foci for each in await focus.namespaces(self._client)}
        if failures := await fill_from(self._client, {cache.stores[each]: namespaces for each in ESSENTIAL}):
            raise CannotRun(explain_failures(failures, f"namespace {', '.join(sorted(namespaces))}"))
        clusters = {key for focus in self._foci for key in focus.clusters(cache)}
        if len(clusters) > _FEW_CLUSTERS and await self._try_whole(clusters):
            return
        places = {cache.stores[each]: places_of(each, clusters, cache) for each in self._dispensable()}
        failures = await fill_from(self._client, places)
        if others := {
            source: error for source, error in failures.items() if not isinstance(error, Forbidden)
        }:
            raise CannotRun(explain_failures(others))
        self.clusters, self._unlisted, self._listed_at = clusters, set(failures), started
        await self._try_bodies()

    async def _try_whole(self, clusters: set[Key]) -> bool:
        """Not for a user who would then see less of these clusters than through their namespaces."""
        for source in (*ESSENTIAL, *self._dispensable()):
            if await may_list(self._client, source, EVERYWHERE):
                continue
            sample = sorted(places_of(source, clusters, self._cache))[:1]
            if source in ESSENTIAL or any([await may_list(self._client, source, each) for each in sample]):
                return False
        await self._read_whole()
        return True

    async def _read_whole(self) -> None:
        watches, started = Watches(self._client, self._cache), datetime.now(UTC)
        async with anyio.create_task_group() as ahead:
            self._unlisted = await watches.fill(self._dispensable(), partial(self._read_ahead, ahead))
        self.clusters, self._listed_at = None, started
        await self._try_bodies()
        await self._cache.preload(skip=self.unseen)
        if self._follow:
            watches.follow(self._tasks)
            await watches.confirm()

    def _read_ahead(self, tasks: TaskGroup, filled: Source) -> None:
        """The list of Machines comes a page at a time, and leaves room for this beside it."""
        if filled is not SECRETS or not self._every_pool:
            return
        store = self._cache.stores[SECRETS]
        tokens = iter([key for key in store if _is_stocks_token(store.get(key))])

        async def read() -> None:
            with suppress(KubeError):  # whoever needs the token asks again, and can explain it
                for key in tokens:
                    if token := await self._client.get(SECRETS.kind, *key):
                        store.keep_body(token)

        for _ in range(_TOKENS_AT_ONCE):
            tasks.start_soon(read)

    async def _try_bodies(self) -> None:
        """The right to list is not the right to get, and a report must know before it relies on either."""
        clusters = self._cache.stores[HOSTED_CLUSTERS] if self.clusters is None else self.clusters
        cluster = min(clusters, default=None)
        for source in (SECRETS, CONFIG_MAPS):
            if cluster and source in self._cache.stores and source not in self._unlisted:
                await self._cache.load(source, Key(cluster.namespace, _NO_OBJECT), fresh=True)

    def _dispensable(self) -> list[Source]:
        return [source for source in self._cache.stores if source not in ESSENTIAL]


def _is_stocks_token(secret: Obj | None) -> bool:
    """Ours come in one list."""
    if secret is None or OWNED in labels_of(secret):
        return False
    return POOL in annotations_of(secret) and name_of(secret).startswith(TOKEN_PREFIX)
