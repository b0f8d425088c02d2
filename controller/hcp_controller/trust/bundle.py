"""A trust bundle as a set of certificates, so that only a change of trust changes its fingerprint.

Everything here is pure. The controller and `check-bundle` both call it, and so cannot disagree.
"""

import base64
import codecs
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from hcp_controller.trust import pem
from hcp_controller.trust.certificate import Certificate, read_certificate
from hcp_controller.trust.errors import BundleError, Reason
from hcp_controller.trust.expiry import expiries
from hcp_controller.trust.layout import Flaw, Layout

__all__ = ["KEY", "Bundle", "BundleError", "Certificate", "Reason", "parse_bundle", "read_config_map"]

KEY = "ca-bundle.crt"
# A ConfigMap holds 1 MiB, so this refuses nothing that a cluster can store.
MAX_BYTES = 4 * 1024 * 1024
# Keeps the message short enough for an Event.
_MAX_KEYS_NAMED = 10
_ODD_SERIAL = "has a zero or negative serial number, which some programs refuse"
_CONFIG_MAP_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


@dataclass(frozen=True, slots=True)
class Bundle:
    certificates: tuple[Certificate, ...]  # never empty; unique, sorted by DER
    fingerprint: str
    commented_out: tuple[int, ...] = ()  # lines of certificates that do not count
    layout: Layout = field(default_factory=Layout, compare=False)

    @property
    def is_misreadable(self) -> bool:
        """Whether a node may get other certificates from the text than we do."""
        return bool(self.layout.flaws)

    def followed_by(self, proxy_ca: "Bundle") -> "Bundle":
        """This additional bundle as nodes get it: HyperShift appends the proxy's CA, with nothing between."""
        if not self.layout.runs_into(proxy_ca.layout):
            return self
        flaw = Flaw(
            self.layout.last_line, "the last newline is missing, and HyperShift appends the proxy's CA"
        )
        return replace(self, layout=replace(self.layout, flaws=(*self.layout.flaws, flaw)))

    @property
    def expiry(self) -> datetime:
        """When the first certificate expires."""
        return min(certificate.not_after for certificate in self.certificates)

    def warnings(self, now: datetime, *, in_full: bool = False) -> list[str]:
        """Flaws of layout, then the rest in line order. None holds an elapsed time, which would churn.

        `in_full` adds what expires soon, and the subjects, which must not be logged.
        """
        found = [(line, "a commented-out certificate is not trusted") for line in self.commented_out]
        due = expiries(self.certificates, now)
        problems = [(each.certificate, each.when) for each in due if each.is_past or in_full]
        problems += [(each, _ODD_SERIAL) for each in self.certificates if not each.positive_serial]
        for certificate, problem in problems:
            name = certificate.name if in_full else certificate.short_fingerprint
            found.append((certificate.line, f"certificate {name} {problem}"))
        return [*map(str, self.layout.flaws), *(f"line {line}: {warning}" for line, warning in sorted(found))]


@lru_cache(maxsize=8)  # every control plane holds a copy of the same few bundles
def parse_bundle(text: str | bytes) -> Bundle:
    """Raise BundleError unless every block is a certificate and there is at least one."""
    decoded = _decode(text.encode(errors="surrogatepass") if isinstance(text, str) else text)
    found = pem.scan(decoded)
    if not found.blocks:
        raise _no_certificates(decoded, found)
    by_der: dict[bytes, Certificate] = {}
    for block in found.blocks:
        if block.der not in by_der:
            by_der[block.der] = read_certificate(block.der, block.line)
    ordered = sorted(by_der)
    certificates = tuple(by_der[der] for der in ordered)
    return Bundle(certificates, _fingerprint(ordered), found.commented_out, found.layout)


