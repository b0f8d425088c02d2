"""What a pool waits for. Messages hold no counts and no elapsed time, so waiting writes nothing."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from hcp_controller.api.names import OURS
from hcp_controller.fleet.api.window import Window
from hcp_controller.kube.objects import format_time

HOLD = OURS + "hold"
DEFAULT_WAVE = 100

WAITING_FOR_WAVE = "WaitingForWave"
WAITING_FOR_SLOT = "WaitingForSlot"
INVALID_ANNOTATION = "InvalidAnnotation"


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    message: str
    until: datetime | None = None


PAUSED = Wait("ReconciliationPaused", "spec.pausedUntil is set")


@dataclass(frozen=True, slots=True)
class Turn:
    """The scheduler's answer to a pool with a shared change."""

    # Under the flags and annotations. The pool's own restraints come before these.
    earlier_wave_open: bool = False
    stopped_by: str = ""  # which pool of an earlier wave will not finish by itself, and why
    slot_free: bool = True
    # In a FleetRollout the scheduler has weighed everything, and `wait` is the whole answer.
    is_final: bool = False
    wait: Wait | None = None
    is_provisional: bool = False  # all that it waits for is that some canaries be looked at

    @property
    def waits(self) -> bool:
        return self.wait is not None or self.earlier_wave_open or not self.slot_free


@dataclass(frozen=True, slots=True)
class Restraints:
    """What a pool's annotations, or its HostedCluster's, say."""

    hold: bool = False
    wave: int = DEFAULT_WAVE
    window: Window | None = None
    # Whoever mistyped an annotation meant to restrain the pool, so a mistake holds it.
    mistake: str = ""


def restraint(
    restraints: Restraints, changed: datetime | None, quiet: timedelta, now: datetime
) -> Wait | None:
    """What one pool waits for, whatever the others do. `changed` begins its quiet period."""
    if restraints.mistake:
        return Wait(INVALID_ANNOTATION, f"held for a mistake in an annotation: {restraints.mistake}")
    if restraints.hold:
        return Wait("Held", f"held by the annotation {HOLD}")
    if changed and now < (calm := changed + quiet):
        return Wait("QuietPeriod", f"waiting for the quiet period to end at {format_time(calm)}", calm)
    return outside(restraints.window, now)


def outside(window: Window | None, now: datetime) -> Wait | None:
    if window and (opening := window.opens_at(now)):
        return Wait("OutsideWindow", f"waiting for the maintenance window at {format_time(opening)}", opening)
    return None
