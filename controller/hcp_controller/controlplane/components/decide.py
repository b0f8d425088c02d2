"""Plans the components of `--components-dir`, each once its dependencies are met."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT
from hcp_controller.controlplane.components import manifests
from hcp_controller.controlplane.components.definition import Component
from hcp_controller.controlplane.components.plan import (
    WAITING_FOR_INFRASTRUCTURE,
    ComponentPlan,
    Hold,
    is_applied,
    is_stale,
    is_up,
    outlasts_outage,
    unusable_release,
    was_ever_applied,
)
from hcp_controller.controlplane.components.pods import fitted, lacks_pods
from hcp_controller.controlplane.components.workload import AVAILABLE, ROLLOUT_COMPLETE
from hcp_controller.controlplane.ownership import ensure_owned, remove_owned
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Remove, Step
from hcp_controller.kube.conditions import find_condition, is_true
from hcp_controller.kube.diff import merge_patch, without_nulls
from hcp_controller.kube.objects import Key, Obj, dig, name_of
from hcp_controller.release.model import Release, ReleaseError

WAITING_FOR_DEPENDENCIES = "WaitingForDependencies"


def plan_components(snapshot: Snapshot, router: ComponentPlan | None, *, ready: bool) -> list[ComponentPlan]:
    # None stands for one of ours that this control plane does not run, and that nobody need wait for.
    plans: dict[str, ComponentPlan | None] = {"router": router}
    for component in snapshot.settings.components:
        wanted = component.runs_on(snapshot.plane.spec.platform.type)
        plans[component.name] = _plan(snapshot, component, plans, ready=ready) if wanted else None
    return [plan for plan in plans.values() if plan]


def remove_components(snapshot: Snapshot) -> Iterator[Step]:
    """Those whose predicate no longer holds, where the workload is one that we wrote."""
    for component in snapshot.settings.components:
        workload, status = (
            snapshot.objects[component.kind, component.name],
            snapshot.components.get(component.name),
        )
        if (
            not component.runs_on(snapshot.plane.spec.platform.type)
            and status
            and is_applied(status, workload)
        ):
            for kind, obj in component.resources:
                yield from remove_owned(snapshot.plane, kind, snapshot.objects[kind, name_of(obj)])
            yield from remove_owned(snapshot.plane, component.kind, workload)
            yield Remove(CONTROL_PLANE_COMPONENT, status)


def _plan(
    snapshot: Snapshot, component: Component, plans: Mapping[str, ComponentPlan | None], *, ready: bool
) -> ComponentPlan:
    plane, release, generation = snapshot.plane, snapshot.release, snapshot.plane.metadata.generation
    plan = ComponentPlan(
        key=Key(plane.metadata.namespace, component.name),
        generation=generation,
        kind=component.kind,
        workload=snapshot.objects[component.kind, component.name],
        component=snapshot.components.get(component.name),
        steps=(),
        resources=tuple((kind, name_of(obj)) for kind, obj in component.resources),
    )
    if not ready:
        return replace(plan, hold=WAITING_FOR_INFRASTRUCTURE)
    if isinstance(release, ReleaseError):
        waited = dig(find_condition(plan.component, ROLLOUT_COMPLETE), "reason") == WAITING_FOR_DEPENDENCIES
        if not waited and not outlasts_outage(plan.kind, plan.workload, plan.component, generation):
            return replace(plan, hold=unusable_release(release))
    if not isinstance(release, Release):
        return replace(plan, release_pending=True)
    if unmet := [name for name in component.depends_on if not _is_met(snapshot, name, plans, release)]:
        return replace(
            plan, hold=Hold(WAITING_FOR_DEPENDENCIES, f"Waiting for dependencies: {', '.join(unmet)}")
        )
    try:
        wanted = manifests.workload(plane, component, release, snapshot.settings.overrides)
    except ReleaseError as error:
        return replace(plan, hold=unusable_release(error))
    steps = [
        ensure_owned(plane, kind, manifests.placed(plane, kind, obj), snapshot.objects[kind, name_of(obj)])
        for kind, obj in component.resources
    ]
    # One that runs well without the fittings gets them only when it changes anyway.
    runs_plain = is_applied(plan.component, plan.workload, _digest(wanted, plane.metadata.uid))
    if plan.workload and not was_ever_applied(plan.component):
        runs_plain = not merge_patch(plan.workload, {"spec": without_nulls(wanted["spec"])})
    if not runs_plain or lacks_pods(plan.workload):
        wanted = fitted(plane, wanted, None)
    digest = _digest(wanted, plane.metadata.uid)
    manifests.retract_pod_annotations(wanted, plan.workload)
    if is_applied(plan.component, plan.workload, digest):
        del wanted["spec"]  # labels and owners can change without a new generation
    steps.append(ensure_owned(plane, component.kind, wanted, plan.workload))
    checked = tuple(replace(step, strict=True) for step in steps)
    return replace(plan, steps=checked, version=release.version, digest=digest)


def _digest(wanted: Obj, owner: str) -> str:
    return hashlib.sha256(json.dumps([wanted, owner], sort_keys=True).encode()).hexdigest()[:16]


def _is_met(
    snapshot: Snapshot, name: str, plans: Mapping[str, ComponentPlan | None], release: Release
) -> bool:
    if name in plans:  # our own plan knows more than the status that it has yet to write
        plan = plans[name]
        return plan is None or is_up(plan)
    reported = snapshot.components.get(name)
    return (
        is_true(reported, AVAILABLE)
        and is_true(reported, ROLLOUT_COMPLETE)
        and dig(reported, "status", "version") == release.version
        and not is_stale(reported, snapshot.plane.metadata.generation)
    )
