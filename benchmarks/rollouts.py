"""A FleetRollout in `assist`. The stand-in for stock answers each edit, and Machines take no time."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream

from benchmarks import etcd, fleet
from benchmarks.bench import Bench
from benchmarks.machines import complete_status, machines_for
from benchmarks.meter import present_version, summary
from benchmarks.results import Sheet
from benchmarks.running import Running
from benchmarks.stock import SERVED
from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import SECRET, Kind
from hcp_controller.kube.objects import Obj, dig, key_of, name_of
from hcp_controller.sandbox.stock import NodePoolOperator
from hcp_controller.sandbox.stock.revision import read_revision

_SLOTS = 15
_BUDGET = 10
_ROLLOUT = "bench"
_PATIENCE = 120  # seconds for the controller's next edit

Seen = tuple[float, Obj]  # when the watch showed a pool, and what it showed


async def measure_slots(sheet: Sheet, bench: Bench, pools: int) -> None:
    controller = Running(bench, "assist", pools)

    async def restart() -> Obj:
        return asdict(await controller.start())

    await sheet.job("one bare write", _bare_writes(bench.client, fleet.pool_names(pools)[-1]))
    if await sheet.job("assist start", restart()):
        await sheet.job("slot to edit", _slots(controller))


async def measure_rollout(sheet: Sheet, bench: Bench, pools: int) -> None:
    controller = Running(bench, "assist", pools)
    await controller.start()
    await sheet.job("fleet rollout", _whole_rollout(controller))


async def _bare_writes(client: Client, name: str) -> Obj:
    """The rollout's edit of one pool and its undoing, in turn, with no controller running."""
    specs, samples = (fleet.EDIT, {"config": [{"name": fleet.SHARED_CONFIG}]}), []
    for spec in specs * (_SLOTS // 2 + 1):
        await anyio.sleep(0.1)
        began = time.perf_counter()
        await client.patch(NODE_POOL, fleet.NAMESPACE, name, {"spec": spec})
        samples.append(1000 * (time.perf_counter() - began))
    await NodePoolOperator(client).step(fleet.NAMESPACE, name)  # or its status would lag for ever
    return summary(samples[1:])  # the first compiles the CRD's rules


async def _slots(controller: Running) -> Obj:
    """One watch times both ends: the write that ends a pool's rollout, and the next pool's edit."""
    bench, samples, edited = controller.bench, [], set[str]()
    phase = controller.phase()
    async with _watching_pools(bench.client) as seen:
        await _declare(bench.client, budget=1)
        _, pool = await _next_edit(seen, edited)
        for _ in range(min(_SLOTS, controller.pools - 1)):
            await _replace_machines(bench, pool)
            await anyio.sleep(1)  # real Machines come one by one, so no burst of them is still being read
            await NodePoolOperator(bench.client).step(*key_of(pool))
            freed_at = await _when_reported_done(seen, pool)
            edited_at, pool = await _next_edit(seen, edited)
            samples.append(1000 * (edited_at - freed_at))
    measured = phase.end(controller.process, time.time())
    return summary(samples) | {"cpu_s": round(measured.cpu, 2), "peak_mib": measured.peak_mib}


async def _whole_rollout(controller: Running) -> Obj:
    bench, edited = controller.bench, set[str]()

    async def answer(pool: Obj) -> None:
        await _replace_machines(bench, pool)
        await NodePoolOperator(bench.client).step(*key_of(pool))

    async def is_complete() -> bool:
        return bool(
            dig(await _get(bench.client, FLEET_ROLLOUT, "", _ROLLOUT), "status", "phase") == "Complete"
        )

    async with _watching_pools(bench.client) as seen, anyio.create_task_group() as stock:
        phase = controller.phase()
        await _declare(bench.client, _BUDGET)
        while len(edited) < controller.pools:
            _, pool = await _next_edit(seen, edited)
            stock.start_soon(answer, pool)
    return asdict(await phase.until_idle(controller.process, is_done=is_complete))


async def _declare(client: Client, budget: int) -> None:
    policy = ROLLOUT_POLICY.new("", _ROLLOUT, spec={"budgets": [{"pools": budget}]})
    await client.create(ROLLOUT_POLICY, policy, strict=True)
    await anyio.sleep(0.5)  # or the rollout could be seen first, and refused for want of its policy
    spec = {"policy": _ROLLOUT, "change": {"nodePool": fleet.EDIT}}
    await client.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", _ROLLOUT, spec=spec), strict=True)


@asynccontextmanager
async def _watching_pools(client: Client) -> AsyncIterator[MemoryObjectReceiveStream[Seen]]:
    async def follow(version: str) -> None:
        async with aclosing(client.watch(NODE_POOL, version, seconds=900)) as events:
            async for event, pool in events:
                if event == "MODIFIED":
                    sender.send_nowait((time.perf_counter(), pool))

    sender, receiver = anyio.create_memory_object_stream[Seen](math.inf)
    with sender, receiver:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(follow, await present_version(client, NODE_POOL))
            yield receiver
            tasks.cancel_scope.cancel()


async def _next_edit(seen: MemoryObjectReceiveStream[Seen], edited: set[str]) -> Seen:
    with anyio.move_on_after(_PATIENCE):
        async for at, pool in seen:
            if name_of(pool) not in edited and pool["spec"]["config"] == fleet.EDIT["config"]:
                edited.add(name_of(pool))
                return at, pool
    raise TimeoutError(f"no further pool was edited after {len(edited)}")


async def _when_reported_done(seen: MemoryObjectReceiveStream[Seen], edited: Obj) -> float:
    """The status that stock writes last is what frees the slot."""
    while True:
        at, pool = await seen.receive()
        updating = find_condition(pool, "UpdatingConfig") or {}
        is_of_the_edit = updating.get("observedGeneration") == edited["metadata"]["generation"]
        if name_of(pool) == name_of(edited) and is_of_the_edit and updating["status"] == "False":
            return at


async def _replace_machines(bench: Bench, pool: Obj) -> None:
    """All of an edited pool's rollout but stock's last pass."""
    client, url, cluster = bench.client, bench.cluster.etcd_url, pool["spec"]["clusterName"]
    place = control_plane_namespace(fleet.NAMESPACE, cluster), name_of(pool)
    old = await _get(client, MACHINE_DEPLOYMENT, *place)
    await NodePoolOperator(client).step(*key_of(pool))
    revision = await read_revision(client, pool, await _get(client, HOSTED_CLUSTER, fleet.NAMESPACE, cluster))
    assert revision is not None
    await client.patch(SECRET, revision.plane, revision.token_name, SERVED)
    new = await _get(client, MACHINE_DEPLOYMENT, *place)
    await etcd.store(url, machines_for(new))
    await etcd.erase(url, machines_for(old))
    await client.patch(MACHINE_DEPLOYMENT, *place, {"status": complete_status(new)}, "status")


async def _get(client: Client, kind: Kind, namespace: str, name: str) -> Obj:
    return await client.request("GET", kind.path(namespace, name))
