"""The scheduler's input, as a command that only reads can put it together."""

from collections.abc import Iterable
from dataclasses import replace

from hcp_controller.fleet.api.kinds import POLICIES, ROLLOUTS
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.rollouts import Record, Rollout, read_rollout, read_status
from hcp_controller.fleet.scheduling.scheduler import Fleet
from hcp_controller.kube.discovery import is_served
from hcp_controller.kube.errors import Forbidden, NotFound
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, is_deleting, name_of
from hcp_controller.runtime.survey import Survey


def fleet_of(survey: Survey, pools: Iterable[Pool]) -> Fleet:
    if POLICIES not in survey.cache.stores:
        return fleet_from(survey, pools, (), ())
    return fleet_from(survey, pools, survey.all(POLICIES), survey.all(ROLLOUTS))


def fleet_from(
    survey: Survey, pools: Iterable[Pool], policies: Iterable[Obj], rollouts: Iterable[Obj]
) -> Fleet:
    """It takes the objects of all shards for one controller's. Of two policies with one name, the later."""
    by_name = {name_of(each): read_policy(each) for each in policies}
    stored = list(filter(None, map(_as_stored, rollouts)))
    return Fleet(
        {pool.key: pool for pool in pools},
        survey.options.pacing.policy,
        [by_name[name] for name in sorted(by_name)],
        stored,
        shard=next((each.spec.shard for each in stored if each.edit is None and not each.is_over), ""),
    )


async def listed(survey: Survey, kind: Kind) -> list[Obj] | None:
    """The objects of an optional kind. None if it is installed, and the user may not list it."""
    try:
        return [each for each in await survey.client.list(kind) if not is_deleting(each)]
    except NotFound:
        return []
    except Forbidden:
        return None if await is_served(survey.client, kind) else []


def _as_stored(obj: Obj) -> Rollout | None:
    rollout, status = read_rollout(obj), read_status(obj)
    if not isinstance(rollout, Rollout) or status is None:
        return None
    record = Record.of(status)
    return replace(rollout, record=record, stored=frozenset(record.members))
