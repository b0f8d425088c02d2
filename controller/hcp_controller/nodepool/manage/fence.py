"""Keeps a write whose answer was lost from moving a pool after we have thought better of it.

A write that moves a workload is locked to the version that was read, so any later write voids it. But an
undo may find the workload where it should be, and have nothing to write. It then changes this
annotation, before the Secrets and template of the abandoned rollout go.
"""

from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.capi.workload import is_superseded
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.state import State


def new_fence(snapshot: Snapshot, state: State) -> str | None:
    """The rollout's serial number and the hashes that it gives up. None if the workload has them.

    The hashes tell two rollouts apart where a wiped state has lost count.
    """
    workload = snapshot.owned.workload
    if workload is None:
        return None
    serial, *fenced = workload.annotations.get(names.FENCE, "0").split(" ")
    given_up = {
        hash_
        for hash_, token in snapshot.tokens.items()
        if hash_ != state.target.hash and names.MINTED in annotations_of(token) and not is_superseded(token)
    }
    if serial == str(state.serial) and given_up.issubset(fenced):
        return None
    return " ".join((str(state.serial), *sorted(given_up)))
