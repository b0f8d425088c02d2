"""The controller's replicas, each behind a fault proxy of its own."""

from pathlib import Path

import aiohttp
import anyio

from hcp_controller.sandbox.cluster import Cluster
from hcp_controller.sandbox.controller import ControllerProcess
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from soak.journal import Journal
from soak.oracle import BUDGET
from tests.support.proxy import Proxy

SURVIVAL = "a replica that has become ready never exits by itself"
_FLAGS = (
    "--mode=assist",
    "--hand-over",
    "--marker=generated",
    "--leader-elect",
    "--leader-election-namespace=default",
    f"--max-concurrent-rollouts={BUDGET}",
    "--log-level=debug",
)


class Replica:
    def __init__(self, name: str, cluster: Cluster, proxy: Proxy, releases: Path) -> None:
        self.name, self.proxy = name, proxy
        # A release that the folder lacks is sought in its registry. Only loopback bypasses this dead end.
        env = {"HTTPS_PROXY": f"http://{LOOPBACK}:{free_port()}", "NO_PROXY": "", "no_proxy": ""}
        flags = [*_FLAGS, f"--release-dir={releases}"]
        self.controller = ControllerProcess(cluster.workspace, proxy.kubeconfig, flags, env)
        self.is_ready = False
        self.renewed = 0.0  # when it last wrote the Lease

    def signal(self, number: int) -> None:
        if self.controller.process:
            self.controller.process.send_signal(number)

    def end(self, number: int) -> None:
        self.is_ready = False
        self.signal(number)

    async def supervise(self, journal: Journal) -> None:
        """As a kubelet would."""
        while True:
            if not self.controller.running:
                if self.is_ready:
                    journal.broken(SURVIVAL, self.name, f"its status is {await self.controller.exited()}")
                self.is_ready = False
                await self.controller.start(wait=False)
                journal.note(f"  {self.name} starts")
                await self._until_ready()
            self._read_requests()
            await anyio.sleep(1)

    async def _until_ready(self) -> None:
        while self.controller.running and not self.is_ready:
            await anyio.sleep(1)
            try:
                self.is_ready = (await self.controller.get("/readyz"))[0] == 200
            except aiohttp.ClientError:
                continue

    def _read_requests(self) -> None:
        for request in self.proxy.requests:
            if request.is_write and "/leases" in request.path:
                self.renewed = request.time
        self.proxy.requests.clear()
