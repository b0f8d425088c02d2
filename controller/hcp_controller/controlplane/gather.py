"""Reads the stores into a snapshot of one HostedControlPlane."""

from collections.abc import Iterable
from typing import TypeVar

import structlog
from pydantic import ValidationError

from hcp_controller.api.base import Model, explain
from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.sources import HOSTED_CLUSTERS, SECRETS, SERVICES
from hcp_controller.controlplane import sources
from hcp_controller.controlplane.relevance import within_limit
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects, Snapshot
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, name_of, secret_value
from hcp_controller.kube.view import View
from hcp_controller.release.catalog import Catalog
from hcp_controller.release.model import Release, ReleaseError

log = structlog.get_logger()

M = TypeVar("M", bound=Model)


def in_scope(view: View, scope: Scope, namespace: str) -> bool:
    if not scope.selector:
        return True
    return scope.includes(next(iter(view.find(HOSTED_CLUSTERS, "control-plane", namespace)), None))


def resident(view: View, namespace: str) -> Obj | None:
    """The oldest HostedControlPlane of a namespace. A second one would fight it for the same names."""
    return oldest(view.find(sources.CONTROL_PLANES, "namespace", namespace))


def oldest(planes: Iterable[Obj]) -> Obj | None:
    return min(
        planes, key=lambda plane: (plane["metadata"]["creationTimestamp"], name_of(plane)), default=None
    )


async def gather(
    view: View,
    stored: Obj,
    plane: HostedControlPlane,
    settings: ControlPlaneSettings,
    catalog: Catalog | None,
) -> Snapshot:
    """A caller that will not write passes no catalog, and so reads no pull secret and no registry."""
    namespace = plane.metadata.namespace
    switches = Switches.of(plane, settings.scope.managed_service)
    # The awaits come first, so that all the rest is read at one moment.
    runs_pods = switches.router_used or settings.components
    release = await _release(view, plane, catalog) if catalog and runs_pods else None
    objects = {}
    for kind, name in sources.objects_of(settings.components):
        source = sources.source_for(kind, name)
        objects[kind, name] = (
            await view.load(source, namespace, name)
            if source.metadata_only
            else view.get(source, namespace, name)
        )
    relevant = view.find(sources.ROUTES, "relevant", namespace)
    routes, services = within_limit(relevant), view.find(SERVICES, "namespace", namespace)
    return Snapshot(
        settings=settings,
        stored=stored,
        plane=plane,
        switches=switches,
        release=release,
        routes=parse_each(sources.ROUTES.kind, Route, routes),
        services=parse_each(SERVICES.kind, Service, services),
        stored_routes=by_name(routes),
        too_many_routes=len(routes) < len(relevant),
        stored_services=by_name(services),
        service_warnings=service_warnings(view, namespace) if settings.scope.mode is Mode.MANAGE else {},
        objects=objects,
        components=by_name(view.find(sources.COMPONENTS, "namespace", namespace)),
        router=RouterObjects(
            config_map=view.get(sources.ROUTER_CONFIG_MAPS, namespace, ROUTER),
            deployment=view.get(sources.ROUTER_DEPLOYMENTS, namespace, ROUTER),
            budget=view.get(sources.ROUTER_BUDGETS, namespace, ROUTER),
            replica_sets=len(view.find(sources.ROUTER_REPLICA_SETS, "namespace", namespace)),
        ),
    )


def service_warnings(view: View, namespace: str) -> dict[str, tuple[str, ...]]:
    warnings: dict[str, set[str]] = {}
    for event in view.find(sources.SERVICE_WARNINGS, "namespace", namespace):
        warnings.setdefault(event["service"], set()).add(event["text"])
    return {service: tuple(sorted(texts)) for service, texts in warnings.items()}


async def _release(view: View, plane: HostedControlPlane, catalog: Catalog) -> Release | ReleaseError | None:
    try:
        secret = await view.load(SECRETS, plane.metadata.namespace, plane.spec.pull_secret.name)
    except KubeError as error:
        # The release may be known or public. If not, the catalog's retries bring us back here.
        log.warning("cannot read the pull secret", error=str(error))
        secret = None
    return catalog.lookup(view, plane.spec.release, secret_value(secret, ".dockerconfigjson"))


def by_name(objects: Iterable[Obj]) -> dict[str, Obj]:
    return {name_of(obj): obj for obj in objects}


def parse_each(kind: Kind, model: type[M], objects: Iterable[Obj]) -> dict[str, M]:
    """By name, without the malformed."""
    models = {}
    for obj in objects:
        try:
            models[name_of(obj)] = model.model_validate(obj)
        except ValidationError as error:
            log.warning(
                "ignoring a malformed object",
                kind=kind.name,
                object=name_of(obj),
                error=explain(error),
            )
    return models
