"""One problem, in the form that every check gives it."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from hcp_controller.report.base import Report


class Severity(StrEnum):
    """The worst first."""

    CRITICAL = "critical"  # something is down, or cannot go on until somebody acts
    WARNING = "warning"  # a risk, or something of which nothing shows that it is well
    INFO = "info"  # work under way, and waits that end by themselves or were asked for

    def is_at_least(self, other: "Severity") -> bool:
        return _RANKS[self] <= _RANKS[other]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Problem(Report):
    severity: Severity
    code: str  # stays the same between releases, such as MachineFailed
    namespace: str = ""  # the HostedCluster's; empty for what concerns the whole fleet
    cluster: str = ""
    pool: str = ""  # empty for what concerns the whole cluster
    message: str  # what is seen, in one line
    causes: list[str] = []  # each is the cause of the one before, starting from the message
    remedy: str  # what to do, with a command where there is one
    since: datetime | None = None  # in place of a duration in the message, which would never stop changing
    impact: str = ""  # what else it holds up

    @property
    def line(self) -> str:
        """What is seen, and its root cause."""
        return " → ".join((self.message, *self.causes[-1:]))


def worst_first(problems: Iterable[Problem]) -> list[Problem]:
    """The problems of one object keep the order in which they were found."""
    return sorted(problems, key=lambda each: (_RANKS[each.severity], each.namespace, each.cluster, each.pool))
