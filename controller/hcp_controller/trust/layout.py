"""Layouts that we can read, but that Go's PEM reader or OpenSSL, and so a node, does not.

Go skips such a block in silence, and OpenSSL may refuse the whole file. Both read CRLF, any line width,
trailing blanks, indented base64, text between blocks and a missing last newline.
"""

from dataclasses import dataclass
from enum import Enum

BOM = "\ufeff"
BEGIN = "-----BEGIN CERTIFICATE-----"
END = "-----END CERTIFICATE-----"

_READABLE_ENDINGS = ("\n", "\r\n", "")
_BARE_RETURN = "a line ends in a stray carriage return"


@dataclass(frozen=True, slots=True)
class Flaw:
    line: int
    problem: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.problem}, so nodes may misread the bundle"


class Edge(Enum):
    """What a text's first line holds, or what follows its last newline."""

    NOTHING = "nothing"
    BLANKS = "blanks"
    TEXT = "text"
    BOUNDARY = "boundary"

    @classmethod
    def of(cls, line: str) -> "Edge":
        if not line:
            return cls.NOTHING
        if line.isspace():
            return cls.BLANKS
        return cls.BOUNDARY if line.strip(f" \t\r{BOM}") in (BEGIN, END) else cls.TEXT


@dataclass(frozen=True, slots=True)
class Layout:
    flaws: tuple[Flaw, ...] = ()  # at most one for each block
    head: Edge = Edge.BOUNDARY
    tail: Edge = Edge.NOTHING
    last_line: int = 0

    def runs_into(self, following: "Layout") -> bool:
        """Whether a BEGIN or END would share its line, were the other text appended to this one."""
        if self.tail is Edge.BOUNDARY:
            return following.head in (Edge.TEXT, Edge.BOUNDARY)
        return self.tail is not Edge.NOTHING and following.head is Edge.BOUNDARY


def boundary_problem(raw: str, boundary: str, endings: tuple[str, str]) -> str | None:
    """For a BEGIN or END line as it was written. `endings` are those of the line before, and its own."""
    word = "BEGIN" if boundary == BEGIN else "END"
    before, _, after = raw.partition(boundary)
    if endings[0] == "\r" or endings[1] not in _READABLE_ENDINGS:
        return _BARE_RETURN
    if boundary not in raw or BOM in before:
        return f"a byte-order mark is on the {word} line"
    if before:
        return f"the {word} line is indented"
    if after.strip(" \t"):
        return f"no newline follows {word} CERTIFICATE"
    return None


def body_problem(raw: str) -> str | None:
    if not raw.strip():
        return "there is a blank line inside the certificate"
    if BOM in raw or "\f" in raw or "\v" in raw:
        return "there is an invisible character inside the certificate"
    return None
