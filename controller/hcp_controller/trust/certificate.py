"""The few facts we keep about one certificate.

Parsing is asn1crypto's, and checks structure only. `cryptography` enforces more of RFC 5280 with each
release, so upgrading it could turn a bundle that nodes have trusted for years into a bad one.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

from asn1crypto import parser, x509  # type: ignore[import-untyped, unused-ignore]

from hcp_controller.trust.errors import BundleError, Reason

# Real certificates nest about six deep and have subjects of a few hundred bytes.
_MAX_NESTING = 16
_MAX_SUBJECT_BYTES = 4096
# Bounds the parser's work. The largest post-quantum signatures take about 50 KiB.
_MAX_DER_BYTES = 128 * 1024
# Of a subject's characters, so that several fit in an Event.
_MAX_SHOWN = 100
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_SHORT_NAMES = {
    "common_name": "CN",
    "country_name": "C",
    "domain_component": "DC",
    "locality_name": "L",
    "organization_name": "O",
    "organizational_unit_name": "OU",
    "state_or_province_name": "ST",
}
# asn1crypto parses lazily, and reports bad input with whichever built-in error it runs into.
_PARSE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True, slots=True)
class Certificate:
    fingerprint: str  # SHA-256 of the DER bytes, in hex
    subject: str  # may hold a hostname: never for logs
    not_after: datetime
    line: int  # of its first BEGIN line
    positive_serial: bool = True
    not_before: datetime = _LONG_AGO

    @property
    def short_fingerprint(self) -> str:
        return self.fingerprint[:16]

    @property
    def name(self) -> str:
        return certificate_name(self.short_fingerprint, self.subject)


def certificate_name(fingerprint: str, subject: str) -> str:
    """For people. A renewed CA often keeps its subject, so the fingerprint goes with it."""
    return f"{quoted(subject)} ({fingerprint})" if subject else fingerprint


def quoted(subject: str) -> str:
    """A long one loses its start, as the common name comes last."""
    return f'"{subject}"' if len(subject) <= _MAX_SHOWN else f'"...{subject[-_MAX_SHOWN:]}"'


def read_certificate(der: bytes, line: int) -> Certificate:
    """Raise BundleError unless `der` is exactly one X.509 certificate."""
    if len(der) > _MAX_DER_BYTES:
        problem = f"the block holds over {_MAX_DER_BYTES // 1024} KiB, too much for a certificate; remove it"
        raise BundleError.at(line, Reason.TOO_LARGE, problem)
    try:
        return _describe(der, line)
    except _PARSE_ERRORS:
        pass  # Not chained: the parser's message can quote the bytes.
    raise BundleError.at(
        line,
        Reason.CORRUPT_CERTIFICATE,
        "the block is not exactly one X.509 certificate (part is missing, changed or left over); "
        "copy it again from its source",
    )


def _describe(der: bytes, line: int) -> Certificate:
    certificate = x509.Certificate.load(der, strict=True)
    _check_framing(der, _MAX_NESTING)
    if len(certificate) != len(("tbs_certificate", "signature_algorithm", "signature_value")):
        raise ValueError("extra fields")
    body = certificate["tbs_certificate"]
    return Certificate(
        fingerprint=hashlib.sha256(der).hexdigest(),
        subject=_subject(body["subject"]),
        not_after=_time(body["validity"]["not_after"]),
        line=line,
        positive_serial=body["serial_number"].native > 0,
        not_before=_time(body["validity"]["not_before"]),
    )


def _check_framing(data: bytes, depth: int) -> None:
    """Check that nested lengths add up, also in the parts that we never read."""
    if depth == 0:
        raise ValueError("nested too deeply")
    while data:
        _, constructed, _, header, contents, trailer = parser.parse(data)
        if trailer:
            raise ValueError("not DER")
        if constructed:
            _check_framing(contents, depth - 1)
        data = data[len(header) + len(contents) :]


def _time(value: x509.Time) -> datetime:
    moment = value.native
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        raise ValueError("not an absolute time")
    return moment.astimezone(UTC)


def _subject(name: x509.Name) -> str:
    """For display only, so an oddly encoded name does not spoil its certificate."""
    if len(name.dump()) > _MAX_SUBJECT_BYTES:
        return "(very long subject)"
    try:
        text = ", ".join(
            f"{_SHORT_NAMES.get(part['type'].native, part['type'].native)}={part['value'].native}"
            for group in name.chosen
            for part in group
        )
    except _PARSE_ERRORS:
        return "(unreadable subject)"
    return "".join(character if character.isprintable() else "?" for character in text)
