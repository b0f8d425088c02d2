"""Runs inside a test's controller, and adds the endpoint /idle, which `idle.py` asks.

It only looks. It also has to fit the last release, which the tests of upgrades run.
"""

import time
from contextlib import contextmanager

import anyio
from aiohttp import web

from hcp_controller.kube.events import Recorder
from hcp_controller.release.catalog import Catalog
from hcp_controller.runtime.controller import Controller
from hcp_controller.runtime.wiring import Parts

# A retry that is due this soon is part of the work under way. A pass that always fails backs off beyond it.
_SOON = 0.25
_LONGEST_WAIT = 1.0

_controllers, _recorders, _posting, _tidying, _looking_up = [], [], [], [], []


def install():
    _track(Controller, "run", _controllers)
    _track(Recorder, "run", _recorders)
    _track(Recorder, "_post", _posting)
    _track(Catalog, "_take_turn", _looking_up)
    if hasattr(Parts, "tidy"):
        _track(Parts, "tidy", _tidying)
    runner = web.AppRunner

    def with_probe(app, **options):
        app.add_routes([web.get("/idle", _answer)])
        return runner(app, **options)

    web.AppRunner = with_probe


def contents(store):
    """What to ask the API server for, and the versions that it would answer with."""
    source = store.source
    return {
        "query": [getattr(store, "kind", source.kind).path(), source.labels, source.field_selector],
        "versions": {"/".join(key): store.get(key)["metadata"]["resourceVersion"] for key in store},
    }


def _track(owner, name, calls):
    """Keep the object in `calls` while this method of it runs."""
    method = getattr(owner, name)

    async def tracked(self, *args):
        with _listed(self, calls):
            return await method(self, *args)

    setattr(owner, name, tracked)


@contextmanager
def _listed(item, items):
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)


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
    if _looking_up and "releases" not in overlooked:
        yield "it reads a release"
