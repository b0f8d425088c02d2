"""The rollout commands on a real API server, for a user with rights on the two kinds alone.

No controller runs: each test writes the status that it needs.
"""

import json
from contextlib import suppress

import anyio
import pytest
import structlog

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.cli.main import main
from hcp_controller.cli.rollout import objects
from hcp_controller.fleet.api.crds import CRD
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, GROUP, ROLLOUT_POLICY
from hcp_controller.kube.client import Client
from hcp_controller.kube.discovery import is_served
from hcp_controller.kube.documents import load_objects
from hcp_controller.kube.errors import Conflict
from hcp_controller.kube.kinds import LEASE
from hcp_controller.runtime.notice import Notice, signed
from hcp_controller.runtime.options import Options
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.fleet_crds import install_fleet_crds
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, labelled
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.telemetry import logs
from tests.support.crds import ARE_REAL

KINDS = (FLEET_ROLLOUT, ROLLOUT_POLICY)
USER = "rollout-operator"
RELEASE = {"release": {"image": release_image(NEW_VERSION)}}
WAVES = [{"name": "canary"}, {"name": "production", "approval": True}]


async def remove_crds(cluster):
    async with Client.connect(cluster.kubeconfig) as client:
        for kind in KINDS:
            await client.delete(CRD, "", kind.resource)
        for kind in KINDS:
            while await client.get(CRD, "", kind.resource) or await is_served(client, kind):
                await anyio.sleep(0.05)


@pytest.fixture(scope="module")
def kubeconfig(cluster):
    yield cluster.kubeconfig_for(USER, groups=())
    anyio.run(remove_crds, cluster)


class Operator:
    def __init__(self, api, kubeconfig, capsys):
        self.api, self.kubeconfig, self._capsys = api, kubeconfig, capsys

    async def run(self, *argv, exits=0):
        """Standard output and standard error."""
        self._capsys.readouterr()
        argv = ["rollout", f"--kubeconfig={self.kubeconfig}", *map(str, argv)]
        status = await anyio.to_thread.run_sync(main, argv)
        out, err = self._capsys.readouterr()
        assert status == exits, out + err
        return out, err

    async def refused(self, *argv, exits=1):
        out, err = await self.run(*argv, exits=exits)
        assert out == ""
        return err

    async def create(self, change=None):
        spec = {"change": change or {"nodePool": RELEASE}}
        await self.api.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", "up", spec=spec))

    async def spec(self):
        return (await self.api.get(FLEET_ROLLOUT, "", "up"))["spec"]

    async def report(self, phase, **status):
        generation = (await self.api.get(FLEET_ROLLOUT, "", "up"))["metadata"]["generation"]
        status |= {"phase": phase, "observedGeneration": generation}
        await self.api.patch(FLEET_ROLLOUT, "", "up", {"status": status}, "status")


@pytest.fixture
async def operator(api, kubeconfig, capsys, monkeypatch):
    logging = structlog.get_config()
    quiet = structlog.ReturnLoggerFactory()
    monkeypatch.setattr(logs, "configure", lambda *_: structlog.configure(logger_factory=quiet))
    monkeypatch.setattr(objects, "_POLL_SECONDS", 0.02)
    await install_fleet_crds(api)
    rules = [{"apiGroups": [GROUP], "resources": ["*"], "verbs": ["get", "list", "create", "patch"]}]
    binding = {"roleRef": {"kind": "ClusterRole", "name": USER}, "subjects": [{"kind": "User", "name": USER}]}
    for resource, body in {"clusterroles": {"rules": rules}, "clusterrolebindings": binding}.items():
        with suppress(Conflict):
            path = f"/apis/rbac.authorization.k8s.io/v1/{resource}"
            await api.request("POST", path, {"metadata": {"name": USER}} | body)
    await api.granted(USER, rules[0])
    await api.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "default", spec={"waves": WAVES}))
    yield Operator(api, kubeconfig, capsys)
    structlog.configure(**logging)
    for kind in KINDS:
        if await is_served(api, kind):
            await api.request("DELETE", kind.path())


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_text(text)
        return path

    return write


