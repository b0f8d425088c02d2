"""When a fleet's CAs expire, drawn on a scale that gives the next month as much room as the later years."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hcp_controller.report.doctor import Authority, Diagnosis
from hcp_controller.report.page import Markup, headings, joined, short, table, tag
from hcp_controller.report.rollouts_text import plain
from hcp_controller.telemetry.wording import counted
from hcp_controller.trust.expiry import NOTICE

_DAY = timedelta(days=1)
_YEAR = 365  # days
# By days from today. They are equally far apart.
_TICKS = {
    -_YEAR: "a year ago",
    0: "today",
    NOTICE.days: "30 days",
    182: "6 months",
    2 * _YEAR: "2 years",
    10 * _YEAR: "10 years",
}
_STEP = 100 / (len(_TICKS) - 1)
# A copy of the public roots holds over a hundred, some long expired.
_MOST_EXPIRED, _MOST_AHEAD = 5, 12


def expiry_timeline(diagnosis: Diagnosis) -> Markup:
    now, authorities = diagnosis.generated, diagnosis.certificates
    if not authorities:
        return tag("p", "No cluster names a trust bundle that could be read.")
    expired = [each for each in authorities if each.not_after < now]
    ahead = authorities[len(expired) :]
    shown = [*expired[-_MOST_EXPIRED:], *ahead[:_MOST_AHEAD]]
    ticks = (tag("span", label, style=f"left:{_place(days):.0f}%") for days, label in _TICKS.items())
    titles = joined(
        headings("Certificate authority", "Expires", "Time left"), tag("th", tag("div", *ticks, css="ticks"))
    )
    notes = ["The scale is not linear: the nearer a date, the more room it has."]
    if earlier := expired[:-_MOST_EXPIRED]:
        notes.append(f"Not shown: {len(earlier)} that expired earlier.")
    if later := ahead[_MOST_AHEAD:]:
        notes.append(f"Not shown: {len(later)} that last until {_date(later[0].not_after)} or longer.")
    return joined(table(titles, *(_row(each, now) for each in shown)), tag("p", " ".join(notes)))


def _row(authority: Authority, now: datetime) -> Markup:
    left = authority.not_after - now
    tone, words = _standing(left)
    today, end = _place(0), _place(left / _DAY)
    marks = [tag("i", css=f"point {tone}", style=f"left:{end:.2f}%")]
    if end > today:
        marks.append(tag("i", css=f"span {tone}", style=f"left:{today:.2f}%;width:{end - today:.2f}%"))
    first, *others = authority.bundles
    holders = f"in {first} and {counted(len(others), 'more bundle')}" if others else f"in {first}"
    return tag(
        "tr",
        tag("td", plain(authority.subject or authority.fingerprint), tag("small", holders)),
        short(_date(authority.not_after)),
        tag("td", words, css=f"short {tone}"),
        tag("td", tag("div", *marks, css="track"), css="timeline"),
    )


def _standing(left: timedelta) -> tuple[str, str]:
    if left < timedelta(0):
        return "bad", "✕ expired"
    days = round(left / _DAY)
    if left <= NOTICE:
        return "held", f"▲ {counted(days, 'day') if left >= _DAY else 'under a day'}"
    return "good", counted(days, "day") if days < 2 * _YEAR else counted(days // _YEAR, "year")


def _place(days: float) -> float:
    """In percent of the axis. What lies beyond either end is drawn at that end."""
    parts = ((days - start) / (end - start) for start, end in pairwise(_TICKS))
    return _STEP * sum(min(max(part, 0), 1) for part in parts)


def _date(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"
