"""The real controller, API server and controller manager."""

from datetime import UTC, datetime

import pytest

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.stock import CONTROL_PLANE_LEASES
from hcp_controller.controlplane.router.config import routes_in
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, LEASE, POD_DISRUPTION_BUDGET, REPLICA_SET
from hcp_controller.kube.objects import dig
from hcp_controller.sandbox.objects import ClusterBuilder, merged
from hcp_controller.sandbox.releases import NEW_VERSION, component_image
from hcp_controller.sandbox.standins.workloads import Kubelet, LoadBalancer
from hcp_controller.sandbox.stock import live_lease
from tests.controlplane.snapshots import EXPECTED

SCHEDULING = {
    "controllerAvailabilityPolicy": "HighlyAvailable",
    "labels": {"team": "a"},
    "nodeSelector": {"role": "infra"},
    "tolerations": [{"key": "infra", "operator": "Exists", "value": "", "effect": "NoSchedule"}],
}


@pytest.fixture(autouse=True)
async def balancers(api):
    await api.play(LoadBalancer)


async def install(api, *, spec=None, gated=False):
    """A gated one lacks `metrics-proxy`, the one Route that somebody else makes."""
    guest = ClusterBuilder(api.unique(), "one")
    await api.apply(guest.namespaces(), guest.hosted_control_plane(forward_metrics=gated, spec=spec))
    return guest, guest.control_plane_namespace


def metrics_proxy(guest):
    return [guest.service("metrics-proxy"), guest.route("metrics-proxy")]


async def verdict(api, namespace, reason):
    return await api.condition(CONTROL_PLANE_COMPONENT, namespace, "router", "RolloutComplete", reason=reason)


async def says(api, namespace, message):
    async def probe():
        assert (await verdict(api, namespace, "WaitingForRoutes"))["message"] == message
        return True

    await api.eventually(probe)


async def rendered(api, namespace):
    return routes_in(dig(await api.get(CONFIG_MAP, namespace, "router"), "data", "haproxy.cfg", default=""))


async def test_taking_over_a_stock_router_rolls_it_once_and_no_more(api, controller):
    guest, namespace = await install(api, spec=SCHEDULING)
    container = {
        "name": "router",
        "image": component_image(NEW_VERSION, "haproxy-router"),
        "command": ["haproxy"],
        "args": ["-f", "/usr/local/etc/haproxy"],
        "volumeMounts": [
            {"name": "config", "mountPath": "/usr/local/etc/haproxy/haproxy.cfg", "subPath": "haproxy.cfg"}
        ],
    }
    near = {"key": "hypershift.openshift.io/control-plane", "operator": "In", "values": ["true"]}
    preferred = [{"weight": 50, "preference": {"matchExpressions": [near]}}]
    pod = {
        "metadata": {
            "labels": {"app": "private-router"},
            "annotations": {"component.hypershift.openshift.io/config-hash": "0123abcd"},
        },
        "spec": {
            "containers": [container],
            "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
            "volumes": [{"name": "config", "configMap": {"name": "router", "defaultMode": 0o640}}],
        },
    }
    spec = {"replicas": 3, "selector": {"matchLabels": {"app": "private-router"}}, "template": pod}
    await api.apply(guest.routes_and_services(), DEPLOYMENT.new(namespace, "router", spec=spec))
    await api.eventually(lambda: api.list(REPLICA_SET, namespace))

    async def replaced():
        return len(await api.list(REPLICA_SET, namespace)) == 2

    running = await controller()
    await verdict(api, namespace, "WaitingForRolloutComplete")
    await api.apply(metrics_proxy(guest))
    await running.idle()

    assert await rendered(api, namespace) == EXPECTED | {"metrics-proxy"}
    assert len(running.writes("deployments")) == 1
    await api.eventually(replaced)
    (ours,) = dig(await api.get(DEPLOYMENT, namespace, "router"), "spec", "template", "spec", "containers")
    assert "args" not in ours and not any("subPath" in mount for mount in ours["volumeMounts"])


async def test_settled_waiting_and_failing_control_planes_cause_no_write_nor_does_a_restart(api, controller):
    _, settled = await install(api, spec=SCHEDULING)
    _, waiting = await install(api, gated=True)
    _, failing = await install(api, spec={"releaseImage": "registry.example.com/ocp/release:unlisted"})
    await api.play(Kubelet)
    running = await controller()
    await verdict(api, settled, "AsExpected")
    await api.condition(CONTROL_PLANE_COMPONENT, settled, "router", "Available", True)
    await says(api, waiting, "Waiting for Routes: metrics-proxy (not found)")
    assert "Cannot use the release" in (await verdict(api, failing, "ReconciliationError"))["message"]
    await api.eventually(lambda: api.events(settled, reason="RouterCreated"))
    await running.idle()
    assert (await api.get(CONTROL_PLANE_COMPONENT, settled, "router"))["status"]["version"] == NEW_VERSION
    assert (await running.metrics()).total("hcp_router_missing_routes", namespace=waiting) == 1

    running.mark()
    for namespace in (settled, waiting, failing):
        await api.patch(ROUTE, namespace, "ignition-server", {"metadata": {"annotations": {"a": "b"}}})
    await running.idle()
    await running.restart()
    await running.idle()
    assert running.writes() == []


