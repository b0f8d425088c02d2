"""`helm install` on the real API server. No kubelet runs there, so the test starts what the Pod would."""

import json
import subprocess
import sys
from contextlib import suppress

import anyio
import pytest

from hcp_controller.api.kinds import (
    CONTROL_PLANE_COMPONENT,
    HOSTED_CLUSTER,
    HOSTED_CONTROL_PLANE,
    MACHINE_DEPLOYMENT,
    NODE_POOL,
    ROUTE,
)
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import Forbidden, NotFound
from hcp_controller.kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    EVENT,
    LEASE,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    Kind,
)
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.releases import NEW_VERSION
from hcp_controller.sandbox.standins import ClusterApi, LoadBalancer
from hcp_controller.sandbox.stock import live_lease
from tests.cli.test_verify_router import install as stock_control_plane
from tests.controlplane.test_beside_stock import balancer, ingress_of, on_balancer
from tests.controlplane.test_components import workload
from tests.modes.conftest import StockCluster
from tests.nodepool.fleet import BUNDLE_GUARD, Pool, becomes
from tests.packaging.conftest import CHART, NAME, as_flags, container_of, fleet_crds_as_found
from tests.trust.certificates import pem

POD = Kind("v1", "Pod", "pods")
NEVER_BESIDE_STOCK = [
    *(("create", kind) for kind in (SECRET, SERVICE, DEPLOYMENT, ROUTE, MACHINE_DEPLOYMENT, LEASE)),
    *(("patch", kind) for kind in (HOSTED_CLUSTER, SERVICE, DEPLOYMENT, STATEFUL_SET, MACHINE_DEPLOYMENT)),
    *(("status", kind) for kind in (NODE_POOL, HOSTED_CONTROL_PLANE, CONTROL_PLANE_COMPONENT, ROUTE)),
    *(("delete", kind) for kind in (NODE_POOL, SECRET, MACHINE_DEPLOYMENT)),
]
ASSISTS_WRITES = [
    *(("create", kind) for kind in (CONFIG_MAP, EVENT)),
    *(("patch", kind) for kind in (NODE_POOL, CONFIG_MAP, SECRET)),
    ("delete", CONFIG_MAP),
    ("status", SERVICE),
]


class Release:
    def __init__(self, api, cluster, tools, namespace):
        self.api, self.cluster, self.tools, self.namespace = api, cluster, tools, namespace
        self.kubeconfig = None

    def helm(self, verb, *arguments):
        arguments = verb, NAME, *arguments, f"--namespace={self.namespace}"
        self.tools.output("helm", *arguments, kubeconfig=self.cluster.kubeconfig)

    async def start(self, controller):
        async def admitted():
            return min(len(await self.api.list(POD, self.namespace)), 2)  # an upgrade adds one

        await becomes(self.api, admitted, 2)
        deployment = await self.api.get(DEPLOYMENT, self.namespace, NAME)
        account, container = (
            deployment["spec"]["template"]["spec"]["serviceAccountName"],
            container_of(deployment),
        )
        user = f"system:serviceaccount:{self.namespace}:{account}"
        token = self.cluster.service_account_token(self.namespace, account)
        self.kubeconfig = self.cluster.kubeconfig_for(user, token=token)
        # The harness gives a loopback address in its place.
        flags = [flag for flag in container["args"][1:] if not flag.startswith("--metrics-bind-address")]
        env = {variable["name"]: variable["value"] for variable in container["env"]}
        return await controller(*flags, env=env, user=user, kubeconfig=self.kubeconfig)

    async def allowed(self, attempts):
        """Those that get past authorization. They name no existing object."""
        where, passed = (self.namespace + "-absent", "absent"), []
        async with Client(await Credentials.load(self.kubeconfig)) as client:
            verbs = {
                "create": lambda kind: client.create(kind, kind.new(*where)),
                "patch": lambda kind: client.patch(kind, *where, {}),
                "status": lambda kind: client.patch(kind, *where, {}, "status"),
                "delete": lambda kind: client.delete(kind, *where),
            }
            for verb, kind in attempts:
                with suppress(Forbidden):
                    with suppress(NotFound):
                        await verbs[verb](kind)
                    passed.append((verb, kind))
        return passed


