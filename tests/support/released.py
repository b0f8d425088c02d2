"""The last release, unpacked from git history, for tests that run it in a child process."""

import io
import os
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from hcp_controller.sandbox.binaries import install_once
from tests.support.paths import ROOT

RELEASE = "f46786e"


def released_tree():
    """Return the release's checkout, which is shared and must not be changed.

    If the history lacks the release, skip the test, or fail under REQUIRE_PROGRAMS=1.
    """
    tree, reason = _unpacked()
    if tree is not None:
        return tree
    if os.environ.get("REQUIRE_PROGRAMS") == "1":
        pytest.fail(f"commit {RELEASE} is required, but {reason}", pytrace=False)
    pytest.skip(f"needs commit {RELEASE}, but {reason}")


def released_pythonpath():
    """Return the PYTHONPATH with which a child process imports the release instead of this checkout."""
    tree = released_tree()
    return os.pathsep.join([str(tree / "controller"), str(tree / "queue")])


@cache
def _unpacked():
    try:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    except FileNotFoundError:
        return None, "git is not on the PATH"
    if archive.returncode:
        return None, f"git cannot find it: {archive.stderr.decode(errors='replace').strip()}"
    tree = Path(tempfile.gettempdir()) / f"hcp-controller-{os.getuid()}-{RELEASE}"

    def unpack():
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(tree, filter="data")

    install_once(tree, unpack)
    return tree, None