async def test_a_running_router_follows_routes_without_a_restart_and_its_pod_spec_with_one(api, controller):
    guest, namespace = await install(api, spec=SCHEDULING, gated=True)
    await api.apply(metrics_proxy(guest))
    running = await controller()
    await verdict(api, namespace, "WaitingForRolloutComplete")
    assert await rendered(api, namespace) == EXPECTED | {"metrics-proxy"}

    await api.delete(ROUTE, namespace, "metrics-proxy")
    forwarder = guest.route("metrics-proxy", spec={"port": {"targetPort": 443}})
    await api.apply(merged(forwarder, {"metadata": {"name": "metrics-forwarder"}}))
    (event,) = await api.eventually(lambda: api.events(namespace, reason="RoutesLeftOut"))
    await running.idle()
    assert event["message"] == "Routes left out: metrics-proxy (not found)"
    assert await rendered(api, namespace) == EXPECTED | {"metrics-forwarder"}
    assert (await api.get(DEPLOYMENT, namespace, "router"))["metadata"]["generation"] == 1

    emptied = {"labels": None, "nodeSelector": None, "tolerations": [{"key": "infra", "operator": "Exists"}]}
    await api.patch(HOSTED_CONTROL_PLANE, namespace, "one", {"spec": emptied})
    await running.idle()
    deployment = await api.get(DEPLOYMENT, namespace, "router")
    pod = deployment["spec"]["template"]
    assert "team" not in pod["metadata"]["labels"] and "nodeSelector" not in pod["spec"]
    assert pod["spec"]["tolerations"][2:] == emptied["tolerations"]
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
    await running.idle()
    for kind in (DEPLOYMENT, CONFIG_MAP, POD_DISRUPTION_BUDGET, CONTROL_PLANE_COMPONENT):
        assert await api.get(kind, namespace, "router") is None
    assert (await running.metrics()).series("hcp_router_replicasets") == []


async def test_beside_stock_the_control_plane_is_only_observed(api, controller):
    guest, namespace = await install(api, gated=True)
    await api.apply(guest.routes_and_services())
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": 600, "renewTime": renewed}
    await api.apply(LEASE.new(namespace, "control-plane-operator-leader-elect", spec=spec))
    running = await controller()
    await running.idle()
    metrics = await running.metrics()
    assert metrics.total("hcp_standing_back", namespace=namespace) == 1
    assert metrics.total("hcp_router_missing_routes", namespace=namespace) == 1
    assert running.writes() == []

    await api.delete(LEASE, namespace, "control-plane-operator-leader-elect")
    await verdict(api, namespace, "WaitingForRoutes")


async def test_while_stocks_operator_lives_only_a_labelled_control_plane_is_ours(api, controller):
    _, new = await install(api)
    _, contested = await install(api)
    lease = live_lease(await api.namespace())
    await api.apply(
        lease, merged(lease, {"metadata": {"namespace": contested, "name": CONTROL_PLANE_LEASES.name}})
    )
    label = {"metadata": {"labels": {"hcp-controller/managed": "true"}}}
    await api.patch(HOSTED_CONTROL_PLANE, contested, "one", label)
    running = await controller()
    await running.idle()
    assert (await running.metrics()).total("hcp_standing_back", kind="HostedControlPlane") == 2
    assert running.writes() == []

    await api.patch(HOSTED_CONTROL_PLANE, new, "one", label)
    await verdict(api, new, "WaitingForRolloutComplete")
    await running.idle()
    assert {write.namespace for write in running.writes()} == {new}


async def test_only_the_leader_logs_the_config_maps_timeline(api, controller):
    guest, namespace = await install(api, gated=True)
    await api.apply(guest.routes_and_services())  # so that the first file has them all
    leader = await controller("--leader-elect")
    await verdict(api, namespace, "WaitingForRoutes")
    standby = await controller("--leader-elect")

    def timeline(process):
        records = process.logs("configmap event", namespace=namespace)
        return [(record["change"], set(record["added"]), set(record["removed"])) for record in records]

    await api.apply(metrics_proxy(guest))
    await verdict(api, namespace, "WaitingForRolloutComplete")
    await api.delete(CONFIG_MAP, namespace, "router")
    await api.eventually(lambda: len(timeline(leader)) >= 4)
    complete = EXPECTED | {"metrics-proxy"}
    assert timeline(leader) == [
        ("Add", EXPECTED, set()),
        ("Update", {"metrics-proxy"}, set()),
        ("Delete", set(), complete),
        ("Add", complete, set()),
    ]
    assert timeline(standby) == []

    await leader.stop()
    assert await api.eventually(lambda: timeline(standby)) == [("Add", complete, set())]
