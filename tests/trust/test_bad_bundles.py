import base64
import re
import textwrap

import pytest

from hcp_controller.trust.bundle import KEY, MAX_BYTES, BundleError, parse_bundle, read_config_map
from tests.trust.certificates import armour, der, pem

A, B = pem("a"), pem("b")
B_LINES = B.splitlines(keepends=True)
NEXT = A.count("\n") + 1  # the line after A
SECRET = b"pretend this is key material " * 4
KEY_LABELS = [f"{kind}PRIVATE KEY" for kind in ("", "RSA ", "EC ", "DSA ", "ENCRYPTED ", "OPENSSH ")]


def b64(data):
    return base64.b64encode(data).decode()


# name: (text, reason, line, part of the advice)
BAD = {
    "empty": ("", "BundleEmpty", None, "add at least one"),
    "blank": ("\ufeff \r\n", "BundleEmpty", None, "add at least one"),
    "a path": ("/etc/pki/ca.crt", "NoCertificates", None, "add at least one"),
    "all commented out": (textwrap.indent(A, "# "), "NoCertificates", 2, "commented out"),
    "too large": (A + "#" * MAX_BYTES, "BundleTooLarge", None, "4 MiB"),
    "base64 again": (b64(A.encode()), "Base64Encoded", 1, "base64 -d"),
    "base64 again, with a title": (b64(b"# x\n" + A.encode()), "Base64Encoded", 1, "base64 -d"),
    "base64 again, appended": (A + b64(B.encode()), "Base64Encoded", NEXT, "base64 -d"),
    "base64 again, in a block": (armour(A.encode()), "Base64Encoded", 1, "base64 -d"),
    "latin-1": (A.encode() + b"# caf\xe9\n", "NotUTF8", NEXT, "UTF-8"),
    "lone surrogate": (A + "\ud800", "NotUTF8", NEXT, "UTF-8"),
    "utf-16": (A.encode("utf-16"), "NotUTF8", 1, "iconv"),
    "utf-16 appended": (A.encode() + B.encode("utf-16-le"), "NotUTF8", NEXT, "UTF-16"),
    "raw der": (der("a"), "NotUTF8", 1, "-inform DER"),
    **{label: (A + armour(SECRET, label), "PrivateKeyFound", NEXT, "remove") for label in KEY_LABELS},
    "pgp key": (armour(SECRET, "PGP PRIVATE KEY BLOCK"), "PrivateKeyFound", 1, "remove"),
    "commented key": (
        textwrap.indent(armour(SECRET, "PRIVATE KEY"), "# ") + A,
        "PrivateKeyFound",
        1,
        "remove",
    ),
    "trusted": (A + armour(der("b"), "TRUSTED CERTIFICATE"), "UnsupportedBlock", NEXT, "openssl x509"),
    "pkcs7": (armour(SECRET, "PKCS7"), "UnsupportedBlock", 1, "openssl pkcs7 -print_certs"),
    "mislabelled pkcs7": (
        armour(bytes.fromhex("300b06092a864886f70d010702")),
        "UnsupportedBlock",
        1,
        "openssl pkcs7",
    ),
    "crl": (A + armour(SECRET, "X509 CRL"), "UnsupportedBlock", NEXT, "revocation list"),
    "csr": (armour(SECRET, "CERTIFICATE REQUEST"), "UnsupportedBlock", 1, "signing request"),
    "public key": (armour(SECRET, "PUBLIC KEY"), "UnsupportedBlock", 1, "public key"),
    "unknown label": (armour(SECRET, "pretend"), "UnsupportedBlock", 1, "remove"),
    "no end": (A + "".join(B_LINES[:-1]), "MalformedPEM", NEXT, "cut off"),
    "no end, then more": ("".join(B_LINES[:-1]) + A, "MalformedPEM", 1, "cut off"),
    "no begin": (A + "".join(B_LINES[1:]), "MalformedPEM", NEXT, "BEGIN"),
    "only an end": (A + B_LINES[-1], "MalformedPEM", NEXT, "no BEGIN"),
    "no armour": (A + b64(der("b")), "MalformedPEM", NEXT, "BEGIN"),
    "cut in begin": (A + "-----BEG", "MalformedPEM", NEXT, "cut off"),
    "typographic dashes": (A + B.replace("-----", "\u2014\u2013"), "MalformedPEM", NEXT + 1, "five hyphens"),
    "only begin commented": (A + "#" + B, "MalformedPEM", NEXT + 1, "BEGIN"),
    "headers": (B.replace("\n", "\nComment: pretend\n\n", 1), "MalformedPEM", 2, "headers"),
    "literal newlines": (A + B.replace("\n", "\\n"), "MalformedPEM", NEXT, "line breaks"),
    "folded": (A + B.replace("\n", " "), "MalformedPEM", NEXT, "line breaks"),
    "a line lost": ("".join(B_LINES[:2] + B_LINES[3:]), "CorruptCertificate", 1, "copy it again"),
    "not base64": (B.replace("\n", "\n*", 1), "CorruptCertificate", 2, "not base64"),
    "empty block": (B_LINES[0] + B_LINES[-1], "CorruptCertificate", 1, "copy it again"),
    "trailing bytes": (armour(der("a") + b"\0"), "CorruptCertificate", 1, "left over"),
    "two in one block": (armour(der("a") + der("b")), "CorruptCertificate", 1, "exactly one"),
    "other der": (armour(bytes.fromhex("3003020101")), "CorruptCertificate", 1, "X.509"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_bundle_is_refused_with_its_line_and_fix_but_not_its_content(case):
    text, reason, line, advice = BAD[case]
    with pytest.raises(BundleError) as caught:
        parse_bundle(text)
    error = caught.value
    assert (error.reason, error.line) == (reason, line)
    assert advice in str(error)
    assert not re.search("pretend|[A-Za-z0-9+/]{20}", str(error))
    assert error.__context__ is None


@pytest.mark.parametrize(
    ("obj", "reason", "advice"),
    [
        (None, "ConfigMapNotFound", "create it"),
        ({"data": None}, "KeyNotFound", "has no keys"),
        ({"data": {"ca.crt": A}, "binaryData": {"b.der": ""}}, "KeyNotFound", "only b.der, ca.crt;"),
        ({"data": {f"k{n}": "" for n in range(25)}}, "KeyNotFound", "and 15 more"),
        ({"data": {KEY: ""}}, "BundleEmpty", "empty"),
        ({"data": {KEY: ["a"]}}, "NoCertificates", "not text"),
        ({"data": {KEY: A + B_LINES[0]}}, "MalformedPEM", f"line {NEXT}:"),
        ({"binaryData": {KEY: b64(A.encode())}}, "KeyInBinaryData", "under data"),
        ({"binaryData": {KEY: b64(b"\n# caf\xe9\n" + A.encode())}}, "NotUTF8", "line 2:"),
    ],
)
def test_a_bad_config_map_is_named(obj, reason, advice):
    error = read_config_map(obj, "clusters", "user-ca")
    assert error.reason == reason
    assert str(error).startswith("clusters/user-ca")
    assert advice in str(error)


def test_only_the_bundle_key_counts():
    assert read_config_map({"data": {KEY: A, "other": B}}, "clusters", "user-ca") == parse_bundle(A)
