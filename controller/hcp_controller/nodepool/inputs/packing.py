"""The `config` key of a token: machine configs, joined, compressed and in base64.

Stock puts whatever a tenant wrote into its tokens. So nothing here parses more than it needs, or unpacks
without a bound.
"""

import base64
import gzip
import re
import zlib
from collections.abc import Iterable

_LONGEST_TEXT = 8 << 20
_MOST_DOCUMENTS = 20_000
_SEPARATOR = re.compile(r"\n---[ \t\r]*\n")
_LEVEL = 4  # higher levels search so long that some texts take several times longer


def deflate(documents: Iterable[str]) -> str:
    text = "\n---\n".join(sorted(documents))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=_LEVEL, mtime=0)).decode()


def inflate(stored: str, longest: int = _LONGEST_TEXT) -> str:
    """From the value in a Secret's `data`. Empty if it cannot be read, or is too long."""
    unpacker = zlib.decompressobj(wbits=31)
    try:
        data = base64.b64decode(stored)
        compressed = data if data.startswith(b"\x1f\x8b") else base64.b64decode(data)
        text = unpacker.decompress(compressed, longest)
        return text.decode() if unpacker.eof else ""
    except (ValueError, zlib.error):
        return ""


def split(text: str) -> list[str]:
    return [document for document in _SEPARATOR.split(text, _MOST_DOCUMENTS) if document.strip()]
