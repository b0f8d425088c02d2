"""Maintenance windows: `CRON [DURATION] [ZONE]`, such as `0 22 * * MON-FRI 4h Europe/Berlin`."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from hcp_controller.kube.duration import parse_duration

_CRON_FIELDS = 5


@dataclass(frozen=True, slots=True)
class Window:
    cron: str  # when it opens
    length: timedelta
    zone: tzinfo

    @classmethod
    def parse(cls, text: str) -> Self:
        """With no duration the window is every minute that matches, as in `* 1-4 * * SAT`."""
        words = text.split()
        if words and words[0].startswith(("CRON_TZ=", "TZ=")):
            words.append(words.pop(0).partition("=")[2])
        cron, rest = " ".join(words[:_CRON_FIELDS]), words[_CRON_FIELDS:]
        timed = bool(rest) and rest[0][:1].isdigit()
        length = parse_duration(rest.pop(0)) if timed else timedelta(minutes=1)
        if len(words) < _CRON_FIELDS or len(rest) > 1:
            raise ValueError("expected five cron fields, a duration and a time zone, as in 0 22 * * * 4h UTC")
        if length < timedelta(minutes=1):
            raise ValueError("a window must last at least a minute")
        window = cls(cron, min(length, timedelta(days=366)), _zone(rest[0]) if rest else UTC)
        try:
            window._opening_after(datetime(2024, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            raise ValueError(f"not a cron schedule: {str(error).lower()}") from error
        except StopIteration:
            raise ValueError("the cron schedule never comes") from None
        return window

    def opens_at(self, now: datetime) -> datetime | None:
        """When it next opens; None if it is open."""
        opening = self._opening_after(now - self.length)
        return opening if opening > now else None

    def _opening_after(self, moment: datetime) -> datetime:
        openings = (each.astimezone(UTC) for each in CronSim(self.cron, moment.astimezone(self.zone)))
        # In the hour that repeats when the clocks go back, cronsim offers an opening that has passed.
        return next(opening for opening in openings if opening > moment)


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise ValueError(f"{name[:64]!r} is not a time zone such as Europe/Berlin") from error
