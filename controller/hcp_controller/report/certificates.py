"""A certificate, as reports show it."""

from collections.abc import Iterable
from datetime import datetime

from hcp_controller.report.base import Report
from hcp_controller.trust.certificate import Certificate


class CertificateInfo(Report):
    subject: str
    fingerprint: str  # SHA-256, in hex; other fields and messages give its first 16 digits
    not_after: datetime


def certificate_infos(certificates: Iterable[Certificate]) -> list[CertificateInfo]:
    """The first to expire comes first."""
    return [
        CertificateInfo(subject=each.subject, fingerprint=each.fingerprint, not_after=each.not_after)
        for each in sorted(certificates, key=lambda each: (each.not_after, each.fingerprint))
    ]