def read_config_map(obj: Mapping[str, Any] | None, namespace: str, name: str) -> Bundle | BundleError:
    """The verdict on a ConfigMap, or on its absence. A bad bundle is a state to report, so it is returned."""
    place = f"{namespace}/{name}" if namespace else name
    if obj is None:
        problem = f"the ConfigMap does not exist; create it with PEM certificates under the key {KEY}"
        return BundleError(Reason.CONFIG_MAP_NOT_FOUND, problem).within(place)
    data, binary_data = _section(obj, "data"), _section(obj, "binaryData")
    try:
        if KEY in data:
            return parse_bundle(_text(data[KEY]))
        if KEY in binary_data:
            raise _in_binary_data(binary_data[KEY])
    except BundleError as error:
        return error.within(f"{place}, key {KEY}")
    return _no_such_key([*data, *binary_data]).within(place)


def _fingerprint(ordered: Iterable[bytes]) -> str:
    """Clusters store this value: changing its definition would roll every pool.

    DER carries its own length and trailing bytes are refused, so the concatenation is unambiguous.
    """
    return hashlib.sha256(b"".join(ordered)).hexdigest()


def _decode(raw: bytes) -> str:
    if len(raw) > MAX_BYTES:
        problem = (
            f"larger than {MAX_BYTES >> 20} MiB, and a ConfigMap holds 1 MiB; keep only the CAs you need"
        )
        raise BundleError(Reason.TOO_LARGE, problem)
    if raw.startswith((b"\x30\x81", b"\x30\x82", b"\x30\x83", b"\x30\x80")):
        problem = (
            "binary DER, not PEM text in UTF-8; convert it with `openssl x509 -inform DER -in FILE` "
            "(for PKCS#7, `openssl pkcs7 -inform DER -print_certs -in FILE`)"
        )
        raise BundleError.at(1, Reason.NOT_UTF8, problem)
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        problem = "UTF-16, not UTF-8; convert it with `iconv -f UTF-16 -t UTF-8 FILE`"
        raise BundleError.at(1, Reason.NOT_UTF8, problem)
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
    raise BundleError.at(line, Reason.NOT_UTF8, "not UTF-8; save the file as UTF-8, or remove that line")


def _no_certificates(text: str, found: pem.Scan) -> BundleError:
    if not text.replace("\ufeff", "").strip():
        return BundleError(Reason.EMPTY, "the bundle is empty; add at least one PEM certificate")
    if found.commented_out:
        problem = "every certificate is commented out; keep at least one"
        return BundleError.at(found.commented_out[0], Reason.NO_CERTIFICATES, problem)
    problem = "no line is a BEGIN CERTIFICATE line; add at least one PEM certificate"
    return BundleError(Reason.NO_CERTIFICATES, problem)


def _section(obj: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    # A manifest on disk has not been through the API server's validation.
    section = obj.get(name)
    return section if isinstance(section, Mapping) else {}


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise BundleError(Reason.NO_CERTIFICATES, "the value is not text; write the PEM in a `|` block")


def _in_binary_data(value: object) -> BundleError:
    """kubectl silently stores a file that is not UTF-8 here, so look for that cause first."""
    try:
        _decode(base64.b64decode(_text(value)))
    except BundleError as error:
        if error.reason == Reason.NOT_UTF8:
            message = f"{error}, then store it under data instead of binaryData"
            return BundleError(error.reason, message, error.line)
    except ValueError:
        pass  # Not even base64; the advice below still holds.
    problem = "found only under binaryData, which HyperShift does not read; put the PEM text under data"
    return BundleError(Reason.BINARY_DATA, problem)


def _no_such_key(keys: list[str]) -> BundleError:
    if not keys:
        return BundleError(Reason.KEY_NOT_FOUND, f"the ConfigMap has no keys; add PEM certificates as {KEY}")
    # In a mis-indented manifest, content can end up as a key.
    names = [key if _CONFIG_MAP_KEY.fullmatch(key) else "(an invalid key)" for key in sorted(keys)]
    listed = ", ".join(names[:_MAX_KEYS_NAMED])
    if len(names) > _MAX_KEYS_NAMED:
        listed += f" and {len(names) - _MAX_KEYS_NAMED} more"
    problem = f"the ConfigMap has no key {KEY}, only {listed}; put the certificates under {KEY}"
    return BundleError(Reason.KEY_NOT_FOUND, problem)
