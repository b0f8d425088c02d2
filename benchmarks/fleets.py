"""Seeds each fleet once, keeps etcd's data, and gives every contender a cluster restored from it."""

import hashlib
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from benchmarks import fleet
from benchmarks.bench import OURS, USER, Bench, Contender, bench_on, new_cluster
from benchmarks.meter import Phase, stop, until_servers_rest
from benchmarks.stock import settle_as_stock
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError, NotFound
from hcp_controller.sandbox.apply import KNOWN_KINDS
from hcp_controller.sandbox.fleet_crds import install_fleet_crds

_SHAPE = 1  # raise it after a change to what is seeded


@dataclass(frozen=True)
class Fleets:
    folder: Path
    crds: Sequence[Path]

    async def bare(self, pools: int) -> Path:
        """Clusters, copies and pools that no operator has seen."""

        async def seed(bench: Bench) -> None:
            await install_fleet_crds(bench.client)
            await fleet.build_pools(bench.client, pools)

        return await self._saved(f"bare-{pools}", None, OURS, seed)

    async def stock(self, pools: int) -> Path:
        return await self._saved(f"stock-{pools}", lambda: self.bare(pools), OURS, settle_as_stock)

    async def assisted(self, pools: int, contender: Contender) -> Path:
        """Stock's fleet, on which the contender has recorded its baselines."""

        async def seed(bench: Bench) -> None:
            phase, process = Phase(bench.cluster, USER), bench.controller("assist")
            await phase.until_idle(process, writes=pools)
            await stop(process)

        name = f"assist-{pools}-{contender.name}"
        return await self._saved(name, lambda: self.stock(pools), contender, seed)

    async def _saved(
        self,
        name: str,
        base: Callable[[], Awaitable[Path]] | None,
        contender: Contender,
        seed: Callable[[Bench], Awaitable[None]],
    ) -> Path:
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in self.crds)).hexdigest()[:8]
        folder = self.folder / f"{name}-{_SHAPE}-{digest}"
        if folder.exists():
            return folder
        saved = await base() if base else None
        print(f"seeding: {name}", file=sys.stderr)
        async with new_cluster() as cluster:
            if saved:
                cluster.start_from(saved)
            else:
                cluster.start_empty(self.crds)
            async with bench_on(cluster, contender) as bench:
                await _fill_caches(bench.client)
                await seed(bench)
            unfinished = folder.with_name(f"{folder.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            cluster.stop_and_save(unfinished)
        return unfinished.rename(folder)


@asynccontextmanager
async def restored(saved: Path, contender: Contender) -> AsyncIterator[Bench]:
    async with new_cluster() as cluster:
        cluster.start_from(saved)
        async with bench_on(cluster, contender) as bench:
            await _fill_caches(bench.client)
            await until_servers_rest(cluster)
            yield bench


async def _fill_caches(client: Client) -> None:
    """The API server reads a custom kind from etcd when first asked for it, and refuses watches till then."""
    for kind in KNOWN_KINDS:
        while True:
            try:
                with suppress(NotFound):
                    query = {"resourceVersion": "0", "labelSelector": "nothing"}
                    await client.request("GET", kind.path(), query=query)
                break
            except ApiError as error:
                if error.status != 429:
                    raise
                await anyio.sleep(0.2)
