"""What the ledger needs to know of one pool."""

from datetime import datetime

from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.pacing.ledger import Standing
from hcp_controller.nodepool.pacing.policy import Policy
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import State, read_state


def stored_standing(raw: Obj, policy: Policy) -> Standing:
    """From the state alone. It errs towards holding a slot, until a pass knows better."""
    state = read_state(raw)
    rolling = isinstance(state, State) and state.rollout is not None and state.rollout.shared
    return Standing(policy.wave, unfinished=rolling, has_slot=rolling)


def standing_of(snapshot: Snapshot, progress: Progress, now: datetime) -> Standing:
    policy, rollout = snapshot.policy, progress.state.rollout if progress.state else None
    workload = snapshot.owned.workload
    has_machines = bool(dig(workload, "spec", "replicas") or dig(workload, "status", "replicas"))
    if rollout is None or not has_machines:
        shared = carrying = False
    else:
        # A user's edit takes no slot. If it carries a new CA along, later waves still wait for the outcome.
        shared, carrying = rollout.shared, any(reason in BUNDLES for reason in rollout.reasons)
    waiting = progress.wait is not None and bool(progress.changed) and not progress.own
    return Standing(
        wave=policy.wave,
        unfinished=shared or carrying or waiting,
        # A pause stops the machines. A hold does not, so a rollout under way keeps its slot.
        has_slot=shared and not snapshot.pool.spec.is_paused(now),
        stuck=has_machines and snapshot.settings.pacing.is_stuck(rollout, now),
        waits_for=progress.wait.reason if progress.wait else "",
    )
