"""Tells of the writes that are held back: in an Event, a log line and a metric."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import structlog

from hcp_controller.kube.errors import HeldBack
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj
from hcp_controller.telemetry.gauges import Gauge, ObjectGauges

log = structlog.get_logger()

CONTESTED = Gauge(
    "hcp_write_contested",
    "1 for an object that is written only now and then, because the same write keeps being undone.",
    ("kind", "namespace", "name"),
)

# Just after a write, all looks well until the other side has acted.
_CALM_SECONDS = 15.0
_MOST_OBJECTS = 10  # for each reconciled object: a fight over every Machine of a pool is one fight


@dataclass(slots=True)
class _Fight:
    message: str
    over_at: float | None = None  # set once a pass has held nothing back


class FightReports:
    """Those of one reconciler."""

    def __init__(
        self,
        kind: Kind,
        record: Callable[[Event], None],
        gauges: ObjectGauges,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._kind = kind
        self._record = record
        self._gauges = gauges
        self._clock = clock
        self._fights: dict[Key, dict[tuple[str, Key], _Fight]] = {}

    def after_pass(self, key: Key, owner: Obj | None, held: Sequence[HeldBack]) -> float | None:
        """Returns the seconds until the next pass is due, if a fight calls for one."""
        if not held and key not in self._fights:
            return None
        fights, now = self._fights.pop(key, {}), self._clock()
        present = {(error.kind, error.key): error for error in reversed(held)}
        waits = [error.seconds for error in held]
        for target, fight in list(fights.items()):
            if target in present:
                continue
            fight.over_at = fight.over_at or now + _CALM_SECONDS
            if owner is None or fight.over_at <= now:
                del fights[target]
                log.info("a write is no longer undone", kind=target[0], object=target[1].name)
            else:
                waits.append(fight.over_at - now)
        for target, error in present.items():
            known = fights.get(target)
            if known or len(fights) < _MOST_OBJECTS:
                fights[target] = _Fight(str(error))
                if known is None or known.message != str(error):
                    self._tell(owner, error)
        if fights:
            self._fights[key] = fights
        self._gauges.publish((self, key), (CONTESTED.sample(1, kind, *name) for kind, name in fights))
        return min(waits, default=None)

    def _tell(self, owner: Obj | None, error: HeldBack) -> None:
        log.warning(
            "backing off from a write that keeps being undone",
            kind=error.kind,
            object=error.key.name,
            fields=error.fields,
            undone_by=error.culprit,
        )
        if owner:
            self._record(Event(self._kind, owner, "WriteContested", str(error), warning=True))
