"""A running controller, and the jobs that are the same in both modes."""

import time
from dataclasses import asdict

import anyio

from benchmarks import fleet
from benchmarks.bench import USER, Bench, Process
from benchmarks.meter import Measurement, Phase, present_version, stop
from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, name_of, version_of
from hcp_controller.sandbox.certificates import new_ca

# By mode, what is written to start a pool's rollout: its kind, and how its name ends.
_TRIGGERS = {"manage": (MACHINE_DEPLOYMENT, ""), "assist": (CONFIG_MAP, "-trust-marker")}


class Running:
    def __init__(self, bench: Bench, mode: str, pools: int) -> None:
        self.bench, self.mode, self.pools = bench, mode, pools
        self.user = USER
        self._process: Process | None = None

    @property
    def process(self) -> Process:
        assert self._process is not None, "the controller was never started"
        return self._process

    def phase(self) -> Phase:
        return Phase(self.bench.cluster, self.user, self.process)

    def follow(self, process: Process, user: str) -> None:
        """From now on, measure this one."""
        self._process, self.user = process, user

    async def start(self, writes: int = 0) -> Measurement:
        """End the present process, if there is one, and measure a new one until it is idle."""
        if self._process:
            await stop(self._process)
        phase = Phase(self.bench.cluster, USER)
        self.follow(self.bench.controller(self.mode), USER)
        return await phase.until_idle(self.process, writes)

    async def rest(self, seconds: float) -> Obj:
        phase = self.phase()
        await anyio.sleep(seconds)
        return asdict(phase.end(self.process, time.time()))

    async def fan_out(self) -> Obj:
        """From a new CA in the shared bundle until every pool's rollout has been started."""
        client, (kind, ending) = self.bench.client, _TRIGGERS[self.mode]
        clusters, pem = await client.list(HOSTED_CLUSTER), new_ca("second").pem
        before = int(await present_version(client, kind))

        async def reached_all() -> bool:
            pages = client.pages(kind, metadata_only=True, limit=1000)
            found = [each async for page in pages for each in page["items"]]
            return sum(version_of(e) > before and name_of(e).endswith(ending) for e in found) == self.pools

        phase = self.phase()
        await fleet.add_ca(client, clusters, pem)
        return asdict(await phase.until_idle(self.process, is_done=reached_all))
