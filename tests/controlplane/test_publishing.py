"""Services and Routes as the spec changes, and what is left alone meanwhile."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.stock import STOCK_SOURCES, Stock
from hcp_controller.controlplane.decide import decide
from hcp_controller.controlplane.reconciler import ControlPlaneReconciler, ControlPlaneSettings
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.kinds import CONFIG_MAP, EVENT, SERVICE
from hcp_controller.kube.objects import annotations_of, dig, key_of, name_of
from hcp_controller.sandbox.objects import ClusterBuilder, merged
from tests.controlplane.test_endpoints import (
    AGENT,
    IBM,
    NAME,
    NONE,
    NOW,
    UP,
    aws,
    azure,
    balancer,
    ingress,
    node_port,
    plane_of,
    published,
    route,
    snapshot_of,
    strategies,
)

READY = "InfrastructureReady"
AWS_TYPE = "service.beta.kubernetes.io/aws-load-balancer-type"
AZURE_INTERNAL = "service.beta.kubernetes.io/azure-load-balancer-internal"
DNS = "external-dns.alpha.kubernetes.io/hostname"
RANGES = ["192.0.2.0/24"]


def changes(before, plane):
    """What a pass would do to the objects of `before`, by `Kind/name`: a patch, "create" or "remove"."""
    steps = decide(snapshot_of(plane, before.stored_services, before.stored_routes), NOW).publishing
    found = {}
    for step in steps:
        wanted = getattr(step, "wanted", None)
        change = "remove" if not wanted else merge_patch(step.current, wanted) if step.current else "create"
        if change:
            found[f"{step.kind.name}/{name_of(wanted or step.current)}"] = change
    return found


def test_going_private_swaps_the_public_routes_and_drops_the_public_router():
    assert changes(published(plane_of(aws("PublicAndPrivate"))), plane_of(aws("Private"))) == {
        "Route/kube-apiserver": "remove",
        "Route/kube-apiserver-private": "create",
        "Route/oauth": "remove",
        "Route/oauth-private": "create",
        "Service/router": "remove",
    }


def test_a_route_strategy_without_its_hostname_leaves_the_balancer_in_use():
    before = published(plane_of(AGENT, APIServer=balancer()))
    assert changes(before, plane_of(AGENT, APIServer=route())) == {}


def test_ranges_and_annotations_that_the_spec_does_not_govern_are_kept():
    plane = plane_of(AGENT, Konnectivity=balancer())
    by_hand = {
        "konnectivity-server": {"spec": {"loadBalancerSourceRanges": RANGES}},
        "oauth-openshift": {"metadata": {"annotations": {AWS_TYPE: "nlb"}}},
    }
    assert changes(published(plane, by_hand), plane) == {}


def test_a_public_oauth_balancer_is_never_internal():
    plane = plane_of(azure("Public"), OAuthServer=balancer())
    before = published(plane, {"oauth-openshift": {"metadata": {"annotations": {AZURE_INTERNAL: "true"}}}})
    assert changes(before, plane) == {
        "Service/oauth-openshift": {"metadata": {"annotations": {AZURE_INTERNAL: None}}}
    }


@pytest.mark.parametrize(
    ("platform", "before", "after"),
    [(IBM, node_port(port=30001), route(NAME)), (NONE, node_port(port=30001), node_port(port=30002))],
)
def test_a_node_port_in_use_stays(platform, before, after):
    found = changes(published(plane_of(platform, APIServer=before)), plane_of(platform, APIServer=after))
    assert "Service/kube-apiserver" not in found


async def test_a_malformed_plane_names_the_field_in_its_condition():
    """HyperShift's CRD refuses such an object, so the reconciler is handed one directly."""
    plane, steps = merged(plane_of(NONE), {"spec": {"labels": 7}}), []
    plane["metadata"]["creationTimestamp"] = "2026-03-01T00:00:00Z"

    async def apply(more):
        steps.extend(more)

    view = SimpleNamespace(get=lambda *_: plane, find=lambda *_: [plane], follow=lambda _: None)
    this = SimpleNamespace(
        view=view,
        key=key_of(plane),
        now=NOW,
        publish=list,
        applier=SimpleNamespace(apply=apply, check_first=lambda _: None),
    )
    no_stock = Stock(Cache(None, STOCK_SOURCES), warn=False)
    await ControlPlaneReconciler(ControlPlaneSettings(), None, no_stock).reconcile(this)
    (condition,) = steps[0].wanted["conditions"]
    assert condition["status"] == "Unknown"
    assert "spec.labels" in condition["message"]


class Plane:
    def __init__(self, api):
        self.api, self.guest = api, ClusterBuilder(api.unique(), "one")
        self.namespace = self.guest.control_plane_namespace

    async def create(self, spec=None, **changed):
        spec = {"services": strategies(**changed), **(spec or {})}
        return await self.api.apply(self.guest.namespaces(), self.guest.hosted_control_plane(spec=spec))

    async def publish(self, **changed):
        await self.patch(HOSTED_CONTROL_PLANE, "one", {"spec": {"services": strategies(**changed)}})

    async def patch(self, kind, name, patch):
        await self.api.eventually(lambda: self.get(kind, name))
        await self.api.patch(kind, self.namespace, name, patch, "status" if "status" in patch else "")

    async def get(self, kind, name):
        return await self.api.get(kind, self.namespace, name)

    async def names(self, kind):
        return {name_of(obj) for obj in await self.api.list(kind, self.namespace)}

    async def says(self, status, text=""):
        """Wait for a verdict on the present generation."""

        async def probe():
            plane = await self.get(HOSTED_CONTROL_PLANE, "one")
            found = find_condition(plane, READY) or {}
            assert found.get("observedGeneration") == plane["metadata"]["generation"]
            assert (found["status"], text in found["message"]) == (str(status), True), found
            return plane["status"]

        return await self.api.eventually(probe)


