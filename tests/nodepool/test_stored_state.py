"""Clusters store these values. If a test here fails, upgrading the controller would roll nodes:
change the code back, not the value.
"""

import json
from dataclasses import replace

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.names import fnv, fnv_of_decimals
from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.copies import predicted_configuration_guard
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable
from hcp_controller.nodepool.stored.state import read_state
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, machine_config
from tests.nodepool.platforms import template_for
from tests.trust.certificates import pem

STATE = "hcp-controller/state"
VERSION_1 = """
{
 "version": 1,
 "target": {
  "hash": "460b8494",
  "configHash": "810d46d5",
  "releaseVersion": "4.21.0",
  "inputs": {
   "version": "829d825ae69f91d3",
   "machineConfig": "9c547f5e1480ac83",
   "pullSecret": "5c0c72b726a2e929",
   "proxy": "d8a5dc58ccfb63a2",
   "imageConfig": "1942a547cb84142d",
   "tlsSecurityProfile": "74234e98afe7498f",
   "osStream": "f24ed281f6c9173f",
   "apiServerProxy": "076ec537aa774687",
   "apiServerProxyImage": "d6d0a06b189cc848",
   "machineTemplate": "8b875010bf440a31",
   "additionalTrustBundle": "42732cb87dc54f77",
   "proxyTrustedCA": "b5a160763eb34f9a"
  },
  "certificates": {
   "additionalTrustBundle": "50a4b5948f12 fd9f3ce58481",
   "proxyTrustedCA": "b5a160763eb3"
  },
  "template": {
   "apiVersion": "capi-provider.agent-install.openshift.io/v1beta1",
   "kind": "AgentMachineTemplate",
   "name": "workers-8b875010"
  },
  "proxyImage": "registry.example.com/ocp/components@sha256:8419407d038c43ffb69218aa9c0e447634466ef20a69c1df072c565487047382"
 },
 "rollout": {
  "since": "2026-01-01T00:00:00Z"
 },
 "selections": {
  "machineConfig": "9f20e74b",
  "apiServerProxyImage": "f114ebef",
  "machineTemplate": "f1b22eed"
 },
 "canonical": true
}
"""  # noqa: E501
SPEC = {
    "configuration": {
        "proxy": {"httpProxy": "http://proxy.example.com:3128", "noProxy": "b.example.com, a.example.com"},
        "image": {"registrySources": {"blockedRegistries": ["z.example.com", "y.example.com"]}},
    }
}


def stored(text):
    return read_state({"metadata": {"annotations": {STATE: text}}})


async def test_a_version_1_state_has_todays_fingerprints_and_rolls_nothing(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, "ca", pem("a"), pem("b")), bundle(ns, "proxy-ca", pem("c")))
    await api.apply(machine_config(ns, "motd"))
    await fleet.cluster(
        "one", "Agent", "workers", config=["motd"], trust_bundle="ca", proxy_ca="proxy-ca", spec=SPEC
    )
    running = await fleet.start()
    pool = fleet.pools["workers"]
    written = json.loads(annotations_of(await pool.get())[STATE])
    golden = json.loads(VERSION_1)
    assert written["target"]["inputs"] == {input_: golden["target"]["inputs"][input_] for input_ in Input}
    assert written["selections"] == golden["selections"]

    # An older release may also have known fewer inputs: those are a baseline, and no change.
    del golden["target"]["inputs"]["imageConfig"]
    for text in (VERSION_1, json.dumps(golden)):
        await api.patch(NODE_POOL, ns, "workers", {"metadata": {"annotations": {STATE: text}}})
        await fleet.expect_rolled()
        assert stored(annotations_of(await pool.get())[STATE]).target == stored(VERSION_1).target
    assert running.logs("rollout started") == []

    await api.apply(bundle(ns, "ca", pem("a")))
    await fleet.expect_rolled("workers", why="the stored state is in force")


