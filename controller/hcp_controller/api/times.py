"""Times in stored text, refused as they are read if they could not be compared or printed later."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

_LAST_CLOCK_YEAR = 9000  # leaves room to add the longest duration, of 292 years


def _in_utc_range(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError("the time has no zone; end it with Z or an offset")
    try:
        moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("in UTC the time is outside the years 1 to 9999") from None
    return moment


def _from_a_clock(moment: datetime) -> datetime:
    if moment.astimezone(UTC).year > _LAST_CLOCK_YEAR:  # as it will be written
        raise ValueError("the time is too far ahead to come from a clock")
    return moment


Instant = Annotated[datetime, AfterValidator(_in_utc_range)]
ClockTime = Annotated[Instant, AfterValidator(_from_a_clock)]
