"""The scene about the router gate. It needs a controller with `--mode=assist --gate-routers`."""

import anyio

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.controlplane.stock_gate.record import CLOSED, GATE
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, REPLICA_SET
from hcp_controller.kube.objects import Key, dig
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.gate_policy import gate_policy, refuses_router
from hcp_controller.sandbox.objects import ClusterBuilder, labelled, namespace
from hcp_controller.sandbox.stock.router import RouterComponent

_GATED = ClusterBuilder("clusters", "shop")
_UNGATED = ClusterBuilder("clusters", "kiosk")
_LATE = "metrics-proxy"  # it comes only once the hosted API server runs


async def late_route(stage: Stage) -> None:
    narrator = stage.narrator
    narrator.scene("Stock's router waits for a late Route, then starts once")
    narrator.say(
        "Stock restarts a router, and cuts its connections, for each Route that comes late. "
        f"shop and kiosk are new, and both still lack the Route {_LATE}. kiosk has opted out of the gate."
    )
    await stage.apply(*gate_policy(), labelled(namespace(_UNGATED.control_plane_namespace), {GATE: "open"}))
    for cluster in (_GATED, _UNGATED):
        plane = cluster.hosted_control_plane(forward_metrics=True)
        await stage.apply(*cluster.namespaces(), plane, *cluster.routes_and_services())
    await _quote_event(stage, "held back")
    await stage.until("the policy", lambda: refuses_router(stage.client, _GATED.control_plane_namespace))

    stock = RouterComponent(stage.client, retry_seconds=0.5)
    async with anyio.create_task_group() as tasks:
        await tasks.start(stock.run)
        await _before_the_route(stage, stock)
        await _after_the_route(stage)
        tasks.cancel_scope.cancel()


async def _before_the_route(stage: Stage, stock: RouterComponent) -> None:
    gated = _GATED.control_plane_namespace

    async def both_tried() -> bool:
        return stock.refusals[gated] > 0 and await _replica_sets(stage, _UNGATED) > 0

    await stage.until("stock to try both routers", both_tried)
    stage.narrator.check(
        f"kiosk's router has started. The API server refuses shop's, whose namespace has {GATE}={CLOSED}.",
        found=await stage.client.get(DEPLOYMENT, gated, "router"),
        expected=None,
    )


async def _after_the_route(stage: Stage) -> None:
    narrator = stage.narrator
    narrator.say("The Route and its Service arrive in both.")
    for cluster in (_GATED, _UNGATED):
        await stage.apply(cluster.service(_LATE), cluster.route(_LATE))
    await _quote_event(stage, "serves every expected Route")

    async def both_run_it() -> bool:
        return await _replica_sets(stage, _GATED) > 0 and await _replica_sets(stage, _UNGATED) > 1

    await stage.until("both routers to get the Route", both_run_it)
    config_map = await stage.client.get(CONFIG_MAP, _GATED.control_plane_namespace, "router")
    config = dig(config_map, "data", "haproxy.cfg", default="")
    narrator.check("Stock's haproxy.cfg serves the late Route.", found=_GATED.host("metrics") in config)
    narrator.check(
        "Without the gate, kiosk's router was restarted: it has two ReplicaSets.",
        found=await _replica_sets(stage, _UNGATED),
        expected=2,
    )
    narrator.check(
        "With it, Kubernetes made exactly one ReplicaSet for shop's.",
        found=await _replica_sets(stage, _GATED),
        expected=1,
    )


async def _quote_event(stage: Stage, saying: str) -> None:
    plane = Key(_GATED.control_plane_namespace, _GATED.name)
    event = await stage.event(HOSTED_CONTROL_PLANE, plane, "Normal", saying)
    stage.narrator.quote(f"shop {event['reason']}", event["message"])


async def _replica_sets(stage: Stage, cluster: ClusterBuilder) -> int:
    return len(
        await stage.client.list(REPLICA_SET, cluster.control_plane_namespace, labels="app=private-router")
    )
