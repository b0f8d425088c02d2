import argparse
import io
import json
import textwrap
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from hcp_controller.cli import check_bundle
from hcp_controller.report.errors import UsageError
from hcp_controller.trust.bundle import KEY, parse_bundle, read_config_map
from tests.trust.certificates import pem

A, B = pem("a"), pem("[bold]b")


def config_map(text, name="user-ca", key=KEY):
    metadata = {"namespace": "clusters", "name": name}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: text}}


def run(*arguments):
    parser = argparse.ArgumentParser()
    check_bundle.add_arguments(parser)
    return check_bundle.run(parser.parse_args(arguments))


@pytest.fixture
def check(tmp_path, capsys):
    def check(content):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run(str(path), "-o", "json"), json.loads(capsys.readouterr().out)

    return check


GOOD = config_map(A + B)
FORMS = {
    "pem": A + B,
    "pem with openssl's notes": "Certificate:\n    Data:\n        Version: 3\n" + A + B,
    "pem with notes like yaml": "kind: root\n" + A + B,
    "yaml": yaml.safe_dump(GOOD),
    "utf-16 yaml": yaml.safe_dump(GOOD).encode("utf-16"),
    "json": json.dumps(GOOD),
    "json with tabs": json.dumps(GOOD, indent="\t"),
    "list": yaml.safe_dump({"kind": "List", "items": [GOOD]}),
    "among others": yaml.safe_dump_all([{"kind": "Namespace"}, config_map("x", "other", "key"), GOOD]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_controllers_fingerprint(check, form):
    status, report = check(FORMS[form])
    assert (status, report["valid"], report["error"]) == (0, True, None)
    assert report["fingerprint"] == parse_bundle(A + B).fingerprint
    assert {c["subject"] for c in report["certificates"]} == {"CN=a", "CN=[bold]b"}


@pytest.mark.parametrize("obj", [config_map(A, key="ca.crt"), config_map(A[:-40])])
def test_a_bad_config_map_gets_the_controllers_message(check, obj):
    status, report = check(yaml.safe_dump(obj))
    assert (status, report["valid"], report["fingerprint"]) == (1, False, None)
    assert report["error"] == str(read_config_map(obj, "clusters", "user-ca"))


def test_one_bad_bundle_among_several_fails_the_check(check):
    status, report = check(yaml.safe_dump_all([GOOD, config_map("", "proxy-ca")]))
    assert status == 1
    assert [bundle["valid"] for bundle in report["bundles"]] == [True, False]


@pytest.mark.parametrize(
    "others",
    [
        [config_map(A, "proxy-ca", "ca.crt")],
        [
            config_map("", "proxy-ca", "ca.crt"),
            {"kind": "HostedCluster", "spec": {"additionalTrustBundle": {"name": "proxy-ca"}}},
        ],
    ],
)
def test_a_wrong_key_is_not_hidden_by_a_good_bundle(check, others):
    status, report = check(yaml.safe_dump_all([GOOD, *others]))
    assert (status, report["reason"]) == (1, "KeyNotFound")


@pytest.mark.parametrize(
    "head", ["kind: ConfigMap\ndata:\n  a: b: |\n", "kind: Secret\nstringData:\n  a: |\n"]
)
def test_a_wrong_manifest_does_not_pass_as_an_indented_pem_file(check, head):
    status, report = check(head + textwrap.indent(A, "    "))
    assert (status, report["reason"]) == (1, "InvalidManifest")


def test_people_get_a_table_from_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(B.encode())))
    assert run("-") == 0
    output = capsys.readouterr().out
    assert "2099-01-01  CN=[bold]b" in output
    assert parse_bundle(B).fingerprint in output


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        run(str(tmp_path / "absent"))


def test_a_root_that_expires_in_25_days_is_usable_with_a_warning(check, tmp_path, capsys):
    expiry = datetime.now(UTC) + timedelta(days=25)
    status, report = check(
        pem("Corp Root", not_after=expiry) + pem("Later", not_after=expiry + timedelta(days=6))
    )
    (warning,) = report["warnings"]
    assert (status, report["valid"]) == (0, True)
    assert warning.startswith('line 1: certificate "CN=Corp Root" (')
    assert warning.endswith(f") expires on {expiry.date()}")
    assert run(str(tmp_path / "input")) == 0
    assert f"Warning: {warning}" in capsys.readouterr().out
