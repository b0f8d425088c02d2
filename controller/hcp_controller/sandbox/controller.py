"""The real controller as a child process, seen only as an operator sees it: by its logs and endpoints."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import anyio
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.processes import LOOPBACK, Workspace, free_port
from hcp_controller.sandbox.waiting import wait_until

# The controller takes settings from these, so whatever the user's shell holds must not reach it.
_SETTINGS = (
    "HCP_",
    "KUBE",
    "MANAGED_SERVICE",
    "DEFAULT_INGRESS_DOMAIN",
    "IMAGE_SHARED_INGRESS_HAPROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
)


@dataclass(frozen=True)
class Metrics:
    text: str
    samples: tuple[Sample, ...]

    @classmethod
    def parse(cls, text: str) -> "Metrics":
        families = text_string_to_metric_families(text)
        return cls(text, tuple(sample for family in families for sample in family.samples))

    def series(self, metric: str, /, **labels: str) -> list[Sample]:
        return [s for s in self.samples if s.name == metric and labels.items() <= s.labels.items()]

    def total(self, metric: str, /, **labels: str) -> float:
        """Sum the series that have these labels; 0 if there is none."""
        return sum(sample.value for sample in self.series(metric, **labels))


class ControllerProcess:
    """One `hcp-controller run`. Its address and its log carry over from one start to the next."""

    def __init__(
        self,
        workspace: Workspace,
        kubeconfig: Path,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.kubeconfig = kubeconfig
        self.flags = list(flags)
        self.env = dict(env or {})
        port = free_port()
        self.address = f"{LOOPBACK}:{port}"
        self._name = f"controller-{port}"
        self._workspace = workspace
        self.log_path = workspace.log_path(self._name)
        self.log_path.touch()
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    async def start(self, *, wait: bool = True) -> None:
        if self.running:
            raise SandboxError("the controller is already running")
        # SIGKILL can cut a line short, and the next process would carry on from there.
        os.truncate(self.log_path, self.log_path.read_bytes().rfind(b"\n") + 1)
        arguments = ["run", "--kubeconfig", str(self.kubeconfig), "--metrics-bind-address", self.address]
        inherited = {key: value for key, value in os.environ.items() if not key.upper().startswith(_SETTINGS)}
        self.process = self._spawn([*arguments, *self.flags], inherited | self.env)
        if wait:
            await self.ready()

    def _spawn(self, arguments: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        return self._workspace.spawn(self._name, [sys.executable, "-m", "hcp_controller", *arguments], env)

    async def ready(self) -> None:
        async def answers() -> bool:
            self.check_running()
            try:
                return (await self.get("/readyz"))[0] == 200
            except aiohttp.ClientError:
                return False

        await wait_until("the controller to be ready", answers)

    async def stop(self) -> int:
        """Send SIGTERM and return the exit status."""
        if self.process is not None:
            self.process.terminate()
        return await self.exited()

    async def kill(self) -> int:
        if self.process is not None:
            self.process.kill()
        return await self.exited()

    async def restart(self, *, kill: bool = False) -> None:
        await (self.kill() if kill else self.stop())
        await self.start()

    async def exited(self) -> int:
        if self.process is None:
            raise SandboxError("the controller was never started")

        async def ended() -> bool:
            return not self.running

        await wait_until("the controller to exit", ended)
        return self.process.returncode

    def check_running(self) -> None:
        if not self.running:
            raise SandboxError(f"the controller is not running:\n{self._workspace.log_tail(self._name)}")

    async def get(self, path: str) -> tuple[int, str]:
        async with aiohttp.request("GET", f"http://{self.address}{path}") as response:
            return response.status, await response.text()

    async def metrics(self) -> Metrics:
        self.check_running()
        return Metrics.parse((await self.get("/metrics"))[1])

    async def settled(self, quiet: float = 0.5) -> None:
        """Wait until nothing is queued or in work, and no reconcile has ended for `quiet` seconds."""
        last_count, since = -1.0, anyio.current_time()

        async def at_rest() -> bool:
            nonlocal last_count, since
            asked = anyio.current_time()
            metrics = await self.metrics()
            count = metrics.total("controller_runtime_reconcile_total")
            busy = metrics.total("workqueue_depth") + metrics.total("controller_runtime_active_workers")
            has_begun = bool(metrics.series("workqueue_depth"))  # it is ready before it has any queue
            if busy or not has_begun or count != last_count:
                last_count, since = count, anyio.current_time()
            if asked - since >= quiet:
                return True
            await anyio.sleep(quiet / 5)  # each scrape costs the controller CPU that it could work with
            return False

        await wait_until("the controller to settle", at_rest)

    def log_lines(self) -> list[str]:
        """Return standard output and error, without a line that is still being written."""
        return self.log_path.read_text(errors="replace").split("\n")[:-1]

    def logs(self, message: str | None = None, /, **fields: object) -> list[dict[str, Any]]:
        """Return the JSON records that have this message and these fields."""
        records = (json.loads(line) for line in self.log_lines() if line.startswith("{"))
        return [
            record
            for record in records
            if message in (None, record.get("event"))
            and all(record.get(key) == value for key, value in fields.items())
        ]
