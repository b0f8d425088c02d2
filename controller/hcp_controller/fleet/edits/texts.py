"""Adds certificates to a bundle's text and takes them out, and leaves every other byte as it is."""

import base64
import binascii
import hashlib
import re
from collections.abc import Collection, Iterator

from hcp_controller.fleet.edits.receipts import Receipt
from hcp_controller.trust.pem import armour

_BLOCK = re.compile(
    r"^[ \t\ufeff]*-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]*+)-----END CERTIFICATE-----[ \t]*(?:\r?\n)?",
    re.MULTILINE,
)


def blocks_of(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each certificate, with its short fingerprint. One that is commented out is none."""
    for match in _BLOCK.finditer(text):
        try:
            der = base64.b64decode(match[1])
        except binascii.Error:
            continue
        yield hashlib.sha256(der).hexdigest()[:16], match


def edited(text: str, add: str, remove: Collection[str], receipt: Receipt) -> tuple[str, Receipt]:
    """The new text, and the receipt with what it takes to go back."""
    cut = tuple((match.start(), match[0]) for each, match in blocks_of(text) if each in remove)
    kept = _without(text, remove)
    appended = _to_append(kept, add)
    result = kept + appended
    return result, receipt.model_copy(update={"appended": appended, "cut": cut, "result": _digest(result)})


def restored(text: str, receipt: Receipt) -> str:
    """Byte for byte if nobody has edited it since. Otherwise with their edits kept."""
    if _digest(text) == receipt.result:
        text = text.removesuffix(receipt.appended)
        for start, block in receipt.cut:
            text = text[:start] + block + text[start:]
        return text
    kept = _without(text, {each for each, _ in blocks_of(receipt.appended)})
    return kept + _to_append(kept, "\n".join(block for _, block in receipt.cut))


def _without(text: str, remove: Collection[str]) -> str:
    for each, match in reversed(list(blocks_of(text))):
        if each in remove:
            text = text[: match.start()] + text[match.end() :]
    return text


def _to_append(text: str, pem: str) -> str:
    present = {each for each, _ in blocks_of(text)}
    new = {each: armour(base64.b64decode(match[1])) for each, match in blocks_of(pem) if each not in present}
    ends_line = not text or text.endswith("\n")
    return ("" if ends_line or not new else "\n") + "".join(f"{block}\n" for block in new.values())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
