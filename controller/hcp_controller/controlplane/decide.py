"""All that should happen for one HostedControlPlane, as a pure function of a snapshot and the time."""

from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.controlplane.components.decide import plan_components, remove_components
from hcp_controller.controlplane.components.plan import ComponentPlan
from hcp_controller.controlplane.endpoints import resolve_endpoints
from hcp_controller.controlplane.gauges import samples_of
from hcp_controller.controlplane.infrastructure import Infrastructure
from hcp_controller.controlplane.publishing.admission import admission_steps
from hcp_controller.controlplane.publishing.decide import Publication, publish_endpoints, publish_ignition
from hcp_controller.controlplane.relevance import MOST_OTHER_ROUTES
from hcp_controller.controlplane.router.decide import decide_routing, plan_router, remove_router
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Remove, Step
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import name_of
from hcp_controller.telemetry.gauges import Sample

_TOO_MANY_ROUTES = (
    f"More than {MOST_OTHER_ROUTES} Routes that the router does not serve are labelled for it or admitted "
    f"by it. It keeps running, but only the first {MOST_OTHER_ROUTES} get a status; delete the others"
)


@dataclass(frozen=True, slots=True)
class Decision:
    infrastructure: Infrastructure | None = None
    publishing: tuple[Step, ...] = ()  # the steps that readiness depends on
    steps: tuple[Step, ...] = ()  # the others that belong to no component that stays
    components: tuple[ComponentPlan, ...] = ()
    events: tuple[Event, ...] = ()
    samples: tuple[Sample, ...] = ()
    look_again: datetime | None = None


def decide(snapshot: Snapshot, now: datetime) -> Decision:
    plane = snapshot.plane
    if plane.metadata.deletion_timestamp:
        return Decision()  # whatever we made now, the garbage collector would have to remove again
    routing = decide_routing(snapshot) if snapshot.switches.router_used else None
    samples = tuple(samples_of(snapshot, routing.missing if routing else None))
    endpoints = resolve_endpoints(snapshot)
    infrastructure = Infrastructure(snapshot.stored, endpoints, snapshot.switches.oauth)
    if plane.spec.is_paused(now):
        return Decision(infrastructure, samples=samples, look_again=plane.spec.pause_end)
    published = publish_endpoints(snapshot)
    infrastructure = replace(infrastructure, problem=published.problem)
    ready = infrastructure.ready
    ignition = publish_ignition(snapshot) if ready else Publication(())
    leaving = {
        name_of(step.current)
        for step in (*published.steps, *ignition.steps)
        if isinstance(step, Remove) and step.kind == ROUTE
    }
    # A mistake in the spec can make a router in use look unused.
    unused = remove_router(snapshot) if routing is None and not published.problem else []
    router = plan_router(snapshot, routing, ready=ready) if routing else None
    problems = {
        "IgnitionNotPublished": ignition.problem,
        "TooManyRoutes": _TOO_MANY_ROUTES if snapshot.too_many_routes else "",
    }
    return Decision(
        infrastructure,
        publishing=published.steps,
        steps=(
            *ignition.steps,
            *admission_steps(snapshot, endpoints, leaving, now),
            *unused,
            *remove_components(snapshot),
        ),
        components=tuple(plan_components(snapshot, router, ready=ready)),
        events=tuple(
            Event(HOSTED_CONTROL_PLANE, snapshot.stored, reason, problem, warning=True, occurrence="")
            for reason, problem in problems.items()
            if problem
        ),
        samples=samples,
    )
