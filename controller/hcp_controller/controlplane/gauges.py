"""What is exported about a control plane, whoever runs it."""

from collections.abc import Iterator, Sized

from hcp_controller.controlplane.components.plan import lags
from hcp_controller.controlplane.snapshot import Snapshot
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
STUCK_ON_BALANCER = Gauge(
    "hcp_control_plane_stuck_on_balancer",
    "1 if stock HyperShift waits for the API server's load balancer on platform None.",
    ("namespace",),
)


def samples_of(snapshot: Snapshot, missing_routes: Sized | None) -> Iterator[Sample]:
    """`missing_routes` is None where no router is used."""
    metadata = snapshot.plane.metadata
    for name, component in snapshot.components.items():
        if (behind := lags(component, metadata.generation)) is not None:
            yield COMPONENT_STALE.sample(behind, metadata.namespace, name)
    if missing_routes is not None:
        yield MISSING_ROUTES.sample(len(missing_routes), metadata.namespace)
        yield REPLICA_SETS.sample(snapshot.router.replica_sets, metadata.namespace)
