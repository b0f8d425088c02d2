"""The spec of a FleetRollout: one change."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from hcp_controller.fleet.api.values import LabelSelector, Name, Spec, everything

FORBIDDEN_FIELDS = ("replicas", "clusterName", "pausedUntil")
DEFAULT_POLICY = "default"


def _patch(patch: dict[str, Any]) -> dict[str, Any]:
    if not patch:
        raise ValueError("the patch is empty")
    if forbidden := [field for field in FORBIDDEN_FIELDS if field in patch]:
        raise ValueError(f"a rollout may not patch {forbidden[0]}")
    return patch


Patch = Annotated[dict[str, Any], AfterValidator(_patch)]
Fingerprint = Annotated[str, Field(max_length=95, pattern=r"^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$")]


class BundleChange(Spec):
    add: str = Field("", max_length=65536, description="PEM certificates to append to each bundle.")
    remove: tuple[Fingerprint, ...] = Field(
        (), max_length=32, description="SHA-256 fingerprints to take out."
    )
    force: bool = Field(False, description="Remove even where a node may lack a certificate that stays.")

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.add and not self.remove:
            raise ValueError("give add or remove")
        return self


class ObservedChange(Spec):
    id: str = Field(max_length=63, description="Equal for equal edits, in any namespace.")
    inputs: tuple[str, ...] = Field((), description="What was edited.")
    added: tuple[str, ...] = Field((), description="The start of each added certificate's fingerprint.")
    removed: tuple[str, ...] = Field((), description="The start of each removed certificate's fingerprint.")


class Change(Spec):
    node_pool: Patch | None = Field(None, description="A merge patch of each NodePool's spec.")
    hosted_cluster: Patch | None = Field(
        None, description="A merge patch of each HostedCluster's spec. Its pools go together."
    )
    trust_bundle: BundleChange | None = Field(
        None, description="An edit of the bundles that the clusters name."
    )
    observed: ObservedChange | None = Field(
        None, description="An edit that the controller saw. It writes this."
    )

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        given = [self.node_pool, self.hosted_cluster, self.trust_bundle, self.observed]
        if len(given) - given.count(None) != 1:
            raise ValueError("give exactly one of nodePool, hostedCluster and trustBundle")
        return self


class RolloutSpec(Spec):
    shard: str = Field(
        "", max_length=253, description="The --leader-election-id of the controller to act on it."
    )
    policy: str = Field(
        "", max_length=253, description="Its RolloutPolicy. Without it: default, or else the pacing flags."
    )
    cluster_selector: LabelSelector = Field(default_factory=everything, description="Its HostedClusters.")
    pool_selector: LabelSelector = Field(
        default_factory=everything, description="Its NodePools among theirs."
    )
    change: Change = Field(description="Exactly one change. It cannot be edited.")
    paused: bool = Field(False, description="Start no further pool.")
    undo: bool = Field(False, description="Put the earlier values back. This cannot be taken back.")
    approved: tuple[Name, ...] = Field((), max_length=64, description="The waves that may start.")
    skip: tuple[Annotated[str, Field(max_length=317, pattern=r"^[^/\s]+/[^/\s]+$")], ...] = Field(
        (), max_length=1000, description="Pools to leave out, as NAMESPACE/NAME."
    )
    retry: int = Field(0, ge=0, description="Raise it to try failed pools and checks again.")
