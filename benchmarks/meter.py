"""Measures a process from outside: its CPU and memory from /proc, its requests from the audit log."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import anyio

from hcp_controller.sandbox.cluster import Cluster

_WRITES = ("create", "update", "patch", "delete")
_QUIET_SECONDS = 2.0
_LONGEST_PHASE = 1800.0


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
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _server_cpu_seconds(cluster: Cluster) -> float:
    return sum(_cpu_seconds(cluster.pid_of(program)) for program in ("kube-apiserver", "etcd"))


def _peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


class Phase:
    """Make it just before whatever starts the work. With no `process`, that is the start of the process."""

    def __init__(self, cluster: Cluster, user: str, process: subprocess.Popen[bytes] | None = None) -> None:
        assert cluster.audit_log is not None
        self._cluster, self._log, self._user = cluster, cluster.audit_log, user
        self._offset = self._log.stat().st_size
        self._cpu = _cpu_seconds(process.pid) if process else 0.0
        self._server_cpu = _server_cpu_seconds(cluster)
        self._began = time.time()

    async def until_idle(self, process: subprocess.Popen[bytes], writes: int = 0) -> Measurement:
        """Idle means next to no CPU for two seconds, once at least `writes` have been made."""
        while time.time() < self._began + _LONGEST_PHASE:
            busy_until, last = time.time(), _cpu_seconds(process.pid)
            while time.time() < busy_until + _QUIET_SECONDS:
                await anyio.sleep(0.25)
                if process.poll() is not None:
                    raise RuntimeError(f"{self._user} exited with status {process.returncode}")
                if (cpu := _cpu_seconds(process.pid)) - last > 0.025:
                    busy_until, last = time.time(), cpu
            if (measured := self.end(process, busy_until)).writes >= writes:
                return measured
        raise TimeoutError(f"{self._user} did not make its {writes} writes")

    def end(self, process: subprocess.Popen[bytes], idle_at: float) -> Measurement:
        requests = list(self._requests())
        others = [
            each
            for each in requests
            if each.resource not in ("events", "leases") or each.verb in ("list", "watch")
        ]
        writes = [each for each in others if each.verb in _WRITES]
        return Measurement(
            wall=round(max((each.ended for each in writes), default=idle_at) - self._began, 2),
            cpu=round(_cpu_seconds(process.pid) - self._cpu, 2),
            server_cpu=round(_server_cpu_seconds(self._cluster) - self._server_cpu, 2),
            peak_mib=round(_peak_mib(process.pid), 1),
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