@pytest.fixture
async def install(api, cluster, tools, release_dir, tmp_path):
    release = Release(api, cluster, tools, api.unique("helm"))
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    await api.apply(objects.labelled(objects.namespace(release.namespace), restricted))
    components = tmp_path / "components"
    components.mkdir()
    (components / "store.json").write_text(json.dumps(workload("store", kind=STATEFUL_SET)))

    async def install_(mode, *more, with_components=False, with_crds=False):
        values = {"mode": mode, "extraEnv": [{"name": "HCP_RELEASE_DIR", "value": str(release_dir)}]}
        flags = ["--set=controller.quietPeriod=0", "--set=networkPolicy.enabled=true", *as_flags(values)]
        flags += more
        flags += [] if with_crds else ["--skip-crds"]
        flags += [f"--set=controller.componentsDir={components}"] if with_components else []
        await anyio.to_thread.run_sync(release.helm, "install", CHART, *flags)
        return release

    yield install_
    release.helm("uninstall", "--ignore-not-found")


async def ends_unrefused(running, optional=()):
    await running.idle()
    assert await running.stop() == 0
    assert {write.verb for write in running.writes("leases")} == {"create", "update"}
    refused = [request for request in running.requests() if request.code == 403]
    assert [request for request in refused if request.resource not in optional] == []


async def test_observe_sees_all_and_may_write_nothing(api, install, controller, release_dir, tmp_path):
    release = await install("observe", with_components=True)
    site = StockCluster(api, await api.namespace())
    [pool] = await site.add("one", "workers")
    _, plane = await stock_control_plane(api)
    running = site.running = await release.start(controller)
    await site.rolling(pool, is_=False)
    await api.eventually(lambda: running.writes("leases"))
    await running.idle()

    await site.edit("one", pem("b"))
    await site.shows("hcp_nodepool_token_refused", 1, pool, guard=BUNDLE_GUARD)
    assert (await running.metrics()).total("hcp_router_replicasets", namespace=plane) == 1

    def command(*arguments):
        flags = f"--kubeconfig={release.kubeconfig}", "-o", "json"
        result = subprocess.run(
            [sys.executable, "-m", "hcp_controller", *arguments, *flags], capture_output=True
        )
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    change = tmp_path / "change.json"
    edits = [pool.guest.node_pool("workers", version=NEW_VERSION)]
    edits += [objects.bundle(site.namespace, "one", pem("c")), pool.guest.hosted_cluster(trust_bundle="one")]
    change.write_text("\n---\n".join(map(json.dumps, edits)))
    releases = f"--release-dir={release_dir}"
    assert "workers" in json.dumps(command("status", releases))
    assert [each["name"] for each in command("plan", "-f", change, releases)["rollouts"]] == ["workers"]
    assert command("verify-router", plane)["problems"] == []

    # The commands ran as the same user. `status` quotes a pod's trouble only if it may.
    await ends_unrefused(running, optional=["pods"])
    assert running.writes() == []
    assert await release.allowed(NEVER_BESIDE_STOCK + ASSISTS_WRITES) == []


async def test_assist_does_its_job_and_may_write_nothing_else(api, install, controller):
    release = await install("assist")
    site = StockCluster(api, await api.namespace())
    [pool] = await site.add("one", "workers")
    stuck = objects.ClusterBuilder(api.unique(), "stuck", "None")
    await api.apply(stuck.namespaces(), balancer(stuck), stuck.hosted_control_plane(spec=on_balancer(stuck)))
    running = site.running = await release.start(controller)
    await api.eventually(lambda: site.state(pool))

    for rollouts, name in enumerate("bc", 1):  # the first creates the marker, and the second edits it
        await site.edit("one", pem(name))
        await site.rolling(pool)
        await site.finish()
        await site.rolling(pool, is_=False)
        assert site.rollouts(pool) == rollouts
    await becomes(api, lambda: ingress_of(api, stuck), [{"hostname": "api.example.com"}])

    marker = CONFIG_MAP, pool.guest.control_plane_namespace, "workers-trust-marker"
    manifest = pool.guest.node_pool("workers")
    await api.apply(manifest)  # as a sync from git would
    await site.finish()
    assert (await site.listed(pool), site.rollouts(pool), bool(await api.get(*marker))) == ([], 2, True)
    await api.patch(NODE_POOL, site.namespace, "workers", {"metadata": {"finalizers": None}})
    await api.delete(NODE_POOL, site.namespace, "workers")
    await becomes(api, lambda: api.get(*marker), None)

    await ends_unrefused(running)
    assert await release.allowed(NEVER_BESIDE_STOCK + ASSISTS_WRITES) == ASSISTS_WRITES


