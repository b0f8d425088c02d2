"""Where the checkout is, and the recordings of stock HyperShift that may lie beside it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HYPERSHIFT = ROOT.parent / "shared" / "hypershift"
REAL_CRDS = sorted((HYPERSHIFT / "crds").glob("*.yaml"))

needs_recordings = pytest.mark.skipif(not HYPERSHIFT.is_dir(), reason="../shared/hypershift is absent")
