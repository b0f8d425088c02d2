"""What a rollout waits for."""

from hcp_controller.nodepool.pacing.pace import Wait
from hcp_controller.nodepool.snapshot import Snapshot

PAUSED = Wait("ReconciliationPaused", "spec.pausedUntil is set")


def waiting_for_copy(snapshot: Snapshot, copy: str) -> Wait:
    namespace = snapshot.pool.control_plane_namespace
    return Wait("WaitingForCopy", f"waiting for the control plane's copy, {copy} in {namespace}, to catch up")
