"""The real controller, API server and controller manager."""

import random
from datetime import UTC, datetime

import anyio

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.controlplane.router.config import routes_in
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, LEASE, POD_DISRUPTION_BUDGET, REPLICA_SET
from hcp_controller.kube.objects import dig, version_of
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.releases import NEW_VERSION
from hcp_controller.sandbox.standins.workloads import Kubelet
from tests.controlplane.snapshots import EXPECTED

SCHEDULING = {
    "controllerAvailabilityPolicy": "HighlyAvailable",
    "labels": {"team": "a"},
    "nodeSelector": {"role": "infra"},
    "tolerations": [{"key": "infra", "operator": "Exists", "value": "", "effect": "NoSchedule"}],
}


async def install(api, *, spec=None, without=None):
    guest = ClusterBuilder(api.unique(), "one")
    objects = [o for o in guest.routes_and_services() if (o["kind"], o["metadata"]["name"]) != without]
    await api.apply(guest.namespaces(), objects, guest.hosted_control_plane(spec=spec))
    return guest, guest.control_plane_namespace


async def verdict(api, namespace, reason):
    return await api.condition(CONTROL_PLANE_COMPONENT, namespace, "router", "RolloutComplete", reason=reason)


async def rendered(api, namespace):
    return routes_in(dig(await api.get(CONFIG_MAP, namespace, "router"), "data", "haproxy.cfg", default=""))


async def test_any_order_of_arrival_makes_exactly_one_replica_set(api, controller):
    running = await controller()
    guests = [ClusterBuilder(api.unique(), "one") for _ in range(6)]

    async def arrive(guest, chance):
        objects = [*guest.routes_and_services(), guest.hosted_control_plane()]
        chance.shuffle(objects)
        await api.apply(guest.namespaces())
        for obj in objects:
            assert await api.get(DEPLOYMENT, guest.control_plane_namespace, "router") is None
            await api.apply(obj)
            await anyio.sleep(chance.uniform(0, 0.15))
        await api.eventually(lambda: api.list(REPLICA_SET, guest.control_plane_namespace))

    async with anyio.create_task_group() as tasks:
        for seed, guest in enumerate(guests):
            tasks.start_soon(arrive, guest, random.Random(seed))
    await running.settled()

    metrics = await running.metrics()
    for namespace in (guest.control_plane_namespace for guest in guests):
        (replica_set,) = await api.list(REPLICA_SET, namespace)
        assert (await api.get(DEPLOYMENT, namespace, "router"))["metadata"]["generation"] == 1
        assert await rendered(api, namespace) == EXPECTED
        assert version_of(await api.get(CONFIG_MAP, namespace, "router")) < version_of(replica_set)
        assert metrics.total("hcp_router_replicasets", namespace=namespace) == 1


async def test_settled_waiting_and_failing_control_planes_cause_no_write_nor_does_a_restart(api, controller):
    _, settled = await install(api, spec=SCHEDULING)
    _, waiting = await install(api, without=("Route", "oauth"))
    _, failing = await install(api, spec={"releaseImage": "registry.example.com/ocp/release:unlisted"})
    await api.play(Kubelet)
    running = await controller()
    await verdict(api, settled, "AsExpected")
    await api.condition(CONTROL_PLANE_COMPONENT, settled, "router", "Available", True)
    assert (await verdict(api, waiting, "WaitingForRoutes"))[
        "message"
    ] == "Waiting for Routes: oauth (not found)"
    assert "Cannot use the release" in (await verdict(api, failing, "ReconciliationError"))["message"]
    await api.eventually(lambda: api.events(settled, reason="RouterCreated"))
    await running.settled()
    assert (await api.get(CONTROL_PLANE_COMPONENT, settled, "router"))["status"]["version"] == NEW_VERSION
    assert (await running.metrics()).total("hcp_router_missing_routes", namespace=waiting) == 1

    running.mark()
    for namespace in (settled, waiting, failing):
        await api.patch(ROUTE, namespace, "ignition-server", {"metadata": {"annotations": {"a": "b"}}})
    await running.settled()
    await running.restart()
    await running.settled()
    assert running.writes() == []


