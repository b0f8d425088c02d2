"""Stored state knows a certificate only by its short fingerprint. People know it by its subject."""

import re
from collections import OrderedDict
from collections.abc import Iterable

from hcp_controller.trust.bundle import Bundle, BundleError
from hcp_controller.trust.certificate import certificate_name

_MOST_KEPT = 10_000
_LONGEST = 200
_BARE_FINGERPRINT = re.compile(r"(?<![\w(/-])[0-9a-f]{16}(?![\w/-])")


class Subjects:
    """Those of the bundles that it was shown, so also of a certificate that has since been removed."""

    def __init__(self, bundles: Iterable[Bundle | BundleError | None] = ()) -> None:
        self._known: OrderedDict[str, str] = OrderedDict()  # the longest unseen comes first
        self.learn(bundles)

    def learn(self, bundles: Iterable[Bundle | BundleError | None]) -> None:
        for bundle in bundles:
            for certificate in bundle.certificates if isinstance(bundle, Bundle) else ():
                self.add(certificate.short_fingerprint, certificate.subject)

    def add(self, fingerprint: str, subject: str) -> None:
        if subject:
            self._known[fingerprint] = subject[-_LONGEST:]  # the common name comes last
            self._known.move_to_end(fingerprint)
        if len(self._known) > _MOST_KEPT:
            self._known.popitem(last=False)

    def of(self, fingerprint: str) -> str:
        """Empty if no bundle showed it."""
        return self._known.get(fingerprint, "")

    def name(self, fingerprint: str) -> str:
        return certificate_name(fingerprint, self.of(fingerprint))

    def put_into(self, text: str) -> str:
        """For a text that gives certificates by fingerprint alone."""
        return _BARE_FINGERPRINT.sub(lambda match: self.name(match[0]), text)
