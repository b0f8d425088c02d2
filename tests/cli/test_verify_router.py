"""`verify-router` against a real API server, whose controller manager makes and prunes the ReplicaSets."""

import json

import anyio
import pytest

from hcp_controller.api.kinds import ROUTE
from hcp_controller.cli.main import main
from hcp_controller.kube.kinds import DEPLOYMENT, REPLICA_SET, Kind
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.telemetry import logs
from tests.controlplane.stock_router import router_config, router_deployment, stock_file

RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture
def verify(cluster, capsys, monkeypatch):
    monkeypatch.setattr(logs, "configure", lambda *_: None)  # it would outlast the test

    async def run(namespace, *flags, kubeconfig=cluster.kubeconfig):
        capsys.readouterr()
        arguments = ["verify-router", namespace, "--kubeconfig", str(kubeconfig), *flags]
        status = await anyio.to_thread.run_sync(main, arguments)
        output = capsys.readouterr()
        return status, json.loads(output.out) if "json" in flags else output.out + output.err

    return run


async def revisions(api, namespace, *expected):
    async def probe():
        found = [annotations_of(each) for each in await api.list(REPLICA_SET, namespace)]
        return sorted(each["deployment.kubernetes.io/revision"] for each in found) == list(expected)

    await api.eventually(probe)


async def install(api, without=()):
    guest = ClusterBuilder(api.unique(), "one")
    await api.apply(guest.namespaces(), guest.hosted_control_plane())
    objects = [await api.apply(obj) for obj in guest.routes_and_services()]
    await api.apply(router_config(guest, stock_file(guest, objects, without)), router_deployment(guest))
    await revisions(api, guest.control_plane_namespace, "1")
    return guest, guest.control_plane_namespace


async def test_a_sound_router_passes_for_a_user_who_may_only_read_its_namespace(api, cluster, verify):
    _, namespace = await install(api)
    resources = ["hostedcontrolplanes", "routes", "services", "configmaps", "deployments", "replicasets"]
    rule = {"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}
    role, binding = Kind(RBAC, "Role", "roles"), Kind(RBAC, "RoleBinding", "rolebindings")
    await api.create(role, role.new(namespace, "reader", rules=[rule]))
    grant = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}]}
    await api.create(binding, binding.new(namespace, "reader", **grant))
    reader = cluster.kubeconfig_for("reader", groups=())

    async def passes():  # the grant takes a moment
        return (await verify(namespace, kubeconfig=reader))[0] == 0

    await api.eventually(passes)
    _, verdict = await verify(namespace, "-o", "json", kubeconfig=reader)
    kinds = [moment["kind"] for moment in verdict["timeline"]]
    assert kinds == [*["Route"] * 5, "ConfigMap", "Deployment", "ReplicaSet"]
    assert (verdict["ok"], verdict["replicaSets"], verdict["problems"]) == (True, 1, [])
    status, text = await verify("default", kubeconfig=reader)
    assert status == 1
    assert "forbidden" in text


async def test_unrendered_and_missing_routes_fail(api, verify):
    _, namespace = await install(api, without=["ignition"])
    await api.delete(ROUTE, namespace, "oauth")
    status, verdict = await verify(namespace, "-o", "json")
    assert status == 1
    assert {route["name"]: route["reason"] for route in verdict["routes"] if not route["rendered"]} == {
        "ignition-server": "absent from haproxy.cfg",
        "oauth": "not found",
    }


async def test_a_router_without_an_available_pod_fails(api, verify):
    _, namespace = await install(api)
    assert "warning: the router is scaled to 0 pods" in (await verify(namespace))[1]
    await api.patch(DEPLOYMENT, namespace, "router", {"spec": {"replicas": 2}})  # no kubelet runs them
    status, verdict = await verify(namespace, "-o", "json")
    assert (status, verdict["problems"]) == (1, ["the router has 0 of 2 pods available"])


async def test_a_second_replica_set_fails_even_once_the_first_is_pruned(api, verify):
    guest, namespace = await install(api)
    await api.apply(router_deployment(guest, "2"))
    await revisions(api, namespace, "1", "2")
    status, text = await verify(namespace)
    assert status == 1
    assert "failed: the router was restarted: it has 2 ReplicaSets" in text

    await api.apply(router_deployment(guest, "2", history=0))
    await revisions(api, namespace, "2")
    status, verdict = await verify(namespace, "-o", "json")
    assert (status, verdict["replicaSets"], verdict["revision"]) == (1, 1, 2)


async def test_an_absent_router_passes_only_where_none_is_used(api, verify):
    guest, namespace = await install(api)
    await api.delete(DEPLOYMENT, namespace, "router")
    status, verdict = await verify(namespace, "-o", "json")
    assert (status, verdict["problems"]) == (1, ["Deployment router does not exist"])

    plane = guest.hosted_control_plane()
    plane["spec"]["services"][0]["servicePublishingStrategy"] = {"type": "LoadBalancer"}
    await api.apply(plane)
    assert await verify(namespace) == (0, f"ok: the control plane in {namespace} uses no router\n")


async def test_a_wrong_namespace_is_named(api, verify):
    assert await verify("nowhere") == (1, "hcp-controller: namespace nowhere does not exist\n")
    status, text = await verify(await api.namespace())
    assert status == 1
    assert "has no HostedControlPlane" in text


def test_a_cluster_name_in_place_of_a_namespace_is_a_usage_error(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["verify-router", "clusters/one", "--kubeconfig", "absent"])
    assert "expected a control plane's namespace" in capsys.readouterr().err