async def test_status_warns_when_no_controller_will_act(operator, api, cluster):
    operator.kubeconfig, space = cluster.kubeconfig, await api.namespace()
    await operator.create()
    assert "no controller is live" in (await operator.run("status", "up"))[1]
    spec = {
        "holderIdentity": "it",
        "renewTime": "2026-01-01T00:00:00.000000Z",
        "leaseDurationSeconds": 2**31 - 1,
    }
    for flags, warning in (
        ({"mode": "observe"}, "only observes"),
        ({"fleet_edits": False}, "--no-fleet-edits"),
        ({}, ""),
    ):
        await api.apply(signed(LEASE.new(space, "ours", spec=spec), Notice.of(Options(**flags))))
        _, err = await operator.run("status", "up")
        assert (warning in err, bool(err)) == (True, bool(warning))


async def test_start_refuses_before_it_creates(operator, api, cluster, file):
    operator.kubeconfig = cluster.kubeconfig
    old, new, guest = new_ca("Old"), new_ca("New"), ClusterBuilder(api.unique(), "one")
    pool = guest.node_pool("workers") | {"status": {"version": OLD_VERSION, "replicas": 2}}
    hosted = labelled(guest.hosted_cluster(trust_bundle="ca"), {"env": "dev"})
    await api.apply(guest.namespaces(), hosted, pool, bundle(guest.namespace, "ca", old.pem))
    await api.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "east", spec={"shard": "east"}))
    odd = {"waves": [{"name": "a", "window": "99 * * * *"}]}
    await api.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "odd", spec=odd))
    release = f"--release={release_image(NEW_VERSION)}"
    proxy = "configuration: {proxy: {httpProxy: 'http://me:hunter2@proxy', mistyped: 1}}"
    by_the_schema = [
        (["--pool-patch", file("mistyped: 1")], 1, "unknown field"),
        (["--cluster-patch", file(proxy)], 1, "refuses the patch of HostedCluster"),
    ]
    for flags, exits, cause in [
        ([], 2, "give one change"),
        ([release, "--add-ca", file(new.pem)], 2, "give one change"),
        ([release, "--force"], 2, "only with --remove-ca"),
        (["--add-ca", file(new.pem + new.key_pem)], 2, "private key"),
        (["--add-ca", file(new.pem[:200])], 2, "line 1"),
        (["--add-ca", file(new.pem), "--remove-ca", file(new.pem)], 2, "the same certificate"),
        (["--pool-patch", file("spec: {replicas: 0}")], 2, "may not patch replicas"),
        ([release, "--policy=absent"], 1, "there is no RolloutPolicy absent"),
        ([release, "--policy=east"], 1, "is for shard east"),
        ([release, "--policy=odd"], 1, "RolloutPolicy odd is invalid"),
        ([release, "-l", "env=prod"], 1, "match no NodePool"),
        ([release, "--pool-selector", "gpu"], 1, "match no NodePool"),
        (["--release", release_image("4.20.9")], 1, "4.20.9 would be a downgrade"),
        (["--remove-ca", file(old.pem), "--force"], 1, "/ca empty"),
        *(by_the_schema if ARE_REAL else ()),  # our own CRDs validate nothing
    ]:
        said = await operator.refused("start", "up", *flags, exits=exits)
        assert cause in said
        assert "hunter2" not in said
    swap = ["--add-ca", file(f"a note\n{new.pem}"), "--remove-ca", file(old.pem), "-l", "env=dev", "--paused"]
    [manifest] = load_objects((await operator.run("start", "up", *swap, "--dry-run"))[0])
    assert await api.list(FLEET_ROLLOUT) == []
    assert manifest["spec"]["change"]["trustBundle"]["add"] == new.pem

    out, _ = await operator.run("start", "up", *swap)
    assert "for 1 pool in 1 cluster, under policy default" in out
    assert await operator.spec() == manifest["spec"]
    assert "exists already" in await operator.refused("start", "up", release)
    await operator.run("start", "other", release, "--policy=east", "--shard=east")
    assert (await api.get(NODE_POOL, guest.namespace, "workers"))["metadata"]["generation"] == 1


