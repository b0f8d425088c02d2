"""What a check of a pool finds, before it is known how the pool stands otherwise."""

from dataclasses import dataclass
from datetime import datetime

from hcp_controller.fleet.logins import without_logins
from hcp_controller.kube.objects import Obj
from hcp_controller.report.problems.base import Severity

WAIT = "Wait."  # the remedy for what ends by itself

_LONGEST_QUOTE = 400


@dataclass(frozen=True, slots=True)
class Cause:
    severity: Severity
    code: str
    chain: tuple[str, ...]  # from what is seen down to the root
    remedy: str
    since: datetime | None = None


def quoted(text: str) -> str:
    """What another controller wrote, on one line and without a proxy's password."""
    line = without_logins(" ".join(text.split()))
    return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"


def said(condition: Obj) -> str:
    parts = (condition.get("reason"), condition.get("message"))
    return quoted(": ".join(str(part) for part in parts if part)) or "it gives no reason"
