"""Both kinds are cluster-scoped, and optional."""

from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.source import Source

GROUP = "fleet.hcp-controller.io"
ROLLOUT_POLICY = Kind(f"{GROUP}/v1alpha1", "RolloutPolicy", "rolloutpolicies")
FLEET_ROLLOUT = Kind(f"{GROUP}/v1alpha1", "FleetRollout", "fleetrollouts")

EVERY = "every"  # the name of an index whose one value, "", holds all objects
POLICIES = Source(ROLLOUT_POLICY, indexes={EVERY: lambda _: ("",)}, optional=True)
ROLLOUTS = Source(FLEET_ROLLOUT, optional=True)
SOURCES = (POLICIES, ROLLOUTS)
