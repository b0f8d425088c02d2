"""What the fuzzers in fuzz/ have found, and a check that their targets still run."""

import json
from datetime import UTC, datetime

import pytest

from fuzz.targets import all_targets
from hcp_controller.cli.manifests import read_manifests
from hcp_controller.fleet import checks
from hcp_controller.fleet.api.policy import Budget
from hcp_controller.fleet.api.rollout import BundleChange
from hcp_controller.fleet.edits import patches
from hcp_controller.fleet.edits.changes import BundleEdit, Unfit
from hcp_controller.fleet.edits.receipts import Receipt, receipts_in
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.kube import plugin
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.objects import format_time, parse_time
from hcp_controller.nodepool.stored.names import RECEIPT, STATE
from hcp_controller.nodepool.stored.state import State, read_receipt, read_state
from hcp_controller.release import mirrors
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.trust.bundle import KEY, parse_bundle

TARGETS = all_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_holds_for_its_seeds(name):
    assert TARGETS[name].seeds
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(seed)


@pytest.mark.parametrize(
    ("text", "printed"),
    [("15h60us", "15h0m0.00006s"), ("59.999999s", "59.999999s"), ("10s", "10s"), ("0", "0s")],
)
def test_a_duration_is_printed_whole_and_without_an_exponent(text, printed):
    assert format_duration(parse_duration(text)) == printed


def test_an_early_year_is_printed_with_four_digits():
    assert format_time(parse_time("0030-12-31T23:59:59.5-01:00")) == "0031-01-01T00:59:59Z"


@pytest.mark.parametrize(
    ("time", "is_usable"),
    [
        ("2030-01-01T00:00:00+01:00", True),
        ("2030-01-01T00:00:00", False),
        ("0001-01-01T00:00:00+01:00", False),
        ("9999-12-31T23:59:59Z", False),
        ("9000-12-31T23:59:59-01:00", False),
    ],
)
def test_a_record_is_damaged_if_its_time_cannot_be_reckoned_with(time, is_usable):
    target = {"hash": "a", "configHash": "b", "releaseVersion": "4.19.0"}
    records = {
        STATE: {"version": 1, "target": target, "rollout": {"since": time}},
        RECEIPT: {"delivery": {"hash": "a", "drifts": [{"until": time}]}},
    }
    obj = {"metadata": {"annotations": {name: json.dumps(record) for name, record in records.items()}}}
    assert isinstance(read_state(obj), State) == is_usable
    assert bool(read_receipt(obj)) == is_usable
    assert bool(receipts_in(json.dumps({"uid": {"rollout": "a", "at": time}}))) == is_usable
    assert bool(read_status({"status": {"accepted": time}})) == is_usable


def test_a_freeze_may_last_until_the_last_time_that_can_be_printed():
    def frozen(until):
        freeze = {"from": "2030-01-01T00:00:00Z", "until": until}
        return read_policy({"metadata": {"name": "p"}, "spec": {"freezes": [freeze]}})

    policy = frozen("9999-12-31T23:59:59Z")
    wait = policy.closed(policy.wave("rest"), datetime(2031, 1, 1, tzinfo=UTC))
    assert wait.message == "waiting for the freeze to end at 9999-12-31T23:59:59Z"
    assert "outside the years 1 to 9999" in frozen("9999-12-31T23:59:59-01:00").mistake


@pytest.mark.parametrize(("pool", "is_usable"), [("n/a", True), ("/a", False), ("n/", False), ("a", False)])
def test_a_members_line_needs_a_namespace_and_a_name(pool, is_usable):
    wave = {"name": "a", "phase": "Open", "pools": {}, "members": [f"{pool} Done"]}
    assert bool(read_status({"status": {"waves": [wave]}})) == is_usable


@pytest.mark.parametrize("earlier", ["text", 0, [1], []])
def test_undo_puts_back_a_value_that_a_patch_replaced_with_a_mapping(earlier):
    patch = {"a": {"b": 1}}
    assert patches.where_it_stands(patch, patch, patches.reverse({"a": earlier}, patch)) == {"a": earlier}


def test_a_removal_is_not_taken_for_made_where_the_layout_hides_the_certificate():
    stays, other, goes = (new_ca().pem for _ in range(3))
    config_map = {"data": {KEY: stays + other.rstrip() + goes}}
    edit = BundleEdit.of(BundleChange(remove=(parse_bundle(goes).certificates[0].fingerprint,)))
    assert not edit.is_made(config_map)
    with pytest.raises(Unfit, match="check-bundle --fix"):
        edit.made(config_map, Receipt(rollout="a", at=datetime(2030, 1, 1, tzinfo=UTC)))


@pytest.mark.parametrize("password", ["p@ss word", "token" * 200], ids=["at and space", "long"])
def test_a_password_is_hidden_whole_without_the_patch(password):
    assert without_logins(f"refused http://me:{password}@proxy") == "refused http://<redacted>@proxy"


@pytest.mark.parametrize("quote", [json.dumps, repr])
def test_the_patch_gives_away_a_password_with_escapes(quote):
    url = "me:a \v\u00e9 b@proxy"
    assert without_logins(quote(url), {"httpProxy": url})[1:-1] == "<redacted>@proxy"


def test_what_prometheus_says_is_spelt_out_for_the_status():
    answer = json.dumps({"errorType": "bad_data", "error": "\ud800\x1b"}).encode()
    with pytest.raises(checks._NoAnswer) as caught:
        checks._verdict(400, answer)
    assert str(caught.value) == r"Prometheus refuses the query: \ud800\x1b"


def test_mirrors_that_are_no_list_are_none():
    assert list(mirrors._entries({"spec": {"a": 1}}, "a")) == []
    entry = {"source": "example.com", "mirrors": "mirror.test"}
    assert list(mirrors._entries({"spec": {"a": [entry]}}, "a")) == [mirrors.Mirror("example.com", ())]


@pytest.mark.parametrize("field", ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"])
def test_an_exec_plugin_must_answer_with_strings(field):
    answer = json.dumps({"apiVersion": "v1", "status": {"token": "a", field: 1}}).encode()
    with pytest.raises(ValueError, match=rf"no string for status\.{field}"):
        plugin._status_in(answer, {"apiVersion": "v1"})


def test_a_kustomization_may_list_a_name_that_no_file_can_have(tmp_path):
    (tmp_path / "a.yaml").write_text("kind: ConfigMap\nmetadata: {name: c}\n")
    (tmp_path / "kustomization.yaml").write_text(json.dumps({"resources": ["a.yaml", "b\0"]}))
    [warning] = read_manifests([str(tmp_path)], "n").warnings
    assert "lacks its resource b\0;" in warning


@pytest.mark.parametrize("namespace", [False, "other"])
def test_a_namespace_does_not_make_a_second_policy(tmp_path, namespace):
    policy = {"kind": "RolloutPolicy", "metadata": {"name": "p"}}
    again = policy | {"metadata": {"name": "p", "namespace": namespace}}
    (tmp_path / "a.json").write_text(json.dumps({"kind": "List", "items": [policy, again]}))
    assert read_manifests([str(tmp_path)], "n").manifests == [policy]


@pytest.mark.parametrize("amount", [0, "0%", "00%", "000%"])
def test_a_budget_of_nothing_is_a_mistake_however_it_is_spelled(amount):
    with pytest.raises(ValueError, match="a budget must be above zero"):
        Budget.model_validate({"pools": 1, "nodes": amount})