async def test_the_server_accepts_every_change_of_strategy_and_nothing_is_left_over(api, controller):
    plane, running = Plane(api), await controller()
    await plane.create({"networking": {"apiServer": {"allowedCIDRBlocks": RANGES}}}, APIServer=balancer(NAME))
    await plane.patch(SERVICE, "kube-apiserver", {"metadata": {"annotations": {"theirs": "kept"}}})
    theirs = {"type": "Available", "status": "False", "reason": "Theirs", "message": "m"}
    theirs |= {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    await plane.patch(HOSTED_CONTROL_PLANE, "one", {"status": {"conditions": [theirs], "version": "4.1.0"}})
    ways = {"LoadBalancer": balancer(NAME), "NodePort": node_port(), "ClusterIP": route(NAME)}

    for type_ in ("NodePort", "ClusterIP", "LoadBalancer", "ClusterIP", "NodePort", "LoadBalancer"):
        balanced, routed = type_ == "LoadBalancer", type_ == "ClusterIP"
        other = node_port() if type_ == "NodePort" else None
        await plane.publish(
            APIServer=ways[type_],
            **dict.fromkeys(("OAuthServer", "Konnectivity", "Ignition") if other else (), other),
        )
        if type_ != "NodePort":
            await plane.says(False, "not provisioned")
            await plane.patch(SERVICE, "router" if routed else "kube-apiserver", UP)
        await plane.says(True)
        await running.idle()

        service, status = await plane.get(SERVICE, "kube-apiserver"), await plane.says(True)
        port = service["spec"]["ports"][0].get("nodePort")
        endpoint = (NAME, 6443) if balanced else (NAME, 443) if routed else ("192.0.2.1", port)
        assert (status["controlPlaneEndpoint"]["host"], status["controlPlaneEndpoint"]["port"]) == endpoint
        assert (theirs in status["conditions"], status["version"]) == (True, "4.1.0")
        assert service["spec"]["type"] == type_
        assert service["spec"].get("loadBalancerSourceRanges") == (RANGES if balanced else None)
        assert (annotations_of(service)["theirs"], DNS in annotations_of(service)) == ("kept", balanced)
        routes = set() if other else {"oauth", "konnectivity-server", "ignition-server"}
        assert await plane.names(ROUTE) == routes | (
            {"kube-apiserver", "kube-apiserver-internal"} if routed else set()
        )
        assert "router" in await plane.names(SERVICE) if routed else not await plane.get(SERVICE, "router")
        assert bool(await plane.get(CONFIG_MAP, "router")) == routed
        assert bool(dig(await plane.get(ROUTE, "oauth"), "status", "ingress")) == routed

    lines = [json.loads(line) for line in running.log_lines() if "infrastructure status" in line]
    assert (lines[-1]["api_port"], lines[-1]["api_is_set"]) == (6443, True)


async def test_what_stands_in_the_way_shows_in_the_condition_and_costs_nothing_in_use(api, controller):
    await controller()
    await asyncio.gather(*(story(Plane(api)) for story in (a_lost_address, a_taken_port, a_second_plane)))


async def a_lost_address(plane):
    await plane.create(APIServer=route(NAME))
    await plane.patch(SERVICE, "router", UP)
    await plane.says(True)

    async def admitted_at():
        entries = dig(await plane.get(ROUTE, "oauth"), "status", "ingress", default=[])
        return [entry["routerCanonicalHostname"] for entry in entries]

    before = await plane.api.eventually(admitted_at)
    await plane.patch(SERVICE, "router", ingress())
    about = {"kind": "Service", "namespace": plane.namespace, "name": "router"}
    for type_, message in (("Normal", "ensuring"), ("Warning", "quota exceeded")):
        fields = {"involvedObject": about, "type": type_, "reason": "Sync", "message": message}
        await plane.api.apply(EVENT.new(plane.namespace, type_.lower(), **fields))
    status = await plane.says(False, "quota exceeded")
    message = "the load balancer of Service router is not provisioned; Sync: quota exceeded"
    assert find_condition({"status": status}, READY)["message"] == message
    assert status["controlPlaneEndpoint"] == {"host": NAME, "port": 443}
    assert await admitted_at() == before


async def a_taken_port(plane):
    await plane.create(APIServer=node_port(port=30071))
    await plane.says(True)
    await plane.publish(APIServer=node_port(port=30071), OAuthServer=node_port(port=30071))
    await plane.says(False, "already allocated")
    assert "oauth" in await plane.names(ROUTE)
    await plane.publish(APIServer=node_port(port=30071), OAuthServer=node_port(port=30072))
    assert ":30072/" in (await plane.says(True))["oauthCallbackURLTemplate"]
    assert "oauth" not in await plane.names(ROUTE)


async def a_second_plane(plane):
    await plane.create(APIServer=node_port())
    await plane.api.apply(merged(plane.guest.hosted_control_plane(), {"metadata": {"name": "two"}}))
    found = await plane.api.condition(HOSTED_CONTROL_PLANE, plane.namespace, "two", READY, "Unknown")
    assert found["message"] == "the namespace already has a HostedControlPlane"
    await plane.says(True)
