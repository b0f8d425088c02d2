"""Measures a process from outside: its CPU and memory from Linux, its requests from the audit log."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import anyio

from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox.cluster import Cluster

_WRITES = ("create", "update", "patch", "delete")
_QUESTION = "selfsubjectaccessreviews"  # created, but never stored
_TICK = 0.25
_BUSY = 0.05  # of a core, in one tick; renewing a Lease takes less
_QUIET_SECONDS = 2.0
_MOST_IDLE_SPELLS = 20


@dataclass(frozen=True)
class Measurement:
    wall: float  # seconds until the last write, Events aside; with no write, until the process went idle
    cpu: float
    server_cpu: float  # of the API server and etcd
    peak_mib: float  # since the process began
    reads: int
    writes: int
    refused: int
    events: int
    leases: int


def _cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid(3) names


def _server_cpu_seconds(cluster: Cluster) -> float:
    return sum(_cpu_seconds(cluster.pid_of(program)) for program in ("kube-apiserver", "etcd"))


def _peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _has_exited(pid: int) -> bool:
    """Without reaping it, so that its CPU time can still be read."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


async def _servers_rest(cluster: Cluster) -> bool:
    """Whether they take under a third of a core in the next tick."""
    before = _server_cpu_seconds(cluster)
    await anyio.sleep(_TICK)
    return _server_cpu_seconds(cluster) - before < _TICK / 3


async def until_servers_rest(cluster: Cluster) -> None:
    while not (await _servers_rest(cluster) and await _servers_rest(cluster)):
        pass


async def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    await anyio.to_thread.run_sync(process.wait)


class Phase:
    """Make it just before whatever starts the work. With no `process`, that is the start of the process."""

    def __init__(self, cluster: Cluster, user: str, process: subprocess.Popen[bytes] | None = None) -> None:
        assert cluster.audit_log is not None
        self._cluster, self._log, self._user = cluster, cluster.audit_log, user
        self._offset = self._log.stat().st_size
        self._cpu = _cpu_seconds(process.pid) if process else 0.0
        self._server_cpu = _server_cpu_seconds(cluster)
        self._began = time.time()

    async def until_idle(
        self,
        process: subprocess.Popen[bytes],
        writes: int = 0,
        is_done: Callable[[], Awaitable[bool]] | None = None,
    ) -> Measurement:
        """Until the process is idle with its work done. Gives up once it has long made no request."""
        busy_until, requests, in_vain = time.time(), 0, 0
        while in_vain < _MOST_IDLE_SPELLS:
            busy_until = await self._idle_spell(process) or busy_until
            measured = self.end(process, busy_until)
            if measured.writes >= writes and (is_done is None or await is_done()):
                return measured
            before, requests = requests, measured.writes + measured.reads
            in_vain = in_vain + 1 if requests == before else 0
        raise RuntimeError(f"{self._user} stays idle, with its work not done")

    async def _idle_spell(self, process: subprocess.Popen[bytes]) -> float | None:
        """Two seconds of next to no CPU, with the servers at rest. Returns when it was last busy."""
        began, last, busy_until = time.time(), _cpu_seconds(process.pid), None
        while True:
            is_quiet = time.time() > (busy_until or began) + _QUIET_SECONDS
            servers_rest = await _servers_rest(self._cluster)
            if process.poll() is not None:
                tail = self._cluster.workspace.log_tail(self._user, 3)
                raise RuntimeError(f"{self._user} exited with status {process.returncode}: {tail}")
            before, last = last, _cpu_seconds(process.pid)
            if last - before > _BUSY * _TICK:
                busy_until = time.time()
            elif is_quiet and servers_rest:
                return busy_until

    async def until_exit(self, process: subprocess.Popen[bytes]) -> Measurement:
        peak = 0.0
        while not _has_exited(process.pid):
            with suppress(IndexError):  # its memory goes first
                peak = _peak_mib(process.pid)
            await anyio.sleep(0.01)
        measured = self._measurement(process, time.time(), peak)
        if process.wait():
            tail = self._cluster.workspace.log_tail(self._user, 3)
            raise RuntimeError(f"the command exited with status {process.returncode}: {tail}")
        return measured

    def end(self, process: subprocess.Popen[bytes], idle_at: float) -> Measurement:
        return self._measurement(process, idle_at, _peak_mib(process.pid))

    def _measurement(self, process: subprocess.Popen[bytes], idle_at: float, peak: float) -> Measurement:
        requests = list(self._requests())
        others = [
            each
            for each in requests
            if each.resource not in ("events", "leases") or each.verb in ("list", "watch")
        ]
        writes = [each for each in others if each.verb in _WRITES and each.resource != _QUESTION]
        return Measurement(
            wall=round(max((each.ended for each in writes), default=idle_at) - self._began, 2),
            cpu=round(_cpu_seconds(process.pid) - self._cpu, 3),
            server_cpu=round(_server_cpu_seconds(self._cluster) - self._server_cpu, 2),
            peak_mib=round(peak, 1),
            reads=len(others) - len(writes),
            writes=len(writes),
            refused=sum(each.code >= 400 for each in writes),
            events=sum(each.resource == "events" and each.verb in _WRITES for each in requests),
            leases=sum(each.resource == "leases" and each.verb in _WRITES for each in requests),
        )

    def _requests(self) -> Iterator["_Request"]:
        with self._log.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if self._user.encode() not in line or not line.endswith(b"\n"):
                    continue
                event = json.loads(line)
                # A watch is logged as it opens and again as it ends.
                if event["user"]["username"] == self._user and (event["verb"], event["stage"]) != (
                    "watch",
                    "ResponseComplete",
                ):
                    yield _Request(
                        event["verb"],
                        event.get("objectRef", {}).get("resource", ""),
                        event.get("responseStatus", {}).get("code", 0),
                        datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
                    )


@dataclass(frozen=True)
class _Request:
    verb: str
    resource: str
    code: int
    ended: float


async def repeated(measure: Callable[[], Awaitable[Measurement]], most: int, seconds: float) -> Obj:
    """The run with the median CPU, of those begun within `seconds`. No run's write is left out."""
    began, runs = time.time(), [await measure()]
    while len(runs) < most and time.time() < began + seconds:
        runs.append(await measure())
    median = sorted(runs, key=lambda run: run.cpu)[(len(runs) - 1) // 2]
    return asdict(median) | {
        "wall": statistics.median_low(run.wall for run in runs),
        "writes": max(run.writes for run in runs),
        "runs": len(runs),
    }


async def present_version(client: Client, kind: Kind) -> str:
    return str(dig(await anext(client.pages(kind, limit=1)), "metadata", "resourceVersion"))


async def latency(client: Client, kind: Kind, name: str, cause: Callable[[], Awaitable[object]]) -> float:
    """Milliseconds from the start of `cause` until a watch shows the named object changed."""
    events = client.watch(
        kind, await present_version(client, kind), fields=f"metadata.name={name}", seconds=90
    )
    async with aclosing(events), anyio.create_task_group() as tasks:
        began = 0.0

        async def act() -> None:
            nonlocal began
            await anyio.sleep(0.2)  # for the watch to open, and for the last edit's tail to end
            began = time.perf_counter()
            await cause()

        tasks.start_soon(act)
        async for event, _ in events:
            if event == "MODIFIED" and began:
                return 1000 * (time.perf_counter() - began)
    raise TimeoutError(f"{kind.name} {name} did not change")


def summary(samples: Sequence[float]) -> Obj:
    return {"median_ms": round(statistics.median(samples), 1), "worst_ms": round(max(samples), 1)}
