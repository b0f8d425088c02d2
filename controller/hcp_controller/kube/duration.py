"""Go-style durations, as Kubernetes fields and our flags spell them."""

import re
from datetime import timedelta

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h)")
_WHOLE = re.compile(f"0|(?:{_PART.pattern})+")
_LONGEST = 2**63 / 1e9  # Go counts nanoseconds in 64 bits


def parse_duration(text: str) -> timedelta:
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(text[:100]))
    if len(text) > 100 or not _WHOLE.fullmatch(text) or seconds > _LONGEST:
        raise ValueError(f"{text!r} is not a duration such as 500ms, 30s or 1h30m")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """As Go prints it, so that five minutes is `5m0s`."""
    if timedelta(0) < duration < timedelta(seconds=1):
        return f"{duration.microseconds / 1000:g}ms"
    minutes, rest = divmod(duration, timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    seconds = f"{rest.seconds}.{rest.microseconds:06}".rstrip("0").removesuffix(".")
    return (f"{hours}h" if hours else "") + (f"{minutes}m" if hours or minutes else "") + f"{seconds}s"
