"""All that should happen for one HostedControlPlane, as a pure function of a snapshot and the time."""

from dataclasses import dataclass
from datetime import datetime

from hcp_controller.controlplane.components.plan import ComponentPlan, is_stale
from hcp_controller.controlplane.router.decide import decide_routing, plan_router, remove_router
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Step
from hcp_controller.telemetry.gauges import Gauge, Sample

MISSING_ROUTES = Gauge(
    "hcp_router_missing_routes", "Routes that the spec calls for and the router cannot serve.", ("namespace",)
)
REPLICA_SETS = Gauge(
    "hcp_router_replicasets",
    "ReplicaSets of the router. Each one after the first was a restart.",
    ("namespace",),
)
COMPONENT_STALE = Gauge(
    "hcp_component_stale",
    "1 if a ControlPlaneComponent's observedGeneration is not its HostedControlPlane's generation.",
    ("namespace", "component"),
)


@dataclass(frozen=True, slots=True)
class Decision:
    steps: tuple[Step, ...] = ()  # those that belong to no component that stays
    components: tuple[ComponentPlan, ...] = ()
    samples: tuple[Sample, ...] = ()
    look_again: datetime | None = None


def decide(snapshot: Snapshot, now: datetime) -> Decision:
    plane = snapshot.plane
    if plane.metadata.deletion_timestamp:
        return Decision()  # whatever we made now, the garbage collector would have to remove again
    namespace = plane.metadata.namespace
    samples = [
        COMPONENT_STALE.sample(is_stale(component, plane.metadata.generation), namespace, name)
        for name, component in snapshot.components.items()
    ]
    routing = decide_routing(snapshot) if snapshot.switches.router_used else None
    if routing:
        samples.append(MISSING_ROUTES.sample(len(routing.missing), namespace))
        samples.append(REPLICA_SETS.sample(snapshot.router.replica_sets, namespace))
    if plane.spec.is_paused(now):
        return Decision(samples=tuple(samples), look_again=plane.spec.pause_end)
    if routing is None:
        return Decision(steps=tuple(remove_router(snapshot)), samples=tuple(samples))
    return Decision(components=(plan_router(snapshot, routing),), samples=tuple(samples))
