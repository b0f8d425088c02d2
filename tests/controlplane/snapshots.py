"""Snapshots made from plain objects, for tests that need no API server."""

from datetime import UTC, datetime

from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects, Snapshot
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.objects import name_of
from hcp_controller.release.model import Release
from hcp_controller.sandbox.objects import ROUTES, SERVICE_PORTS, ClusterBuilder, merged

NOW = datetime(2026, 3, 1, tzinfo=UTC)
GUEST = ClusterBuilder("clusters", "one")
RELEASE = Release("4.21.1", {"haproxy-router": "registry.example.com/router@sha256:1"}, {})
SETTINGS = ControlPlaneSettings()
NO_ROUTER = RouterObjects()
EXPECTED = frozenset(ROUTES) - {"metrics-proxy"}

ARO = {
    "platform": {
        "type": "Azure",
        "agent": None,
        "azure": {
            "topology": "PublicAndPrivate",
            "private": {"type": "Swift", "swift": {"podNetworkInstance": "pni"}},
            "azureAuthenticationConfig": {"azureAuthenticationConfigType": "ManagedIdentities"},
        },
    }
}


def private_vault(name="keys", **fields):
    azure = {"activeKey": {"keyVaultName": name}, "keyVaultAccess": "Private", **fields}
    return ARO | {"secretEncryption": {"kms": {"azure": azure}}}


def published(*changed, without=()):
    """All Routes and Services, with addresses. An object in `changed` is a patch for its namesake."""
    objects = {(obj["kind"], name_of(obj)): obj for obj in GUEST.routes_and_services()}
    for number, name in enumerate(list(SERVICE_PORTS)[:4], 1):
        objects["Service", name]["spec"]["clusterIP"] = f"192.0.2.{number}"
    objects["Service", "router"] = {
        "kind": "Service",
        "metadata": {"namespace": GUEST.control_plane_namespace, "name": "router"},
        "spec": {"type": "LoadBalancer"},
        "status": {"loadBalancer": {"ingress": [{"hostname": "router.lb.example.com"}]}},
    }
    for obj in changed:
        key = obj["kind"], name_of(obj)
        objects[key] = merged(objects.get(key, {}), obj)
    return [obj for (kind, name), obj in objects.items() if f"{kind}/{name}" not in without]


def snapshot(
    objects=(),
    *,
    spec=None,
    metadata=None,
    release=RELEASE,
    router=NO_ROUTER,
    component=None,
    settings=SETTINGS,
):
    stored = merged(GUEST.hosted_control_plane(spec=spec), {"metadata": {"uid": "u1", **(metadata or {})}})
    plane = HostedControlPlane.model_validate(stored)
    return Snapshot(
        settings=settings,
        stored=stored,
        plane=plane,
        switches=Switches.of(plane, None),
        release=release,
        routes={name_of(obj): Route.model_validate(obj) for obj in objects if obj["kind"] == "Route"},
        services={name_of(obj): Service.model_validate(obj) for obj in objects if obj["kind"] == "Service"},
        components={"router": component} if component else {},
        router=router,
        stored_routes={name_of(obj): obj for obj in objects if obj["kind"] == "Route"},
        stored_services={name_of(obj): obj for obj in objects if obj["kind"] == "Service"},
    )
