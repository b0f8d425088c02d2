"""Whether a controller runs and may do its work, and what the command itself could not see."""

from collections.abc import Iterator
from datetime import datetime

from hcp_controller.api.sources import CONFIG_MAPS, SECRETS
from hcp_controller.fleet.api.kinds import SOURCES as FLEET_SOURCES
from hcp_controller.kube.objects import Obj, key_of
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.sources import MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINES
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.plane.sources import DETAILS
from hcp_controller.runtime.leases import LABELLED_LEASES, LEASE_SOURCES, Controller, in_charge
from hcp_controller.runtime.survey import NOT_VISIBLE, Survey, refusal
from hcp_controller.telemetry.wording import some

_MOST_NAMED = 5
_WITHOUT_LEASE = "one that runs with --no-leader-elect cannot be seen"
_UNKNOWN_WITHOUT: dict[Source, str] = {
    SECRETS: "what nodes trust and whether new ones can boot",
    CONFIG_MAPS: "what the bundles hold and which pools have to roll",
    **dict.fromkeys((MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINES), "how machines and rollouts are doing"),
    **dict.fromkeys(FLEET_SOURCES, "which policies and fleet rollouts hold pools back"),
    LABELLED_LEASES: "whether a controller runs and with which settings",
}


def controller_problems(survey: Survey, clusters: list[Obj], now: datetime) -> list[Problem]:
    """Liveness is judged for the moment that the survey shows, however long ago `now` that is."""
    controllers = survey.controllers
    in_charge_of = {key_of(each): in_charge(controllers, each) for each in clusters}
    concerned = {controller for found in in_charge_of.values() for controller in found}
    problems: list[Problem] = []
    for controller in controllers:
        if controller.is_live and (controller in concerned or not clusters):
            problems += _of_live(controller)
    orphans = [each for each in clusters if not in_charge_of[key_of(each)]]
    is_absent = bool(orphans) or not any(each.is_live for each in controllers)
    if is_absent and survey.unseen.isdisjoint(LEASE_SOURCES):
        problems += _absences(controllers, orphans)
    if unseen := survey.unseen - DETAILS:
        problems.append(_not_visible(unseen))
    return problems


def _of_live(controller: Controller) -> Iterator[Problem]:
    who = f"the controller with Lease {controller.lease}"
    if controller.lacks:
        yield Problem(
            severity=Severity.CRITICAL,
            code="ControllerLacksPermission",
            message=f"{who} may not {some(controller.lacks, _MOST_NAMED)}",
            remedy=f"Grant that to its service account. The chart's roles for mode={controller.mode} do.",
        )
    if controller.settings is None:
        yield Problem(
            severity=Severity.INFO,
            code="ControllerSettingsUnknown",
            message=f"{who} is of another release, so its mode and settings are unknown",
            remedy="Give this command the controller's flags, or use the same release for both.",
        )


def _absences(controllers: list[Controller], orphans: list[Obj]) -> Iterator[Problem]:
    """One for each controller that has stopped, and one for the clusters that never had any."""
    dead = [each for each in controllers if not each.is_live]
    dead.sort(key=lambda each: each.renewed.timestamp() if each.renewed else 0, reverse=True)
    is_any_live = len(dead) < len(controllers)
    if not orphans:
        yield _stopped(dead[0], "") if dead else _never_seen()
    for controller in dead:
        if its := [each for each in orphans if controller.covers(each)]:
            yield _stopped(controller, f" for {_named(its)}" if len(controllers) > 1 else "")
            orphans = [each for each in orphans if not controller.covers(each)]
    if orphans:
        yield _unselected(orphans) if is_any_live else _never_seen()


def _stopped(controller: Controller, whose: str) -> Problem:
    lease, renewed = controller.lease, controller.renewed
    when = f"was last renewed at {renewed:%Y-%m-%d %H:%M:%S} UTC" if renewed else "was never renewed"
    return _no_controller(
        f"no controller is live{whose}: Lease {lease} {when}",
        f"See why its pods have stopped: kubectl -n {lease.namespace} get pods. "
        "One that lacks a permission to read exits at once, and its log names it.",
        renewed,
    )


def _never_seen() -> Problem:
    return _no_controller(
        f"no controller is live: none holds a Lease ({_WITHOUT_LEASE})",
        "Install it: without one, a changed CA reaches no existing node. If it is installed, read its log: "
        "one that lacks a permission exits before it takes its Lease.",
    )


def _unselected(clusters: list[Obj]) -> Problem:
    return _no_controller(
        f"no live controller's --cluster-selector matches {_named(clusters)} ({_WITHOUT_LEASE})",
        "Label the clusters for a controller, or leave them out here with --cluster-selector.",
    )


def _no_controller(message: str, remedy: str, since: datetime | None = None) -> Problem:
    return Problem(
        severity=Severity.WARNING, code="NoController", message=message, remedy=remedy, since=since
    )


def _named(clusters: list[Obj]) -> str:
    return some([key_of(each) for each in clusters], _MOST_NAMED)


def _not_visible(unseen: frozenset[Source]) -> Problem:
    unknown = dict.fromkeys(text for source, text in _UNKNOWN_WITHOUT.items() if source in unseen)
    consequence = f"this is unknown: {'; '.join(unknown)}" if unknown else "their problems cannot be seen"
    return Problem(
        severity=Severity.WARNING,
        code=NOT_VISIBLE,
        message=f"{refusal(unseen)}, so {consequence}",
        remedy="Run this as a user who may get and list them, such as one with the chart's read role.",
    )
