"""The scene about a platform on which no load balancer will ever come."""

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.standins import LoadBalancer

_NONE = ClusterBuilder("clusters", "basement", "None")
_AGENT = ClusterBuilder("clusters", "rack", "Agent")
_READY = "InfrastructureReady"


class CloudBalancer(LoadBalancer):
    """Serves every cluster but those of this scene."""

    async def visit(self, obj: Obj) -> None:
        if key_of(obj).namespace not in (_NONE.control_plane_namespace, _AGENT.control_plane_namespace):
            await super().visit(obj)


async def no_balancer(stage: Stage) -> None:
    narrator = stage.narrator
    none, agent = (Key(cluster.control_plane_namespace, cluster.name) for cluster in (_NONE, _AGENT))
    narrator.scene("A cluster on platform None becomes ready without a balancer")
    narrator.say("basement (None) and rack (Agent) ask for a balancer with a hostname. Nobody provides one.")
    for cluster in (_NONE, _AGENT):
        await stage.apply(*cluster.namespaces(), _control_plane(cluster))
    await stage.condition(HOSTED_CONTROL_PLANE, none, _READY, True)
    service = await stage.client.get(SERVICE, none.namespace, "kube-apiserver")
    narrator.check(
        "basement is ready, though its balancer has no address.",
        found=(dig(service, "spec", "type"), dig(service, "status", "loadBalancer", "ingress")),
        expected=("LoadBalancer", None),
    )
    narrator.check(
        f"Its endpoint is the configured hostname, {_NONE.host('api')}:6443.",
        found=await _endpoint(stage, none),
        expected={"host": _NONE.host("api"), "port": 6443},
    )
    waiting = await stage.condition(HOSTED_CONTROL_PLANE, agent, _READY, False, "kube-apiserver")
    narrator.quote(f"rack {_READY}=False", waiting["message"])
    narrator.check(
        "rack has no endpoint: on every other platform a balancer may still come.",
        found=await _endpoint(stage, agent),
        expected=None,
    )


def _control_plane(cluster: ClusterBuilder) -> Obj:
    plane = cluster.hosted_control_plane()
    api = next(entry for entry in plane["spec"]["services"] if entry["service"] == "APIServer")
    api["servicePublishingStrategy"] = {
        "type": "LoadBalancer",
        "loadBalancer": {"hostname": cluster.host("api")},
    }
    return plane


async def _endpoint(stage: Stage, key: Key) -> object:
    return dig(await stage.client.get(HOSTED_CONTROL_PLANE, *key), "status", "controlPlaneEndpoint")
