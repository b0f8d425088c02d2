"""The component that the others wait for, or that is stale, failing or still rolling out."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from hcp_controller.controlplane.components.decide import WAITING_FOR_DEPENDENCIES
from hcp_controller.controlplane.components.plan import RECONCILIATION_ERROR, lags
from hcp_controller.controlplane.components.workload import AVAILABLE, ROLLOUT_COMPLETE
from hcp_controller.kube.conditions import find_condition, is_true
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.report.problems.base import Problem, Severity, worst_first
from hcp_controller.report.problems.plane.facts import Plane, changed_at, problem, said_by
from hcp_controller.report.problems.plane.sources import COMPONENT_LABEL, PENDING_PODS
from hcp_controller.telemetry.wording import some

_USUAL_ROLLOUT = timedelta(minutes=20)


def stale_problem(plane: Plane) -> Problem | None:
    generation = plane.snapshot.plane.metadata.generation
    components = plane.snapshot.components
    stale = [name for name, component in components.items() if lags(component, generation)]
    if not stale:
        return None
    first, *others = sorted(stale, key=lambda name: bool(_dependencies(components[name])))
    message = f"component {first}: has not seen generation {generation}"
    if others:
        message += f"; the same holds for {some(sorted(others))}"
    causes, remedy = plane.why_unattended()
    # A pause changes the generation, and then keeps every component from seeing it.
    severity = Severity.INFO if plane.is_paused else Severity.WARNING
    return problem(severity, "ComponentStale", message, remedy, causes)


def component_problem(plane: Plane, explained: Collection[str]) -> Problem | None:
    """One for all: that of the worst root, and among equals the one for which most others wait."""
    components = plane.snapshot.components
    unwell = {name: each for name, each in components.items() if not _is_well(each)}
    waiters: dict[str, list[str]] = {}
    for name in unwell:
        root = _root_of(name, unwell)
        waiters.setdefault(root, []).extend({name} - {root})
    roots = sorted(waiters.keys() - set(explained), key=lambda name: (-len(waiters[name]), name))
    found = [_problem_of(plane, root, waiters[root], set(roots) - {root}) for root in roots]
    return next(iter(worst_first(found)), None)


def awaited_by(plane: Plane, name: str) -> list[str]:
    """The components that this one waits for."""
    return _dependencies(plane.snapshot.components.get(name))


def _is_well(component: Obj) -> bool:
    return is_true(component, ROLLOUT_COMPLETE) and not _is_down(component)


def _is_down(component: Obj) -> bool:
    return bool(dig(find_condition(component, AVAILABLE), "status") == "False")


def _dependencies(component: Obj | None) -> list[str]:
    """Stock and we both list them after a colon."""
    condition = find_condition(component, ROLLOUT_COMPLETE)
    if dig(condition, "reason") != WAITING_FOR_DEPENDENCIES:
        return []
    return str(dig(condition, "message", default="")).partition(":")[2].replace(",", " ").split()


def _root_of(name: str, unwell: Mapping[str, Obj]) -> str:
    path = [name]
    while awaited := [each for each in _dependencies(unwell[path[-1]]) if each in unwell]:
        if awaited[0] in path:
            return min(path[path.index(awaited[0]) :])  # the same from wherever the circle is entered
        path.append(awaited[0])
    return path[-1]


def _problem_of(plane: Plane, name: str, waiters: list[str], others: set[str]) -> Problem:
    component = plane.snapshot.components[name]
    is_complete = is_true(component, ROLLOUT_COMPLETE)
    condition = find_condition(component, AVAILABLE if is_complete else ROLLOUT_COMPLETE)
    message = f"component {name}: {said_by(condition, 'not available' if is_complete else 'not rolled out')}"
    if waiters:
        message += f"; it holds up {some(sorted(waiters))}"
    if others:
        message += f"; also unfinished: {some(sorted(others))}"
    causes, remedy = _explain(plane, name, dig(condition, "reason"))
    since = changed_at(condition)
    is_recent = since is not None and plane.now - since < _USUAL_ROLLOUT
    if _is_down(component):
        severity, code = Severity.WARNING, "ComponentUnavailable"
    elif is_recent and not causes and dig(condition, "reason") != RECONCILIATION_ERROR:
        severity, code = Severity.INFO, "ComponentRollingOut"
    else:
        severity, code = Severity.WARNING, "ComponentNotRolledOut"
    return problem(severity, code, message, remedy, causes, since)


def _explain(plane: Plane, name: str, reason: str | None) -> tuple[list[str], str]:
    if absent := [each for each in awaited_by(plane, name) if each not in plane.snapshot.components]:
        causes, remedy = plane.why_unattended()
        return [f"component {absent[0]} does not exist", *causes], remedy
    if reason in (None, WAITING_FOR_DEPENDENCIES, RECONCILIATION_ERROR, "NotFound"):
        return plane.why_unattended()
    remedy = f"See what its pods wait for: {plane.kubectl} describe pods -l {COMPONENT_LABEL}={name}"
    return plane.pod_troubles(PENDING_PODS, name), remedy
