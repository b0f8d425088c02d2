"""Leader election on a Lease.

Nothing on the server fences a deposed leader, so safety rests on two clocks: the leader stops writing
when its last renewal is `renew_deadline` old, and a candidate waits the longer `lease_duration` from
when it last saw the Lease change. Neither trusts the times written in the Lease.
"""

import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import anyio
import structlog

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict, KubeError, NotFound
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import Key, Obj, dig

log = structlog.get_logger()

_RELEASE_SECONDS = 3.0


@dataclass(frozen=True, slots=True)
class LeaseTiming:
    """client-go's defaults, except that candidates look twice as often for a quicker hand-over."""

    lease_duration: int = 15
    renew_deadline: float = 10.0
    renew_every: float = 2.0
    look_every: float = 0.5


class Elector:
    """Give it a client of its own, so that a busy connection pool cannot cost the Lease."""

    def __init__(
        self,
        client: Client,
        key: Key,
        identity: str,
        timing: LeaseTiming | None = None,
        *,
        sign: Callable[[Obj], Obj] = lambda lease: lease,
    ) -> None:
        """`sign` returns the Lease as it is to be written, with whatever its holder has to say on it."""
        self._sign = sign
        self._client = client
        self._key = key
        self._identity = identity
        self._timing = timing or LeaseTiming()
        self._lease: Obj | None = None
        self._free_at = 0.0  # when the last other holder that we saw is sure to have stopped
        self._deadline = 0.0
        self._outage_at = -math.inf
        self._trouble = ""
        self._vacant: Obj | None = None  # the Lease as `look` found it, if it was released
        # Whether anybody led before this term, and so may have written what our stores still lack.
        self.has_predecessor = False

    def is_leading(self) -> bool:
        """Asked before every write, so that a process that was frozen past its deadline sends none."""
        return time.monotonic() < self._deadline

    async def look(self) -> None:
        """Call this before filling the stores. If nobody leads from now until we do, they lack nothing."""
        with anyio.move_on_after(2 * self._timing.look_every), suppress(KubeError):
            await self._read()
            self._vacant = None if self._holder() else self._lease

    async def acquire(self) -> None:
        """Wait until we lead. A refusal that waiting will not cure, such as Forbidden, is raised."""
        while True:
            try:
                with anyio.move_on_after(self._timing.renew_deadline):
                    await self._read()
                    if self._is_free():
                        self.has_predecessor = self._lease != self._vacant or self._free_at > 0
                        await self._claim()
                        return
            except Conflict:
                pass
            except KubeError as error:
                # An API server that has just restarted refuses everybody until it has read the roles.
                if not error.transient and time.monotonic() > self._outage_at + self._timing.lease_duration:
                    raise
                self._report("cannot reach the Lease", error)
            await anyio.sleep(self._timing.look_every * random.uniform(0.8, 1.2))

    async def hold(self) -> None:
        """Renew the Lease, and return the moment we no longer lead."""
        while self.is_leading():
            with anyio.move_on_after(self._deadline - time.monotonic()):
                await anyio.sleep(self._timing.renew_every)
                # One stalled connection must leave time for a try on a new one.
                with anyio.move_on_after(self._timing.renew_deadline / 3):
                    await self._renew()

    async def release(self) -> None:
        """Hand the Lease over. Call it only once all work has stopped."""
        if not self.is_leading():
            return
        self._deadline = 0.0
        with anyio.move_on_after(_RELEASE_SECONDS, shield=True):
            try:
                while True:
                    with suppress(Conflict):  # with a renewal that was cut short, but still arrived
                        await self._read()
                        if self._holder() == self._identity:
                            await self._write(holderIdentity="", leaseDurationSeconds=1, renewTime=_now())
                        return
            except KubeError as error:
                log.warning("could not release the Lease", error=str(error))

    async def _renew(self) -> None:
        if not self.is_leading():
            return
        try:
            try:
                await self._claim()
            except (Conflict, NotFound):
                await self._read()
                if self._lease is None or self._holder() == self._identity:
                    await self._claim()
                else:
                    self._deadline = 0.0
        except KubeError as error:
            self._report("could not renew the Lease", error)

    def _report(self, message: str, error: KubeError) -> None:
        if error.transient:
            self._outage_at = time.monotonic()
        (log.debug if str(error) == self._trouble else log.warning)(message, error=str(error))
        self._trouble = str(error)

    def _holder(self) -> str:
        return str(dig(self._lease, "spec", "holderIdentity", default=""))

    def _is_free(self) -> bool:
        # Deleting the Lease does not free it: its holder goes on writing until it finds out.
        vacated = self._lease is not None and self._holder() in ("", self._identity)
        return vacated or time.monotonic() >= self._free_at

    async def _read(self) -> None:
        before, self._lease = self._lease, await self._client.get(LEASE, *self._key)
        self._trouble = ""
        changed = dig(before, "spec") != dig(self._lease, "spec")
        last = self._lease or before
        if changed and dig(last, "spec", "holderIdentity", default="") not in ("", self._identity):
            duration = dig(last, "spec", "leaseDurationSeconds", default=self._timing.lease_duration)
            self._free_at = time.monotonic() + duration

    async def _claim(self) -> None:
        sent_at, now = time.monotonic(), _now()
        spec: Obj = {"leaseDurationSeconds": self._timing.lease_duration, "renewTime": now}
        if self._holder() != self._identity:
            transitions = dig(self._lease, "spec", "leaseTransitions", default=0) + 1 if self._lease else 0
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        await self._write(**spec)
        self._trouble = ""
        self._deadline = sent_at + self._timing.renew_deadline

    async def _write(self, **spec: object) -> None:
        if self._lease is None:
            self._lease = await self._client.create(LEASE, self._sign(LEASE.new(*self._key, spec=spec)))
        else:
            changed = {**self._lease, "spec": dig(self._lease, "spec", default={}) | spec}
            self._lease = await self._client.update(LEASE, self._sign(changed))


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
