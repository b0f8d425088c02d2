"""The verdict of `verify-router`. It reads one namespace, so a Role there is enough."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.controlplane.gather import oldest, parse_each
from hcp_controller.controlplane.router.audit import revision_of, unrendered_routes
from hcp_controller.controlplane.router.gate import expected_routes, missing_routes
from hcp_controller.controlplane.router.manifests import APP, ROUTER
from hcp_controller.controlplane.router.table import Table, build_table, vault_host
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError, NotFound
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, NAMESPACE, REPLICA_SET, SERVICE, Kind
from hcp_controller.kube.objects import Obj, dig, name_of
from hcp_controller.report.base import Report
from hcp_controller.report.errors import CommandError


class Moment(Report):
    time: str
    kind: str
    name: str
    what: str


class RouteVerdict(Report):
    name: str
    rendered: bool
    reason: str = ""


class RouterVerdict(Report):
    namespace: str
    ok: bool
    router_used: bool
    routes: list[RouteVerdict] = []
    replica_sets: int = 0  # those that still exist
    revision: int = 0  # the highest on the Deployment or on any of them
    timeline: list[Moment] = []
    problems: list[str] = []
    pods_wanted: int = 0
    pods_available: int = 0


@dataclass(frozen=True, slots=True)
class Pods:
    available: int
    wanted: int

    @classmethod
    def of(cls, deployment: Obj | None) -> Self:
        if deployment is None:
            return cls(0, 0)
        available = dig(deployment, "status", "availableReplicas", default=0)
        return cls(available, dig(deployment, "spec", "replicas", default=1))

    def __str__(self) -> str:
        return f"{self.available} of {self.wanted} pods available"


@dataclass(frozen=True, slots=True)
class RouteAudit:
    table: Table
    missing: dict[str, str]  # the expected Routes that no file could serve, and why
    unrendered: dict[str, str]  # those that could be served, and that the stored file does not


def audit_routes(
    plane: HostedControlPlane,
    switches: Switches,
    routes: Mapping[str, Route],
    services: Mapping[str, Service],
    config_map: Obj | None,
) -> RouteAudit:
    expected = expected_routes(plane, switches) if switches.router_used else frozenset()
    table = build_table(routes, services, expected, vault_host(plane) if switches.private_vault else "")
    return RouteAudit(table, missing_routes(expected, table), unrendered_routes(table, config_map))


async def verify_router(client: Client, namespace: str, managed_service: str | None) -> RouterVerdict:
    plane = await _control_plane(client, namespace)
    switches = Switches.of(plane, managed_service)
    deployment = await client.get(DEPLOYMENT, namespace, ROUTER)
    # A router that runs is checked whatever the spec says, or a forgotten --managed-service would pass it.
    if not switches.router_used and deployment is None:
        return RouterVerdict(namespace=namespace, ok=True, router_used=False)
    routes, services = await _routes(client, namespace), await client.list(SERVICE, namespace)
    config_map = await client.get(CONFIG_MAP, namespace, ROUTER)
    replica_sets = await client.list(REPLICA_SET, namespace, labels=f"app={APP}")

    audit = audit_routes(
        plane, switches, parse_each(ROUTE, Route, routes), parse_each(SERVICE, Service, services), config_map
    )
    faults = {**audit.table.left_out, **audit.missing, **audit.unrendered}
    names = audit.table.routes | faults.keys()
    pods = Pods.of(deployment)
    revision = max(map(revision_of, (deployment, *replica_sets)))
    problems = [
        *(
            f"{kind.name} {ROUTER} does not exist"
            for kind, obj in ((CONFIG_MAP, config_map), (DEPLOYMENT, deployment))
            if obj is None
        ),
        *([f"the router has {pods}"] if pods.wanted and not pods.available else []),
        *(f"Route {name} is not rendered: {why}" for name, why in sorted(faults.items())),
        *_restarts(len(replica_sets), revision),
    ]
    moments = _timeline([r for r in routes if name_of(r) in names], config_map, deployment, replica_sets)
    return RouterVerdict(
        namespace=namespace,
        ok=not problems,
        router_used=True,
        routes=[
            RouteVerdict(name=name, rendered=name not in faults, reason=faults.get(name, ""))
            for name in sorted(names)
        ],
        replica_sets=len(replica_sets),
        revision=revision,
        timeline=sorted(moments, key=lambda moment: moment.time),
        problems=problems,
        pods_wanted=pods.wanted,
        pods_available=pods.available,
    )


async def _control_plane(client: Client, namespace: str) -> HostedControlPlane:
    stored = oldest(await client.list(HOSTED_CONTROL_PLANE, namespace))
    if stored is None:
        with suppress(ApiError):  # reading the Namespace only sharpens the message, and may be forbidden
            if await client.get(NAMESPACE, "", namespace) is None:
                raise CommandError(f"namespace {namespace} does not exist")
        raise CommandError(
            f"namespace {namespace} has no HostedControlPlane; "
            "that of the HostedCluster NAMESPACE/NAME is in NAMESPACE-NAME"
        )
    try:
        return HostedControlPlane.model_validate(stored)
    except ValidationError as error:
        raise CommandError(f"HostedControlPlane {name_of(stored)} is malformed: {explain(error)}") from error


async def _routes(client: Client, namespace: str) -> list[Obj]:
    try:
        return await client.list(ROUTE, namespace)
    except NotFound:  # a management cluster without the Route API
        return []


def _restarts(existing: int, revision: int) -> Iterator[str]:
    if existing > 1:
        yield f"the router was restarted: it has {existing} ReplicaSets"
    elif revision > 1:
        yield f"the router was restarted: it is at revision {revision}, and earlier ReplicaSets were pruned"


def _timeline(
    routes: list[Obj], config_map: Obj | None, deployment: Obj | None, replica_sets: list[Obj]
) -> Iterator[Moment]:
    """Times are whole seconds, so this order, that of cause and effect, settles ties."""
    for route in routes:
        late = deployment is not None and _born(route) > _born(deployment)
        yield _created(ROUTE, route, ", after the Deployment" if late else "")
    if config_map:
        yield _created(CONFIG_MAP, config_map)
        # The server keeps only each writer's latest change.
        for entry in dig(config_map, "metadata", "managedFields", default=()):
            if "f:data" in entry.get("fieldsV1", {}) and entry.get("time", "") > _born(config_map):
                what = f"last changed by {entry.get('manager', 'an unnamed client')}"
                yield Moment(time=entry["time"], kind=CONFIG_MAP.name, name=ROUTER, what=what)
    if deployment:
        yield _created(DEPLOYMENT, deployment)
    for replica_set in sorted(replica_sets, key=revision_of):
        revision = revision_of(replica_set)
        yield _created(REPLICA_SET, replica_set, f", revision {revision}" if revision else "")


def _created(kind: Kind, obj: Obj, note: str = "") -> Moment:
    return Moment(time=_born(obj), kind=kind.name, name=name_of(obj), what=f"created{note}")


def _born(obj: Obj) -> str:
    return str(obj["metadata"]["creationTimestamp"])
