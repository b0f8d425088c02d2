"""The last release, unpacked from git history, to run in a child process. The tests use it too."""

import io
import os
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from hcp_controller.sandbox.binaries import install_once

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "f46786e"


class NoRelease(Exception):
    """Says why the release cannot be had."""


@cache
def unpack_release() -> Path:
    """Return the release's checkout, which is shared and must not be changed."""
    try:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    except FileNotFoundError:
        raise NoRelease("git is not on the PATH") from None
    if archive.returncode:
        raise NoRelease(f"git cannot find it: {archive.stderr.decode(errors='replace').strip()}")
    tree = Path(tempfile.gettempdir()) / f"hcp-controller-{os.getuid()}-{RELEASE}"

    def unpack() -> None:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(tree, filter="data")

    install_once(tree, unpack)
    return tree


def pythonpath_of(tree: Path) -> str:
    """With it a child process imports that checkout, whichever is installed."""
    return os.pathsep.join([str(tree / "controller"), str(tree / "queue")])
