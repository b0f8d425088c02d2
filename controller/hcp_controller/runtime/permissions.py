"""What a controller with given options must be allowed. A test compares this with the chart's roles."""

from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api import kinds
from hcp_controller.api.scope import Mode
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    EVENT,
    NAMESPACE,
    POD_DISRUPTION_BUDGET,
    SECRET,
    SERVICE,
    Kind,
)
from hcp_controller.nodepool.sources import TEMPLATES
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.wiring import sources_for


@dataclass(frozen=True, slots=True)
class Permission:
    """In all namespaces."""

    verb: str
    kind: Kind
    subresource: str = ""
    name: str = ""
    only_with: Kind | None = None  # it is not needed where this kind is not served

    def __str__(self) -> str:
        resource = "/".join(filter(None, (self.kind.resource, self.subresource)))
        return f"{self.verb} {resource}" + (f" named {self.name}" if self.name else "")


def _to(
    verbs: str, *of: Kind, subresource: str = "", name: str = "", optional: bool = False
) -> list[Permission]:
    return [
        Permission(verb, kind, subresource, name, kind if optional else None)
        for kind in of
        for verb in verbs.split()
    ]


_ACTING = (
    *_to("patch", kinds.NODE_POOL, SECRET),
    *_to("create delete patch", CONFIG_MAP),
    *_to("create", EVENT),
    *_to("create delete", FLEET_ROLLOUT, optional=True),
    *_to("patch", FLEET_ROLLOUT, ROLLOUT_POLICY, subresource="status", optional=True),
)
_POOLS = (
    *_to("patch", kinds.NODE_POOL, subresource="status"),
    *_to("create delete", SECRET),
    *_to("create delete patch", kinds.MACHINE_DEPLOYMENT, kinds.MACHINE_SET, kinds.MACHINE_HEALTH_CHECK),
    *_to("patch", kinds.MACHINE),
    *_to("create delete", *(each.kind for each in TEMPLATES.values()), optional=True),
    *_to("patch", kinds.AWS_MACHINE, kinds.AWS_MACHINE_TEMPLATE, optional=True),
)
_CONTROL_PLANES = (
    *_to("create delete patch", kinds.CONTROL_PLANE_COMPONENT, SERVICE),
    *_to("patch", kinds.CONTROL_PLANE_COMPONENT, kinds.HOSTED_CONTROL_PLANE, subresource="status"),
    *_to("create delete patch", kinds.ROUTE, optional=True),
    *_to("patch", kinds.ROUTE, subresource="status", optional=True),
    *_to("create", DEPLOYMENT, POD_DISRUPTION_BUDGET),
    *_to("delete patch", DEPLOYMENT, POD_DISRUPTION_BUDGET, name=ROUTER),
)


def permissions_for(options: Options) -> list[Permission]:
    """The writes first. Those of --components-dir are left out."""
    return list(dict.fromkeys((*_writes(options), *_reads(options))))


def _reads(options: Options) -> Iterator[Permission]:
    yield from _to("get", CONFIG_MAP, SECRET)
    for source in sources_for(options):
        yield from _to("list watch", source.kind, name=source.name, optional=source.optional)


def _writes(options: Options) -> Iterator[Permission]:
    if options.mode is Mode.OBSERVE:
        return
    yield from _ACTING
    if options.scope.takes_pools:
        yield from _POOLS
    if options.mode is Mode.MANAGE:
        yield from _CONTROL_PLANES
    else:
        yield from _to("patch", SERVICE, subresource="status")
        if options.gate_routers:
            yield from _to("patch", NAMESPACE)
    if options.fleet_edits:
        yield Permission("patch", kinds.HOSTED_CLUSTER, only_with=FLEET_ROLLOUT)
