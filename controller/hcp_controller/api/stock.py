"""Tells whether HyperShift's own operators are running, because two controllers must never fight.

Their Leases change every few seconds. Readers are woken only when one comes alive or lapses.
"""

import math
import time
from datetime import UTC, datetime
from functools import partial

import anyio
import structlog

from hcp_controller.kube.cache import Cache
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import Key, Obj, dig, key_of, parse_time
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.telemetry.gauges import Gauge

log = structlog.get_logger()

OPERATOR_LEASES = Source(LEASE, name="hypershift-operator-leader-elect")
CONTROL_PLANE_LEASES = Source(LEASE, name="control-plane-operator-leader-elect")
STOCK_SOURCES = (OPERATOR_LEASES, CONTROL_PLANE_LEASES)

STANDING_BACK = Gauge(
    "hcp_standing_back",
    "1 for an object that manage mode only observes, because stock HyperShift holds its Lease.",
    ("kind", "namespace", "name"),
)


class Stock:
    def __init__(self, cache: Cache, *, warn: bool) -> None:
        self._cache = cache
        self._warn = warn
        self._live_until: dict[Source, dict[Key, float]] = {source: {} for source in STOCK_SOURCES}
        self._came_alive = anyio.Event()
        for source in STOCK_SOURCES:
            cache.stores[source].subscribe(partial(self._saw, source))

    def runs_node_pools(self, view: View) -> bool:
        view.follow(("stock", OPERATOR_LEASES))
        return bool(self._live_until[OPERATOR_LEASES])

    def runs_control_plane(self, view: View, namespace: str) -> bool:
        view.follow(("stock", namespace))
        return Key(namespace, CONTROL_PLANE_LEASES.name) in self._live_until[CONTROL_PLANE_LEASES]

    async def run(self) -> None:
        """Notice the Leases that lapse."""
        while True:
            now, soonest = time.monotonic(), math.inf
            for source, leases in self._live_until.items():
                for key, until in list(leases.items()):
                    if until > now:
                        soonest = min(soonest, until)
                        continue
                    del leases[key]
                    log.info("a Lease of stock HyperShift lapsed", namespace=key.namespace, name=key.name)
                    self._announce(source, key)
            self._came_alive = anyio.Event()
            with anyio.move_on_after(min(soonest - now, 5.0)):
                await self._came_alive.wait()

    def _saw(self, source: Source, old: Obj | None, new: Obj | None) -> None:
        key, leases = key_of(new or old or {}), self._live_until[source]
        if new is None:  # deleting the Lease is how an administrator says that stock is gone for good
            if leases.pop(key, None):
                self._announce(source, key)
            return
        # A released Lease runs out its time: stock releases it at each of its own restarts.
        if not dig(new, "spec", "holderIdentity"):
            return
        seconds = _seconds_left(old, new)
        was_live = key in leases
        if was_live or seconds > 0:
            leases[key] = time.monotonic() + seconds
        if seconds > 0 and not was_live:
            if self._warn:
                log.warning(
                    "stock HyperShift holds its Lease, so its objects are only observed; use --mode assist",
                    namespace=key.namespace,
                    name=key.name,
                )
            self._came_alive.set()
            self._announce(source, key)

    def _announce(self, source: Source, key: Key) -> None:
        self._cache.announce(("stock", source if source is OPERATOR_LEASES else key.namespace))


def _seconds_left(old: Obj | None, new: Obj) -> float:
    duration: float = dig(new, "spec", "leaseDurationSeconds", default=15)
    renewed = parse_time(dig(new, "spec", "renewTime") or dig(new, "spec", "acquireTime"))
    before = parse_time(dig(old, "spec", "renewTime"))
    if renewed is None or (before and renewed > before):
        return duration  # we saw it being renewed, so the holder's clock does not matter
    return min(duration, duration - (datetime.now(UTC) - renewed).total_seconds())
