"""Stand-ins for the kubelet and a cloud's load balancer. No container runs and no traffic flows."""

from datetime import UTC, datetime

from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.kinds import POD, SERVICE
from hcp_controller.kube.objects import Obj, dig, format_time, key_of
from hcp_controller.sandbox.standins.base import StandIn


class Kubelet(StandIn):
    """Marks Pods ready, so that the real controller manager completes their workloads."""

    kind = POD

    async def visit(self, obj: Obj) -> None:
        if is_true(obj, "Ready"):
            return
        now = format_time(datetime.now(UTC))
        conditions = [
            {"type": type_, "status": "True", "lastTransitionTime": now}
            for type_ in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ]
        await self.set_status(obj, {"phase": "Running", "conditions": conditions})


class LoadBalancer(StandIn):
    """Gives each Service of type LoadBalancer a made-up host name, unless it has an address."""

    kind = SERVICE

    @staticmethod
    def hostname(namespace: str, name: str) -> str:
        return f"{name}.{namespace}.lb.example.com"

    async def visit(self, obj: Obj) -> None:
        if obj["spec"]["type"] == "LoadBalancer" and not dig(obj, "status", "loadBalancer", "ingress"):
            ingress = [{"hostname": self.hostname(*key_of(obj))}]
            await self.set_status(obj, {"loadBalancer": {"ingress": ingress}})
