"""Logs the life of every `router` ConfigMap, whoever writes it, as a timeline of its Routes.

The file itself is never logged, since it holds every host and address of a control plane.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from hcp_controller.api.names import fnv
from hcp_controller.api.scope import Scope
from hcp_controller.controlplane.gather import in_scope
from hcp_controller.controlplane.router.config import CONFIG_KEY, backends_in, routes_in
from hcp_controller.controlplane.sources import ROUTER_CONFIG_MAPS
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.objects import Obj, dig, key_of
from hcp_controller.kube.view import View

log = structlog.get_logger()


@contextmanager
def watch_router_config_maps(cache: Cache, scope: Scope) -> Iterator[None]:
    """Enter it for a term of leadership. What exists by then is logged as added."""
    store, view = cache.stores[ROUTER_CONFIG_MAPS], View(cache)

    def changed(old: Obj | None, new: Obj | None) -> None:
        if not in_scope(view, scope, key_of(new or old or {}).namespace):
            return
        if old and new and old["metadata"]["uid"] != new["metadata"]["uid"]:
            _log_change(old, None)  # replaced while the watch was down
            old = None
        _log_change(old, new)

    for key in sorted(store):
        changed(None, store.get(key))
    unsubscribe = store.subscribe(changed)
    try:
        yield
    finally:
        unsubscribe()


def _log_change(old: Obj | None, new: Obj | None) -> None:
    last = new or old or {}
    before, after = routes_in(_config(old)), routes_in(_config(new))
    log.info(
        "configmap event",
        change="Add" if old is None else "Update" if new else "Delete",  # `event` holds the message
        namespace=key_of(last).namespace,
        name=key_of(last).name,
        resource_version=last["metadata"]["resourceVersion"],
        hash=fnv(_config(last)),
        backends=sorted(backends_in(_config(last))),
        added=sorted(after - before),
        removed=sorted(before - after),
    )


def _config(config_map: Obj | None) -> str:
    return str(dig(config_map, "data", CONFIG_KEY, default=""))
