"""One pool's line in `status`."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from hcp_controller.fleet.logins import without_logins
from hcp_controller.kube.objects import is_deleting
from hcp_controller.nodepool.assist.advance import MARKER_REMOVED
from hcp_controller.nodepool.rollout.phase import Phase
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.report.base import Report
from hcp_controller.report.nodes import NodeCounts, count_nodes
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.inputs import RELEASE_UNREADABLE, RISKS
from hcp_controller.report.problems.nodes import NODES_UNKNOWN
from hcp_controller.report.problems.pools import PoolProblems
from hcp_controller.report.problems.trust import LACK_CA, MAY_LACK_CA
from hcp_controller.runtime.survey import NOT_VISIBLE


class Health(StrEnum):
    """Shown in place of `Settled`, which speaks only of rollouts, for a pool that is not known to be well."""

    UNHEALTHY = "Unhealthy"
    DELETING = "Deleting"
    UNKNOWN = "Unknown"


_MOST_URGENT_FIRST: list[Phase | Health] = [
    Phase.STUCK,
    Phase.BLOCKED,
    Health.UNHEALTHY,
    Health.DELETING,
    *Phase,
    Health.UNKNOWN,
]
_IN_PLACE_OF_SETTLED: dict[str, Phase | Health] = {
    MARKER_REMOVED: Phase.BLOCKED,
    RELEASE_UNREADABLE: Phase.WAITING,
    NODES_UNKNOWN: Health.UNKNOWN,
}


class PoolStatus(Report):
    name: str
    phase: Phase | Health
    wave: int | None = None
    waiting_for: str = ""
    reason: str = ""  # the code of what it waits for, or of its worst problem
    severity: Severity | None = None
    since: datetime | None = None
    nodes: NodeCounts | None = None
    blocked_by: list[str] = []  # the first few pools that it waits for, as NAMESPACE/NAME

    def urgency(self) -> int:
        return _MOST_URGENT_FIRST.index(self.phase)


def pool_status(pool: PoolView, problems: Sequence[Problem], checker: PoolProblems) -> PoolStatus:
    snapshot, worst = pool.snapshot, next(iter(problems), None)
    blame = checker.blame(checker.blockers(pool))
    troubles = [each for each in problems if each.code not in RISKS]
    phase = _phase(pool, troubles)
    wait = pool.progress.wait.reason if pool.progress.wait else ""
    code = worst.code if worst else ""
    if phase is pool.position.phase:
        # The position speaks of rollouts, and knows nothing of why nodes do not come.
        of_nodes = next(
            (each.causes for each in troubles if each.code not in (wait, LACK_CA, MAY_LACK_CA)), []
        )
        waits = [pool.position.waiting_for, *of_nodes[-1:], *blame.chain]
    else:
        waits = [troubles[0].message, *troubles[0].causes] if troubles else []
    return PoolStatus(
        name=pool.key.name,
        phase=phase,
        wave=snapshot.policy.wave if isinstance(snapshot, Snapshot) else None,
        waiting_for=" → ".join(without_logins(each) for each in waits if each),
        reason=wait if code in (LACK_CA, MAY_LACK_CA) and wait else code,
        severity=worst.severity if worst else None,
        since=worst.since if worst else None,
        nodes=count_nodes(snapshot) if isinstance(snapshot, Snapshot) else None,
        blocked_by=list(map(str, blame.pools)),
    )


def _phase(pool: PoolView, troubles: Sequence[Problem]) -> Phase | Health:
    phase, first = pool.position.phase, next(iter(troubles), None)
    if first and first.code == NOT_VISIBLE:
        return Health.UNKNOWN
    if is_deleting(pool.raw):
        return Health.DELETING
    if first is None or phase is not Phase.SETTLED:
        return Health.UNKNOWN if pool.is_obscured and phase is Phase.SETTLED else phase
    if first.code in _IN_PLACE_OF_SETTLED:
        return _IN_PLACE_OF_SETTLED[first.code]
    return Phase.PROVISIONING if first.severity is Severity.INFO else Health.UNHEALTHY
