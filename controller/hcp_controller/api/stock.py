"""Tells whether HyperShift's own operators are running, because two controllers must never fight.

Their Leases change every few seconds. Readers are woken only when one comes alive or lapses.

Doubt means hands off. Stock exits when it cannot renew, and after a restart it waits out its own old
Lease. So a Lease counts until the server itself has shown it unrenewed for a whole grace period.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import anyio
import structlog

from hcp_controller.kube.apply import Applier
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.errors import Conflict, KubeError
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

_GRACE_IN_DURATIONS = 3
_USUAL_DURATION = 60.0  # stock's, which a released Lease no longer states
# A Lease that is older at first sight was left behind. A younger one may have lapsed in an outage.
_ABANDONED_AFTER = 3600.0
_ASK_EVERY = 5.0


@dataclass(slots=True)
class _Claim:
    """A Lease that still counts."""

    duration: float
    ask_at: float  # when it runs out, and from then on when to ask the server next
    lapsed_since: float | None = None  # by the server's word, with no failure to ask since


class Stock:
    def __init__(self, cache: Cache, *, warn: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._cache = cache
        self._warn = warn
        self._clock = clock
        self._claims: dict[Source, dict[Key, _Claim]] = {source: {} for source in STOCK_SOURCES}
        self._came_alive = anyio.Event()
        for source in STOCK_SOURCES:
            cache.stores[source].subscribe(partial(self._saw, source))

    def runs_node_pools(self, view: View) -> bool:
        view.follow(("stock", OPERATOR_LEASES))
        return bool(self._claims[OPERATOR_LEASES])

    def runs_control_plane(self, view: View, namespace: str) -> bool:
        view.follow(("stock", namespace))
        return Key(namespace, CONTROL_PLANE_LEASES.name) in self._claims[CONTROL_PLANE_LEASES]

    def confirm_operator_gone(self, applier: Applier) -> None:
        """For a pass that relies on that: it ends in a Conflict, before its first write, if stock is back."""
        applier.check_first(partial(self._confirm_gone, OPERATOR_LEASES, ""))

    def confirm_control_plane_operator_gone(self, applier: Applier, namespace: str) -> None:
        applier.check_first(partial(self._confirm_gone, CONTROL_PLANE_LEASES, namespace))

    async def _confirm_gone(self, source: Source, namespace: str) -> None:
        """Asks only about Leases that were left behind, so a cluster without stock pays nothing."""
        store = self._cache.stores[source]
        for key in [Key(namespace, source.name)] if namespace else list(store):
            if store.get(key):
                await self._cache.ask(source, key)
        if any(namespace in ("", key.namespace) for key in self._claims[source]):
            raise Conflict("confirming that stock HyperShift is gone", 409, "it holds its Lease")

    async def run(self) -> None:
        """Notice the Leases that lapse."""
        while True:
            self._came_alive = anyio.Event()
            await self.look()
            times = (claim.ask_at for claims in self._claims.values() for claim in claims.values())
            with anyio.move_on_after(min(min(times, default=math.inf) - self._clock(), _ASK_EVERY)):
                await self._came_alive.wait()

    async def look(self) -> None:
        """Ask the server about each Lease that has run out."""
        due = [
            (source, key, claim)
            for source, claims in self._claims.items()
            for key, claim in claims.items()
            if claim.ask_at <= self._clock()
        ]
        try:
            for source, key, claim in due:
                lease = await self._cache.ask(source, key)
                if self._claims[source].get(key) is claim:  # else it was renewed or deleted meanwhile
                    self._judge(source, key, claim, exists=lease is not None)
        except KubeError as error:  # stock cannot renew either
            log.debug("cannot ask about a Lease of stock HyperShift", error=str(error))
            for _, _, claim in due:
                claim.lapsed_since = None
                claim.ask_at = self._clock() + min(claim.duration, _ASK_EVERY)

    def _judge(self, source: Source, key: Key, claim: _Claim, *, exists: bool) -> None:
        now = self._clock()
        if claim.lapsed_since is None:
            claim.lapsed_since = now
        grace_ends = claim.lapsed_since + _GRACE_IN_DURATIONS * claim.duration
        if exists and now < grace_ends:
            claim.ask_at = min(now + _ASK_EVERY, grace_ends)
            return
        del self._claims[source][key]
        log.info("a Lease of stock HyperShift lapsed", namespace=key.namespace, name=key.name)
        self._announce(source, key)

    def _saw(self, source: Source, old: Obj | None, new: Obj | None) -> None:
        key, claims = key_of(new or old or {}), self._claims[source]
        if new is None:  # deleting the Lease is how an administrator says that stock is gone for good
            if claims.pop(key, None):
                self._announce(source, key)
            return
        known, renewed = claims.get(key), _renewed_at(new)
        if old and old.get("spec") == new.get("spec"):
            return
        # If we saw it change, the holder's clock does not matter.
        age = 0.0 if old or renewed is None else max((datetime.now(UTC) - renewed).total_seconds(), 0.0)
        if dig(new, "spec", "holderIdentity"):
            duration = max(dig(new, "spec", "leaseDurationSeconds", default=15), 1)
        else:  # stock releases it at each of its own restarts
            duration = known.duration if known else _USUAL_DURATION
        if age > duration + _ABANDONED_AFTER:
            return
        claims[key] = _Claim(duration, self._clock() + duration - age)
        if known is None:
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


def _renewed_at(lease: Obj) -> datetime | None:
    return parse_time(dig(lease, "spec", "renewTime") or dig(lease, "spec", "acquireTime"))
