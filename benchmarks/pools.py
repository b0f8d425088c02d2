"""NodePools: the controller, and then the floor and kopf making the same writes."""

import os
import statistics
import subprocess
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import anyio

from benchmarks import fleet
from benchmarks.bench import CONTROLLER, Bench, fresh_bench
from benchmarks.meter import Phase
from benchmarks.script import Script, capture, cluster_uids, encode, script_between
from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP, Kind
from hcp_controller.kube.objects import Obj, dig, name_of
from hcp_controller.sandbox.objects import bundle

_EDITS = 15
_HAND_OVERS = _RESTARTS = 5


@dataclass(frozen=True)
class Recording:
    scripts: dict[str, Script]
    uids: dict[str, str]


async def latency(bench: Bench, kind: Kind, name: str, cause: Callable[[], Awaitable[object]]) -> float:
    """Milliseconds from the start of `cause` until a watch shows the named object changed."""
    page = await anext(bench.client.pages(kind, limit=1))
    events = bench.client.watch(
        kind, dig(page, "metadata", "resourceVersion"), fields=f"metadata.name={name}", seconds=60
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


async def _edit_latency(
    bench: Bench, names: Sequence[str], then: Callable[[str], Awaitable[object]] | None = None
) -> Obj:
    patch = {"spec": {"config": [{"name": fleet.SHARED_CONFIG}, {"name": fleet.OTHER_CONFIG}]}}
    samples = []
    for name in names:

        async def edit(name: str = name) -> None:
            await bench.client.patch(NODE_POOL, fleet.NAMESPACE, name, patch)
            if then:
                await then(name)

        samples.append(await latency(bench, MACHINE_DEPLOYMENT, name, edit))
    return summary(samples)


async def _hand_overs(
    bench: Bench, leader: subprocess.Popen[bytes], names: Sequence[str]
) -> tuple[subprocess.Popen[bytes], Obj]:
    """From SIGTERM until the standby has acted on an edit that the old leader never saw."""

    async def stop_and_scale(process: subprocess.Popen[bytes], name: str) -> None:
        process.terminate()
        await anyio.to_thread.run_sync(process.wait)
        await bench.client.patch(NODE_POOL, fleet.NAMESPACE, name, {"spec": {"replicas": 7}})

    samples = []
    for name in names:
        user = f"standby-{name}"
        phase, standby = Phase(bench.cluster, user), bench.controller(user)
        await phase.until_idle(standby)
        samples.append(await latency(bench, MACHINE_DEPLOYMENT, name, partial(stop_and_scale, leader, name)))
        await phase.until_idle(standby)
        leader = standby
    return leader, summary(samples)


async def _restarts(bench: Bench, process: subprocess.Popen[bytes]) -> tuple[subprocess.Popen[bytes], Obj]:
    """The run with the median CPU, since one is too short to be steady. No run's write is left out."""
    runs = []
    for _ in range(_RESTARTS):
        process.terminate()
        process.wait()
        phase, process = Phase(bench.cluster, CONTROLLER), bench.controller()
        runs.append(await phase.until_idle(process))
    median = sorted(runs, key=lambda run: run.cpu)[_RESTARTS // 2]
    return process, asdict(median) | {"writes": max(run.writes for run in runs)}


async def _add_ca(bench: Bench) -> None:
    edited = bundle(fleet.NAMESPACE, fleet.BUNDLE, fleet.FIRST_CA, fleet.SECOND_CA)
    await bench.client.patch(CONFIG_MAP, fleet.NAMESPACE, fleet.BUNDLE, {"data": edited["data"]})


async def measure_controller(
    crds: Sequence[Path] | None, pools: int, *, rest: float = 0, clutter: int = 0, whole: bool = True
) -> tuple[Obj, Recording]:
    """Unless `whole`, only cold start and fan-out."""
    async with fresh_bench(crds) as bench:
        cluster, client = bench.cluster, bench.client
        await fleet.build_pools(client, pools)
        given = await capture(client)
        phase, process = Phase(cluster, CONTROLLER), bench.controller()
        results = {"cold start": asdict(await phase.until_idle(process, writes=pools))}
        cold = await capture(client)
        phase = Phase(cluster, CONTROLLER, process)
        await _add_ca(bench)
        results["fan-out"] = asdict(await phase.until_idle(process, writes=pools))
        rolled = await capture(client)
        scripts = {"cold start": script_between(given, cold), "fan-out": script_between(cold, rolled)}
        if any(len(script) != pools for script in scripts.values()):
            raise RuntimeError("the controller did not reach every pool")
        if whole:
            names = sorted(map(name_of, await client.list(NODE_POOL)))[:: max(pools // _EDITS, 1)][:_EDITS]
            results["one edit"] = await _edit_latency(bench, names)
            await anyio.sleep(1)
            edits = script_between(rolled, await capture(client))
            scripts |= {f"edit {name}": {name: writes} for name, writes in edits.items()}
            process, results["hand-over"] = await _hand_overs(bench, process, names[-_HAND_OVERS:])
            process, results["restart"] = await _restarts(bench, process)
            if rest:
                phase = Phase(cluster, CONTROLLER, process)
                await anyio.sleep(rest)
                results["rest"] = asdict(phase.end(process, time.time()))
            if clutter:
                await fleet.build_clutter(client, clutter)
                process, results["restart with clutter"] = await _restarts(bench, process)
        return results, Recording(scripts, await cluster_uids(client))


async def _prepare(bench: Bench, pools: int, recording: Recording) -> Path:
    await fleet.build_pools(bench.client, pools)
    path = bench.cluster.folder / "scripts.json"
    path.write_text(encode(recording.scripts, recording.uids, await cluster_uids(bench.client)))
    return path


def _count(script: Script) -> int:
    return sum(map(len, script.values()))


async def measure_floor(crds: Sequence[Path] | None, pools: int, recording: Recording) -> Obj:
    async with fresh_bench(crds) as bench:
        cluster, user = bench.cluster, "bench-floor"
        path = await _prepare(bench, pools, recording)
        pipe = anyio.Path(path.with_suffix(".jobs"))
        os.mkfifo(pipe)
        process = bench.python(user, "-m", "benchmarks.floor", cluster.kubeconfig_for(user), path)
        await Phase(cluster, user).until_idle(process)  # loading the script is no part of the floor
        results = {}
        for job in ("cold start", "fan-out"):
            phase = Phase(cluster, user, process)
            await pipe.write_text(job)
            results[job] = asdict(await phase.until_idle(process, _count(recording.scripts[job])))
        names = [job.removeprefix("edit ") for job in recording.scripts if job.startswith("edit ")]
        if names:
            results["one edit"] = await _edit_latency(
                bench, names, lambda name: pipe.write_text(f"edit {name}")
            )
        return results


async def measure_kopf(crds: Sequence[Path] | None, pools: int, recording: Recording) -> Obj:
    async with fresh_bench(crds) as bench:
        cluster, user = bench.cluster, "bench-kopf"
        path = await _prepare(bench, pools, recording)
        bench.python("compile", "-c", "import kopf").wait()
        phase = Phase(cluster, user)
        process = bench.python(user, "-m", "benchmarks.kopf_operator", cluster.kubeconfig_for(user), path)
        results = {
            "cold start": asdict(await phase.until_idle(process, _count(recording.scripts["cold start"])))
        }
        phase = Phase(cluster, user, process)
        await _add_ca(bench)
        results["fan-out"] = asdict(await phase.until_idle(process, _count(recording.scripts["fan-out"])))
        return results
