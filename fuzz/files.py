"""Files for the parsers that take a path."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


@cache
def _folder():
    return TemporaryDirectory(prefix="hcp-fuzz-")


def file_holding(data, name="input"):
    path = Path(_folder().name, name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return str(path)
