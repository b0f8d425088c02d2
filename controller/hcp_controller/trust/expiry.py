"""Which certificates of a bundle have expired or soon will, and what could take their place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from hcp_controller.trust.certificate import Certificate

NOTICE = timedelta(days=30)  # a guess at how long a fleet needs to rotate a CA
# What tells the generations of one CA apart: "2016", "G2", "R3", "v2".
_GENERATION = re.compile(r"[\W_]*(?:\b[a-z])?\d+")


@dataclass(frozen=True, slots=True)
class Expiry:
    certificate: Certificate
    is_past: bool
    successor: Certificate | None  # outlasts the notice, and has the same subject but for its numbers
    has_newer: bool  # some certificate that outlasts the notice was issued no earlier

    @property
    def when(self) -> str:
        """Holds no elapsed time, which would churn."""
        return f"{'expired' if self.is_past else 'expires'} on {self.certificate.not_after.date()}"

    def __str__(self) -> str:
        return f"certificate {self.certificate.name} {self.when}"


def expiries(certificates: Sequence[Certificate], now: datetime) -> list[Expiry]:
    """Those that are past or within the notice, the earliest first."""
    horizon = now + NOTICE
    due = sorted((each for each in certificates if each.not_after <= horizon), key=lambda c: c.not_after)
    if not due:
        return []
    lasting = [each for each in certificates if each.not_after > horizon]
    families = {_family(each): each for each in lasting}
    newest = max((each.not_before for each in lasting), default=None)
    return [
        Expiry(
            each,
            is_past=each.not_after < now,
            successor=families.get(_family(each)),
            has_newer=newest is not None and newest >= each.not_before,
        )
        for each in due
    ]


@lru_cache(maxsize=1024)  # each pass over a pool asks again
def _family(certificate: Certificate) -> str:
    if "=" not in certificate.subject:  # empty or unreadable
        return certificate.fingerprint
    return _GENERATION.sub("", certificate.subject.lower())