async def test_assist_runs_fleet_rollouts_and_edits_only_with_the_right(
    api, cluster, tools, install, controller
):
    with fleet_crds_as_found(tools, cluster):
        release = await install("assist", with_crds=True)
        site = StockCluster(api, await api.namespace())
        [pool] = await site.add("one", "workers")
        name, patch = release.namespace, {"nodeSelector": {"tier": "one"}}
        await api.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", name, spec={}))
        spec = {"policy": name, "change": {"hostedCluster": patch}}
        await api.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", name, spec=spec))
        try:
            running = site.running = await release.start(controller)
            await api.condition(ROLLOUT_POLICY, "", name, "Ready", True)
            await api.condition(FLEET_ROLLOUT, "", name, "Stalled", True, reason="EditsDisabled")
            await ends_unrefused(running)
            assert await release.allowed([("patch", HOSTED_CLUSTER)]) == []

            upgrade = "upgrade", CHART, "--reuse-values", "--set=fleet.edits=true"
            await anyio.to_thread.run_sync(release.helm, *upgrade)
            running = site.running = await release.start(controller)

            async def node_selector():
                found = await api.get(HOSTED_CLUSTER, site.namespace, pool.guest.name)
                return found["spec"].get("nodeSelector")

            await becomes(api, node_selector, patch["nodeSelector"])
            await running.idle()
            assert [request for request in running.requests() if request.code == 403] == []
        finally:
            for kind in (FLEET_ROLLOUT, ROLLOUT_POLICY):
                await api.delete(kind, "", name)


async def test_assist_manages_a_pool_that_is_handed_over(api, install, controller):
    release = await install("assist", "--set=controller.handOver=true,admissionPolicy.enabled=true")
    site = StockCluster(api, await api.namespace())
    [pool] = await site.add("one", "workers")
    await api.apply(live_lease(site.namespace))
    running = site.running = await release.start(controller)

    for value, finalizer in (
        ("true", "hcp-controller/finalizer"),
        (None, "hypershift.openshift.io/finalizer"),
    ):
        label = {"metadata": {"labels": {"hcp-controller/managed": value}}}
        await api.patch(NODE_POOL, site.namespace, "workers", label)
        await becomes(api, lambda: finalizers_of(pool), [finalizer])
        if value:
            before = await pool.revision()
            await site.edit("one", pem("b"))
            await api.eventually(lambda: pool.events("RolloutStarted"))
            assert await pool.revision() != before

    await ends_unrefused(running)
    assert await release.allowed([("create", SERVICE), ("create", DEPLOYMENT), ("create", ROUTE)]) == []


async def finalizers_of(pool):
    return (await pool.get())["metadata"]["finalizers"]


async def test_manage_runs_pools_and_a_control_plane_from_start_to_deletion(api, install, controller):
    release = await install("manage", with_components=True)
    guest = objects.ClusterBuilder(api.unique(), "one")
    namespace, pool = guest.control_plane_namespace, Pool(api, guest, "workers")
    await api.apply(guest.complete(trust_bundle="ca"), objects.bundle(guest.namespace, "ca", pem("a")))
    await api.apply(guest.node_pool("workers", spec={"management": {"autoRepair": True}}))
    await api.apply(guest.node_pool("in-place", upgrade_type="InPlace"), guest.hosted_control_plane())
    machines = await api.play(ClusterApi)
    await api.play(LoadBalancer)
    running = await release.start(controller)
    await api.eventually(pool.revision)
    await api.condition(HOSTED_CONTROL_PLANE, namespace, guest.name, "InfrastructureReady", True)
    await api.eventually(lambda: api.get(DEPLOYMENT, namespace, "router"))
    await api.eventually(lambda: api.get(STATEFUL_SET, namespace, "store"))
    await running.idle()

    await api.apply(objects.bundle(guest.namespace, "ca", pem("b")))
    await api.eventually(lambda: machines.rollouts(namespace, "workers") == 1)
    for name in ("workers", "in-place"):
        await api.delete(NODE_POOL, guest.namespace, name)
    await becomes(api, lambda: api.list(NODE_POOL, guest.namespace), [])

    await ends_unrefused(running)
    beyond = [
        ("patch", HOSTED_CLUSTER),
        ("patch", HOSTED_CONTROL_PLANE),
        ("create", NODE_POOL),
        ("create", POD),
    ]
    assert await release.allowed(beyond) == []
