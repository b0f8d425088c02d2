"""Finds the certificate blocks in PEM text.

The usual PEM readers skip whatever they cannot read. Here a skipped block would look like a removed CA and
roll a fleet, so anything that might be a certificate is either read, reported as commented out, or refused.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hcp_controller.trust.distrust import refuse_distrusted
from hcp_controller.trust.errors import BundleError, Reason
from hcp_controller.trust.layout import BEGIN, BOM, END, Edge, Flaw, Layout, body_problem, boundary_problem

_BLANKS = " \t\f\v"
_COMMENT_STARTS = ("#", ";", "//")
_LINE_ENDING = re.compile(r"\r\r\n|\r\n|\r|\n")
_WIDTH = 64
_BOUNDARY = re.compile(r"-----(?:BEGIN|END) ([^-]{1,64})-----")
_DAMAGED_BOUNDARY = re.compile(r"-----(?:BEGIN|END\b|B(?:E(?:GI?)?)?$)")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/= \t]*")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]{40}")
# How a DER SEQUENCE of a certificate's size starts in base64, at the start of a word or after a literal \n.
_DER_START = re.compile(r"(?:(?<![A-Za-z0-9+/])|(?<=\\n))MI[GHI][A-Za-z0-9+/]{45}")
# "-----BEGIN " in base64, at each of the three possible alignments.
_ENCODED_BEGIN = re.compile("LS0tLS1CRUdJTi|0tLS0tQkVHSU4g|tLS0tLUJFR0lOI")
_KEY_START = re.compile(r"BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-*|PuTTY-User-Key-File-")
# Enough to get past the headers of an encrypted key.
_KEY_LOOKAHEAD = 400

_PKCS7 = "a PKCS#7 block, which nodes cannot read; convert it with `openssl pkcs7 -print_certs -in FILE`"
_REQUEST = "a certificate signing request; replace it with the certificate of the CA"
_PUBLIC_KEY = "a public key; replace it with the certificate of the CA"
_OTHER_BLOCKS = {
    "TRUSTED CERTIFICATE": "a TRUSTED CERTIFICATE block, which only some programs read; "
    "convert each one with `openssl x509 -in FILE`",
    "X509 CERTIFICATE": "an old X509 CERTIFICATE block; convert it with `openssl x509 -in FILE`",
    "PKCS7": _PKCS7,
    "PKCS #7 SIGNED DATA": _PKCS7,
    "CMS": _PKCS7,
    "X509 CRL": "a certificate revocation list; remove it",
    "CERTIFICATE REQUEST": _REQUEST,
    "NEW CERTIFICATE REQUEST": _REQUEST,
    "PUBLIC KEY": _PUBLIC_KEY,
    "RSA PUBLIC KEY": _PUBLIC_KEY,
}
_PRIVATE_KEY = "found a private key; remove it, and replace the key, as bundles are not kept secret"
_LOST_LINE_BREAKS = (
    "the certificate's line breaks were lost or written as \\n; put BEGIN and END on lines of their own "
    "(in YAML, use a `|` block)"
)


@dataclass(frozen=True, slots=True)
class Block:
    line: int
    der: bytes


@dataclass(frozen=True, slots=True)
class Scan:
    blocks: tuple[Block, ...]
    commented_out: tuple[int, ...]  # lines where the data of a commented-out block starts
    layout: Layout = field(default_factory=Layout)


def scan(text: str) -> Scan:
    """Raise BundleError for a private key anywhere, or else for the first bad line."""
    return _scan(text, _Scanner())


def tidy(text: str) -> str:
    """The same certificates and notes in the same order, laid out as every program reads them."""
    notes: list[tuple[int, str]] = []
    blocks = _scan(text, _Scanner(notes=notes)).blocks
    parts = sorted([*notes, *((block.line, armour(block.der)) for block in blocks)])
    return "".join(f"{part}\n" for _, part in parts)


def armour(der: bytes) -> str:
    encoded = base64.b64encode(der).decode()
    return "\n".join([BEGIN, *(encoded[at : at + _WIDTH] for at in range(0, len(encoded), _WIDTH)), END])


def _scan(text: str, scanner: "_Scanner") -> Scan:
    # Concatenating files saved on Windows leaves byte-order marks in the middle.
    plain = text.replace(BOM, "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    _refuse_private_keys(plain)
    refuse_distrusted(plain)
    number, previous = 0, ""
    for number, (raw, ending) in enumerate(_lines(text), start=1):
        scanner.feed(number, raw, (previous, ending))
        previous = ending
    if scanner.begin is not None:
        raise _cut_off(scanner.begin)
    head, tail = Edge.of(text.partition("\n")[0]), Edge.of(text.rpartition("\n")[2])
    layout = Layout(tuple(scanner.flaws.values()), head, tail, number)
    return Scan(tuple(scanner.blocks), tuple(scanner.commented_out), layout)


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Each with its ending."""
    start = 0
    for ending in _LINE_ENDING.finditer(text):
        yield text[start : ending.start()], ending[0]
        start = ending.end()
    yield text[start:], ""


def _refuse_private_keys(text: str) -> None:
    """A key leaks even when it is commented out or mangled. A comment may still name the label."""
    for match in _KEY_START.finditer(text):
        following = text[match.end() : match.end() + _KEY_LOOKAHEAD].partition("-----")[0]
        if _BASE64_RUN.search(following):
            raise BundleError.at(text.count("\n", 0, match.start()) + 1, Reason.PRIVATE_KEY, _PRIVATE_KEY)