@pytest.mark.parametrize(
    ("platform", "settings", "golden"),
    [
        ("AWS", {}, "4e876bf0b9605d66"),
        (
            "AWS",
            {
                "instanceProfile": "p",
                "securityGroups": [{"id": "sg-2"}],
                "rootVolume": {"size": 120, "encrypted": True},
            },
            "77b449ff297656a0",
        ),
        ("Azure", {}, "86f3d5236ec0937b"),
        (
            "Azure",
            {
                "availabilityZone": "1",
                "osDisk": {"sizeGiB": 64, "persistence": "Ephemeral", "encryptionSetID": "/e"},
                "diagnostics": {"storageAccountType": "Managed"},
            },
            "5d255fc4cbd7f869",
        ),
    ],
)
def test_cloud_templates_have_todays_fingerprints_and_names(platform, settings, golden):
    template = template_for(platform, settings)
    assert (template.fingerprint, template.ref.name) == (golden, f"workers-{golden[:8]}")


def test_fields_of_a_later_release_survive_a_downgrade():
    later = json.loads(VERSION_1) | {"addedLater": {"a": 1}}
    assert json.loads(stored(json.dumps(later)).dump()) == later


def test_they_survive_at_any_depth_and_a_change_beside_them():
    later = json.loads(VERSION_1)
    later["target"] |= {"config_hash": "not ours", "carried": [1]}
    later["evidence"] = {
        "copied": {"proxyTrustedCA": {"fingerprint": "f", "addedLater": None}},
        "deliveries": [{"hash": "a"}, {"hash": "b", "drifts": [{"addedLater": {"x": [{}]}}]}],
    }
    state = replace(stored(json.dumps(later)), serial=3)
    assert state.target.config_hash == later["target"]["configHash"]
    assert json.loads(state.dump()) == later | {"serial": 3}


def test_a_later_field_does_not_hide_a_damaged_one():
    assert isinstance(stored(json.dumps(json.loads(VERSION_1) | {"addedLater": 1, "serial": "x"})), Unusable)


def test_of_a_key_that_comes_twice_the_last_counts():
    text = VERSION_1.rstrip().removesuffix("}") + ', "addedLater": 1, "addedLater": 2}'
    assert json.loads(stored(text).dump())["addedLater"] == 2


@pytest.mark.parametrize("text", ["{", "[]", '{"version":1}', '{"version":2}'])
def test_an_unreadable_state_is_not_taken_for_an_absent_one(text):
    state = stored(text)
    assert isinstance(state, Unusable)
    assert state.reason == "UnreadableState"


@pytest.mark.parametrize(
    ("text", "plain", "of_decimals"),
    [("", "811c9dc5", "741638a5"), ('{"auths":{}}', "d9413892", "217e580d"), ("é\n", "fd957791", "7ece3fd9")],
)
def test_guards_are_hashed_as_the_ignition_server_hashes_them(text, plain, of_decimals):
    assert (fnv(text.encode()), fnv_of_decimals(text.encode())) == (plain, of_decimals)


@pytest.mark.parametrize(
    ("configuration", "guard"),
    [
        (None, "77074ba4"),
        ({"proxy": {"httpProxy": "http://u:a&b@p:1"}}, "da6fc011"),
        ({"image": {}}, ""),  # Go's spelling is not known in general, and an empty guard is not checked
    ],
)
def test_the_configuration_guard_is_exact_or_empty(configuration, guard):
    raw = ClusterBuilder("clusters", "one").hosted_cluster(spec={"configuration": configuration})
    assert predicted_configuration_guard(parse_cluster(raw)) == guard


def test_a_misspelt_field_is_refused_and_not_stored():
    with pytest.raises(ValueError, match="dobts"):
        replace(stored(VERSION_1), dobts=("version",))


def test_names_that_changed_in_the_code_stay_as_they_were_in_the_json():
    state = replace(stored(VERSION_1), doubts=("proxy",), suspended_doubts=("osStream",))
    assert json.loads(state.dump()) == json.loads(VERSION_1) | {"stale": ["proxy"], "settling": ["osStream"]}
