"""What a plan rests on: whose settings, whether a controller runs, and what the user may not read."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from hcp_controller.api.sources import HOSTED_CLUSTERS, SECRETS
from hcp_controller.nodepool.inputs.copies import PullSecret
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.report.forecast import Forecast
from hcp_controller.report.planning.model import Plan
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.controller import controller_problems
from hcp_controller.runtime.survey import NOT_VISIBLE, Survey

_UNSEEN = "unseen"


def add_basis(plan: Plan, survey: Survey, now: datetime) -> None:
    clusters = [each for each in survey.all(HOSTED_CLUSTERS) if survey.scope.includes(each)]
    plan.notes.extend(_settings(survey))
    for problem in controller_problems(survey, clusters, now):
        (plan.warnings if _casts_doubt(problem, plan, survey) else plan.notes).append(problem.message)


def _settings(survey: Survey) -> Iterator[str]:
    in_charge = dict.fromkeys(map(survey.controller_of_pool, survey.pools()))
    for controller in in_charge:
        if controller and controller.settings:
            whose = f"the controller with Lease {controller.lease}, in {controller.mode} mode"
            yield f"the settings are those of {whose}, except where a flag overrides them"
    if not all(each and each.settings for each in in_charge):
        where = " where no controller publishes any" if len(in_charge) > 1 else ""
        yield f"the settings are this command's flags and defaults{where}"


def _casts_doubt(problem: Problem, plan: Plan, survey: Survey) -> bool:
    if problem.code == NOT_VISIBLE:
        return True
    # A controller may run without a Lease, so only one that has a Lease is known to be at fault.
    is_needed = plan.fleet_rollouts or any(each.wave is not None for each in (*plan.rollouts, *plan.held))
    return bool(is_needed and survey.controllers) and problem.severity.is_at_least(Severity.WARNING)


def with_secrets_presumed(survey: Survey, snapshot: Snapshot) -> Snapshot:
    """A Secret that the user may not read is not missing."""
    if SECRETS not in survey.unseen:
        return snapshot
    return replace(
        snapshot,
        pull_secret=snapshot.pull_secret or PullSecret(b"", _UNSEEN),
        ignition_ca=snapshot.ignition_ca or _UNSEEN.encode(),
    )


def without_wait_for_secrets(survey: Survey, found: Forecast | None) -> Forecast | None:
    """A payload cannot be built here without them, which says nothing of the controller."""
    if SECRETS in survey.unseen and found and found.wait and found.wait.reason == "WaitingForInputs":
        return replace(found, wait=None)
    return found
