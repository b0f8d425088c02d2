"""The embedded cluster: users, RBAC, the audit log and restarts."""

import anyio
import pytest

from hcp_controller.api import kinds
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden, Unreachable
from hcp_controller.kube.kinds import CONFIG_MAP, Kind
from hcp_controller.sandbox.cluster import bundled_crds, embedded_cluster
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.objects import config_map
from tests.support.audit import AuditReader

RBAC = "rbac.authorization.k8s.io"


def test_there_is_a_bundled_crd_for_every_custom_kind():
    plurals = {kind.plural for kind in vars(kinds).values() if isinstance(kind, Kind)}
    assert plurals <= {path.stem for path in bundled_crds()}


async def test_a_service_account_may_do_only_what_it_is_granted(api, cluster):
    namespace = await api.namespace()
    metadata = {"namespace": namespace, "name": "reader"}
    await api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    kubeconfig = cluster.kubeconfig_for("reader", token=cluster.service_account_token(namespace, "reader"))
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    async with Client.connect(kubeconfig) as reader:
        with pytest.raises(Forbidden, match=f"system:serviceaccount:{namespace}:reader"):
            await reader.list(CONFIG_MAP, namespace)
        await api.apply(
            {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": [rule]},
            {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": metadata, **binding},
        )

        async def allowed():
            try:
                return await reader.list(CONFIG_MAP, namespace) == []
            except Forbidden:
                return False

        await api.eventually(allowed)


async def test_the_audit_log_tells_one_users_requests_from_anothers(api, cluster):
    namespace, user = await api.namespace(), api.unique("user")
    audit = AuditReader(cluster.audit_log, user)
    await api.apply(config_map(namespace, user, {}))
    async with Client.connect(cluster.kubeconfig_for(user, groups=())) as client:
        with pytest.raises(Forbidden):
            await client.patch(CONFIG_MAP, namespace, "theirs", {})
    requests = await api.eventually(audit.requests)
    assert [(r.verb, r.resource, r.name, r.code) for r in requests] == [
        ("patch", "configmaps", "theirs", 403)
    ]


async def test_objects_outlast_a_restart_of_the_api_server(api, cluster):
    namespace = await api.namespace()
    await api.apply(config_map(namespace, "kept", {"a": "b"}))
    cluster.stop_api_server()
    with pytest.raises(Unreachable):
        await api.get(CONFIG_MAP, namespace, "kept")
    await anyio.to_thread.run_sync(cluster.start_api_server)
    assert (await api.get(CONFIG_MAP, namespace, "kept"))["data"] == {"a": "b"}


def test_a_program_that_dies_is_reported_in_its_own_words(tmp_path):
    for name, script in {
        "etcd": "echo unsupported architecture; exit 3",
        "kube-apiserver": "sleep 60",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    message = "etcd exited with status 3:\nunsupported architecture"
    with pytest.raises(SandboxError, match=message), embedded_cluster(tmp_path):
        pass
