"""What `observe` and `assist` see in, and do to, a control plane that stock runs."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.api.scope import Mode, Scope
from hcp_controller.controlplane.beside_stock import observe
from hcp_controller.controlplane.router.config import render
from hcp_controller.controlplane.router.decide import decide_routing
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects
from hcp_controller.kube.apply import Applier
from hcp_controller.kube.errors import Conflict
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.objects import ClusterBuilder, labelled, merged
from tests.controlplane.snapshots import GUEST, NOW, private_vault, published, snapshot
from tests.controlplane.stock_router import router_config, router_deployment, stock_file

STUCK = "hcp_control_plane_stuck_on_balancer"
STOCK = stock_file(GUEST, published())


def faults(text, objects=None, **options):
    router = RouterObjects(config_map=router_config(GUEST, text))
    seen = observe(snapshot(objects or published(), router=router, **options), NOW)
    return {each.subject: each.detail for each in seen.findings}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (STOCK, {}),
        (STOCK.replace("oauth.one", "OAuth.One"), {}),
        (stock_file(GUEST, published(), ["ignition"]), {"ignition-server": "absent from haproxy.cfg"}),
        (STOCK.replace(GUEST.host("oauth"), ""), {"oauth": "haproxy.cfg lacks its host"}),
        (STOCK.replace("oauth.one", "old-oauth.one"), {"oauth": "haproxy.cfg lacks its host"}),
        (
            STOCK.replace("  use_backend oauth", "# use_backend oauth"),
            {"oauth": "haproxy.cfg lacks its host"},
        ),
        (STOCK.replace(".2:", ".22:"), {"oauth": "haproxy.cfg has another address than its Service"}),
        (
            STOCK.replace("default_backend kube_api", ""),
            dict.fromkeys(
                ("kube-apiserver", "kube-apiserver-internal"), "haproxy.cfg does not send its host to the API"
            ),
        ),
    ],
    ids=["whole", "case", "backend", "empty host", "old host", "comment", "address", "default"],
)
def test_a_route_counts_only_if_stocks_file_takes_its_host_to_its_service(text, expected):
    assert faults(text) == expected


def test_our_own_file_passes_with_ipv6_and_a_vault():
    objects = published(GUEST.service("oauth-openshift", spec={"clusterIP": "2001:db8::2"}))
    routing = decide_routing(snapshot(objects, spec=private_vault()))
    assert faults(render(routing.table), objects, spec=private_vault()) == routing.missing
    no_vault = render(replace(routing.table, vault=""))
    assert faults(no_vault, objects, spec=private_vault())["keyvault"] == "absent from haproxy.cfg"


def on_balancer(guest, hostname="api.example.com", platform="None"):
    """The part of a spec that asks for a balancer for the API server."""
    services = guest.hosted_control_plane()["spec"]["services"]
    wish = {"loadBalancer": {"hostname": hostname}} if hostname else {}
    services[0]["servicePublishingStrategy"] = {"type": "LoadBalancer", **wish}
    return {"services": services, "platform": {"type": platform}}


def balancer(guest, *ingress):
    service = guest.service("kube-apiserver", spec={"type": "LoadBalancer"})
    return service | ({"status": {"loadBalancer": {"ingress": list(ingress)}}} if ingress else {})


def observed(service, spec, mode=Mode.ASSIST):
    return observe(snapshot([service], spec=spec, settings=ControlPlaneSettings(Scope(mode))), NOW)


@pytest.mark.parametrize(
    ("service", "spec", "mode", "stuck"),
    [
        (balancer(GUEST), on_balancer(GUEST), Mode.OBSERVE, [1]),
        (balancer(GUEST), on_balancer(GUEST), Mode.MANAGE, [1]),
        (balancer(GUEST), on_balancer(GUEST) | {"pausedUntil": "true"}, Mode.ASSIST, [1]),
        (balancer(GUEST), on_balancer(GUEST, ""), Mode.ASSIST, [1]),
        (balancer(GUEST), on_balancer(GUEST, "192.0.2.9"), Mode.ASSIST, [1]),
        (balancer(GUEST), on_balancer(GUEST, "not a name"), Mode.ASSIST, [1]),
        (balancer(GUEST, {"ip": "192.0.2.9"}), on_balancer(GUEST), Mode.ASSIST, [0]),
        (balancer(GUEST), on_balancer(GUEST, platform="Agent"), Mode.ASSIST, []),
        (GUEST.service("kube-apiserver"), on_balancer(GUEST), Mode.ASSIST, []),
    ],
    ids=["observe", "manage", "paused", "no name", "IP", "bad name", "has address", "Agent", "ClusterIP"],
)
def test_the_balancer_is_left_alone(service, spec, mode, stuck):
    seen = observed(service, spec, mode)
    assert seen.remedy is None
    assert [sample.value for sample in seen.samples if sample.gauge.name == STUCK] == stuck


def test_assist_comes_back_when_a_pause_ends():
    seen = observed(balancer(GUEST), on_balancer(GUEST) | {"pausedUntil": "2026-03-02T00:00:00Z"})
    assert (seen.remedy, seen.look_again) == (None, datetime(2026, 3, 2, tzinfo=UTC))


async def ingress_of(api, guest):
    service = await api.get(SERVICE, guest.control_plane_namespace, "kube-apiserver")
    return dig(service, "status", "loadBalancer", "ingress")


async def test_an_address_that_arrives_meanwhile_is_not_overwritten(api):
    guest = ClusterBuilder(api.unique(), "one", "None")
    seen = observed(await api.apply(guest.namespaces(), balancer(guest)), on_balancer(guest))
    await api.apply(balancer(guest, {"hostname": "real.example.com"}))
    with pytest.raises(Conflict):
        await Applier(api, None).apply([seen.remedy.step])
    assert await ingress_of(api, guest) == [{"hostname": "real.example.com"}]


async def test_assist_unblocks_the_selected_cluster_and_writes_nothing_else(api, controller):
    chosen, other = (ClusterBuilder(api.unique(), name, "None") for name in ("chosen", "other"))
    for guest in (chosen, other):
        cluster = labelled(guest.hosted_cluster(), {"team": guest.name})
        plane = guest.hosted_control_plane(spec=on_balancer(guest))
        await api.apply(guest.namespaces(), cluster, balancer(guest), plane)
    namespace = chosen.control_plane_namespace
    running = await controller("--mode=assist", "--cluster-selector=team=chosen")
    await api.eventually(lambda: api.events(namespace, reason="BalancerAddressSet"))
    await running.idle()
    assert await ingress_of(api, chosen) == [{"hostname": "api.example.com"}]
    assert await ingress_of(api, other) is None
    assert [(w.resource, w.namespace) for w in running.writes()] == [
        ("services/status", namespace),
        ("events", namespace),
    ]
    assert [(s.labels, s.value) for s in (await running.metrics()).series(STUCK)] == [
        ({"namespace": namespace}, 0)
    ]


async def test_observe_logs_each_problem_once_and_once_more_as_it_clears(api, controller):
    guest, stuck = ClusterBuilder(api.unique(), "one"), ClusterBuilder(api.unique(), "two", "None")
    namespace = guest.control_plane_namespace
    await api.apply(stuck.namespaces(), balancer(stuck), stuck.hosted_control_plane(spec=on_balancer(stuck)))
    await api.apply(guest.namespaces(), guest.hosted_control_plane())
    objects = [await api.apply(obj) for obj in guest.routes_and_services()]
    etcd = CONTROL_PLANE_COMPONENT.new(namespace, "etcd", spec={})
    await api.apply(
        etcd | {"status": {"observedGeneration": 7}}, CONTROL_PLANE_COMPONENT.new(namespace, "old", spec={})
    )
    await api.apply(router_config(guest, stock_file(guest, objects, ["ignition"])))
    await api.apply(router_deployment(guest))
    running = await controller("--mode=observe")
    await running.idle()
    metrics = await running.metrics()
    assert metrics.total("hcp_router_missing_routes", namespace=namespace) == 1
    # An operator before 4.22 writes no generation, which is unknown.
    assert [(s.labels["component"], s.value) for s in metrics.series("hcp_component_stale")] == [("etcd", 1)]
    assert metrics.total(STUCK, namespace=stuck.control_plane_namespace) == 1

    await api.apply(
        router_config(guest, stock_file(guest, objects)),
        router_deployment(guest, "2"),
        merged(etcd, {"status": {"observedGeneration": 1}}),
        balancer(stuck, {"hostname": "lb.example.com"}),
    )
    await api.eventually(lambda: running.logs("control plane problem", problem="ExtraReplicaSets"))
    await running.idle()

    def logged(message):
        return sorted((record["problem"], record["subject"]) for record in running.logs(message))

    mended = [
        ("MissingRoute", "ignition-server"),
        ("StaleComponent", "etcd"),
        ("StuckOnBalancer", "kube-apiserver"),
    ]
    assert logged("control plane problem") == [("ExtraReplicaSets", "router"), *mended]
    assert logged("control plane problem cleared") == mended
    metrics = await running.metrics()
    assert metrics.total("hcp_router_missing_routes") == metrics.total(STUCK) == 0
    assert metrics.total("hcp_router_replicasets", namespace=namespace) == 2
    assert running.writes() == []
    assert [request for request in running.requests() if request.resource == "events"] == []
