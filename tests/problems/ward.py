"""A fleet in memory whose control planes are well, so that whatever is reported is what a test has done."""

import io
from datetime import timedelta

from rich.console import Console

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, NODE_POOL
from hcp_controller.cli.status_view import Detail, render
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import Key, format_time, key_of
from hcp_controller.report.explanation import explain
from hcp_controller.report.fleet import SOURCES, fleet_status
from hcp_controller.runtime.leases import LEASE_SOURCES
from hcp_controller.runtime.notice import Notice, signed
from hcp_controller.runtime.options import Options
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.objects import ClusterBuilder
from tests.fleet.site import Site
from tests.stories.process import fresh_survey

_A_CENTURY = 2**31 - 1  # in seconds, roughly


class Ward(Site):
    def __init__(self, mode="assist", **flags):
        super().__init__(mode, **flags)
        self._flags = flags

    async def begin(self, names=("one",), **policy):
        await super().begin(names, **policy)
        for name in names:
            await apply(self.user, healthy_control_plane(name, name, self.now))
        await self.publish(self.mode)
        return self

    async def publish(self, mode):
        """Hold the Lease as a controller in that mode would. The commands are given no flags."""
        spec = {
            "holderIdentity": "it",
            "renewTime": format_time(self.now),
            "leaseDurationSeconds": _A_CENTURY,
        }
        notice = Notice.of(Options(mode=mode, **self._flags))
        await apply(self.user, signed(LEASE.new("default", "hcp-controller", spec=spec), notice))

    async def kill_controller(self):
        self.controllers.stop()
        await self.user.patch(LEASE, "default", "hcp-controller", {"spec": {"holderIdentity": ""}})

    async def wait(self, **duration):
        await self.settle(timedelta(**duration).total_seconds())

    async def scale(self, name, replicas):
        await self.user.patch(NODE_POOL, name, name, {"spec": {"replicas": replicas}})
        await self.settle()

    async def annotate(self, name, kind=HOSTED_CLUSTER, **values):
        annotations = {f"hcp-controller/{key}": value for key, value in values.items()}
        await self.user.patch(kind, name, name, {"metadata": {"annotations": annotations}})

    def machines(self, name):
        """The oldest first."""
        return [each for each in self.server.peek_all(MACHINE) if key_of(each).namespace == f"{name}-{name}"]

    async def report(self, obj, kind=MACHINE, **status):
        await self.user.patch(kind, *key_of(obj), {"status": status}, "status")

    def condition(self, type_, status, reason="", message=""):
        fields = {"reason": reason, "message": message, "lastTransitionTime": format_time(self.now)}
        return {"type": type_, "status": status, **fields}

    async def survey(self):
        return await fresh_survey(self.server, {}, (*SOURCES, *LEASE_SOURCES))

    async def fleet(self, only=None):
        return await fleet_status(await self.survey(), only, self.now)

    async def pool(self, name="one"):
        [cluster] = (await self.fleet(Key(name, name))).clusters
        return cluster.pools[0]

    async def why(self, name="one"):
        return await explain(await self.survey(), Key("", name), self.now)

    async def codes(self, name="one"):
        return [each.code for each in (await self.why(name)).problems]

    async def screen(self, detail=Detail.SCREEN):
        return as_text(render(await self.fleet(), detail, self.now))


def as_text(renderable):
    out = Console(file=io.StringIO(), width=240, markup=False)
    out.print(renderable)
    return [line.rstrip() for line in out.file.getvalue().splitlines()]


def healthy_control_plane(namespace, name, now):
    """One that publishes through balancers, and so needs no router."""
    plane = ClusterBuilder(namespace, name).hosted_control_plane()
    conditions = [
        {"type": type_, "status": "True", "reason": "AsExpected", "lastTransitionTime": format_time(now)}
        for type_ in ("InfrastructureReady", "Available")
    ]
    plane["spec"]["services"] = []
    return plane | {"status": {"ready": True, "initialized": True, "conditions": conditions}}
