"""A policy as the scheduler uses it: a RolloutPolicy, or the one that the flags and annotations imply."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Self

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.fleet.api.policy import REST, Budget, PolicySpec, Wave
from hcp_controller.fleet.api.values import LabelSelector
from hcp_controller.fleet.api.window import Window
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.waits import Wait, outside
from hcp_controller.kube.objects import Obj, dig, format_time, name_of


@dataclass(frozen=True, slots=True)
class Policy:
    name: str  # empty for the implicit one
    spec: PolicySpec
    mistake: str = ""  # whoever wrote a policy meant to restrain its pools, so one with a mistake holds them

    @classmethod
    def implicit(cls, quiet_period: timedelta, limit: int, deadline: timedelta) -> Self:
        budgets = (Budget(pools=limit),) if limit else ()
        return cls("", PolicySpec(quiet_period=quiet_period, budgets=budgets, deadline=deadline))

    def governs(self, pool: Pool) -> bool:
        return self.spec.cluster_selector.matches(pool.cluster_labels)

    def wave_of(self, pool: Pool) -> str:
        if not self.name:
            return str(pool.restraints.wave)
        for wave in self.spec.waves:
            if wave.cluster_selector.matches(pool.cluster_labels) and wave.pool_selector.matches(pool.labels):
                return wave.name
        return REST

    def rank(self, wave: str) -> int:
        """A wave that the policy no longer has comes first: pools stay in one only once they have started."""
        if not self.name:
            return int(wave) if wave.isdecimal() else -1
        names = [*(each.name for each in self.spec.waves), REST]
        return names.index(wave) if wave in names else -1

    def wave(self, name: str) -> Wave:
        return next((each for each in self.spec.waves if each.name == name), None) or _plain_wave(name)

    def closed(self, wave: Wave, now: datetime) -> Wait | None:
        """What time alone has a wave wait for."""
        for freeze in self.spec.freezes:
            if freeze.start <= now < freeze.until:
                return Wait(
                    "Frozen", f"waiting for the freeze to end at {format_time(freeze.until)}", freeze.until
                )
        return outside(_window(wave.window), now) if wave.window else None


def read_policy(obj: Obj) -> Policy:
    spec = obj.get("spec") or {}
    try:
        return Policy(name_of(obj), PolicySpec.model_validate(spec))
    except ValidationError as error:
        mistake = f"RolloutPolicy {name_of(obj)} is invalid: spec.{explain(error)}"
    selector = LabelSelector()
    with suppress(ValidationError):
        selector = LabelSelector.model_validate(spec.get("clusterSelector") or {})
    shard = str(dig(spec, "shard", default=""))
    return Policy(name_of(obj), PolicySpec.model_construct(shard=shard, cluster_selector=selector), mistake)


def governing(policies: Iterable[Policy], pool: Pool) -> Policy | None:
    """Given the policies in the order of their names."""
    return next((policy for policy in policies if policy.governs(pool)), None)


@lru_cache(maxsize=256)
def _plain_wave(name: str) -> Wave:
    return Wave.model_construct(name=name)


_window = lru_cache(maxsize=256)(Window.parse)
