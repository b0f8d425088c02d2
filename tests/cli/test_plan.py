"""`plan` foretells what the controller then does, and says so when it cannot."""

import io
import json

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.cli.main import main
from hcp_controller.kube.objects import annotations_of, name_of
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import (
    annotated,
    bundle,
    config_map,
    machine_config,
    merged,
)
from hcp_controller.sandbox.releases import NEW_VERSION
from hcp_controller.sandbox.standins import ClusterApi
from tests.cli.commands import stock_lease
from tests.modes.conftest import StockCluster
from tests.nodepool.fleet import Fleet
from tests.support.paths import HYPERSHIFT, needs_recordings
from tests.support.recordings import FLAGS, Recording, find

OLD, NEW, THIRD = (new_ca(name).pem for name in ("old", "new", "third"))
HOLD, WAVE = "hcp-controller/hold", "hcp-controller/wave"
CA = ["additionalTrustBundle"]


def rows(rollouts):
    return [(each["name"], each["wave"], each["nodes"], each["reasons"]) for each in rollouts]


async def test_the_plan_is_what_then_happens(api, controller, commands, monkeypatch):
    space = await api.namespace()
    fleet = Fleet(api, space, controller)
    await api.apply(bundle(space, "ca", OLD), machine_config(space, "motd"))
    one = await fleet.cluster("one", "Agent", trust_bundle="ca")
    two = await fleet.cluster("two", "Agent", "other")
    await fleet.pool(one, "big", replicas=5, config=["motd"])
    await fleet.pool(one, "canary", replicas=1)
    canary = one.node_pool("canary", replicas=1)
    await api.apply(annotated(canary, {WAVE: "0"}))
    await api.play(ClusterApi)
    await fleet.start()

    async def foretells(objects, expected, held=()):
        plan = await commands.plan(*objects)
        assert (rows(plan["rollouts"]), rows(plan["held"])) == (expected, list(held))
        assert plan["nodes"] == sum(row[2] for row in expected)
        await api.apply(*objects)
        await fleet.expect_rolled(*(row[0] for row in expected))

    both = [("canary", 0, 1, CA), ("big", 100, 5, CA)]
    await foretells([bundle(space, "ca", "# ours\n", OLD, OLD), two.node_pool("other", replicas=3)], [])
    await foretells([bundle(space, "ca", OLD, NEW)], both)
    await foretells(
        [machine_config(space, "motd", "edited"), two.node_pool("other", replicas=3, version=NEW_VERSION)],
        [("other", None, 3, ["version", "apiServerProxyImage"]), ("big", 100, 5, ["machineConfig"])],
    )
    # A held canary stops the waves behind it, until the hold is lifted.
    await foretells([annotated(canary, {HOLD: "true"}), bundle(space, "ca", NEW)], [], held=both)
    await foretells([annotated(canary, {HOLD: "false"})], both)

    # Saved output holds an old state, which must not count; here as a JSON List on standard input.
    saved = merged(await fleet.pools["big"].get(), {"spec": {"config": None}})
    saved = annotated(saved, {"hcp-controller/state": "{}"})
    text = json.dumps({"kind": "List", "items": [saved, two.hosted_cluster(trust_bundle="ca")]})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    status, out, _ = await commands.run("plan", "-f", "-")
    assert status == 0
    assert [line.split() for line in out.splitlines()[1:3]] == [
        ["at", "once", f"{space}/big", "5", "machineConfig"],
        ["wave", "100", f"{space}/other", "3", *CA],
    ]
    assert out.endswith("2 pools with 8 nodes would roll.\n")

    swap = await commands.plan(bundle(space, "ca", THIRD))
    assert "with no overlap" in swap["warnings"][0]
    broken = await commands.plan(
        config_map(space, "ca", {"ca.crt": NEW}), bundle(space, "typo", "x"), exits=1
    )
    assert broken["rollouts"] == []
    assert [f"{space}/ca" in broken["errors"][0], f"{space}/typo" in broken["errors"][1]] == [True, True]
    assert broken["warnings"] == [f"no HostedCluster names ConfigMap {space}/typo as a trust bundle"]

    # The registry is on loopback, where nothing listens on that port.
    upgrade = merged(canary, {"spec": {"release": {"image": "127.0.0.1:1/release:next"}}})
    await fleet.controller.kill()
    for _ in ("before it is applied", "and when neither the old nor the new one can be read"):
        [error] = (await commands.plan(upgrade, exits=1))["errors"]
        assert error.startswith(f"NodePool {space}/canary: cannot tell what would roll")
        await api.apply(merged(canary, {"spec": {"release": {"image": "127.0.0.1:1/release:now"}}}))


