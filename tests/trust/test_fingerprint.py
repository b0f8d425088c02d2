import hashlib
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hcp_controller.trust.bundle import BundleError, parse_bundle
from tests.trust.certificates import armour, der, pem

A, B, C = pem("a"), pem("b"), pem("c")
NOW = datetime(2030, 1, 1, tzinfo=UTC)
DEBIAN = Path("/etc/ssl/certs/ca-certificates.crt")

COSMETIC = {
    "reordered": B + A,
    "repeated": A + B + A,
    "comments": f"# Główny CA\n{A}\nsubject=CN = b\n----- BEGIN the second -----\n{B}the end",
    "crlf": (A + B).replace("\n", "\r\n"),
    "cr": (A + B).replace("\n", "\r"),
    "boms": f"\ufeff{A}\ufeff{B}",
    "indented": textwrap.indent(A, "    ") + textwrap.indent(B, "\t"),
    "trailing blanks": (A + B).replace("\n", " \n"),
    "double spaced": (A + B).replace("\n", "\n\n"),
    "no last newline": A + B.rstrip(),
    "glued": A.rstrip() + B,
    "glued with a bom": A.rstrip() + "\ufeff" + B,
    "glued to a comment": A.rstrip() + "# next\n" + B,
    "rewrapped": armour(der("a"), width=76) + armour(der("b"), width=9999),
    "comment names begin": "# paste from -----BEGIN CERTIFICATE----- on\n" + A + B,
    "prose names both": "From -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----\n" + A + B,
    "comment names a key": "# never paste -----BEGIN PRIVATE KEY----- here\n" + A + B,
    "commented-out certificate": A + textwrap.indent(C, "# ") + B,
}


def test_the_stored_fingerprint_never_changes():
    """Worked out with openssl and sha256sum. If this fails, an upgrade would roll every pool."""
    bundle = parse_bundle(Path(__file__).with_name("golden.crt").read_bytes())
    assert bundle.fingerprint == "e526552a482fa5fdd687f13d9ac711b634ffa8eb565dfe8e940992a98f113e93"


@pytest.mark.parametrize("edit", COSMETIC)
def test_a_cosmetic_edit_keeps_the_fingerprint(edit):
    assert parse_bundle(COSMETIC[edit]).fingerprint == parse_bundle(A + B).fingerprint


def test_every_other_set_has_another_fingerprint():
    texts = [A, B, A + B, A + C, A + B + C, pem("a", serial=2)]
    assert len({parse_bundle(text).fingerprint for text in texts}) == len(texts)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.integers(0, len(A + B)), st.integers(0, 80), st.text("-#\n M=:\\", max_size=3))
def test_local_damage_never_drops_a_certificate_silently(start, length, inserted):
    text = (A + B)[:start] + inserted + (A + B)[start + length :]
    try:
        bundle = parse_bundle(text)
    except BundleError:
        return
    assert len(bundle.certificates) == 2


def test_any_changed_byte_gives_a_verdict_and_not_a_crash():
    original = der("a")
    for index in range(len(original)):
        for byte in {0x00, 0x30, 0x80, 0xFF} - {original[index]}:
            changed = original[:index] + bytes([byte]) + original[index + 1 :]
            try:
                bundle = parse_bundle(armour(changed))
            except BundleError as error:
                assert error.reason == "CorruptCertificate"
            else:
                assert bundle.fingerprint == hashlib.sha256(changed).hexdigest()


def test_an_expired_certificate_is_accepted_with_a_warning_that_does_not_age():
    expiry = datetime(2020, 2, 3, tzinfo=UTC)
    old = der("old.example.test", not_after=expiry)
    bundle = parse_bundle("\n" + armour(old) + A)
    expected = [f"line 2: certificate {hashlib.sha256(old).hexdigest()[:16]} expired on 2020-02-03"]
    assert bundle.expiry == expiry
    assert bundle.warnings(expiry) == []
    assert bundle.warnings(NOW) == bundle.warnings(NOW.replace(year=2040)) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("serial", [0, -5])
def test_a_serial_that_is_not_positive_is_accepted_with_a_warning(serial):
    [warning] = parse_bundle(pem("a", serial=serial)).warnings(NOW)
    assert "zero or negative serial" in warning


def test_a_commented_out_certificate_is_reported():
    bundle = parse_bundle(textwrap.indent(B, "#") + A)
    assert bundle.warnings(NOW) == ["line 2: a commented-out certificate is not trusted"]


def test_a_subject_cannot_drive_the_terminal():
    assert parse_bundle(pem("a\x1b[2J")).certificates[0].subject == "CN=a?[2J"


@pytest.mark.filterwarnings("error")
@pytest.mark.skipif(not DEBIAN.exists(), reason="needs Debian's ca-certificates")
def test_all_of_debians_bundle_is_read():
    text = DEBIAN.read_text()
    blocks = {"".join(block.split()) for block in text.split("-----BEGIN CERTIFICATE-----")[1:]}
    assert len(parse_bundle(text).certificates) == len(blocks)
