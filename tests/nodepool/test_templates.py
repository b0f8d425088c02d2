"""Machine templates: built for three platforms, provided for the others, and never renamed idly."""

import pytest

from hcp_controller.api.kinds import AWS_MACHINE, AWS_MACHINE_TEMPLATE, HOSTED_CLUSTER, MACHINE
from hcp_controller.kube.objects import dig, name_of
from hcp_controller.nodepool.manage.ignored import ignored_fields
from hcp_controller.nodepool.platforms import aws
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.model import parse_release
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.releases import OLD_VERSION, aws_image
from tests.nodepool.fleet import Pool
from tests.nodepool.platforms import snapshot_of, template_for
from tests.nodepool.recorded import H, RecordedPool, every
from tests.support.paths import needs_recordings
from tests.support.recordings import FLAGS

NAMED = "hcp-controller/machine-template"
FROM_RELEASE = {"image": {"type": "AzureMarketplace", "imageID": None}}


@pytest.fixture
def release(release_dir):
    folder = release_dir / OLD_VERSION / "release-manifests"
    files = ("image-references", "0000_50_installer_coreos-bootimages.yaml")
    return parse_release(*((folder / name).read_bytes() for name in files))


async def reference(pool):
    return dig(await pool.deployment(), "spec", "template", "spec", "infrastructureRef", default={})


def test_boot_images_come_from_the_release_by_architecture(release):
    built = template_for("AWS", {"ami": None}, release=release, arch="arm64")
    assert built.spec["ami"] == {"id": aws_image(OLD_VERSION, "eu-west-1", "aarch64")}
    older = {"image": FROM_RELEASE["image"] | {"azureMarketplace": {"imageGeneration": "Gen1"}}}
    assert template_for("Azure", older, release=release).spec["image"]["marketplace"]["sku"] == "x86_64-gen1"


@pytest.mark.parametrize(
    ("platform", "settings", "options", "saying"),
    [
        ("AWS", {"ami": None}, {"arch": "s390x"}, "no s390x AMI in eu-west-1"),
        ("AWS", {"ami": None, "imageType": "Windows"}, {}, "Windows"),
        ("AWS", {}, {"group": ""}, "security group"),
        ("Azure", FROM_RELEASE, {"arch": "s390x"}, "spec.platform.azure.image"),
        ("KubeVirt", {}, {}, NAMED),
        ("KubeVirt", {}, {"annotations": {NAMED: "Not A Name"}}, "GROUP/VERSION/KIND/NAME"),
        ("IBMCloud", {}, {"annotations": {NAMED: "of-which-kind"}}, "GROUP/VERSION/KIND/NAME"),
    ],
)
def test_a_template_that_cannot_be_had_says_why(platform, settings, options, saying, release):
    problem = template_for(platform, settings, release=release, **options)
    assert isinstance(problem, Unusable)
    assert saying in problem.message


@pytest.mark.parametrize(
    ("platform", "edit"),
    [
        ("AWS", {"ami": "ami-2"}),
        ("AWS", {"instanceType": "m6i.xlarge"}),
        ("AWS", {"instanceProfile": "mine"}),
        ("AWS", {"subnet": {"id": "subnet-2"}}),
        ("AWS", {"securityGroups": [{"id": "sg-2"}]}),
        ("AWS", {"rootVolume": {"size": 16, "encrypted": True}}),
        ("Azure", {"vmSize": "Standard_D8s_v5"}),
        ("Azure", {"image": {"imageID": "/j"}}),
        ("Azure", {"availabilityZone": "2"}),
        ("Azure", {"subnetID": "/subnets/other"}),
        ("Azure", {"encryptionAtHost": "Disabled"}),
        ("Azure", {"diagnostics": {"storageAccountType": "Managed"}}),
        ("Azure", {"osDisk": {"sizeGiB": 64}}),
        ("Azure", {"osDisk": {"persistence": "Ephemeral"}}),
        ("Azure", {"osDisk": {"encryptionSetID": "/e"}}),
        ("Azure", {"osDisk": {"diskStorageAccountType": "Standard_LRS"}}),
    ],
)
def test_every_setting_of_the_machines_makes_a_new_template(platform, edit):
    assert template_for(platform, edit).ref.name != template_for(platform).ref.name


def test_tags_and_the_order_of_security_groups_make_no_new_template():
    groups = [{"id": "sg-2"}, {"id": "sg-3"}]
    edited = {"securityGroups": groups[::-1], "resourceTags": [{"key": "a", "value": "b"}]}
    assert template_for("AWS", edited).ref == template_for("AWS", {"securityGroups": groups}).ref


def test_a_resized_spot_pool_stays_a_spot_pool():
    built = template_for("AWS", in_use={"instanceType": "t3.small", "spotMarketOptions": {"maxPrice": "1"}})
    assert (built.spec["instanceType"], built.spec["spotMarketOptions"]) == ("m6i.large", {"maxPrice": "1"})


def test_a_pools_tag_wins_only_where_the_cluster_allows_it():
    ours = [{"key": key, "value": "pool"} for key in ("open", "fixed", "own")]
    theirs = [{"key": "open", "value": "hc", "overridePolicy": "Allow"}, {"key": "fixed", "value": "hc"}]
    snapshot = snapshot_of("AWS", {"resourceTags": ours}, cluster_tags=theirs)
    expected = {"open": "pool", "fixed": "hc", "own": "pool", "kubernetes.io/cluster/one-x1": "owned"}
    assert aws.tags(snapshot) == expected
    *_, conflict = aws.conditions(snapshot, None)
    assert (conflict.reason, conflict.message.endswith(": fixed")) == ("TagConflictDetected", True)


