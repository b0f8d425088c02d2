"""A fresh cluster for one contender, and the ways to start each."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from hcp_controller.kube.client import Client
from hcp_controller.sandbox.binaries import find_binaries
from hcp_controller.sandbox.cluster import Cluster, embedded_cluster
from hcp_controller.sandbox.releases import write_releases

ROOT = Path(__file__).resolve().parents[1]
CONTROLLER = "bench-controller"


@dataclass(frozen=True)
class Bench:
    cluster: Cluster
    client: Client

    def python(self, user: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        """As the image runs it: without docstrings, from compiled bytecode."""
        environment = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("HCP_", "KUBE", "PYTHONDONTWRITE"))
        }
        path = os.pathsep.join(filter(None, (str(ROOT), environment.get("PYTHONPATH"))))
        environment |= {"PYTHONOPTIMIZE": "2", "PYTHONPATH": path}
        return self.cluster.workspace.spawn(user, [sys.executable, *arguments], environment)

    def controller(self, user: str = CONTROLLER) -> subprocess.Popen[bytes]:
        releases = self.cluster.folder / "releases"
        flags = [
            f"--kubeconfig={self.cluster.kubeconfig_for(user)}",
            f"--release-dir={releases}",
            "--metrics-bind-address=127.0.0.1:0",
        ]
        return self.python(user, "-m", "hcp_controller", "run", *flags)


@asynccontextmanager
async def fresh_bench(crds: Sequence[Path] | None) -> AsyncIterator[Bench]:
    with embedded_cluster(find_binaries(), crds=crds, audit=True) as cluster:
        (cluster.folder / "releases").mkdir()
        write_releases(cluster.folder / "releases")
        async with Client.connect(cluster.kubeconfig) as client:
            bench = Bench(cluster, client)
            bench.python("compile", "-m", "hcp_controller", "run", "--help").wait()
            yield bench
