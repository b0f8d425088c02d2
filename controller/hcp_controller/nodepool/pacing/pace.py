"""What a rollout for a shared input has to wait for. Messages hold no counts, so waiting writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from hcp_controller.kube.objects import format_time
from hcp_controller.nodepool.pacing.policy import HOLD, Policy
from hcp_controller.nodepool.stored.fingerprint import fingerprint
from hcp_controller.nodepool.stored.state import Pending, Revision, Rollout

WAITING_FOR_WAVE = "WaitingForWave"
WAITING_FOR_SLOT = "WaitingForSlot"
INVALID_ANNOTATION = "InvalidAnnotation"


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    message: str
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Pacing:
    quiet_period: timedelta = timedelta(0)
    limit: int = 0  # 0 is none
    deadline: timedelta = timedelta(hours=2)  # 0 is none

    def due(self, rollout: Rollout | None) -> datetime | None:
        """When a rollout counts as stuck. A pool's first nodes are not ours to hurry."""
        return rollout.since + self.deadline if rollout and rollout.reasons and self.deadline else None

    def is_stuck(self, rollout: Rollout | None, now: datetime) -> bool:
        due = self.due(rollout)
        return due is not None and now >= due


@dataclass(frozen=True, slots=True)
class Turn:
    """Where a pool stands in the fleet."""

    earlier_wave_open: bool = False
    stopped_by: str = ""  # which pool of an earlier wave will not finish by itself, and why
    slot_free: bool = True


def note_change(pending: Pending | None, wanted: Revision, now: datetime) -> Pending:
    """Each further edit starts the quiet period again. A note from a clock that was ahead counts from now."""
    digest = digest_of(wanted.inputs)
    if pending and pending.digest == digest and pending.since <= now:
        return pending
    return Pending(digest=digest, since=now, certificates=wanted.certificates)


def digest_of(inputs: Mapping[str, str]) -> str:
    return fingerprint(dict(inputs))[:8]


def pace(pacing: Pacing, policy: Policy, turn: Turn, pending: Pending | None, now: datetime) -> Wait | None:
    if policy.mistake:
        return Wait(INVALID_ANNOTATION, f"held for a mistake in an annotation: {policy.mistake}")
    if policy.hold:
        return Wait("Held", f"held by the annotation {HOLD}")
    if pending and now < (calm := pending.since + pacing.quiet_period):
        return Wait("QuietPeriod", f"waiting for the quiet period to end at {format_time(calm)}", calm)
    if policy.window and (opening := policy.window.opens_at(now)):
        return Wait("OutsideWindow", f"waiting for the maintenance window at {format_time(opening)}", opening)
    if turn.stopped_by:
        return Wait(WAITING_FOR_WAVE, f"stopped, because {turn.stopped_by}")
    if turn.earlier_wave_open:
        return Wait(WAITING_FOR_WAVE, f"waiting for the waves before wave {policy.wave} to finish")
    if not turn.slot_free:
        return Wait(WAITING_FOR_SLOT, f"waiting for a slot: at most {pacing.limit} pools roll at once")
    return None