def test_another_platform_keeps_the_template_that_it_has():
    kept = template_for("KubeVirt", in_use={})
    assert (kept.ref.kind, kept.ref.name, kept.spec) == ("OldTemplate", "old", None)
    assert template_for("KubeVirt", in_use={}, annotations={NAMED: "new"}).ref.kind == "OldTemplate"


@pytest.mark.parametrize(
    ("platform", "settings", "options", "fields"),
    [
        ("AWS", {}, {}, []),
        ("AWS", {"placement": {"tenancy": "host"}}, {}, ["spec.platform.aws.placement"]),
        ("AWS", {"imageType": "Windows"}, {}, ["spec.platform.aws.imageType"]),
        ("AWS", {}, {"annotations": {NAMED: "mine"}}, ["spec.platform.aws"]),
        ("AWS", {}, {"autoScaling": {"min": 0, "max": 2}}, ["spec.autoScaling.min (0 counts as 1)"]),
        ("Azure", {"osDisk": {"addedLater": 1}}, {}, ["spec.platform.azure.osDisk.addedLater"]),
        ("None", {}, {"nodeLabels": {"a": "b"}, "taints": []}, ["spec.nodeLabels"]),
    ],
)
def test_each_field_that_is_not_acted_on_is_named(platform, settings, options, fields):
    snapshot = snapshot_of(platform, settings, **options)
    assert ignored_fields(snapshot.raw, snapshot.pool) == fields


async def test_a_pool_on_another_platform_uses_the_template_that_its_annotation_names(api, controller):
    guest = ClusterBuilder(await api.namespace(), "one")
    machines = {"type": "KubeVirt", "agent": None, "kubevirt": {"rootVolume": {"type": "Persistent"}}}
    await api.apply(guest.complete(), raw := guest.node_pool("workers", spec={"platform": machines}))
    pool = Pool(api, guest, "workers")
    running = await controller()
    await pool.condition("ValidPlatformConfig", False, saying=NAMED)
    await pool.condition("SupportedSpec", False, reason="UnsupportedFields", saying="spec.platform.kubevirt")
    assert await pool.deployment() is None

    async def uses(annotation, kind, name):
        await api.apply(raw | {"metadata": raw["metadata"] | {"annotations": {NAMED: annotation}}})

        async def probe():
            return [(await reference(pool)).get(field) for field in ("kind", "name")] == [kind, name]

        await every(api, running, probe)

    await uses("small", "KubevirtMachineTemplate", "small")
    await uses("example.com/v1/OtherTemplate/large", "OtherTemplate", "large")
    await uses("Not A Name", "OtherTemplate", "large")
    await pool.condition("ValidPlatformConfig", False, saying="GROUP/VERSION/KIND/NAME")
    await uses(None, "OtherTemplate", "large")
    await pool.condition("ValidPlatformConfig", True)
    assert len(await pool.secrets("token")) == len(running.logs("rollout started")) == 1


@needs_recordings
async def test_aws_tags_reach_running_machines_without_a_rollout(api, controller):
    pool = RecordedPool.of(api, "aws")
    case, plane = pool.guest, pool.guest.control_plane_namespace
    await case.apply_stock(api)
    before, template = await reference(pool), pool.recorded("AWSMachineTemplate")
    spec = pool.recorded("MachineDeployment")["spec"]["template"]["spec"]
    instance = {"apiVersion": AWS_MACHINE.api_version, "kind": "AWSMachine", "name": "i-1"}
    link = {"annotations": {H + "nodePool": f"{case.namespace}/{pool.name}"}}
    await api.apply(
        AWS_MACHINE.new(plane, "i-1", spec=template["spec"]["template"]["spec"]),
        MACHINE.new(plane, "m-1", link, spec=spec | {"infrastructureRef": instance}),
    )
    running = await controller(*FLAGS)
    await api.eventually(pool.is_adopted)
    await pool.edit(platform={"aws": {"resourceTags": [{"key": "cost", "value": "low"}]}})
    cluster_tags = {"spec": {"platform": {"aws": {"resourceTags": [{"key": "team", "value": "new"}]}}}}
    await api.patch(HOSTED_CLUSTER, case.namespace, name_of(case.cluster), cluster_tags)

    async def tagged():
        machine = await api.get(AWS_MACHINE, plane, "i-1")
        current = await api.get(AWS_MACHINE_TEMPLATE, plane, name_of(template))
        tags = {"cost": "low", "team": "new", "kubernetes.io/cluster/hc-aws-x1": "owned"}
        return (
            machine["spec"]["additionalTags"] == current["spec"]["template"]["spec"]["additionalTags"] == tags
        )

    await every(api, running, tagged, pool.stayed)
    assert await reference(pool) == before

    await pool.edit(platform={"aws": {"instanceType": "m6i.xlarge"}})

    async def resized():
        now = await api.get(AWS_MACHINE_TEMPLATE, plane, (await reference(pool))["name"])
        return dig(now, "spec", "template", "spec", "instanceType") == "m6i.xlarge"

    await every(api, running, resized, pool.stayed)  # a new template, on the same Secrets
    assert len(running.logs("rollout started")) == 1
