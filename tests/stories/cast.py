"""The clusters, pools and certificates that stories are told about. A certificate goes by a letter."""

import hashlib
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hcp_controller.sandbox.objects import ClusterBuilder

NAMESPACE = "clusters"
BEGINNING = datetime(2026, 1, 1, tzinfo=UTC)


class Pool(NamedTuple):
    cluster: str
    upgrade_type: str


POOLS = {
    "a": Pool("one", "Replace"),
    "b": Pool("one", "InPlace"),
    "c": Pool("two", "Replace"),
    "d": Pool("two", "InPlace"),
    "e": Pool("one", "Replace"),
}
# At first each ConfigMap is named for its role, and holds the first of that role's certificates.
ROLES = {"one": ("trust", "proxy"), "two": ("proxy",)}
LETTERS = {"trust": "ABCD", "proxy": "PQRS"}


def builder(cluster):
    return ClusterBuilder(NAMESPACE, cluster)


@cache
def pem(letter):
    """The same bytes in every run, and so the same hashes: Ed25519 signs without chance."""
    key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(letter.encode()).digest())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"CA {letter}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), ord(letter))
        .not_valid_before(BEGINNING.replace(year=2020))
        .not_valid_after(BEGINNING.replace(year=2099))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, None)
    )
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
