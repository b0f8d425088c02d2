"""Each reason not to start gives one line that survives redaction, and exit status 1."""

import json
import socket

import pytest

from hcp_controller.kube.kinds import Kind
from hcp_controller.sandbox.processes import LOOPBACK
from tests.support import proxy as faults
from tests.support.proxy import ALWAYS, Proxy

ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")


@pytest.fixture
def complaint(controller):
    async def run(*flags, **options):
        process = await controller("--log-level=info", *flags, wait=False, **options)
        assert await process.exited() == 1
        [line] = [line for line in map(json.loads, process.log_lines()) if line["level"] != "info"]
        assert (line["level"], line["event"]) == ("error", "cannot run")
        return line["error"]

    return run


@pytest.fixture
async def allowed_to(api, cluster):
    """A kubeconfig for a user with these verbs on everything, and no others."""
    name = api.unique("limited")

    async def grant(*verbs):
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]
        await api.create(ROLE, ROLE.new("", name, rules=rules))
        role, user = {"kind": "ClusterRole", "name": name}, {"kind": "User", "name": name}
        await api.create(BINDING, BINDING.new("", name, roleRef=role, subjects=[user]))
        await api.granted(name, rules[0])
        return cluster.kubeconfig_for(name, groups=())

    yield grant
    await api.delete(BINDING, "", name)
    await api.delete(ROLE, "", name)


async def test_missing_crds_are_all_named(complaint, cluster):
    async with Proxy(cluster) as proxy:
        not_found = faults.page(404, b"404 page not found\n")
        proxy.add(not_found, path="/(nodepools|hostedclusters)$", times=ALWAYS)
        assert await complaint(kubeconfig=proxy.kubeconfig) == (
            "missing CRDs, so this is no HyperShift management cluster: "
            "install hostedclusters.hypershift.openshift.io, nodepools.hypershift.openshift.io"
        )


@pytest.mark.parametrize("verbs", [("get",), ("get", "list")], ids=["no list", "list but no watch"])
async def test_missing_permissions_are_all_named(complaint, allowed_to, verbs):
    error = await complaint(kubeconfig=await allowed_to(*verbs))
    prefix, suffix = "forbidden: grant this user permission to list and watch ", " in all namespaces"
    assert error.startswith(prefix)
    assert set(error.removeprefix(prefix).removesuffix(suffix).split(", ")) >= {
        "secrets",
        "deployments.apps",
        "leases.coordination.k8s.io",
        "machinedeployments.cluster.x-k8s.io",
        "nodepools.hypershift.openshift.io",
        "routes.route.openshift.io",
    }


async def test_a_forbidden_lease(complaint, allowed_to):
    kubeconfig = await allowed_to("get", "list", "watch")
    assert await complaint(
        "--leader-elect", "--leader-election-namespace=default", kubeconfig=kubeconfig
    ) == (
        "forbidden: grant this user permission to get, create and update "
        "leases.coordination.k8s.io in namespace default"
    )


async def test_a_lease_in_a_namespace_that_does_not_exist(complaint):
    assert await complaint("--leader-elect", "--leader-election-namespace=absent") == (
        "the Lease's namespace absent does not exist: set --leader-election-namespace"
    )


async def test_a_bad_token(complaint, cluster):
    assert await complaint(kubeconfig=cluster.kubeconfig_for("nobody", token="hunter2")) == (
        "unauthorized: the API server refuses our credentials, which may have expired"
    )


async def test_a_bad_kubeconfig(complaint, tmp_path):
    (tmp_path / "kubeconfig").write_text("token: hunter2: [")
    assert await complaint(kubeconfig=tmp_path / "kubeconfig") == "the kubeconfig is not valid YAML"


async def test_an_unreachable_server(complaint, cluster):
    with socket.socket() as closed:  # bound, so that nobody else can take the port, but not listening
        closed.bind((LOOPBACK, 0))
        server = f"https://{LOOPBACK}:{closed.getsockname()[1]}"
        error = await complaint(kubeconfig=cluster.kubeconfig_for("nobody", server=server))
    assert error.endswith(": cannot reach the API server (connection refused)")


async def test_a_busy_port(complaint):
    with socket.create_server((LOOPBACK, 0)) as taken:
        error = await complaint(f"--metrics-bind-address={LOOPBACK}:{taken.getsockname()[1]}")
    assert error == "cannot listen on --metrics-bind-address: Address already in use"