async def test_start_leaves_to_the_controller_what_the_user_may_not_see(operator, file):
    patch = file("nodeLabels: {a: null, b: 'y', c: '1e3'}")
    out, err = await operator.run("start", "up", "--pool-patch", patch, "--dry-run")
    assert "so the controller will check the selectors" in err
    assert "spec.nodeLabels.a has no value, so it is removed" in err
    await operator.run("start", "up", "--pool-patch", patch)
    expected = {"change": {"nodePool": {"nodeLabels": {"a": None, "b": "y", "c": "1e3"}}}}
    assert await operator.spec() == load_objects(out)[0]["spec"] == expected
    for command in (["status", "up"], ["list"], ["history"], ["history", "up", "-o", "html"]):
        assert "no controller has picked it up" in (await operator.run(*command))[0]


async def test_the_controls_edit_the_spec(operator):
    await operator.create()
    assert "no controller has picked it up" in await operator.refused("skip", "up", "a")
    members = ["dev/a Pending", "dev/b Pending", "prod/a Pending"]
    await operator.report(
        "Waiting", waves=[{"name": "canary", "phase": "Open", "pools": {}, "members": members}]
    )
    assert "it has canary, production, rest" in await operator.refused("approve", "up", "prod")
    assert "2 pools are called a" in await operator.refused("skip", "up", "a")
    assert "did you mean prod/a" in await operator.refused("skip", "up", "prd/a")
    for command in ["approve up production", "skip up b", "skip up prod/a", "pause up"] * 2:
        await operator.run(*command.split())
    expected = {"change": {"nodePool": RELEASE}, "approved": ["production"], "skip": ["dev/b", "prod/a"]}
    assert await operator.spec() == expected | {"paused": True}
    await operator.run("resume", "up")
    assert await operator.spec() == expected | {"paused": False}
    await operator.report("Halted")
    await operator.run("resume", "up")
    await operator.report("Complete", finished="2030-01-01T00:00:00Z")
    assert "is over" in await operator.refused("pause", "up")
    await operator.run("undo", "up")
    assert await operator.spec() == expected | {"paused": False, "retry": 1, "undo": True}
    assert "cannot be paused" in await operator.refused("pause", "up")


async def test_an_edit_of_a_list_keeps_what_another_user_added_meanwhile(operator, api):
    await operator.create()

    async def approve_production(obj):
        await api.patch(FLEET_ROLLOUT, "", "up", {"spec": {"approved": ["canary"]}})
        return {"approved": [*obj["spec"].get("approved", []), "production"]}

    await objects.Rollouts(api).edit("up", approve_production)
    assert (await operator.spec())["approved"] == ["canary", "production"]


async def test_a_control_planes_release_is_not_undone(operator):
    await operator.create({"hostedCluster": RELEASE})
    assert "cannot take a control plane back" in await operator.refused("undo", "up")
    assert "undo" not in await operator.spec()


async def test_wait_trusts_only_a_current_status(operator):
    await operator.create()
    assert "no controller" in (await operator.run("wait", "up", "--timeout=50ms", exits=4))[0]
    await operator.report("Halted", waitingFor="dev/a failed")
    assert "dev/a failed" in (await operator.run("wait", "up", exits=3))[0]
    await operator.run("resume", "up")
    await operator.run("wait", "up", "--timeout=0", exits=4)
    await operator.report("Complete")
    assert json.loads((await operator.run("wait", "up", "--timeout=0", "-o", "json"))[0])["current"]
    await operator.run("undo", "up")
    await operator.run("wait", "up", "--timeout=0", exits=4)
    await operator.report("Undone")
    await operator.run("wait", "up", exits=3)
    out, _ = await operator.run("status", "up", "--watch", "-o", "json")
    assert [json.loads(line)["phase"] for line in out.splitlines()] == ["Undone"]


async def test_following_sees_each_change_and_the_deletion(operator, api):
    await operator.create()
    seen = objects.Rollouts(api).follow("up")
    assert "status" not in await anext(seen)
    await operator.report("Progressing")
    assert (await anext(seen))["status"]["phase"] == "Progressing"
    await api.delete(FLEET_ROLLOUT, "", "up")
    with pytest.raises(objects.CommandError, match="was deleted"):
        await anext(seen)
    assert "there is no FleetRollout up" in await operator.refused("wait", "up")


async def test_missing_crds_are_named(operator, cluster):
    await remove_crds(cluster)
    for command in ("list", "status up", "pause up", "history", "start up --release=a"):
        assert "install the CRDs" in await operator.refused(*command.split())
