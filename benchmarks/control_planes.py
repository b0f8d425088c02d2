"""HostedControlPlanes, from bare to a running router. Stand-ins play the load balancer and the kubelet."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import anyio

from benchmarks import fleet
from benchmarks.bench import CONTROLLER, fresh_bench
from benchmarks.meter import Phase
from benchmarks.pools import latency, summary
from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import CONFIG_MAP, REPLICA_SET
from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.standins import Kubelet, LoadBalancer

_CHANGES = 15


async def measure_control_planes(crds: Sequence[Path] | None, count: int) -> Obj:
    async with fresh_bench(crds) as bench, anyio.create_task_group() as stand_ins:
        cluster, client = bench.cluster, bench.client
        await fleet.build_control_planes(client, count)
        for stand_in in (LoadBalancer(client), Kubelet(client)):
            await stand_ins.start(stand_in.run)
        phase, process = Phase(cluster, CONTROLLER), bench.controller()
        with anyio.fail_after(1800):
            while (  # noqa: ASYNC110
                sum(is_true(each, "RolloutComplete") for each in await client.list(CONTROL_PLANE_COMPONENT))
                < count
            ):
                await anyio.sleep(5)
        results = {"to a running router": asdict(await phase.until_idle(process))}
        guests = fleet.guests(count)[:_CHANGES]
        await fleet.create(client, ([guest.service("metrics-proxy")] for guest in guests))
        await anyio.sleep(1)
        phase = Phase(cluster, CONTROLLER, process)
        routes = [guest.route("metrics-proxy") for guest in guests]
        samples = [
            await latency(bench, CONFIG_MAP, "router", partial(client.create, kind_of(route), route))
            for route in routes
        ]
        await anyio.sleep(1)
        results["one Route"] = summary(samples) | {
            "writes_each": phase.end(process, time.time()).writes / len(routes),
            "replica_sets": len(await client.list(REPLICA_SET)),
        }
        stand_ins.cancel_scope.cancel()
    return results
