"""What real management clusters have: restricted namespaces, tainted nodes, old operators, no Route API."""

import json
import subprocess
import sys
from dataclasses import replace

import anyio
import pytest

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE
from hcp_controller.controlplane.components import decide as components
from hcp_controller.controlplane.components.definition import load_components
from hcp_controller.controlplane.components.plan import status_steps
from hcp_controller.controlplane.components.pods import fitted
from hcp_controller.controlplane.router import manifests
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects
from hcp_controller.kube.diff import merge_patch, without_nulls
from hcp_controller.kube.kinds import DEPLOYMENT, POD, STATEFUL_SET
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, labelled, merged
from hcp_controller.sandbox.standins import Kubelet, LoadBalancer
from tests.controlplane.snapshots import NOW, RELEASE, snapshot
from tests.controlplane.test_components import report, verdict, workload, write
from tests.controlplane.test_decide import COUNTS, plan_for, wanted
from tests.support.proxy import ALWAYS, status

H = "hypershift.openshift.io/"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
ANNOTATIONS = {
    H + "topology": "dedicated-request-serving-components",
    H + "request-serving-node-additional-selector": "size=large,broken",
    f"resource-request-override.{H}router.router": "cpu=0.5,memory=1024Mi,x=y,aro.openshift.io/swift-nic=1",
    f"resource-request-override.{H}store.main": "memory=0.5Gi",
}
RUNNING = {"observedGeneration": 1, **COUNTS}


