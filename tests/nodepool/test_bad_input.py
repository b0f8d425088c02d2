"""What stock or a node would refuse replaces no node, and what they accept is accepted."""

import textwrap
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import pytest
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.scope import Mode
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.inputs.machineconfig import read_config_map
from hcp_controller.nodepool.inputs.tuning import Tuning, read_tuning
from hcp_controller.nodepool.inputs.versions import stream_problem
from hcp_controller.report.preview import preview
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from tests.nodepool.snapshots import Bench
from tests.stories.cast import NAMESPACE, builder, pem
from tests.stories.process import fresh_survey
from tests.stories.world import Setup, World

MCO = "machineconfiguration.openshift.io/v1"
API_VERSIONS = {
    "ImageContentSourcePolicy": "operator.openshift.io/v1alpha1",
    "ImageDigestMirrorSet": "config.openshift.io/v1",
    "ClusterImagePolicy": "config.openshift.io/v1",
}
PROFILE = {
    "apiVersion": "performance.openshift.io/v2",
    "kind": "PerformanceProfile",
    "metadata": {"name": "fast", "creationTimestamp": None},
    "spec": {
        "cpu": {"reserved": "0-1,1", "isolated": "2-99999999999"},
        "nodeSelector": {"node-role.kubernetes.io/worker": ""},
        "hugepages": {"defaultHugepagesSize": "1G", "pages": [{"size": "1G"}, {"size": "1G", "node": 0}]},
    },
}
both_modes = pytest.mark.parametrize("mode", ["manage", "assist"])


def config(kind, spec, name="mine"):
    text = f"apiVersion: {API_VERSIONS.get(kind, MCO)}\nkind: {kind}\nspec: {spec}"
    return objects.config_map(NAMESPACE, name, {"config": text})


def profile(spec):
    document = objects.merged(PROFILE, {"spec": yaml.safe_load(spec)})
    return objects.config_map(NAMESPACE, "fast", {"tuning": yaml.safe_dump(document)})


class Site:
    """One pool in memory."""

    def __init__(self, mode, world):
        self.mode, self.world = mode, world

    async def apply(self, *manifests):
        for manifest in manifests:
            await apply(self.world.user, manifest)
        await self.world.settle()

    async def patch(self, patch, kind=NODE_POOL, name="a"):
        await self.world.user.patch(kind, NAMESPACE, name, patch)
        await self.world.settle()

    async def survey(self):
        return await fresh_survey(self.world.server, self.world.flags)

    async def progress(self):
        survey = await self.survey()
        (snapshot,) = await survey.snapshots(survey.pools())
        return assess(snapshot, self.mode, lambda wave: Turn(), self.world.now).decision.progress

    async def hash(self):
        return (await self.progress()).state.target.hash

    def condition(self, type_):
        return next(each for each in self.world.pool("a")["status"]["conditions"] if each["type"] == type_)


async def begin(mode):
    world = await World(Setup(mode, tick=2)).begin()
    world.oracle = AsyncMock(saw_write=Mock())  # it knows only of well-formed input
    return Site(Mode(mode), world)


@both_modes
@pytest.mark.parametrize(
    ("name", "text"),
    [("proxy", textwrap.indent(pem("P") + pem("Q"), "  ")), ("trust", (pem("A") + pem("B")).rstrip())],
    ids=["indented", "runs into the proxy's CA"],
)
async def test_nothing_rolls_onto_a_misreadable_bundle_until_it_is_mended(mode, name, text):
    site = await begin(mode)
    before, manifest = await site.hash(), objects.bundle(NAMESPACE, name, text)
    plan = await preview(await site.survey(), [manifest], site.world.now)
    assert not plan.rollouts and "check-bundle --fix" in plan.held[0].waits_for
    assert any(f"ConfigMap {name}, line" in warning for warning in plan.warnings)

    await site.apply(manifest)
    await site.patch({"metadata": {"annotations": {"hcp-controller/roll-now": "1"}}})
    assert (await site.progress()).wait.reason == "MisreadableTrustBundle"
    assert await site.hash() == before
    if mode == "manage":
        assert "nodes may misread" in site.condition("ValidTrustBundle")["message"]

    await site.apply(objects.bundle(NAMESPACE, name, textwrap.dedent(text) + "\n"))
    progress = await site.progress()
    assert progress.state.target.hash != before
    assert (progress.wait, progress.doubts) == (None, ())


@both_modes
async def test_a_node_that_booted_from_a_misreadable_copy_is_in_doubt_and_nothing_rolls(mode):
    site = await begin(mode)
    before = await site.hash()
    await site.apply(objects.bundle(NAMESPACE, "trust", "\ufeff" + pem("A")))
    await site.patch({"spec": {"replicas": 3}})
    assert not (await site.progress()).knowledge.sure_of_new_nodes(before)
    await site.apply(objects.bundle(NAMESPACE, "trust", pem("A")))

    progress = await site.progress()
    knowledge = progress.knowledge
    assert sorted(len(knowledge.sure_of(node)) for node in knowledge.nodes()) == [0, 2, 2]
    assert "additionalTrustBundle" in progress.doubts
    assert (progress.state.target.hash, progress.wait) == (before, None)


def test_a_rollout_waits_for_the_copy_of_a_mended_bundle():
    bench = Bench().at_rest()
    bench.trust("a", "b")
    bench.server = replace(bench.server, is_misreadable=True)
    assert bench.run().wait.reason == "WaitingForCopy"


