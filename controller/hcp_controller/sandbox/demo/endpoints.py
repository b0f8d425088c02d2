"""The scenes about a platform on which no load balancer will ever come."""

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.sandbox.demo.stage import Stage
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.standins import LoadBalancer
from hcp_controller.sandbox.stock.part import Part

_NONE = ClusterBuilder("clusters", "basement", "None")
_AGENT = ClusterBuilder("clusters", "rack", "Agent")
_READY = "InfrastructureReady"
_API = "kube-apiserver"
_API_PORT = 6443


class CloudBalancer(LoadBalancer):
    """Serves every cluster but those of these scenes."""

    async def visit(self, obj: Obj) -> None:
        if key_of(obj).namespace not in (_NONE.control_plane_namespace, _AGENT.control_plane_namespace):
            await super().visit(obj)


class StockApiBalancer(Part):
    """What stock's control-plane operator does for a public API server behind a balancer, off the clouds.

    It makes the Service and waits for its address, even where the spec names a host. The other services,
    which the real one also waits for, are left out.
    """

    kind = HOSTED_CONTROL_PLANE
    also_watches = (SERVICE,)

    def depends_on(self, key: Key, other: Key) -> bool:
        return other == Key(key.namespace, _API)

    async def visit(self, obj: Obj) -> None:
        strategy, namespace = _api_entry(obj)["servicePublishingStrategy"], key_of(obj).namespace
        if strategy["type"] != "LoadBalancer":
            return
        service = await self.client.get(SERVICE, namespace, _API)
        service = service or await self._create(SERVICE, _api_service(namespace))
        ingress = dig(service, "status", "loadBalancer", "ingress")
        status: Obj = {}
        if ingress:
            address = ingress[0].get("hostname") or ingress[0].get("ip")
            host = dig(strategy, "loadBalancer", "hostname") or address
            status["controlPlaneEndpoint"] = {"host": host, "port": _API_PORT}
            reason, message = "AsExpected", "The API server has an address"
        else:
            reason, message = "WaitingOnInfrastructureReady", f"Service {_API} has no balancer yet"
        generation = obj["metadata"]["generation"]
        ready = self._condition(
            obj, _READY, bool(ingress), reason=reason, message=message, observedGeneration=generation
        )
        others = [each for each in dig(obj, "status", "conditions", default=[]) if each["type"] != _READY]
        await self._change(self.kind, obj, {"status": status | {"conditions": [*others, ready]}}, "status")


async def stuck_balancer(stage: Stage) -> None:
    """In `assist` mode, with `StockApiBalancer` running."""
    narrator = stage.narrator
    none, agent = (Key(cluster.control_plane_namespace, cluster.name) for cluster in (_NONE, _AGENT))
    narrator.scene("A cluster on platform None gets past a balancer that will never come")
    narrator.say(
        "basement (None) and rack (Agent) ask for a balancer with a hostname. Nobody provides one, "
        "and stock waits for its address all the same."
    )
    async with stage.reaction():
        for cluster in (_NONE, _AGENT):
            await stage.apply(*cluster.namespaces(), _control_plane(cluster))
        await stage.condition(HOSTED_CONTROL_PLANE, none, _READY, True)
        await stage.condition(HOSTED_CONTROL_PLANE, agent, _READY, False)
    event = await stage.event(HOSTED_CONTROL_PLANE, none, "Normal", _API)
    narrator.quote(f"{none.name} {event['reason']}", event["message"])
    narrator.check(
        f"So stock finds basement ready, at {_NONE.host('api')}:{_API_PORT}.",
        found=(await _ingress(stage, none), await _endpoint(stage, none)),
        expected=([{"hostname": _NONE.host("api")}], {"host": _NONE.host("api"), "port": _API_PORT}),
    )
    narrator.check(
        "rack is left waiting: on every other platform a balancer may still come.",
        found=(await _ingress(stage, agent), await _endpoint(stage, agent)),
        expected=(None, None),
    )


async def no_balancer(stage: Stage) -> None:
    """In `manage` mode."""
    narrator = stage.narrator
    none, agent = (Key(cluster.control_plane_namespace, cluster.name) for cluster in (_NONE, _AGENT))
    narrator.scene("A cluster on platform None becomes ready without a balancer")
    narrator.say("basement (None) and rack (Agent) ask for a balancer with a hostname. Nobody provides one.")
    for cluster in (_NONE, _AGENT):
        await stage.apply(*cluster.namespaces(), _control_plane(cluster))
    await stage.condition(HOSTED_CONTROL_PLANE, none, _READY, True)
    service = await stage.client.get(SERVICE, none.namespace, _API)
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
    waiting = await stage.condition(HOSTED_CONTROL_PLANE, agent, _READY, False, _API)
    narrator.quote(f"rack {_READY}=False", waiting["message"])
    narrator.check(
        "rack has no endpoint: on every other platform a balancer may still come.",
        found=await _endpoint(stage, agent),
        expected=None,
    )


def _control_plane(cluster: ClusterBuilder) -> Obj:
    plane = cluster.hosted_control_plane()
    _api_entry(plane)["servicePublishingStrategy"] = {
        "type": "LoadBalancer",
        "loadBalancer": {"hostname": cluster.host("api")},
    }
    return plane


def _api_entry(plane: Obj) -> Obj:
    entries: list[Obj] = plane["spec"]["services"]
    return next(entry for entry in entries if entry["service"] == "APIServer")


def _api_service(namespace: str) -> Obj:
    labels = {"app": _API, HYPERSHIFT + "control-plane-component": _API}
    spec = {
        "type": "LoadBalancer",
        "selector": labels,
        "ports": [{"port": _API_PORT, "targetPort": "client"}],
    }
    return SERVICE.new(namespace, _API, {"labels": labels}, spec=spec)


async def _ingress(stage: Stage, key: Key) -> object:
    return dig(await stage.client.get(SERVICE, key.namespace, _API), "status", "loadBalancer", "ingress")


async def _endpoint(stage: Stage, key: Key) -> object:
    return dig(await stage.client.get(HOSTED_CONTROL_PLANE, *key), "status", "controlPlaneEndpoint")