@dataclass
class _Scanner:
    blocks: list[Block] = field(default_factory=list)
    commented_out: list[int] = field(default_factory=list)
    begin: int | None = None  # the line of the open block's BEGIN; None between blocks
    body: list[str] = field(default_factory=list)
    previous_text: str = ""  # base64 is wrapped, so a tell-tale can span two lines
    flaws: dict[int, Flaw] = field(default_factory=dict)  # by the line of the block's BEGIN
    notes: list[tuple[int, str]] | None = None  # the text between blocks, if it is wanted

    def feed(self, number: int, raw: str, endings: tuple[str, str]) -> None:
        line = raw.replace(BOM, "").strip(_BLANKS)
        if "\0" in line:
            problem = "found binary or UTF-16 data; save every certificate as PEM text in UTF-8"
            raise BundleError.at(number, Reason.NOT_UTF8, problem)
        # `cat` of a file with no last newline glues the next file's first line to an END.
        if self.begin is not None and line.startswith(END):
            self._judge(self.begin, number, boundary_problem(raw, END, endings))
            self._close(self.begin)
            line = line.removeprefix(END).lstrip(_BLANKS)
        if self.begin is not None:
            self._body_line(self.begin, number, line)
            self._judge(self.begin, number, body_problem(raw))
        elif line == BEGIN:
            self.begin = number
            if END not in raw:  # which has been reported
                self._judge(number, number, boundary_problem(raw, BEGIN, endings))
        elif line:
            self._text_line(number, line)

    def _judge(self, begin: int, number: int, problem: str | None) -> None:
        if problem and begin not in self.flaws:
            self.flaws[begin] = Flaw(number, problem)

    def _text_line(self, number: int, line: str) -> None:
        if not line.startswith(_COMMENT_STARTS):
            _refuse_stray_boundary(number, line)
            _refuse_stray_data(number, line, self.previous_text)
            self.previous_text = line
        elif _DER_START.search(line):
            self.commented_out.append(number)
        if self.notes is not None:
            self.notes.append((number, line))

    def _body_line(self, begin: int, number: int, line: str) -> None:
        if _BASE64_LINE.fullmatch(line):
            self.body.append("".join(line.split()))
        elif line.endswith(END):
            raise BundleError.at(number, Reason.MALFORMED_PEM, "put END CERTIFICATE on a line of its own")
        elif "-----" in line:
            raise _cut_off(begin)
        elif not self.body and ":" in line:
            problem = "the block has PEM headers, so nodes would skip it; remove them"
            raise BundleError.at(number, Reason.MALFORMED_PEM, problem)
        else:
            problem = (
                f"not base64, inside the block that begins on line {begin}; copy it again from its source"
            )
            raise BundleError.at(number, Reason.CORRUPT_CERTIFICATE, problem)

    def _close(self, begin: int) -> None:
        encoded = "".join(self.body)
        if not _BASE64.fullmatch(encoded):
            problem = "the block's base64 is cut off or damaged; copy it again from its source"
            raise BundleError.at(begin, Reason.CORRUPT_CERTIFICATE, problem)
        der = base64.b64decode(encoded)
        if der.startswith(b"-----BEGIN"):
            raise _encoded_again(begin)
        # Windows CAs label their PKCS#7 downloads CERTIFICATE. This is the OID of signedData.
        if bytes.fromhex("06092a864886f70d010702") in der[:20]:
            raise BundleError.at(begin, Reason.UNSUPPORTED_BLOCK, f"despite its label this is {_PKCS7}")
        self.blocks.append(Block(begin, der))
        self.begin, self.body = None, []


def _refuse_stray_boundary(number: int, line: str) -> None:
    if line == END:
        problem = (
            "END CERTIFICATE has no BEGIN line; restore the start of the certificate, or remove the rest"
        )
        raise BundleError.at(number, Reason.MALFORMED_PEM, problem)
    match = _BOUNDARY.match(line)
    if match and "PRIVATE KEY" in match[1]:
        raise BundleError.at(number, Reason.PRIVATE_KEY, _PRIVATE_KEY)
    if match and match[1] != "CERTIFICATE":
        # An unknown label is content, and is not repeated.
        found = _OTHER_BLOCKS.get(match[1], "a PEM block that is not a CERTIFICATE; remove it")
        raise BundleError.at(number, Reason.UNSUPPORTED_BLOCK, f"found {found}")
    if BEGIN in line and _DER_START.search(line):
        raise BundleError.at(number, Reason.MALFORMED_PEM, _LOST_LINE_BREAKS)
    if _DAMAGED_BOUNDARY.match(line):
        problem = (
            "a BEGIN or END line is cut off or has text after it; copy the certificate again from its source"
        )
        raise BundleError.at(number, Reason.MALFORMED_PEM, problem)


def _refuse_stray_data(number: int, line: str, previous: str) -> None:
    if _ENCODED_BEGIN.search(previous[-13:] + line):
        raise _encoded_again(number)
    if _DER_START.search(line):
        problem = (
            "certificate data outside a block; put an exact BEGIN CERTIFICATE line, with five hyphens on "
            "each side and nothing else, before it"
        )
        raise BundleError.at(number, Reason.MALFORMED_PEM, problem)


def _cut_off(begin: int) -> BundleError:
    problem = "the certificate is cut off: it has no END CERTIFICATE line; copy it again from its source"
    return BundleError.at(begin, Reason.MALFORMED_PEM, problem)


def _encoded_again(line: int) -> BundleError:
    problem = "the PEM text is base64-encoded again, as for a Secret; decode it once with `base64 -d`"
    return BundleError.at(line, Reason.BASE64_ENCODED, problem)
