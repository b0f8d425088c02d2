"""What the control-plane reconciler watches.

A control plane has some forty large Deployments. The server sends us only the router's objects.
"""

from collections.abc import Iterable
from functools import cache

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS, SECRETS, SERVICES
from hcp_controller.controlplane.components.definition import Component
from hcp_controller.controlplane.relevance import namespace_if_relevant
from hcp_controller.controlplane.router.manifests import APP, ROUTER
from hcp_controller.kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    EVENT,
    POD_DISRUPTION_BUDGET,
    REPLICA_SET,
    SERVICE,
    STATEFUL_SET,
    Kind,
)
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.kube.source import Source, by_namespace

_BY_NAMESPACE = {"namespace": by_namespace}


def _identity(obj: Obj) -> Obj:
    return {
        "metadata": {key: obj["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")}
    }


def _without_status(obj: Obj) -> Obj:
    return {field: value for field, value in obj.items() if field != "status"}


def _warning(event: Obj) -> Obj:
    """Without its count and times, a repeat of an Event wakes nobody."""
    text = ": ".join(filter(None, (event.get("reason"), event.get("message"))))
    return _identity(event) | {"service": dig(event, "involvedObject", "name"), "text": text[:512]}


CONTROL_PLANES = Source(HOSTED_CONTROL_PLANE, indexes=_BY_NAMESPACE)
COMPONENTS = Source(CONTROL_PLANE_COMPONENT, indexes=_BY_NAMESPACE)
ROUTES = Source(ROUTE, indexes={"relevant": namespace_if_relevant}, optional=True)
ROUTER_CONFIG_MAPS = Source(CONFIG_MAP, name=ROUTER)
ROUTER_DEPLOYMENTS = Source(DEPLOYMENT, name=ROUTER)
ROUTER_BUDGETS = Source(POD_DISRUPTION_BUDGET, name=ROUTER, trim=_without_status)
ROUTER_REPLICA_SETS = Source(
    REPLICA_SET, labels=f"app={APP}", metadata_only=True, trim=_identity, indexes=_BY_NAMESPACE
)

SERVICE_WARNINGS = Source(
    EVENT, fields="type=Warning,involvedObject.kind=Service", trim=_warning, indexes=_BY_NAMESPACE
)

SOURCES = (
    CONFIG_MAPS,
    SERVICE_WARNINGS,
    HOSTED_CLUSTERS,
    SECRETS,
    SERVICES,
    CONTROL_PLANES,
    COMPONENTS,
    ROUTES,
    ROUTER_CONFIG_MAPS,
    ROUTER_DEPLOYMENTS,
    ROUTER_BUDGETS,
    ROUTER_REPLICA_SETS,
)


def sources_in(mode: Mode) -> tuple[Source, ...]:
    """Only `manage` quotes Events. Their watch gets no bookmarks, so each compaction of etcd costs a list."""
    return tuple(source for source in SOURCES if mode is Mode.MANAGE or source is not SERVICE_WARNINGS)


@cache
def source_for(kind: Kind, name: str) -> Source:
    """Where to find one of a component's objects."""
    shared = {SERVICE: SERVICES, CONFIG_MAP: CONFIG_MAPS}
    return shared.get(kind) or Source(
        kind, name=name, trim=None if kind in (DEPLOYMENT, STATEFUL_SET) else _without_status
    )


def objects_of(components: Iterable[Component]) -> list[tuple[Kind, str]]:
    return [
        (kind, obj["metadata"]["name"])
        for component in components
        for kind, obj in ((component.kind, component.workload), *component.resources)
    ]
