"""Runs inside a test's controller, and adds the endpoint /idle, which `idle.py` asks.

It only looks. It also has to fit the last release, which the tests of upgrades run.
"""

import time

import anyio
from aiohttp import web

from hcp_controller.kube.events import Recorder
from hcp_controller.release.catalog import Catalog
from hcp_controller.runtime.controller import Controller
from hcp_controller.runtime.wiring import Parts

# A retry that is due this soon is part of the work under way. A pass that always fails backs off beyond it.
_SOON = 0.25
_LONGEST_WAIT = 1.0

_controllers, _recorders, _posting, _tidying, _catalogs = [], [], [], [], []


def install():
    _track(Controller, "run", _controllers)
    _track(Recorder, "run", _recorders)
    _track(Recorder, "_post", _posting)
    _remember(Catalog, _catalogs)
    if hasattr(Parts, "tidy"):
        _track(Parts, "tidy", _tidying)
    runner = web.AppRunner

    def with_probe(app, **options):
        app.add_routes([web.get("/idle", _answer)])
        return runner(app, **options)

    web.AppRunner = with_probe


def contents(store):
    """What the store is to hold, and the versions that it does hold."""
    source = store.source
    fields = source.field_selector if source.labels or source.fields else ""
    return {
        "resource": source.kind.resource,
        "path": source.kind.path(),
        "name": source.name,
        "selectors": {"labelSelector": source.labels, "fieldSelector": fields},
        "versions": {key_text(key): store.get(key)["metadata"]["resourceVersion"] for key in store},
    }


def key_text(key):
    return "/".join(filter(None, key))


def _track(owner, name, calls):
    """Keep the object in `calls` while this method of it runs."""
    method = getattr(owner, name)

    async def tracked(self, *args, **options):
        calls.append(self)
        try:
            return await method(self, *args, **options)
        finally:
            calls.remove(self)

    setattr(owner, name, tracked)


def _remember(owner, instances):
    initialize = owner.__init__

    def remembered(self, *args, **options):
        initialize(self, *args, **options)
        instances.append(self)

    owner.__init__ = remembered


async def _answer(request):
    """Waits a while for the work to end, so that the test need not keep asking."""
    overlooked, give_up = request.query.getall("overlook", []), time.monotonic() + _LONGEST_WAIT
    while (work := list(_work(overlooked))) and time.monotonic() < give_up:
        await anyio.sleep(0.01)
    return web.json_response({"work": work, "stores": [contents(store) for store in _stores(overlooked)]})


def _stores(overlooked):
    stores = _controllers[0]._cache.stores if _controllers else {}
    return [store for source, store in stores.items() if source.kind.plural not in overlooked]


def _work(overlooked):
    if not _controllers:
        yield "it does not lead"
    for controller in _controllers:
        queue = controller._queue._state
        if not queue.idle or (queue.next_due and queue.next_due < time.monotonic() + _SOON):
            yield f"{controller._reconciler.name} has a pass to make"
    for store in _stores(overlooked):
        if store.is_ahead:
            yield f"the watch of {store.source} has yet to bring its own write"
    if _posting or any(recorder._waiting for recorder in _recorders):
        yield "it has Events to post"
    if _tidying:
        yield "it looks for leftovers"
    if any(catalog.busy for catalog in _catalogs) and "releases" not in overlooked:
        yield "it reads a release"
