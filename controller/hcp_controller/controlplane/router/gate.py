"""Which Routes a router must hold before it first starts."""

from collections.abc import Collection

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.controlplane.publishing.routes import prescribed_routes
from hcp_controller.controlplane.router.table import Table
from hcp_controller.controlplane.switches import Switches


def expected_routes(plane: HostedControlPlane, switches: Switches) -> frozenset[str]:
    names = {route.name for route in prescribed_routes(plane, switches) if route.routed}
    # The metrics proxy follows the API server, which needs the router to reach a private vault.
    if switches.forwarding and not switches.private_vault:
        names.add("metrics-proxy")
    return frozenset(names)


def missing_routes(expected: Collection[str], table: Table) -> dict[str, str]:
    """Each expected Route that the table lacks, and why, in name order."""
    return {name: table.left_out.get(name, "not found") for name in sorted(set(expected) - table.routes)}
