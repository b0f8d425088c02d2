"""Reads the files named on a command line, so that every command treats them alike."""

import codecs
import sys
from pathlib import Path

from hcp_controller.cli.errors import UsageError
from hcp_controller.kube.documents import MAX_CHARACTERS

# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
)


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_input(path: str) -> bytes:
    """The bytes of a file, or of standard input for `-`."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_CHARACTERS + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"cannot read {display_name(path)}: {error.strerror}") from error
    if len(data) > MAX_CHARACTERS:
        raise UsageError(f"{display_name(path)} is larger than {MAX_CHARACTERS >> 20} MiB; split it")
    return data


def decode_text(data: bytes) -> str:
    """A manifest's text. Like kubectl, accept the UTF-16 that PowerShell's `>` writes."""
    encoding = next((name for marks, name in _MARKS if data.startswith(marks)), "UTF-8")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise UsageError(f"line {line} is not valid {encoding}; save the file as UTF-8") from None
