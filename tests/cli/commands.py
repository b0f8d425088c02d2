"""Runs a command in this process, as a user who may only get and list."""

import json

import anyio
import pytest
import structlog
import yaml

from hcp_controller.cli.main import main
from hcp_controller.kube.kinds import LEASE
from hcp_controller.telemetry import logs
from tests.support.audit import WRITE_VERBS, AuditReader

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_READER = "command-reader"


class Commands:
    def __init__(self, kubeconfig, release_dir, capsys, folder):
        self.kubeconfig, self.release_dir = kubeconfig, release_dir
        self._capsys, self._file = capsys, folder / "change.yaml"

    async def run(self, *argv):
        """The exit status, standard output and standard error. Flags in `argv` win."""
        flags = f"--kubeconfig={self.kubeconfig}", f"--release-dir={self.release_dir}"
        self._capsys.readouterr()
        status = await anyio.to_thread.run_sync(main, [argv[0], *flags, *argv[1:]])
        return status, *self._capsys.readouterr()

    async def json(self, *argv, exits=0):
        status, out, err = await self.run(*argv, "-o", "json")
        assert status == exits, out + err
        return json.loads(out)

    def file(self, *objects):
        self._file.write_text(yaml.safe_dump_all(json.loads(json.dumps(objects))))
        return f"--filename={self._file}"

    async def plan(self, *objects, exits=0):
        return await self.json("plan", self.file(*objects), exits=exits)


@pytest.fixture
async def commands(api, cluster, release_dir, capsys, tmp_path, monkeypatch):
    logging = structlog.get_config()
    monkeypatch.setattr(logs, "configure", _log_nothing)  # the real one takes over the whole process
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": _READER},
        "subjects": [{"kind": "User", "name": _READER}],
    }
    granted = {"clusterroles": {"rules": rules}, "clusterrolebindings": binding}
    for resource, body in granted.items():
        await api.request("POST", f"{_RBAC}/{resource}", {"metadata": {"name": _READER}} | body)
    await api.granted(_READER, rules[0])
    audit = AuditReader(cluster.audit_log, _READER)
    yield Commands(cluster.kubeconfig_for(_READER, groups=()), release_dir, capsys, tmp_path)
    structlog.configure(**logging)
    for resource in granted:
        await api.request("DELETE", f"{_RBAC}/{resource}/{_READER}")
    assert [each for each in audit.requests() if each.verb in WRITE_VERBS] == []


def _log_nothing(*_):
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())


def stock_lease(namespace):
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": 3600}
    return LEASE.new(namespace, "hypershift-operator-leader-elect", spec=spec)
