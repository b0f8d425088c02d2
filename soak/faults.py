"""What goes wrong around the controller. Each fault ends by itself."""

import asyncio
import re
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from random import Random
from typing import Any

import aiohttp
import anyio

from hcp_controller.sandbox.cluster import Cluster
from soak.journal import Journal
from soak.replicas import Replica
from soak.site import Site
from tests.support import proxy
from tests.support.proxy import ALWAYS, Exchange

Fault = Callable[[], Awaitable[None]]
_SETTLING = 5  # seconds in which an API server that has just started may refuse anybody


class Faults:
    """Only `mortal` is ever killed, so that `survivor` shows what a long life does to a process."""

    def __init__(
        self, cluster: Cluster, site: Site, mortal: Replica, survivor: Replica, journal: Journal, dice: Random
    ) -> None:
        self._cluster, self._site, self._journal, self._dice = cluster, site, journal, dice
        self._mortal, self._survivor = mortal, survivor
        self._late: set[asyncio.Task[None]] = set()

    @property
    def leader(self) -> Replica:
        return max(self._mortal, self._survivor, key=lambda each: each.renewed)

    def draw(self) -> Fault:
        weights: dict[Fault, float] = {
            self.stall: 3,
            self.throttle: 2,
            self.late_writes: 3,
            self.lost_replies: 1,
            self.late_events: 1,
        }
        if self.leader is self._mortal:
            weights |= {self.kill: 1.5, self.kill_in_mid_write: 2, self.terminate: 0.5}
        else:
            weights[self.depose] = 3
        return self._dice.choices(list(weights), list(weights.values()))[0]

    async def lifted(self) -> None:
        while self._late:
            await asyncio.wait(self._late)

    async def kill(self) -> None:
        self._end(signal.SIGKILL, "kill")

    async def terminate(self) -> None:
        self._end(signal.SIGTERM, "terminate")

    async def kill_in_mid_write(self) -> None:
        rule = self._mortal.proxy.after_write(
            self._dice.randint(1, 4), lambda: self._end(signal.SIGKILL, "kill in mid-write")
        )
        await self._keep(self._mortal, rule, 20)

    async def stall(self) -> None:
        await self._freeze("stall", self._dice.uniform(2, 14))

    async def depose(self) -> None:
        await self._freeze("stall past the Lease", self._dice.uniform(18, 22))

    async def throttle(self) -> None:
        leader, seconds, share = self.leader, self._dice.uniform(4, 14), self._dice.choice((0.3, 0.7, 1))
        self._journal.count("faults", "spell of 429s", f"{leader.name}, {share:.0%} for {seconds:.0f} s")
        dice = Random(self._dice.random())
        fault = self._counted("429", proxy.status(429, retry_after=1))
        await self._keep(
            leader, leader.proxy.add(fault, where=lambda _: dice.random() < share, times=ALWAYS), seconds
        )

    async def late_writes(self) -> None:
        """The client hears of a failure at once, and the server gets the write much later."""
        leader, delay = self.leader, self._dice.uniform(2, 25)

        async def deliver(exchange: Exchange) -> None:
            await anyio.sleep(delay)
            with suppress(aiohttp.ClientError, ConnectionError):
                reply = await exchange.forward()
                outcome = "late write taken" if reply.status < 300 else "late write refused"
                self._journal.count("requests hit", outcome, f"{exchange}: {reply.status}")

        async def fault(exchange: Exchange) -> Any:
            self._late.add(task := asyncio.create_task(deliver(exchange)))
            task.add_done_callback(self._late.discard)
            return exchange.reset()

        self._journal.count("faults", "spell of late writes", f"{leader.name}, by {delay:.0f} s")
        await self._keep(leader, leader.proxy.add(fault, where=_is_work, times=self._dice.randint(2, 6)), 15)

    async def lost_replies(self) -> None:
        leader, fault = self.leader, self._counted("lost reply", proxy.reset_after)
        self._journal.count("faults", "spell of lost replies", leader.name)
        await self._keep(leader, leader.proxy.add(fault, where=_is_work, times=4), 15)

    async def late_events(self) -> None:
        resource = self._dice.choice(("configmaps", "secrets", "nodepools", "machine", "fleetrollouts"))
        leader, seconds = self.leader, self._dice.uniform(3, 15)
        self._journal.count("faults", "late watch", f"{leader.name}, {resource} for {seconds:.0f} s")
        watches = leader.proxy.watches(resource)
        for watch in watches:
            watch.silence()
        await anyio.sleep(seconds)
        for watch in watches:
            watch.resume()

    async def restart_api_server(self) -> None:
        """People and stock wait for it. The replicas do not."""
        async with self._site.turn:
            self._journal.count("faults", "restart of the API server", "killed")
            await anyio.to_thread.run_sync(self._cluster.restart_api_server)
            self._journal.note("  the API server is back")
            await anyio.sleep(_SETTLING)

    def _end(self, number: int, kind: str) -> None:
        if self._mortal.is_ready:
            self._journal.count("faults", kind, self._mortal.name)
            self._mortal.end(number)

    async def _freeze(self, kind: str, seconds: float) -> None:
        leader = self.leader
        self._journal.count("faults", kind, f"{leader.name} for {seconds:.0f} s")
        leader.signal(signal.SIGSTOP)
        await anyio.sleep(seconds)
        leader.signal(signal.SIGCONT)

    async def _keep(self, replica: Replica, rule: proxy.Rule, seconds: float) -> None:
        """Until it is used up, or for so long."""
        end = anyio.current_time() + seconds
        while rule.hits < rule.times and anyio.current_time() < end:  # noqa: ASYNC110
            await anyio.sleep(0.5)
        replica.proxy.rules.remove(rule)

    def _counted(self, kind: str, fault: Callable[[Exchange], Any]) -> Callable[[Exchange], Any]:
        def counted(exchange: Exchange) -> Any:
            self._journal.count("requests hit", kind)
            return fault(exchange)

        return counted


def _is_work(exchange: Exchange) -> bool:
    return exchange.is_write and not re.search(r"/(leases|events|selfsubject\w+)(/|$)", exchange.path)
