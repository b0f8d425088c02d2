"""Why a trust bundle cannot be used, in a form that is safe to put in a condition, an Event or a log."""

from enum import StrEnum


class Reason(StrEnum):
    """Condition reasons. Alerts match on these, so a value never changes."""

    CONFIG_MAP_NOT_FOUND = "ConfigMapNotFound"
    KEY_NOT_FOUND = "KeyNotFound"
    BINARY_DATA = "KeyInBinaryData"
    NOT_UTF8 = "NotUTF8"
    TOO_LARGE = "BundleTooLarge"
    EMPTY = "BundleEmpty"
    NO_CERTIFICATES = "NoCertificates"
    BASE64_ENCODED = "Base64Encoded"
    PRIVATE_KEY = "PrivateKeyFound"
    UNSUPPORTED_BLOCK = "UnsupportedBlock"
    MALFORMED_PEM = "MalformedPEM"
    CORRUPT_CERTIFICATE = "CorruptCertificate"


class BundleError(Exception):
    """Names the line and the fix. Never the content: it may be a private key pasted by mistake."""

    def __init__(self, reason: str, message: str, line: int | None = None) -> None:
        super().__init__(reason, message, line)
        self.reason = str(reason)
        self.message = message
        self.line = line

    def __str__(self) -> str:
        return self.message

    @classmethod
    def at(cls, line: int, reason: Reason, problem: str) -> "BundleError":
        return cls(reason, f"line {line}: {problem}", line)

    def within(self, place: str) -> "BundleError":
        """The same error, located. It has no traceback, so keeping it does not keep the bundle's text."""
        return BundleError(self.reason, f"{place}: {self.message}", self.line)
