"""RolloutPolicy: how changes spread."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from hcp_controller.api.times import Instant
from hcp_controller.fleet.api.values import (
    Amount,
    Duration,
    LabelSelector,
    Name,
    Spec,
    WindowText,
    amount_of,
    everything,
)

REST = "rest"  # the last wave, of the pools that no other selects


class Check(Spec):
    name: Name = Field(description="What the check is called in the status.")
    promql: str = Field(min_length=1, max_length=4096, description="A result passes, and an empty one halts.")


class Wave(Spec):
    name: Name = Field(description="What the wave is approved by, and called in the status.")
    cluster_selector: LabelSelector = Field(default_factory=everything, description="Its HostedClusters.")
    pool_selector: LabelSelector = Field(
        default_factory=everything, description="Its NodePools among theirs."
    )
    soak: Duration = Field(timedelta(0), description="How long after its last pool the next wave begins.")
    checks: tuple[Check, ...] = Field(
        (), max_length=16, description="Queries that must hold through the soak."
    )
    approval: bool = Field(False, description="Whether somebody must approve it before it starts.")
    window: WindowText | None = Field(None, description="When its pools may start: CRON [DURATION] [ZONE].")

    @model_validator(mode="after")
    def _distinct_checks(self) -> Self:
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name")
        return self


class Budget(Spec):
    pools: Amount | None = Field(None, description="How many pools may roll at once.")
    nodes: Amount | None = Field(None, description="How many nodes those may have. A larger pool goes alone.")
    per: str | None = Field(
        None,
        max_length=330,
        pattern=r"^(cluster|platform|label:.+)$",
        description="Apply it to each cluster, platform, or value of the HostedCluster's label:KEY.",
    )

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.pools is None and self.nodes is None:
            raise ValueError("a budget needs pools or nodes")
        if any(amount_of(each, 100) == 0 for each in (self.pools, self.nodes) if each is not None):
            raise ValueError("a budget must be above zero; to stop rollouts, pause them or add a freeze")
        return self


class Freeze(Spec):
    start: Instant = Field(alias="from", description="When it begins.")
    until: Instant = Field(description="When it ends.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until <= self.start:
            raise ValueError("until must be after from")
        return self


class PolicySpec(Spec):
    shard: str = Field(
        "", max_length=253, description="The --leader-election-id that uses it. Without it: all."
    )
    cluster_selector: LabelSelector = Field(
        default_factory=everything,
        description="Whose observed changes it governs. Of several, the first by name.",
    )
    quiet_period: Duration = Field(
        timedelta(0), description="How long an observed change must stay as it is."
    )
    waves: tuple[Wave, ...] = Field(
        (), max_length=32, description="A pool is in the first that selects it, or else in a last one, rest."
    )
    budgets: tuple[Budget, ...] = Field(
        (), max_length=16, description="All must hold, over all of this policy's rollouts together."
    )
    freezes: tuple[Freeze, ...] = Field((), max_length=64, description="Times in which no pool starts.")
    deadline: Duration = Field(timedelta(hours=2), description="How long one pool may take; 0 for ever.")
    max_failures: Amount = Field(0, description="How many pools may fail before nothing more starts.")
    on_failure: Literal["Halt", "Undo"] = Field("Halt", description="What follows a halt.")

    @model_validator(mode="after")
    def _distinct_waves(self) -> Self:
        names = [wave.name for wave in self.waves]
        if len(set(names)) < len(names):
            raise ValueError("two waves have the same name")
        if REST in names[:-1]:
            raise ValueError(f"only the last wave may be called {REST}")
        return self
