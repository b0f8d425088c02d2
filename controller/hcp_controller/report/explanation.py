"""The answer of `why`: everything that is wrong with one cluster or pool, each followed to its cause."""

from datetime import datetime

from hcp_controller.kube.objects import Key
from hcp_controller.report.base import Report
from hcp_controller.report.errors import CommandError
from hcp_controller.report.fleet import ClusterStatus, fleet_status
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.causes import WAIT
from hcp_controller.report.selection import select
from hcp_controller.report.summary import Summary
from hcp_controller.runtime.survey import Survey
from hcp_controller.telemetry.wording import some


class Explanation(Report):
    name: str  # such as "pool NAMESPACE/NAME"
    ok: bool  # nothing is critical or a warning
    summary: Summary
    problems: list[Problem]  # the worst first; for a pool, its cluster's too
    remedies: list[str]  # each once, in the same order
    clusters: list[ClusterStatus]


async def explain(survey: Survey, target: Key, now: datetime) -> Explanation:
    name = await _name_of(survey, target)
    status = await fleet_status(survey, target, now)
    serious = [each for each in status.problems if each.severity is not Severity.INFO]
    return Explanation(
        name=name,
        ok=not serious,
        summary=status.summary,
        problems=status.problems,
        remedies=list(dict.fromkeys(each.remedy for each in status.problems if each.remedy != WAIT)),
        clusters=status.clusters,
    )


async def _name_of(survey: Survey, target: Key) -> str:
    selection = await select(survey, target)
    found = sorted(selection.pools or {*selection.clusters, *selection.leaving})
    if len({key.namespace for key in found}) > 1:
        raise CommandError(f"several namespaces have a {target.name}; name one of them: {some(found)}")
    if len(found) > 1:
        return f"the {len(found)} clusters that use {found[0].namespace}/{target.name}"
    return f"{'pool' if selection.pools else 'cluster'} {found[0]}"
