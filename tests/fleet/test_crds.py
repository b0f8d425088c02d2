"""What the real API server makes of the shipped CRDs, through kubectl."""

import json
import re

import pytest
import yaml

from hcp_controller.fleet.api.policy import PolicySpec
from hcp_controller.fleet.api.rollout import FORBIDDEN_FIELDS, RolloutSpec
from hcp_controller.sandbox.certificates import new_ca
from tests.packaging.conftest import CHART, fleet_crds_as_found, tools  # noqa: F401
from tests.support.paths import ROOT

API_VERSION = "fleet.hcp-controller.io/v1alpha1"
MODELS = {"RolloutPolicy": PolicySpec, "FleetRollout": RolloutSpec}
RELEASE = {"nodePool": {"release": {"image": "registry.example.com/release:4.21.1"}}}
WITH_NULLS = {"nodePool": {"nodeDrainTimeout": None, "nodeLabels": {"old": None, "new": "yes"}}}
CHECK = {"name": "up", "promql": "up"}


def manifest(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def policy(**spec):
    return manifest("RolloutPolicy", "tried", spec)


def rollout(change=RELEASE, name="tried", **spec):
    return manifest("FleetRollout", name, {"change": change, **spec})


class Kubectl:
    def __init__(self, programs, kubeconfig, folder):
        self._programs, self._kubeconfig, self._file = programs, kubeconfig, folder / "objects.yaml"

    def __call__(self, *arguments):
        return self._programs.output("kubectl", *arguments, kubeconfig=self._kubeconfig)

    def apply(self, objects, *flags):
        self._file.write_text(yaml.safe_dump_all(objects))
        arguments = "apply", f"--filename={self._file}", "--output=json", *flags
        return self._programs.run("kubectl", *arguments, kubeconfig=self._kubeconfig)

    def stored(self, obj, *flags):
        result = self.apply([obj], *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["spec"]

    def refusal(self, obj, *flags):
        result = self.apply([obj], *flags)
        assert result.returncode == 1
        return result.stderr


@pytest.fixture(scope="module")
def kubectl(tools, cluster, tmp_path_factory):  # noqa: F811
    kubectl = Kubectl(tools, cluster.kubeconfig, tmp_path_factory.mktemp("crds"))
    with fleet_crds_as_found(tools, cluster):
        kubectl("apply", "--server-side", "--force-conflicts", f"--filename={CHART / 'crds'}")
        kubectl("wait", "--for=condition=Established", f"--filename={CHART / 'crds'}")
        yield kubectl


def test_it_takes_the_manuals_examples_and_each_kind_of_change(kubectl):
    blocks = re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/reference/fleet.md").read_text(), re.M | re.S)
    objects = [yaml.safe_load(block) for block in blocks if block.startswith(f"apiVersion: {API_VERSION}")]
    assert {obj["kind"] for obj in objects} == MODELS.keys()
    objects += [
        policy(),
        policy(
            waves=[{"name": "a", "window": "TZ=UTC * 1-4 * * SAT"}, {"name": "rest", "approval": True}],
            budgets=[{"pools": "100%", "nodes": 1, "per": "platform"}],
            clusterSelector={"matchExpressions": [{"key": "env", "operator": "Exists"}]},
            maxFailures="5%",
            deadline="0",
        ),
        rollout({"hostedCluster": {"configuration": {"proxy": {"noProxy": ".example.com"}}}}),
        rollout({"trustBundle": {"add": new_ca().pem, "remove": ["ab" * 32, ":".join(["CD"] * 32)]}}),
        rollout({"observed": {"id": "abcdef0123", "added": ["ab" * 8]}}, skip=["clusters/web"]),
    ]
    result = kubectl.apply(objects, "--dry-run=server")
    assert result.returncode == 0, result.stderr
    assert [each["spec"] for each in json.loads(result.stdout)["items"]] == [obj["spec"] for obj in objects]
    for obj in objects:
        MODELS[obj["kind"]].model_validate(obj["spec"])


BAD = [
    (policy(waves=[{"name": "a"}, {"name": "a"}]), "two waves have the same name"),
    (policy(waves=[{"name": "rest"}, {"name": "a"}]), "only the last wave may be called rest"),
    (policy(waves=[{"name": "a", "checks": [CHECK, CHECK]}]), "two checks have the same name"),
    (policy(waves=[{"name": "a", "window": "nightly"}]), "a window is CRON [DURATION] [ZONE]"),
    (policy(waves=[{"name": "a", "soak": "2d"}]), "spec.waves[0].soak"),
    (policy(budgets=[{"per": "cluster"}]), "a budget needs pools or nodes"),
    (policy(budgets=[{"pools": 0}]), "pools must be above zero"),
    (policy(budgets=[{"nodes": "0%"}]), "nodes must be above zero"),
    (policy(budgets=[{"nodes": "101%"}]), "spec.budgets[0].nodes"),
    (policy(budgets=[{"pools": 1, "per": "region"}]), "spec.budgets[0].per"),
    (policy(maxFailures=-1), "spec.maxFailures"),
    (policy(onFailure="Ignore"), 'supported values: "Halt", "Undo"'),
    (
        policy(freezes=[{"from": "2030-01-02T00:00:00Z", "until": "2030-01-01T00:00:00Z"}]),
        "until must be after from",
    ),
    (
        policy(clusterSelector={"matchExpressions": [{"key": "env", "operator": "In"}]}),
        "In and NotIn need values",
    ),
    (rollout({}), "give exactly one of"),
    (rollout(RELEASE | {"hostedCluster": {"channel": "fast"}}), "give exactly one of"),
    (rollout({"nodePool": {}}), "spec.change.nodePool in body should have at least 1"),
    (rollout({"trustBundle": {"force": True}}), "give add or remove"),
    (rollout({"trustBundle": {"remove": ["abcd"]}}), "spec.change.trustBundle.remove[0]"),
    (rollout(skip=["web"]), "spec.skip[0]"),
]


def test_it_refuses_each_mistake_and_says_why(kubectl):
    objects = [obj | {"metadata": {"name": f"bad-{number}"}} for number, (obj, _) in enumerate(BAD)]
    errors = kubectl.apply(objects, "--dry-run=server").stderr
    messages = dict(re.findall(r'"bad-(\d+)" is invalid: (.*)', errors))
    unsaid = [said for number, (_, said) in enumerate(BAD) if said not in messages.get(str(number), "")]
    assert unsaid == [], errors


def test_a_mistyped_field_is_refused(kubectl):
    assert 'unknown field "spec.wave"' in kubectl.refusal(policy(wave=[]), "--dry-run=server")


def test_a_private_key_is_refused_and_not_quoted(kubectl):
    message = kubectl.refusal(rollout({"trustBundle": {"add": new_ca().key_pem}}), "--dry-run=server")
    assert "add holds a private key" in message
    assert "PRIVATE KEY" not in message


@pytest.mark.parametrize("target", ["nodePool", "hostedCluster"])
@pytest.mark.parametrize("value", [3, None])
def test_a_forbidden_field_is_refused_by_name(kubectl, target, value):
    obj = rollout({target: dict.fromkeys(FORBIDDEN_FIELDS, value)})
    message = kubectl.refusal(obj, "--server-side", "--dry-run=server")
    assert set(re.findall(r"a rollout may not patch (\w+)", message)) == set(FORBIDDEN_FIELDS)


def test_the_message_itself_is_no_value_for_a_forbidden_field(kubectl):
    obj = rollout({"nodePool": {"pausedUntil": "none, since a rollout may not patch pausedUntil"}})
    assert "spec.change.nodePool.pausedUntil" in kubectl.refusal(obj, "--dry-run=server")


def test_a_null_in_a_patch_outlives_later_writes_and_the_change_is_fixed(kubectl):
    name = "crds-lasting"
    try:
        assert kubectl.stored(rollout(WITH_NULLS, name), "--server-side")["change"] == WITH_NULLS
        status = {
            "pools": {"total": 7},
            "phase": "Complete",
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        patch = "patch", "fleetrollout", name, "--type=merge"
        kubectl(*patch, "--subresource=status", f"--patch={json.dumps({'status': status})}")
        undone = kubectl(*patch, '--patch={"spec": {"undo": true}}', "--output=json")
        assert json.loads(undone)["spec"]["change"] == WITH_NULLS

        edited = rollout({"nodePool": {"nodeLabels": {"new": "no"}}}, name, undo=True)
        assert "a change cannot be edited" in kubectl.refusal(edited, "--server-side")
        redone = rollout(WITH_NULLS, name, undo=False)
        assert "an undo cannot be taken back" in kubectl.refusal(redone, "--server-side", "--force-conflicts")

        kubectl("wait", "--for=condition=Ready", f"fleetrollout/{name}", "--timeout=10s")
        assert kubectl("get", "fleetrollout", name, "--no-headers").split()[:3] == [name, "Complete", "7"]
    finally:
        kubectl("delete", "fleetrollout", name, "--ignore-not-found")


def test_client_side_apply_drops_nulls_as_the_manual_warns(kubectl):
    stored = kubectl.stored(rollout(WITH_NULLS), "--dry-run=server")
    assert stored["change"] == {"nodePool": {"nodeLabels": {"new": "yes"}}}
