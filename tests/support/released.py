"""The last release, for tests that run it in a child process."""

import os

import pytest

from benchmarks.released import RELEASE, NoRelease, pythonpath_of, unpack_release


def released_tree():
    """Return the release's checkout, which is shared and must not be changed.

    If the history lacks the release, skip the test, or fail under REQUIRE_PROGRAMS=1.
    """
    try:
        return unpack_release()
    except NoRelease as error:
        reason = str(error)
    if os.environ.get("REQUIRE_PROGRAMS") == "1":
        pytest.fail(f"commit {RELEASE} is required, but {reason}", pytrace=False)
    pytest.skip(f"needs commit {RELEASE}, but {reason}")


def released_pythonpath():
    """Return the PYTHONPATH with which a child process imports the release instead of this checkout."""
    return pythonpath_of(released_tree())
