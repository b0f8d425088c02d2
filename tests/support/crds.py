"""Which CRDs a test cluster gets."""

import os

from hcp_controller.sandbox.cluster import bundled_crds
from tests.support.paths import HYPERSHIFT, REAL_CRDS, ROOT

ARE_REAL = bool(REAL_CRDS) and os.environ.get("TEST_CRDS") != "own"
CAPI = os.environ.get("TEST_CAPI") or "v1beta1"

# HyperShift's set has no AWSMachine, so ours fills the gap.
_AWS_MACHINES = ROOT / "manifests" / "crds" / "awsmachines.yaml"


def crds_with(capi):
    """All of them, with Cluster API in this version alone."""
    if not ARE_REAL:
        return bundled_crds(capi)
    if capi == "v1beta1":
        return [*REAL_CRDS, _AWS_MACHINES]
    newer = sorted((HYPERSHIFT / capi / "crds").glob("*.yaml")) or set(bundled_crds(capi)) - set(
        bundled_crds()
    )
    others = [path for path in REAL_CRDS if not path.name.startswith("cluster.x-k8s.io")]
    return [*others, *newer, _AWS_MACHINES]
