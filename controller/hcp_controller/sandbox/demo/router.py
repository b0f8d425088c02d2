"""The scene about the router gate."""

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, REPLICA_SET
from hcp_controller.kube.objects import Key, dig
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder

_CLUSTER = ClusterBuilder("clusters", "shop")
_LATE = "metrics-proxy"  # another operator's to make; the controller publishes the rest


async def late_route(stage: Stage) -> None:
    namespace, narrator = _CLUSTER.control_plane_namespace, stage.narrator
    router = Key(namespace, "router")
    narrator.scene("The router waits for a late Route, then starts once")
    narrator.say(
        f"The controller publishes the control plane of shop, but the Route {_LATE}, "
        "which another operator makes, is not there yet."
    )
    async with stage.reaction():
        await stage.apply(
            *_CLUSTER.namespaces(),
            _CLUSTER.hosted_control_plane(forward_metrics=True),
        )
        await stage.condition(CONTROL_PLANE_COMPONENT, router, "RolloutComplete", False, _LATE)
    waiting = await stage.condition(CONTROL_PLANE_COMPONENT, router, "RolloutComplete", False, _LATE)
    narrator.quote("router RolloutComplete=False", waiting["message"])
    narrator.check("There is no Deployment yet.", found=await stage.client.get(DEPLOYMENT, *router) is None)

    narrator.say("The Route and its Service arrive.")
    async with stage.reaction():
        await stage.apply(_CLUSTER.route(_LATE), _CLUSTER.service(_LATE))
        await stage.condition(CONTROL_PLANE_COMPONENT, router, "RolloutComplete", True)
    config = dig(await stage.client.get(CONFIG_MAP, *router), "data", "haproxy.cfg", default="")
    narrator.check("haproxy.cfg serves the late Route.", found=_CLUSTER.host("metrics") in config)
    replica_sets = await stage.client.list(REPLICA_SET, namespace, labels="app=private-router")
    narrator.check(
        "The router is rolled out, and Kubernetes made exactly one ReplicaSet for it.",
        found=len(replica_sets),
        expected=1,
    )