async def test_a_running_router_follows_routes_without_a_restart_and_its_pod_spec_with_one(api, controller):
    guest, namespace = await install(api, spec=SCHEDULING)
    running = await controller()
    await verdict(api, namespace, "WaitingForRolloutComplete")

    await api.delete(ROUTE, namespace, "oauth")
    await api.apply(guest.service("metrics-proxy"), guest.route("metrics-proxy"))
    (event,) = await api.eventually(lambda: api.events(namespace, reason="RoutesLeftOut"))
    await running.settled()
    assert event["message"] == "Routes left out: oauth (not found)"
    assert await rendered(api, namespace) == EXPECTED - {"oauth"} | {"metrics-proxy"}
    assert (await api.get(DEPLOYMENT, namespace, "router"))["metadata"]["generation"] == 1

    emptied = {"labels": None, "nodeSelector": None, "tolerations": [{"key": "infra", "operator": "Exists"}]}
    await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": emptied})
    await running.settled()
    deployment = await api.get(DEPLOYMENT, namespace, "router")
    pod = deployment["spec"]["template"]
    assert "team" not in pod["metadata"]["labels"] and "nodeSelector" not in pod["spec"]
    assert pod["spec"]["tolerations"] == emptied["tolerations"]
    assert len(running.writes("deployments")) == 2


async def test_a_refused_write_is_reported_beside_the_generation_that_caused_it(api, controller):
    _, namespace = await install(api)
    await api.play(Kubelet)
    await controller()
    await verdict(api, namespace, "AsExpected")
    await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": {"nodeSelector": {"role": "not valid"}}})
    assert "nodeSelector" in (await verdict(api, namespace, "ReconciliationError"))["message"]
    assert (await api.get(CONTROL_PLANE_COMPONENT, namespace, "router"))["status"]["observedGeneration"] == 2


async def test_a_router_that_is_no_longer_used_is_removed(api, controller):
    guest, namespace = await install(api)
    running = await controller()
    await verdict(api, namespace, "WaitingForRolloutComplete")
    services = guest.hosted_control_plane()["spec"]["services"]
    services[0]["servicePublishingStrategy"] = {"type": "LoadBalancer"}
    await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": {"services": services}})
    await running.settled()
    for kind in (DEPLOYMENT, CONFIG_MAP, POD_DISRUPTION_BUDGET, CONTROL_PLANE_COMPONENT):
        assert await api.get(kind, namespace, "router") is None
    assert (await running.metrics()).series("hcp_router_replicasets") == []


async def test_beside_stock_the_control_plane_is_only_observed(api, controller):
    _, namespace = await install(api, without=("Route", "oauth"))
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": 600, "renewTime": renewed}
    await api.apply(LEASE.new(namespace, "control-plane-operator-leader-elect", spec=spec))
    running = await controller()
    await running.settled()
    metrics = await running.metrics()
    assert metrics.total("hcp_standing_back", namespace=namespace) == 1
    assert metrics.total("hcp_router_missing_routes", namespace=namespace) == 1
    assert running.writes() == []

    await api.delete(LEASE, namespace, "control-plane-operator-leader-elect")
    await verdict(api, namespace, "WaitingForRoutes")


async def test_only_the_leader_logs_the_config_maps_timeline(api, controller):
    guest, namespace = await install(api, without=("Route", "oauth"))
    leader = await controller("--leader-elect")
    await verdict(api, namespace, "WaitingForRoutes")
    standby = await controller("--leader-elect")

    def timeline(process):
        records = process.logs("configmap event", namespace=namespace)
        return [(record["change"], set(record["added"]), set(record["removed"])) for record in records]

    await api.apply(guest.route("oauth"))
    await verdict(api, namespace, "WaitingForRolloutComplete")
    await api.delete(CONFIG_MAP, namespace, "router")
    await api.eventually(lambda: len(timeline(leader)) >= 4)
    assert timeline(leader) == [
        ("Add", EXPECTED - {"oauth"}, set()),
        ("Update", {"oauth"}, set()),
        ("Delete", set(), EXPECTED),
        ("Add", EXPECTED, set()),
    ]
    assert timeline(standby) == []

    await leader.stop()
    assert await api.eventually(lambda: timeline(standby)) == [("Add", EXPECTED, set())]
