"""HostedControlPlanes, from bare to a running router. Stand-ins play the load balancer and the kubelet."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import anyio

from benchmarks import fleet
from benchmarks.bench import USER, Bench, Contender, Process, bench_on, new_cluster
from benchmarks.meter import Phase, latency, summary
from benchmarks.results import Sheet
from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import CONFIG_MAP, REPLICA_SET
from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.standins import Kubelet, LoadBalancer

_CHANGES = 15


async def measure_control_planes(
    sheet: Sheet, crds: Sequence[Path], contender: Contender, count: int
) -> None:
    async with new_cluster() as cluster:
        cluster.start(crds)
        async with bench_on(cluster, contender) as bench, anyio.create_task_group() as stand_ins:
            await fleet.build_control_planes(bench.client, count)
            for stand_in in (LoadBalancer(bench.client), Kubelet(bench.client)):
                await stand_ins.start(stand_in.run)
            phase, process = Phase(cluster, USER), bench.controller("manage")
            if await sheet.job("to a running router", _routers(bench, phase, process, count)):
                await sheet.job("one Route", _one_route(bench, process, min(count, _CHANGES)))
            stand_ins.cancel_scope.cancel()


async def _routers(bench: Bench, phase: Phase, process: Process, count: int) -> Obj:
    async def all_run() -> bool:
        components = await bench.client.list(CONTROL_PLANE_COMPONENT)
        return sum(is_true(each, "RolloutComplete") for each in components) >= count

    return asdict(await phase.until_idle(process, is_done=all_run))


async def _one_route(bench: Bench, process: Process, changes: int) -> Obj:
    client, guests = bench.client, fleet.guests(changes)
    await fleet.create(client, ([guest.service("metrics-proxy")] for guest in guests))
    await anyio.sleep(1)
    phase = Phase(bench.cluster, USER, process)
    routes = [guest.route("metrics-proxy") for guest in guests]
    samples = [
        await latency(client, CONFIG_MAP, "router", partial(client.create, kind_of(route), route))
        for route in routes
    ]
    await anyio.sleep(1)
    return summary(samples) | {
        "writes": phase.end(process, time.time()).writes,
        "routes": len(routes),
        "replica_sets": len(await client.list(REPLICA_SET)),
    }
