"""The pacing flags, and a pool's turn in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from hcp_controller.fleet import policies
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, WAITING_FOR_WAVE, Restraints, Turn, Wait, restraint
from hcp_controller.nodepool.stored.fingerprint import fingerprint
from hcp_controller.nodepool.stored.state import Pending, Revision, Rollout

ASKING = Wait("WaitingForScheduler", "waiting for its turn")


@dataclass(frozen=True, slots=True)
class Pacing:
    quiet_period: timedelta = timedelta(0)
    limit: int = 0  # 0 is none
    deadline: timedelta = timedelta(hours=2)  # 0 is none

    @property
    def policy(self) -> policies.Policy:
        """For the pools that no RolloutPolicy governs."""
        return policies.Policy.implicit(self.quiet_period, self.limit, self.deadline)

    def due(self, rollout: Rollout | None) -> datetime | None:
        """When a rollout counts as stuck. A pool's first nodes are not ours to hurry."""
        return rollout.since + self.deadline if rollout and rollout.reasons and self.deadline else None

    def is_stuck(self, rollout: Rollout | None, now: datetime) -> bool:
        due = self.due(rollout)
        return due is not None and now >= due


def note_change(pending: Pending | None, wanted: Revision, now: datetime) -> Pending:
    """Each further edit starts the quiet period again. A note from a clock that was ahead counts from now."""
    digest = digest_of(wanted.inputs)
    if pending and pending.digest == digest and pending.since <= now:
        return pending
    return Pending(digest=digest, since=now, certificates=wanted.certificates)


def digest_of(inputs: Mapping[str, str]) -> str:
    return fingerprint(dict(inputs))[:8]


def pace(
    pacing: Pacing, policy: Restraints, turn: Turn, pending: Pending | None, now: datetime
) -> Wait | None:
    if turn.is_final:
        return turn.wait
    if wait := restraint(policy, pending.since if pending else None, pacing.quiet_period, now):
        return wait
    if turn.stopped_by:
        return Wait(WAITING_FOR_WAVE, f"stopped, because {turn.stopped_by}")
    if turn.earlier_wave_open:
        return Wait(WAITING_FOR_WAVE, f"waiting for the waves before wave {policy.wave} to finish")
    if not turn.slot_free:
        return Wait(WAITING_FOR_SLOT, f"waiting for a slot: at most {pacing.limit} pools roll at once")
    return None
