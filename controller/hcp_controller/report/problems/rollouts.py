"""The fleet rollouts that need a person. Their stored status is the controller's word on them."""

from collections.abc import Collection, Iterator

from hcp_controller.fleet.api.kinds import ROLLOUTS
from hcp_controller.fleet.api.status import Phase
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.fleet.scheduling.waves import WAITING_FOR_APPROVAL
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key, name_of
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.waits import rollout_remedy
from hcp_controller.runtime.survey import Survey

_SEVERITIES = {Phase.HALTED: Severity.CRITICAL, Phase.UNDOING: Severity.WARNING}


def rollout_problems(survey: Survey, pools: Collection[Key] | None) -> Iterator[Problem]:
    """Of the rollouts under way that have one of these pools. None is for all rollouts."""
    for raw in survey.all(ROLLOUTS) if ROLLOUTS in survey.cache.stores else ():
        name, status = name_of(raw), read_status(raw)
        if status is None or status.phase is None or status.phase.is_final:
            continue
        if pools is not None and not any(member.pool in pools for _, member in status.members()):
            continue
        progress = f"{status.pools.done} of {status.pools.total} pools done"
        needs_approval = status.reason == WAITING_FOR_APPROVAL
        yield Problem(
            severity=_SEVERITIES.get(status.phase, Severity.INFO),
            code=WAITING_FOR_APPROVAL if needs_approval else f"FleetRollout{status.phase}",
            message=f"FleetRollout {name} is {status.phase}, {progress}",
            causes=[status.waiting_for] if status.waiting_for else [],
            remedy=rollout_remedy(name, Wait(status.reason, status.waiting_for)),
        )
