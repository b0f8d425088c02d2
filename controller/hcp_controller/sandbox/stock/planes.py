"""What stock makes of a HostedCluster: a control plane that is published, runs a router and says so.

It knows only the clusters of `ClusterBuilder`, and makes no balancer and no workload but the router.
On a real API server the router needs the `Kubelet` stand-in, or the control plane stays unavailable.
"""

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import DEPLOYMENT, SERVICE
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.stock.part import Part
from hcp_controller.sandbox.stock.router import RouterComponent

_RETRY_SECONDS = 0.5
_ROUTER = "router"


class ControlPlanes(Part):
    kind = HOSTED_CLUSTER
    also_watches = (HOSTED_CONTROL_PLANE, ROUTE, SERVICE, DEPLOYMENT)

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._router = RouterComponent(client, retry_seconds=_RETRY_SECONDS)

    def depends_on(self, key: Key, other: Key) -> bool:
        return other.namespace == control_plane_namespace(*key)

    async def visit(self, obj: Obj) -> float | None:
        """With `spec.pausedUntil: "true"` on the HostedCluster it mends nothing, and only reports."""
        builder = ClusterBuilder(*key_of(obj), obj["spec"]["platform"]["type"])
        plane = await self._ensure(builder.hosted_control_plane())
        again = None
        is_paused = obj["spec"].get("pausedUntil") == "true"
        if not is_paused:
            for each in builder.routes_and_services():
                await self._ensure(each)
            again = await self._router.visit(plane)
        router = await self.client.get(DEPLOYMENT, builder.control_plane_namespace, _ROUTER)
        if not is_paused:
            await self._report_router(plane, router)
        await self._report_plane(plane, router)
        return again

    async def _ensure(self, wanted: Obj) -> Obj:
        kind = kind_of(wanted)
        return await self.client.get(kind, *key_of(wanted)) or await self._create(kind, wanted)

    async def _report_router(self, plane: Obj, router: Obj | None) -> None:
        component = await self._ensure(CONTROL_PLANE_COMPONENT.new(key_of(plane).namespace, _ROUTER, spec={}))
        available = dig(router, "status", "availableReplicas", default=0)
        is_complete = router is not None and available == router["spec"]["replicas"]
        conditions = [
            self._verdict(component, "Available", available > 0, "WaitingForAvailable"),
            self._verdict(component, "RolloutComplete", is_complete, "WaitingForRolloutComplete"),
        ]
        status = {"observedGeneration": plane["metadata"]["generation"], "conditions": conditions}
        await self._change(CONTROL_PLANE_COMPONENT, component, {"status": status}, "status")

    async def _report_plane(self, plane: Obj, router: Obj | None) -> None:
        """Stock probes the API server through its Route, and so through the router."""
        answers = dig(router, "status", "availableReplicas", default=0) > 0
        lacks_pods = dig(router, "status", "unavailableReplicas", default=0) > 0
        degraded = {"reason": "UnavailableReplicas" if lacks_pods else "AsExpected", "message": ""}
        conditions = [
            self._verdict(plane, "InfrastructureReady", True, ""),
            self._verdict(plane, "Available", answers, "KASLoadBalancerNotReachable"),
            self._condition(plane, "Degraded", lacks_pods, **degraded),
        ]
        status = {"initialized": True, "ready": answers, "conditions": conditions}
        await self._change(HOSTED_CONTROL_PLANE, plane, {"status": status}, "status")

    def _verdict(self, obj: Obj, type_: str, holds: bool, why_not: str) -> Obj:
        return self._condition(obj, type_, holds, reason="AsExpected" if holds else why_not, message="")