@pytest.mark.parametrize(
    ("kind", "spec", "saying"),
    [
        (
            "ContainerRuntimeConfig",
            "{containerRuntimeConfig: {overlaySize: 8GB}}",
            "overlaySize must be a quant",
        ),
        ("ContainerRuntimeConfig", "{containerRuntimeConfig: {pidsLimit: '9'}}", "pidsLimit must be a whole"),
        ("KubeletConfig", "{logLevel: 4294967296}", "logLevel must be a whole number of 32 bits"),
        (
            "KubeletConfig",
            "{machineConfigPoolSelector: {matchLabels: {a: 1}}}",
            "matchLabels must be a string",
        ),
        ("MachineConfig", "{kernelArguments: [quiet, 1]}", "kernelArguments[1] must be a string"),
        ("ImageContentSourcePolicy", "{repositoryDigestMirrors: {source: a}}", "Mirrors must be a list"),
        ("ImageDigestMirrorSet", "{imageDigestMirrors: [{mirrors: a}]}", "mirrors must be a list"),
        ("ClusterImagePolicy", "{policy: {rootOfTrust: {publicKey: {keyData: '-'}}}}", "must be base64"),
    ],
)
def test_a_known_field_of_the_wrong_type_is_refused(kind, spec, saying):
    assert saying in read_config_map(config(kind, spec)).message


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("MachineConfig", "{config: {storage: {files: []}}}"),
        ("MachineConfig", "{fips: null, unknown: 1, kubeletConfig: 1}"),
        ("ContainerRuntimeConfig", "{containerRuntimeConfig: {overlaySize: 8G, logSizeMax: -1}}"),
        ("KubeletConfig", "{kubeletConfig: {maxPods: many}}"),
    ],
)
def test_what_stock_decodes_is_accepted(kind, spec):
    assert [each.kind for each in read_config_map(config(kind, spec))] == [kind]


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ("cpu: {isolated: 1-3}", "overlap: both have CPU 1"),
        ("cpu: {offlined: '7'}", "isolated and spec.cpu.offlined overlap"),
        ("cpu: {reserved: ''}", "at least one CPU"),
        ("cpu: {reserved: '0, 1'}", "without spaces"),
        ("cpu: {reserved: 0}", "must be a string"),
        ("cpu: {reserve: '0'}", "spec.cpu.reserve is not a known field"),
        ("nodeSelector: null", "nodeSelector is required"),
        ("nodeSelector: {a/b: c}", "only one label"),
        ("hugepages: {defaultHugepagesSize: null}", "defaultHugepagesSize must be"),
        ("hugepages: {pages: [{size: 1Gi}]}", "each size"),
        ("hugepages: {pages: [{size: 2M}, {size: 2M}]}", "twice"),
        ("numa: {topologyPolicy: any}", "topologyPolicy"),
        ("net: {devices: [{deviceID: '0x1'}]}", "needs a vendorID"),
        ("workloadHints: {mixedCpus: true}", "needs spec.cpu.shared"),
        ("{workloadHints: {realTime: false}, realTimeKernel: {enabled: true}}", "real-time kernel"),
        ("hardwareTuning: {isolatedCpuFreq: 1}", "needs both"),
    ],
)
def test_a_performance_profile_is_validated(spec, saying):
    assert isinstance(read_tuning(profile("{}")), Tuning)
    assert saying in read_tuning(profile(spec)).message


async def test_the_last_good_profile_and_stream_stand_while_a_ca_rolls():
    site = await begin("manage")
    await site.apply(profile("{}"))
    await site.patch({"spec": {"tuningConfig": [{"name": "fast"}]}})
    mirror = (CONFIG_MAP, builder("one").control_plane_namespace, "fast-a")
    good, before = site.world.server.peek(*mirror)["data"], await site.hash()

    await site.apply(profile("cpu: {isolated: 1-3}"))
    await site.patch({"spec": {"osImageStream": {"name": "rhel-10"}}})
    assert "overlap" in site.condition("ValidTuningConfig")["message"]
    assert "rhel-10 needs release 5.0" in site.condition("ValidMachineConfig")["message"]
    assert (site.world.server.peek(*mirror)["data"], await site.hash()) == (good, before)

    await site.apply(objects.bundle(NAMESPACE, "trust", pem("B")))
    progress = await site.progress()
    token = progress.knowledge.snapshot.token(progress.state.target.hash)
    assert progress.state.target.hash != before
    assert secret_text(token, "os-stream") == "rhel-9"

    await site.apply(
        config("ContainerRuntimeConfig", "{containerRuntimeConfig: {defaultRuntime: runc}}", "a-config")
    )
    assert "has no runc" in site.condition("ValidMachineConfig")["message"]
    assert stream_problem("rhel-10", "5.0.0") is None


@both_modes
async def test_a_login_that_the_api_proxy_cannot_use_is_named_but_not_shown(mode):
    site = await begin(mode)
    proxy = {"httpsProxy": "http://alice:s3cret@proxy.example.com:3128"}
    await site.patch({"spec": {"configuration": {"proxy": proxy}}}, HOSTED_CLUSTER, "one")
    said = [each.message for each in site.world.controllers.events if each.reason == "ProxyCredentialsUnused"]
    assert "API proxy cannot use" in said[0]
    assert "s3cret" not in str((said, site.world.pool("a")))
