"""Where the checkout is, and the recordings of stock HyperShift that may lie beside it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HYPERSHIFT = Path(os.environ.get("HYPERSHIFT_DIR") or ROOT.parent / "shared" / "hypershift")
REAL_CRDS = sorted((HYPERSHIFT / "crds").glob("*.yaml"))

needs_recordings = pytest.mark.skipif(
    not (HYPERSHIFT / "releases").is_dir(), reason="no recordings in ../shared/hypershift or HYPERSHIFT_DIR"
)
