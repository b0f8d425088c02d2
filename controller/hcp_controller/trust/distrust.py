"""Finds the TRUSTED CERTIFICATE blocks that OpenSSL does not trust for servers.

Converting one to a plain CERTIFICATE drops its marks, and nodes would then trust it.
"""

import base64
import re

from asn1crypto import x509  # type: ignore[import-untyped, unused-ignore]

from hcp_controller.trust.errors import BundleError, Reason

_BLOCK = re.compile(r"^[ \t]*+-----BEGIN TRUSTED CERTIFICATE-----([A-Za-z0-9+/=\s]*+)", re.MULTILINE)
_FOR_SERVERS = {"1.3.6.1.5.5.7.3.1", "2.5.29.37.0"}  # serverAuth, anyExtendedKeyUsage
_PROBLEM = (
    "found a TRUSTED CERTIFICATE block that is marked as distrusted for serverAuth; remove it, "
    "since nodes would trust a converted copy"
)


def refuse_distrusted(text: str) -> None:
    for block in _BLOCK.finditer(text):
        if _is_distrusted(block[1]):
            raise BundleError.at(text.count("\n", 0, block.start()) + 1, Reason.UNSUPPORTED_BLOCK, _PROBLEM)


def _is_distrusted(encoded: str) -> bool:
    try:
        marks = x509.TrustedCertificate.load(base64.b64decode(encoded))[1]
        trusted, rejected = (
            {purpose.dotted for purpose in marks[field] or ()} for field in ("trust", "reject")
        )
    except (ValueError, TypeError, LookupError):
        return False  # it has no marks
    # A list of what it is trusted for excludes the rest.
    return bool(rejected & _FOR_SERVERS) or bool(trusted and not trusted & _FOR_SERVERS)
