"""`plan` as a gate: platform edits, rollouts that nothing paces, new objects, and `--strict`."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.sources import SECRETS
from hcp_controller.cli.plan_text import print_plan
from hcp_controller.fleet.api.kinds import ROLLOUT_POLICY
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import format_time
from hcp_controller.nodepool.sources import MACHINE_DEPLOYMENTS
from hcp_controller.report.preview import preview
from hcp_controller.runtime.leases import LEASE_SOURCES
from hcp_controller.runtime.notice import Notice, signed
from hcp_controller.runtime.options import Options
from hcp_controller.runtime.reading import LenientCache, Reading
from hcp_controller.sandbox.objects import annotated, bundle, config_map, release_image
from hcp_controller.sandbox.releases import NEW_VERSION
from tests.modes.conftest import StockCluster
from tests.stories.cast import NAMESPACE, builder, pem
from tests.stories.process import fresh_survey
from tests.stories.world import Setup, World

UNPACED = "at once; holds, waves, windows and limits do not apply"
UPGRADE = {"release": {"image": release_image(NEW_VERSION)}}
KUBEVIRT = {"compute": {"cores": 2, "memory": "8Gi"}, "hostDevices": [{"deviceName": "gpu", "count": 1}]}


async def begin(mode="assist", pools="a", **setup):
    return await World(Setup(mode, pools, tick=2, **setup)).begin()


async def plan_of(world, *manifests, namespaces=(), **flags):
    survey = await fresh_survey(world.server, world.flags | flags)
    return await preview(survey, list(manifests), world.now, namespaces)


def pool(name, **spec):
    return NODE_POOL.new(NAMESPACE, name, spec=spec)


async def move_to(world, platform, fields):
    """Behind the back of everything that runs, as though the pools had always been there."""
    spec = {"platform": {"type": platform, "agent": None, platform.lower(): fields}}
    for name in world.pools:
        await world.user.patch(NODE_POOL, NAMESPACE, name, {"spec": spec})


async def test_a_platform_edit_rolls_a_replace_pool_and_leaves_an_in_place_one():
    world = await begin(pools="ab")
    for platform, field, old, new in (
        ("KubeVirt", "compute", {"cores": 2}, {"cores": 4}),
        ("KubeVirt", "attachDefaultNetwork", True, False),
        ("OpenStack", "flavor", "m1.large", "m1.xlarge"),
        ("OpenStack", "availabilityZone", "a", "b"),
        ("GCP", "machineType", "n2-standard-4", "n2-standard-8"),
        ("PowerVS", "memoryGiB", 32, 64),
        ("AWS", "placement", None, {"marketType": "Spot"}),
        ("AWS", "instanceType", "m5.large", "m5.xlarge"),
        ("Azure", "vmSize", "Standard_D4s_v5", "Standard_D8s_v5"),
        ("Agent", "agentLabelSelector", None, {"matchLabels": {"rack": "b"}}),
    ):
        await move_to(world, platform, {field: old})
        edit = {platform.lower(): {field: new}}
        plan = await plan_of(world, pool("a", platform=edit), pool("b", platform=edit))
        rolling = [(each.name, each.wave, each.reasons) for each in plan.rollouts]
        assert (rolling, plan.may_roll) == ([("a", None, ["machineTemplate"])], []), field
        assert plan.notes[0].startswith(f"NodePool {NAMESPACE}/b: the pool is InPlace"), field


async def test_tags_defaults_and_another_spelling_replace_no_machine():
    world = await begin()
    for platform, old, new in (
        ("AWS", {}, {"resourceTags": [{"key": "team", "value": "a"}]}),
        ("GCP", {}, {"resourceLabels": [{"key": "team", "value": "a"}]}),
        ("PowerVS", {}, {"storageType": "tier3"}),
        ("KubeVirt", KUBEVIRT, {"compute": {"memory": "8192Mi"}, "hostDevices": [{"deviceName": "gpu"}]}),
    ):
        await move_to(world, platform, old)
        plan = await plan_of(world, pool("a", platform={platform.lower(): new}))
        assert (plan.rollouts, plan.may_roll, plan.warnings) == ([], [], []), platform


async def test_a_number_in_quotes_is_an_error():
    world = await begin()
    await move_to(world, "KubeVirt", KUBEVIRT)
    [error] = (await plan_of(world, pool("a", platform={"kubevirt": {"compute": {"cores": "2"}}}))).errors
    assert "spec.platform.kubevirt.compute.cores is text" in error
    [error] = (await plan_of(world, pool("a", replicas="2"))).errors
    assert "spec.replicas is text" in error


async def test_where_it_cannot_know_it_says_may(capsys):
    world = await begin()
    await move_to(world, "KubeVirt", KUBEVIRT)
    patch = {"hypershift.openshift.io/kubevirt-vm-jsonpatch": "[]"}
    for cause, manifest in {
        "spec.platform.kubevirt.novelty": pool("a", platform={"kubevirt": {"novelty": 1}}),
        "the HostedCluster's annotation": annotated(HOSTED_CLUSTER.new(NAMESPACE, "one"), patch),
        "spec.sshKey": HOSTED_CLUSTER.new(NAMESPACE, "one", spec={"sshKey": {"name": "other"}}),
    }.items():
        plan = await plan_of(world, manifest)
        assert (plan.rollouts, plan.may_roll) == ([], [f"{NAMESPACE}/a"])
        assert f"may roll for the change of {cause}" in plan.warnings[0]
        print_plan(plan, strict=False)
        assert capsys.readouterr().out.endswith("\n1 pool may roll.\n")


async def test_manage_says_that_it_ignores_a_platform_whose_templates_it_does_not_make():
    world = await begin("manage")
    await move_to(world, "KubeVirt", KUBEVIRT)
    plan = await plan_of(world, pool("a", platform={"kubevirt": {"compute": {"cores": 4}}}))
    assert plan.rollouts == []
    assert "manage mode ignores the change of spec.platform.kubevirt.compute" in plan.warnings[0]


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_an_upgrade_goes_past_holds_and_limits_and_it_says_so(mode):
    world = await begin(mode, "ac", limit=1)
    alone = await plan_of(world, pool("a", **UPGRADE))
    assert alone.warnings == [] and UNPACED in alone.notes[0]

    for cluster in ("one", "two"):
        await world.annotate_cluster(cluster, "hcp-controller/hold", "true")
    plan = await plan_of(world, pool("a", **UPGRADE), pool("c", **UPGRADE))
    assert [each.wave for each in plan.rollouts] == [None, None]
    [warning] = plan.warnings
    assert UNPACED in warning and ("stock HyperShift" in warning) == (mode == "assist")
    assert "the hold on 2 of them, the limit of 1 at a time" in warning
    assert warning.endswith(f"`hcp-controller rollout start NAME --release {release_image(NEW_VERSION)}`")

    paced = await plan_of(world, bundle(NAMESPACE, "trust", pem("A"), pem("B")))
    assert (len(paced.held), paced.warnings) == (1, [])
    assert UNPACED not in str(paced.notes)


async def test_it_lists_what_would_be_created_and_doubts_a_namespace():
    world = await begin()
    policy = ROLLOUT_POLICY.new("", "default", spec={})
    new = builder("one").node_pool("new", replicas=3)
    plan = await plan_of(world, new, bundle(NAMESPACE, "trust", pem("A")), policy)
    assert [each.model_dump() for each in plan.creates] == [
        {"kind": "NodePool", "namespace": NAMESPACE, "name": "new", "nodes": 3},
        {"kind": "RolloutPolicy", "namespace": "", "name": "default", "nodes": None},
    ]
    assert plan.warnings == []

    astray = config_map("clustres", "a-config", {"config": ""})
    assert (await plan_of(world, astray)).warnings == [
        "ConfigMap a-config would be created in namespace clustres, which does not exist; "
        "did you mean clusters?"
    ]
    assert (await plan_of(world, astray, namespaces=["clustres"])).warnings == []

    [warning] = (await plan_of(world, pool("a", **UPGRADE), cluster_selector="shard=other")).warnings
    assert warning.startswith(f"NodePool {NAMESPACE}/a: not looked at")


async def test_certificates_go_by_subject(capsys):
    plan = await plan_of(await begin(), bundle(NAMESPACE, "trust", pem("B")))
    [[added], [removed]] = plan.rollouts[0].certificates_added, plan.rollouts[0].certificates_removed
    assert (added.subject, removed.subject) == ("CN=CA B", "CN=CA A")
    assert f'"CN=CA A" ({removed.fingerprint[:16]}) was swapped for "CN=CA B" (' in plan.warnings[0]
    print_plan(plan, strict=False)
    assert f'certificates added (SHA-256): "CN=CA B" ({added.fingerprint[:16]});' in capsys.readouterr().out


async def test_removing_a_ca_that_nodes_still_need_is_a_warning():
    world = await begin()
    await world.hold("a")
    await world.edit("trust", "AB")
    await world.settle()
    [warning] = (await plan_of(world, bundle(NAMESPACE, "trust", pem("B")))).warnings
    assert (
        '"CN=CA A" (' in warning
        and 'was removed while some nodes still lack its successor "CN=CA B" (' in warning
    )


async def test_the_command_takes_directories_and_fails_on_a_warning_if_strict(api, commands, tmp_path):
    space = await api.namespace()
    await StockCluster(api, space).add("one", "workers")
    (tmp_path / "repo/sub").mkdir(parents=True)
    good, astray = tmp_path / "repo/good.yaml", tmp_path / "repo/sub/astray.yaml"
    good.write_text(yaml.safe_dump(config_map(space, "motd", {"text": "hello"})))
    astray.write_text(yaml.safe_dump(config_map("default", "motd", {"text": "hello"})))
    repo = str(tmp_path / "repo")

    plan = await commands.json("plan", "--mode=assist", "--strict", "-f", repo)
    assert plan["creates"] == [{"kind": "ConfigMap", "namespace": space, "name": "motd", "nodes": None}]
    plan = await commands.json("plan", "--mode=assist", "-f", str(good), str(astray))
    assert plan["warnings"] == [
        "ConfigMap motd would be created in namespace default, which holds no HostedCluster"
    ]
    status, out, _ = await commands.run("plan", "--mode=assist", "--strict", "-R", "-f", repo)
    assert status == 1 and f"would create ConfigMap {space}/motd\n" in out
    assert out.endswith("The check failed under --strict, with 1 warning.\n")

    await api.patch(NODE_POOL, space, "workers", {"spec": {"release": {"image": "127.0.0.1:1/release:now"}}})
    plan = await commands.json("plan", "--mode=assist", "--strict", "-f", repo, exits=1)
    assert "cannot read its release" in plan["warnings"][0]


async def survey_without(world, *sources):
    """As for a user who may not read them."""
    survey = await fresh_survey(world.server, world.flags)
    cache = LenientCache(survey.client, survey.cache.stores)
    for source, store in cache.stores.items():
        listed = world.server.list(source.kind, "", source.labels, source.field_selector)
        store.replace(() if source in sources else map(store.slim, listed), world.server.version)
    reading = Reading(survey.client, cache, None, follow=False)
    reading.clusters, cache.unreadable = None, set(sources)
    return replace(survey, cache=cache, reading=reading)


@pytest.mark.parametrize("mode", ["assist", "manage"])
async def test_without_secrets_it_still_plans_and_says_what_it_could_not_see(mode):
    world = await begin(mode, "ac")
    edits = [bundle(NAMESPACE, "trust", pem("A"), pem("B")), pool("c", **UPGRADE)]
    plan = await preview(await survey_without(world, SECRETS), edits, world.now)
    assert [(each.name, each.wave) for each in plan.rollouts] == [("c", None), ("a", 100)]
    assert (plan.held, plan.errors) == ([], [])
    [warning] = plan.warnings
    assert warning.startswith("you may not read secrets")

    [error] = (await preview(await survey_without(world, MACHINE_DEPLOYMENTS), edits, world.now)).errors
    assert "cannot tell what would roll: you may not read machinedeployments" in error


async def test_it_says_whose_settings_it_used_and_that_no_controller_is_live():
    world = await begin(pools="ac")
    added = bundle(NAMESPACE, "trust", pem("A"), pem("B"))

    async def planned(*manifests):
        return await preview(await fresh_survey(world.server, {}, LEASE_SOURCES), list(manifests), world.now)

    plan = await planned(added)
    assert (plan.warnings, plan.notes[0]) == ([], "the settings are this command's flags and defaults")
    assert plan.notes[1].startswith("no controller is live")

    spec = {
        "holderIdentity": "one",
        "leaseDurationSeconds": 3600,
        "renewTime": format_time(datetime.now(UTC)),
    }
    notice = Notice.of(Options(mode="assist", max_concurrent_rollouts=1))
    await world.user.create(LEASE, signed(LEASE.new("ours", "hcp-controller", spec=spec), notice))
    plan = await planned(pool("a", **UPGRADE), pool("c", **UPGRADE))
    assert "those of the controller with Lease ours/hcp-controller, in assist mode" in plan.notes[0]
    assert "the limit of 1 at a time" in plan.warnings[0]

    await world.user.patch(LEASE, "ours", "hcp-controller", {"spec": {"renewTime": "2020-01-01T00:00:00Z"}})
    [warning] = (await planned(added)).warnings
    assert warning.startswith("no controller is live: Lease ours/hcp-controller was last renewed")
