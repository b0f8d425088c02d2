"""The small languages of flags, fields and annotations."""

from datetime import UTC, datetime, timedelta

from fuzz.targets import of_text
from hcp_controller.controlplane.components.requests import thousandths
from hcp_controller.fleet.api.window import Window
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.objects import format_time, parse_time
from hcp_controller.kube.selector import Selector


@of_text("a=b,example.com/c!=d,e in (f, g),!h,i notin (j),k")
def selector(text):
    try:
        parsed = Selector.parse(text)
    except ValueError:
        return
    again = Selector.parse(str(parsed))  # as a command reads it from the Lease
    for labels in ({}, {"a": "b"}, {"a": "", "e": "f", "k": "j"}):
        assert again.matches(labels) == parsed.matches(labels)


@of_text("1h30m", "500ms", ".5s", "1000h59m59.5s", "1us")
def duration(text):
    try:
        parsed = parse_duration(text)
    except ValueError:
        return
    assert abs(parse_duration(format_duration(parsed)) - parsed) <= timedelta(milliseconds=1)


@of_text("0 22 * * MON-FRI 4h Europe/Berlin", "CRON_TZ=UTC */5 1-4 L 2,3 6#2", "0 0 LW * 5L")
def window(text):
    try:
        parsed = Window.parse(text)
    except ValueError:
        return
    now = datetime(2026, 10, 25, 0, 30, tzinfo=UTC)
    assert (parsed.opens_at(now) or now) >= now


@of_text("2030-01-01T10:00:00Z", "1030-12-31T23:59:59.5-01:00", "1.5Gi", "100m", "1e-3")
def time_or_quantity(text):
    if moment := parse_time(text):
        assert parse_time(format_time(moment)) == moment.replace(microsecond=0)
    if (amount := thousandths(text)) is not None and amount < 10**20:
        assert thousandths(f"{amount}m") == amount
