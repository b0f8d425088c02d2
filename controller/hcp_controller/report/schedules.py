"""The scheduler's input, as a command that only reads can put it together."""

from collections import defaultdict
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
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.runtime.leases import Controller
from hcp_controller.runtime.options import ClusterOptions
from hcp_controller.runtime.survey import Survey


def fleets_of(survey: Survey, pools: Iterable[Pool]) -> list[Fleet]:
    """One for each controller, and last one for the pools that have none."""
    shares: dict[Controller | None, list[Pool]] = defaultdict(list)
    for pool in pools:
        raw = survey.view.get(NODE_POOLS, *pool.key)
        shares[survey.controller_of_pool(raw) if raw else None].append(pool)
    policies, rollouts = (_all(survey, source) for source in (POLICIES, ROLLOUTS))
    fleets = []
    for controller in sorted(shares, key=lambda each: each is None):
        is_left_over = controller is None and any(each.is_live for each in survey.controllers)
        acted_on = () if is_left_over else rollouts
        fleets.append(
            _fleet(survey.options_of(controller), controller, shares[controller], policies, acted_on)
        )
    return fleets


def fleet_from(
    survey: Survey, pools: Iterable[Pool], policies: Iterable[Obj], rollouts: Iterable[Obj], shard: str = ""
) -> Fleet:
    """With the limits of that shard's controller, but the objects of all shards."""
    return _fleet(survey.options_of(survey.controller_of_shard(shard)), None, pools, policies, rollouts)


def _all(survey: Survey, source: Source) -> list[Obj]:
    return survey.all(source) if source in survey.cache.stores else []


def _fleet(
    options: ClusterOptions,
    controller: Controller | None,
    pools: Iterable[Pool],
    policies: Iterable[Obj],
    rollouts: Iterable[Obj],
) -> Fleet:
    """Of two policies with one name, the later."""
    if controller and controller.settings:
        shard = controller.settings.shard
        policies, rollouts = filter(shard.uses, policies), filter(shard.acts_on, rollouts)
    by_name = {name_of(each): read_policy(each) for each in policies}
    stored = list(filter(None, map(_as_stored, rollouts)))
    return Fleet(
        {pool.key: pool for pool in pools},
        options.pacing.policy,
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
