"""Certificates made to order. The same arguments always give the same bytes."""

import base64
import hashlib
import textwrap
from datetime import UTC, datetime

from asn1crypto import x509 as asn1
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding


def der(
    name, *, not_before=datetime(2000, 1, 1, tzinfo=UTC), not_after=datetime(2099, 1, 1, tzinfo=UTC), serial=1
):
    key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), max(serial, 1), not_before, not_after
    )
    encoded = builder.sign(key, None).public_bytes(Encoding.DER)
    if serial > 0:
        return encoded
    # cryptography will not write such a serial. The signature goes stale, and nothing checks it.
    certificate = asn1.Certificate.load(encoded)
    certificate["tbs_certificate"]["serial_number"] = serial
    return certificate.dump(force=True)


def armour(data, label="CERTIFICATE", width=64):
    body = textwrap.fill(base64.b64encode(data).decode(), width)
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"


def pem(name, **options):
    return armour(der(name, **options))