async def test_pods_are_admitted_to_a_restricted_namespace_and_placed_as_stocks(api, controller, tmp_path):
    guest = ClusterBuilder(api.unique(), "one")
    namespace = guest.control_plane_namespace
    restricted = labelled(guest.namespaces()[1], {"pod-security.kubernetes.io/enforce": "restricted"})
    own = {"key": "own", "operator": "Exists"}
    pod = {
        "initContainers": [{"name": "first", "image": "cli"}],
        "tolerations": [own],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    flag = write(tmp_path, [workload("store", kind=STATEFUL_SET, pod=pod)])
    await api.apply(restricted, annotated(guest.hosted_control_plane(), ANNOTATIONS))
    await api.play(LoadBalancer)
    await api.play(Kubelet)
    running = await controller(flag)
    for name in ("router", "store"):
        await verdict(api, namespace, name, "AsExpected")
    await running.idle()
    assert [len(running.writes(kind)) for kind in ("deployments", "statefulsets")] == [1, 1]

    router, store = await api.list(POD, namespace)
    assert [each["metadata"]["annotations"][SAFE_TO_EVICT] for each in (router, store)] == [
        "state",
        "scratch",
    ]
    tolerated = [[t["key"] for t in each["spec"]["tolerations"][:3]] for each in (router, store)]
    assert tolerated == [
        [H + "control-plane", H + "cluster", last] for last in (H + "request-serving-component", "own")
    ]
    nodes = router["spec"]["affinity"]["nodeAffinity"]
    (term,) = nodes["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    assert {each["key"]: each["values"] for each in term["matchExpressions"]} == {
        H + "request-serving-component": ["true"],
        H + "cluster": [namespace],
        "size": ["large"],
    }
    assert list(store["spec"]["affinity"]["nodeAffinity"]) == [
        "preferredDuringSchedulingIgnoredDuringExecution"
    ]
    nic = {"aro.openshift.io/swift-nic": "1"}
    assert [each["spec"]["containers"][0]["resources"] for each in (router, store)] == [
        {"requests": {"cpu": "500m", "memory": "1Gi", **nic}, "limits": nic},
        {"requests": {"memory": "512Mi"}},
    ]


def test_what_a_manifest_says_of_its_privileges_stands():
    context = {"privileged": True, "runAsUser": 0}
    pod = fitted(snapshot().plane, workload("a", container={"securityContext": context}), None)
    pod = pod["spec"]["template"]["spec"]
    assert pod["containers"][0]["securityContext"] == context
    assert "runAsNonRoot" not in pod["securityContext"]


@pytest.mark.parametrize(
    ("found", "spec", "restarts"),
    [
        (RUNNING, None, False),
        ({"observedGeneration": 1, "replicas": 1}, None, False),
        (RUNNING, {"nodeSelector": {"role": "infra"}}, True),
        ({"observedGeneration": 1}, None, True),
        (
            RUNNING | {"conditions": [{"type": "ReplicaFailure", "message": "violates PodSecurity"}]},
            None,
            True,
        ),
        ({"replicas": 1, "conditions": [{"type": "Progressing", "status": "False"}]}, None, True),
    ],
    ids=["running", "starting", "changes anyway", "no pods", "a pod is refused", "no node"],
)
def test_a_router_of_the_last_release_is_refitted_only_when_that_costs_nothing(found, spec, restarts):
    old = without_nulls(manifests.deployment(snapshot().plane, RELEASE.images["haproxy-router"]))
    old = merged(old, {"metadata": {"generation": 1}, "status": found})
    patch = merge_patch(
        old["spec"], wanted(plan_for(spec=spec, router=RouterObjects(deployment=old)))["Deployment"]["spec"]
    )
    assert bool(patch) == restarts
    assert ("runAsNonRoot" in json.dumps(patch)) == restarts


@pytest.mark.parametrize(("found", "restarts"), [(RUNNING, False), ({"observedGeneration": 1}, True)])
def test_so_is_a_component(tmp_path, monkeypatch, found, restarts):
    write(tmp_path, [workload("web", container={"image": "example.com/web:1"})])
    seen = snapshot(settings=ControlPlaneSettings(components=load_components(tmp_path)))

    def plan(current, component):
        now = replace(seen, objects={(DEPLOYMENT, "web"): current}, components={"web": component})
        return components.plan_components(now, None, ready=True)[0]

    with monkeypatch.context() as released:
        released.setattr(components, "fitted", lambda plane, plain, current: plain)
        first = plan(None, None)
    old = merged(
        without_nulls(wanted(first)["Deployment"]),
        {"metadata": {"uid": "w", "generation": 1}, "status": found},
    )
    record = status_steps(first, old, None, NOW)[0].wanted
    assert ("spec" in wanted(plan(old, record))["Deployment"]) == restarts


async def test_a_cluster_without_the_route_api_and_with_an_old_operator(api, controller, proxy, release_dir):
    proxy.add(status(404), path="route.openshift.io", times=ALWAYS)
    guest, routed = (ClusterBuilder(api.unique(), name, "None") for name in ("one", "two"))
    on_node_port = {"type": "NodePort", "nodePort": {"address": "192.0.2.10"}}
    services = [
        {"service": service, "servicePublishingStrategy": on_node_port}
        for service in ("APIServer", "OAuthServer", "Konnectivity", "Ignition")
    ]
    namespace = guest.control_plane_namespace
    await api.apply(guest.complete(), guest.hosted_control_plane(spec={"services": services}))
    await api.apply(report((namespace, "etcd"), observedGeneration=None))
    await api.apply(routed.namespaces(), routed.hosted_control_plane())
    await controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
    await api.condition(HOSTED_CONTROL_PLANE, namespace, "one", "InfrastructureReady", True)
    refused = await api.condition(
        HOSTED_CONTROL_PLANE, routed.control_plane_namespace, "two", "InfrastructureReady", False
    )
    assert "routes.route.openshift.io" in refused["message"]
    assert await api.get(CONTROL_PLANE_COMPONENT, namespace, "etcd")

    async def command(*arguments):
        line = [
            sys.executable,
            "-m",
            "hcp_controller",
            *arguments,
            f"--kubeconfig={proxy.kubeconfig}",
            "-ojson",
        ]
        done = await anyio.run_process(line, check=False, stderr=subprocess.STDOUT)
        return json.loads(done.stdout)

    (cluster,) = (await command("status", f"--release-dir={release_dir}"))["clusters"]
    assert cluster["waitingFor"] == ""
    problems = (await command("verify-router", routed.control_plane_namespace))["problems"]
    assert "Route oauth is not rendered: not found" in problems
