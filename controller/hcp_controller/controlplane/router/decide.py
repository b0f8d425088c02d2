"""What the router's objects should be, and whether it may start."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE
from hcp_controller.controlplane.components.plan import (
    WAITING_FOR_INFRASTRUCTURE,
    ComponentPlan,
    Hold,
    outlasts_outage,
    unusable_release,
)
from hcp_controller.controlplane.components.pods import fitted, lacks_pods
from hcp_controller.controlplane.components.workload import ROLLOUT_COMPLETE
from hcp_controller.controlplane.ownership import ensure_owned, remove_owned
from hcp_controller.controlplane.router import manifests
from hcp_controller.controlplane.router.config import render
from hcp_controller.controlplane.router.gate import expected_routes, missing_routes
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.router.table import Table, build_table, vault_host
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Remove, Step
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD_DISRUPTION_BUDGET
from hcp_controller.kube.objects import Key, Obj, dig
from hcp_controller.release.model import Release, ReleaseError

WAITING_FOR_ROUTES = "WaitingForRoutes"


@dataclass(frozen=True, slots=True)
class Routing:
    table: Table
    missing: Mapping[str, str]  # expected Routes that the table lacks, and why


def decide_routing(snapshot: Snapshot) -> Routing:
    expected = expected_routes(snapshot.plane, snapshot.switches)
    vault = vault_host(snapshot.plane) if snapshot.switches.private_vault else ""
    table = build_table(snapshot.routes, snapshot.services, expected, vault)
    return Routing(table, missing_routes(expected, table))


def plan_router(snapshot: Snapshot, routing: Routing, *, ready: bool = True) -> ComponentPlan:
    plane, router, release = snapshot.plane, snapshot.router, snapshot.release
    # Only the first creation is held back. A running router loses a Route, never its pods.
    awaited = routing.missing if router.deployment is None else {}
    component = snapshot.components.get(ROUTER)
    if isinstance(release, ReleaseError) and outlasts_outage(
        DEPLOYMENT, router.deployment, component, plane.metadata.generation
    ):
        release = None
    image, hold = _image(snapshot, release)
    waiting = [f"Waiting for Routes: {_listed(awaited)}"] if awaited else []
    early = not ready and router.deployment is None
    if early:  # says nothing of the release, or each restart, which reads it anew, would change the message
        message = ". ".join([WAITING_FOR_INFRASTRUCTURE.message, *waiting])
        hold = replace(WAITING_FOR_INFRASTRUCTURE, message=message)
    elif waiting:
        hold = (
            Hold(hold.reason, f"{waiting[0]}. {hold.message}")
            if hold
            else Hold(WAITING_FOR_ROUTES, waiting[0])
        )

    # The ConfigMap goes first and a failed step ends the list, so no pod starts on an incomplete file.
    config_map = manifests.config_map(plane, render(routing.table))
    steps: list[Step] = [ensure_owned(plane, CONFIG_MAP, config_map, router.config_map)]
    deploying = image is not None and not awaited and not early
    if image and deploying:
        steps.append(ensure_owned(plane, DEPLOYMENT, _deployment(snapshot, image), router.deployment))
    if deploying or router.deployment:
        budget = manifests.disruption_budget(plane)
        steps.append(ensure_owned(plane, POD_DISRUPTION_BUDGET, budget, router.budget))

    faults = {**routing.table.left_out, **routing.missing}
    unserved = {name: reason for name, reason in faults.items() if name not in awaited}
    note = f"Routes left out: {_listed(unserved)}" if unserved else ""
    return ComponentPlan(
        key=Key(plane.metadata.namespace, ROUTER),
        generation=plane.metadata.generation,
        kind=DEPLOYMENT,
        workload=router.deployment,
        component=component,
        steps=tuple(steps),
        resources=((CONFIG_MAP, ROUTER), (POD_DISRUPTION_BUDGET, ROUTER)),
        version=release.version if isinstance(release, Release) else None,
        release_pending=release is None,
        hold=hold,
        note=note,
        events=tuple(_events(snapshot, routing, note)) if deploying else (),
    )


def remove_router(snapshot: Snapshot) -> list[Step]:
    plane, router = snapshot.plane, snapshot.router
    found = (
        (DEPLOYMENT, router.deployment),
        (POD_DISRUPTION_BUDGET, router.budget),
        (CONFIG_MAP, router.config_map),
    )
    # Stock's router has owners, as ours does. An object with none is somebody's own that shares the name.
    steps: list[Step] = [
        step
        for kind, obj in found
        if dig(obj, "metadata", "ownerReferences")
        for step in remove_owned(plane, kind, obj)
    ]
    if component := snapshot.components.get(ROUTER):
        steps.append(Remove(CONTROL_PLANE_COMPONENT, component))
    return steps


def _deployment(snapshot: Snapshot, image: str) -> Obj:
    """A router that runs well without the fittings gets them only when it restarts anyway."""
    plain, current = manifests.deployment(snapshot.plane, image), snapshot.router.deployment
    runs_plain = current and not merge_patch(current["spec"]["template"], plain["spec"]["template"])
    if runs_plain and not lacks_pods(current):
        return plain
    return fitted(snapshot.plane, plain, current)


def _image(snapshot: Snapshot, release: Release | ReleaseError | None) -> tuple[str | None, Hold | None]:
    problem = release
    if isinstance(release, Release):
        try:
            return snapshot.settings.overrides.apply(release.image(manifests.IMAGE)), None
        except ReleaseError as error:
            problem = error
    return None, unusable_release(problem) if isinstance(problem, ReleaseError) else None


def _events(snapshot: Snapshot, routing: Routing, note: str) -> Iterator[Event]:
    if snapshot.router.deployment is None:
        message = f"Started the router with {len(routing.table.entries)} Routes"
        yield Event(HOSTED_CONTROL_PLANE, snapshot.stored, "RouterCreated", message)
    # The condition remembers what was announced, so a restart repeats nothing.
    told = dig(find_condition(snapshot.components.get(ROUTER), ROLLOUT_COMPLETE), "message", default="")
    if not told.endswith(note):
        yield Event(HOSTED_CONTROL_PLANE, snapshot.stored, "RoutesLeftOut", note, warning=True)


def _listed(reasons: Mapping[str, str]) -> str:
    # A Route may name a Service of any length, and a message that gets cut could not be recognised again.
    return ", ".join(f"{name} ({reason[:200]})" for name, reason in sorted(reasons.items()))
