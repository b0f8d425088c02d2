"""A cluster for one contender, and the ways to start programs against it."""

import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.released import RELEASE, ROOT, pythonpath_of, unpack_release
from hcp_controller.kube.client import Client
from hcp_controller.sandbox.binaries import find_binaries
from hcp_controller.sandbox.cluster import Cluster
from hcp_controller.sandbox.processes import Workspace
from hcp_controller.sandbox.releases import write_releases

USER = "bench-controller"
Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Contender:
    name: str
    assist_flags: tuple[str, ...]

    @property
    def tree(self) -> Path:
        return unpack_release() if self.name == RELEASE else ROOT


OURS = Contender("controller", ("--marker=generated",))
RELEASED = Contender(RELEASE, ())  # it knows only the listed marker


class _Workspace(Workspace):
    def spawn(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> Process:
        """The sandbox's limit suits a test. A large fleet would keep the API server collecting garbage."""
        if env and "GOMEMLIMIT" in env:
            env = {**env, "GOMEMLIMIT": "6GiB"}
        return super().spawn(name, command, env)


class SavableCluster(Cluster):
    """Only the API server and etcd: no pool's job needs a controller manager, and its caches fill slowly."""

    def start_empty(self, crds: Sequence[Path]) -> None:
        self._start_etcd()
        self.start_api_server()
        self._install(crds)

    def start_from(self, saved: Path) -> None:
        shutil.copytree(saved / "etcd", self.folder / "etcd")
        self._start_etcd()
        self.start_api_server()

    def stop_and_save(self, folder: Path) -> None:
        self.stop_api_server()
        self._processes["etcd"].terminate()
        self._processes["etcd"].wait()
        shutil.copytree(self.folder / "etcd", folder / "etcd")


@dataclass(frozen=True)
class Bench:
    cluster: SavableCluster
    client: Client
    contender: Contender

    @property
    def releases(self) -> Path:
        return self.cluster.folder / "releases"

    @property
    def environment(self) -> dict[str, str]:
        """As the image runs Python: without docstrings, from compiled bytecode."""
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("HCP_", "KUBE", "PYTHONDONTWRITE"))
        }
        path = os.pathsep.join((pythonpath_of(self.contender.tree), str(ROOT)))
        return inherited | {"PYTHONOPTIMIZE": "2", "PYTHONPATH": path}

    def python(self, user: str, *arguments: str | Path) -> Process:
        return self.cluster.workspace.spawn(user, [sys.executable, *arguments], self.environment)

    def command_line(self, user: str, *arguments: str) -> list[str]:
        flags = (f"--kubeconfig={self.cluster.kubeconfig_for(user)}", f"--release-dir={self.releases}")
        return [sys.executable, "-m", "hcp_controller", *arguments, *flags]

    def command(self, user: str, *arguments: str) -> Process:
        return self.cluster.workspace.spawn(user, self.command_line(user, *arguments), self.environment)

    def controller_flags(self, mode: str) -> list[str]:
        own = self.contender.assist_flags if mode == "assist" else ()
        return [f"--mode={mode}", *own, "--metrics-bind-address=127.0.0.1:0"]

    def controller(self, mode: str, user: str = USER) -> Process:
        return self.command(user, "run", *self.controller_flags(mode))


@asynccontextmanager
async def new_cluster() -> AsyncIterator[SavableCluster]:
    """Not yet started."""
    with _Workspace() as workspace:
        yield SavableCluster(workspace, find_binaries(), audit=True)


@asynccontextmanager
async def bench_on(cluster: SavableCluster, contender: Contender) -> AsyncIterator[Bench]:
    async with Client.connect(cluster.kubeconfig) as client:
        bench = Bench(cluster, client, contender)
        write_releases(bench.releases)
        bench.python("compile", "-m", "compileall", "-q", contender.tree / "controller").wait()
        bench.python("compile", "-m", "hcp_controller", "run", "--help").wait()
        yield bench
