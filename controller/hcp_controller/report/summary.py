"""The figures of the line with which `status` opens."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hcp_controller.api.scope import Mode
from hcp_controller.kube.objects import Obj
from hcp_controller.report.base import Report
from hcp_controller.report.pool_status import PoolStatus
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.runtime.survey import Survey


class Summary(Report):
    clusters: int = 0
    pools: int = 0
    phases: dict[str, int] = {}  # of the pools
    nodes: int = 0  # how many are wanted
    ready_nodes: int = 0
    unknown_nodes: int = 0  # those of which the management cluster shows nothing
    critical: int = 0
    warnings: int = 0
    modes: list[Mode] = []  # of the live controllers that say so


def summarize(
    survey: Survey, clusters: Iterable[Obj], pools: Sequence[PoolStatus], problems: Sequence[Problem]
) -> Summary:
    controllers = [survey.controller_of(raw) for raw in clusters]
    nodes = [pool.nodes for pool in pools if pool.nodes]
    severities = Counter(problem.severity for problem in problems)
    return Summary(
        clusters=len(controllers),
        pools=len(pools),
        phases=Counter(pool.phase.value for pool in sorted(pools, key=PoolStatus.urgency)),
        nodes=sum(each.wanted for each in nodes),
        ready_nodes=sum(min(each.ready or 0, each.wanted) for each in nodes),
        unknown_nodes=sum(each.wanted for each in nodes if each.ready is None),
        critical=severities[Severity.CRITICAL],
        warnings=severities[Severity.WARNING],
        modes=sorted({each.mode for each in controllers if each and each.mode}),
    )
