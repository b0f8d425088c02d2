"""Layouts that nodes may misread are warned of and can be mended. Those that they read are left alone."""

import json
import re
import ssl
import textwrap

import pytest
import yaml
from asn1crypto import x509

from hcp_controller.report.errors import UsageError
from hcp_controller.trust.bundle import BundleError, parse_bundle
from hcp_controller.trust.pem import tidy
from tests.trust.certificates import armour, der, pem
from tests.trust.test_check_bundle import config_map, run
from tests.trust.test_fingerprint import COSMETIC, NOW

A, B = pem("a"), pem("b")
LAST = A.count("\n")
MISREAD = {
    "glued": (A.rstrip() + B, LAST, "no newline follows END"),
    "glued to a comment": (A.rstrip() + "# next\n" + B, LAST, "no newline follows END"),
    "bom first": ("\ufeff" + A + B, 1, "byte-order mark"),
    "bom between": (A + "\ufeff" + B, LAST + 1, "byte-order mark"),
    "indented": (textwrap.indent(A + B, "  "), 1, "BEGIN line is indented"),
    "end indented": (A.replace("-----END", " -----END") + B, LAST, "END line is indented"),
    "cr": ((A + B).replace("\n", "\r"), 1, "carriage return"),
    "cr cr lf": ((A + B).replace("\n", "\r\r\n"), 1, "carriage return"),
    "double spaced": ((A + B).replace("\n", "\n\n"), 2, "blank line"),
}
FLAWED_EDITS = {"cr", "boms", "indented", "double spaced", "glued", "glued with a bom", "glued to a comment"}
HARMLESS = {name: text for name, text in COSMETIC.items() if name not in FLAWED_EDITS} | {
    "bom before a comment": "\ufeff# ours\n" + A + B,
    "indented base64": re.sub(r"(?m)^(?=[^-\n])", "  ", A + B),
}


@pytest.fixture
def read_by_openssl(tmp_path):
    def read(text):
        (path := tmp_path / "bundle.pem").write_bytes(text.encode())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(path)
        return context.cert_store_stats()["x509"]

    return read


@pytest.mark.parametrize("case", MISREAD)
def test_a_flaw_keeps_the_fingerprint_is_named_by_line_and_can_be_mended(case, read_by_openssl):
    text, line, saying = MISREAD[case]
    bundle, mended = parse_bundle(text), parse_bundle(tidy(text))
    assert bundle.fingerprint == mended.fingerprint == parse_bundle(A + B).fingerprint
    assert re.match(f"line {line}: .*{saying}", bundle.warnings(NOW)[0])
    assert bundle.is_misreadable and not mended.is_misreadable
    assert read_by_openssl(tidy(text)) == 2


@pytest.mark.parametrize("case", HARMLESS)
def test_what_nodes_read_is_no_flaw(case, read_by_openssl):
    assert not parse_bundle(HARMLESS[case]).is_misreadable
    assert read_by_openssl(HARMLESS[case]) == 2


@pytest.mark.parametrize(
    ("first", "second", "flawed"),
    [
        (A, B, False),
        (A.rstrip(), B, True),
        (A.rstrip(), "# next\n" + B, True),
        (A.rstrip(), "\n" + B, False),
        (A + "# end", B, True),
        (A + "  ", B, True),
        (A + "# end", "# next\n" + B, False),
        (A, B.rstrip(), False),
    ],
)
def test_two_bundles_are_judged_as_they_are_joined(first, second, flawed):
    assert parse_bundle(first).followed_by(parse_bundle(second)).is_misreadable is flawed


@pytest.fixture
def command(tmp_path, capsys):
    def command(text, *flags):
        (path := tmp_path / "input").write_bytes(text.encode())
        return run(str(path), *flags), capsys.readouterr().out

    return command


def test_fix_prints_clean_pem_with_the_notes(command):
    text = f"\ufeff# ours\n{A.rstrip()}# theirs\n{textwrap.indent(B, '  ')}"
    clean = f"# ours\n{A}# theirs\n{B}"
    assert command(text, "--fix") == command(yaml.safe_dump(config_map(text)), "--fix") == (0, clean)
    assert "--fix prints it clean" in command(text)[1]
    assert command(A[:100], "--fix") == (1, "")
    with pytest.raises(UsageError, match="takes one bundle"):
        command(yaml.safe_dump_all([config_map(A), config_map(B, "other")]), "--fix")


def test_the_command_joins_the_bundles_of_a_cluster_in_its_input(command):
    spec = {"additionalTrustBundle": {"name": "x"}, "configuration": {"proxy": {"trustedCA": {"name": "y"}}}}
    cluster = {"kind": "HostedCluster", "metadata": {"namespace": "clusters"}, "spec": spec}
    text = yaml.safe_dump_all([config_map(A.rstrip(), "x"), config_map(B.rstrip(), "y"), cluster])
    report = json.loads(command(text, "-o", "json")[1])
    assert [each["misreadable"] for each in report["bundles"]] == [True, False]
    assert report["warnings"][0].startswith(f"clusters/x: line {LAST}: the last newline is missing")


def marked(**marks):
    return armour(der("b") + x509.CertificateAux(marks).dump(), "TRUSTED CERTIFICATE")


@pytest.mark.parametrize(
    "marks",
    [{"reject": ["server_auth"]}, {"reject": ["any_extended_key_usage"]}, {"trust": ["email_protection"]}],
)
def test_a_distrusted_certificate_is_to_be_removed_and_not_converted(marks):
    trusted = marked(trust=["server_auth"])
    with pytest.raises(BundleError, match="openssl x509"):
        parse_bundle(trusted)
    with pytest.raises(BundleError, match="distrusted for serverAuth; remove it") as caught:
        parse_bundle(trusted + marked(**marks))
    assert caught.value.line == trusted.count("\n") + 1
    assert "openssl" not in str(caught.value)
