"""The scheduler's input, as a command that only reads can put it together."""

from collections.abc import Iterable
from dataclasses import replace

from hcp_controller.fleet.api.kinds import POLICIES, ROLLOUTS
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.rollouts import Record, Rollout, read_rollout, read_status
from hcp_controller.fleet.scheduling.scheduler import Fleet
from hcp_controller.kube.objects import Obj
from hcp_controller.runtime.survey import Survey


def fleet_of(survey: Survey, pools: Iterable[Pool]) -> Fleet:
    """It takes the objects of all shards for one controller's."""
    is_watched = POLICIES in survey.cache.stores
    policies = [read_policy(each) for each in survey.all(POLICIES)] if is_watched else []
    rollouts = list(filter(None, map(_as_stored, survey.all(ROLLOUTS)))) if is_watched else []
    shard = next((each.spec.shard for each in rollouts if each.edit is None and not each.is_over), "")
    return Fleet(
        {pool.key: pool for pool in pools}, survey.options.pacing.policy, policies, rollouts, shard=shard
    )


def _as_stored(obj: Obj) -> Rollout | None:
    rollout, status = read_rollout(obj), read_status(obj)
    if not isinstance(rollout, Rollout) or status is None:
        return None
    record = Record.of(status)
    return replace(rollout, record=record, stored=frozenset(record.members))