@needs_recordings
async def test_beside_stock_it_follows_stocks_rules_and_those_of_assist(api, controller, commands):
    case = Recording("agent-proxy", api.unique())
    await case.apply_stock(api)
    space, pool = case.namespace, name_of(case.pool)
    await api.apply(stock_lease(space))
    commands.release_dir = HYPERSHIFT / "releases"
    name = case.cluster["spec"]["additionalTrustBundle"]["name"]
    [original] = (obj for obj in case.given if obj["kind"] == "ConfigMap" and name_of(obj) == name)
    pem = original["data"]["ca-bundle.crt"]
    nodes = find(case.stock, "MachineDeployment")["spec"]["replicas"]  # the autoscaler's choice
    added = bundle(space, name, pem, NEW)

    assert (await commands.plan(*case.given))["rollouts"] == []
    plan = await commands.plan(added)
    assert rows(plan["rollouts"]) == [(pool, 100, nodes, CA)]
    assert "no controller has recorded a baseline" in plan["warnings"][0]
    renamed = merged(case.cluster, {"spec": {"additionalTrustBundle": {"name": "same"}}})
    plan = await commands.plan(bundle(space, "same", pem), renamed)
    assert rows(plan["rollouts"]) == [(pool, None, nodes, CA)]

    await controller("--mode=assist", *FLAGS)

    async def recorded():
        return annotations_of(await api.get(NODE_POOL, space, pool)).get("hcp-controller/state")

    await api.eventually(recorded)
    plan = await commands.plan(added)
    assert (rows(plan["rollouts"]), plan["warnings"]) == ([(pool, 100, nodes, CA)], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "holds no manifest"),
        ("data: {}", "has no kind"),
        ("kind: configmap", "did you mean ConfigMap"),
        ("kind: ConfigMap\nmetadata: {name: ca}", "--namespace"),
        ("kind: NodePool\nmetadata: {name: a, namespace: b, annotations: {wave: 1}}", "must be a string"),
    ],
)
def test_a_bad_file_is_a_usage_error(text, message, tmp_path, capsys):
    (tmp_path / "file").write_text(text)
    (tmp_path / "kubeconfig").touch()
    assert main(["plan", f"--kubeconfig={tmp_path / 'kubeconfig'}", "-f", str(tmp_path / "file")]) == 2
    assert message in capsys.readouterr().err


async def test_it_knows_what_stock_hashes_and_that_assist_makes_the_marker(api, commands):
    site = StockCluster(api, await api.namespace())
    [pool] = await site.add("one", "workers")
    mirrors = (
        "apiVersion: config.openshift.io/v1\nkind: ImageDigestMirrorSet\nmetadata: {name: m}\nspec: {}\n"
    )
    motd = machine_config(site.namespace, "motd")
    await api.apply(config_map(site.namespace, "mirrors", {"config": mirrors}), motd)
    await pool.edit(config=[{"name": "mirrors"}, {"name": "motd"}])

    async def reasons(manifest, *flags):
        plan = await commands.json("plan", "--mode=assist", *flags, commands.file(manifest))
        return [reason for rollout in plan["rollouts"] for reason in rollout["reasons"]]

    def commented(name, text):
        return config_map(site.namespace, name, {"config": "# why\n" + text})

    assert await reasons(commented("mirrors", mirrors)) == ["machineConfig"]
    assert await reasons(commented("motd", motd["data"]["config"])) == []
    listing = pool.guest.node_pool("workers", config=["mirrors", "motd", "workers-trust-marker"])
    assert await reasons(listing) == ["machineConfig"]
    probed = {"spec": {"configuration": {"proxy": {"readinessEndpoints": ["https://example.com"]}}}}
    assert await reasons(merged(pool.guest.hosted_cluster(trust_bundle="one"), probed)) == ["proxy"]


async def test_a_bundle_that_only_the_file_has_and_an_in_place_template(api, controller, commands):
    fleet = Fleet(api, await api.namespace(), controller)
    await api.apply(bundle(fleet.namespace, "ca", OLD))
    guest = await fleet.cluster("one", "Agent", trust_bundle="ca")
    await fleet.pool(guest, "workers", upgrade_type="InPlace")
    await (await controller()).idle()

    urgent = annotated(guest.hosted_cluster(trust_bundle="other"), {"hcp-controller/roll-now": "1"})
    plan = await commands.plan(bundle(fleet.namespace, "other", NEW), urgent)
    assert rows(plan["rollouts"]) == [("workers", None, 2, CA)]
    platform = {"agent": {"agentLabelSelector": {"matchLabels": {"rack": "b"}}}}
    plan = await commands.plan(
        guest.node_pool("workers", upgrade_type="InPlace", spec={"platform": platform})
    )
    assert plan["rollouts"] == []
