"""`manage`, from bare pools onwards, and then the floor making the same writes."""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass

import anyio

from benchmarks import etcd, fleet
from benchmarks.bench import Bench
from benchmarks.machines import rolled_out
from benchmarks.meter import Phase, latency, repeated, stop, summary, until_servers_rest
from benchmarks.results import Sheet
from benchmarks.running import Running
from benchmarks.script import Objects, Script, capture, script_between
from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox.certificates import new_ca

COLD_START, JOIN, FAN_OUT = "manage cold start", "manage start with new Machines", "manage fan-out"
_EDIT = "manage one edit"
_EDITS = 15
_FLOOR = "bench-floor"
_REPEAT_FOR = 15  # seconds


@dataclass(frozen=True)
class Upkeep:
    """The settings of the jobs that follow the fan-out."""

    rest: float
    clutter: int


class _Recorder:
    """Works out each job's script from what it changed. With no `scripts` to fill, it reads nothing."""

    def __init__(self, bench: Bench, scripts: dict[str, Script] | None) -> None:
        self._client, self._scripts = bench.client, scripts
        self._last: Objects | None = None

    async def note(self, job: str = "") -> None:
        if self._scripts is not None:
            before, self._last = self._last, await capture(self._client)
            if before is not None:
                self._scripts[job] = script_between(before, self._last)


async def measure_manage(
    sheet: Sheet,
    bench: Bench,
    pools: int,
    *,
    repeats: int,
    upkeep: Upkeep | None,
    scripts: dict[str, Script] | None,
) -> None:
    controller, recorder = Running(bench, "manage", pools), _Recorder(bench, scripts)

    async def cold_start() -> Obj:
        return asdict(await controller.start(writes=pools))

    async def join() -> Obj:
        """With no controller running, or the count of writes would depend on how events bunch."""
        await stop(controller.process)
        await _add_machines(bench)
        return asdict(await controller.start(writes=pools))

    await recorder.note()
    for job, measure in ((COLD_START, cold_start), (JOIN, join)):
        if not await sheet.job(job, measure()):
            return
        await recorder.note(job)
    await sheet.job("manage restart", repeated(controller.start, repeats, _REPEAT_FOR))
    if await sheet.job(FAN_OUT, controller.fan_out()):
        await recorder.note(FAN_OUT)
    if upkeep is None:
        return
    if await sheet.job(_EDIT, _edit_latency(bench, pools)):
        await anyio.sleep(1)
        await recorder.note(_EDIT)
    if upkeep.rest:
        await sheet.job("manage rest", controller.rest(upkeep.rest))
    await sheet.job("manage hand-over", _hand_over(controller))
    if upkeep.clutter:
        await fleet.build_clutter(bench.client, upkeep.clutter)
        await sheet.job("manage restart with clutter", repeated(controller.start, 1, 0))


async def _add_machines(bench: Bench) -> None:
    deployments = await bench.client.list(MACHINE_DEPLOYMENT)
    made = (each for deployment in deployments for each in rolled_out(deployment))
    await etcd.store(bench.cluster.etcd_url, map(_with_taints, made))
    await until_servers_rest(bench.cluster)


def _with_taints(obj: Obj) -> Obj:
    """The controller writes this on each new Machine, which for a whole fleet would take minutes."""
    if obj["kind"] != MACHINE.name:
        return obj
    taints = {"metadata": {"annotations": {HYPERSHIFT + "nodePoolTaints": "null"}}}
    return etcd.patched(obj, taints, FIELD_MANAGER)


async def _edit_latency(
    bench: Bench, pools: int, then: Callable[[str], Awaitable[object]] | None = None
) -> Obj:
    samples = []
    for name in fleet.pool_names(pools)[:: max(pools // _EDITS, 1)][:_EDITS]:

        async def edit(name: str = name) -> None:
            await bench.client.patch(NODE_POOL, fleet.NAMESPACE, name, {"spec": fleet.EDIT})
            if then:
                await then(name)

        samples.append(await latency(bench.client, MACHINE_DEPLOYMENT, name, edit))
    return summary(samples)


async def _hand_over(controller: Running) -> Obj:
    """From SIGTERM until the standby has acted on an edit that the old leader never saw."""
    bench, leader, name = controller.bench, controller.process, fleet.pool_names(controller.pools)[-1]

    async def stop_and_scale() -> None:
        await stop(leader)
        await bench.client.patch(NODE_POOL, fleet.NAMESPACE, name, {"spec": {"replicas": 7}})

    phase, standby = Phase(bench.cluster, "bench-standby"), bench.controller("manage", "bench-standby")
    controller.follow(standby, "bench-standby")
    waiting = await phase.until_idle(standby)
    sample = await latency(bench.client, MACHINE_DEPLOYMENT, name, stop_and_scale)
    return summary([sample]) | {"standby_mib": waiting.peak_mib}


async def measure_floor(sheet: Sheet, bench: Bench, pools: int, scripts: dict[str, Script]) -> None:
    if FAN_OUT not in scripts:
        raise RuntimeError("no contender's writes were recorded")
    cluster, edits = bench.cluster, scripts.get(_EDIT, {})
    path = cluster.folder / "scripts.json"
    path.write_text(json.dumps(scripts | {name: {name: writes} for name, writes in edits.items()}))
    pipe = anyio.Path(path.with_suffix(".jobs"))
    os.mkfifo(pipe)
    process = bench.python(_FLOOR, "-m", "benchmarks.floor", cluster.kubeconfig_for(_FLOOR), path)
    await Phase(cluster, _FLOOR).until_idle(process)  # loading the script is no part of the floor

    async def replay(job: str, beside: Callable[[], Awaitable[object]] = anyio.lowlevel.checkpoint) -> Obj:
        phase = Phase(cluster, _FLOOR, process)
        await pipe.write_text(job)
        await beside()
        return asdict(await phase.until_idle(process, sum(map(len, scripts[job].values()))))

    if not await sheet.job(COLD_START, replay(COLD_START)):
        return
    await _add_machines(bench)
    await replay(JOIN)
    clusters, pem = await bench.client.list(HOSTED_CLUSTER), new_ca("second").pem
    if await sheet.job(FAN_OUT, replay(FAN_OUT, lambda: fleet.add_ca(bench.client, clusters, pem))) and edits:
        await sheet.job(_EDIT, _edit_latency(bench, pools, pipe.write_text))
