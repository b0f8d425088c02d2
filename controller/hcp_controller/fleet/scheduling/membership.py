"""Which pools a rollout is about, and in which waves."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.names import fnv
from hcp_controller.fleet.api.rollout import Change, ObservedChange, RolloutSpec
from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.edits.changes import Edit, SpecEdit
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Claim, Pool, Pools
from hcp_controller.fleet.rollouts import Record, Rollout
from hcp_controller.kube.objects import Key


def selected(spec: RolloutSpec, edit: Edit, pools: Iterable[Pool]) -> list[Pool]:
    """Those that the selectors match, and with them all that the same edits reach."""
    pools = list(pools)
    matching = [
        pool
        for pool in pools
        if spec.cluster_selector.matches(pool.cluster_labels) and spec.pool_selector.matches(pool.labels)
    ]
    if isinstance(edit, SpecEdit) and edit.kind is NODE_POOL:
        return matching
    edited = {target.id for pool in matching for target in edit.targets(pool)}
    return [pool for pool in pools if any(target.id in edited for target in edit.targets(pool))]


def waves_of(edit: Edit | None, policy: Policy, pools: Sequence[Pool]) -> dict[Key, str]:
    """A cluster's pools go together, and none may go early: they are all in the last of their waves."""
    waves = {pool.key: policy.wave_of(pool) for pool in pools}
    if not isinstance(edit, SpecEdit) or edit.kind is NODE_POOL:
        return waves
    by_cluster = defaultdict(list)
    for pool in pools:
        by_cluster[pool.cluster.key].append(waves[pool.key])
    return {pool.key: max(by_cluster[pool.cluster.key], key=policy.rank) for pool in pools}


def with_members(rollout: Rollout, policy: Policy, pools: Pools) -> dict[Key, Member]:
    """Until a pool starts it follows the selectors and the policy as they are now."""
    members = dict(rollout.record.members)
    waiting = {key for key, member in members.items() if member.outcome is Outcome.PENDING}
    if rollout.edit is None or rollout.record.finished or rollout.is_undoing:
        chosen = [pools[key] for key in waiting if key in pools]
        if rollout.edit and rollout.is_undoing:
            chosen += _edited_unrecorded(rollout, rollout.edit, pools)
    else:
        chosen = selected(rollout.spec, rollout.edit, pools.values())
        for key in waiting - {pool.key for pool in chosen}:
            if key in pools and pools[key].nodes:  # one that cannot be read may still name the bundle
                del members[key]
    for key, wave in waves_of(rollout.edit, policy, chosen).items():
        member = members.get(key)
        if member is None:
            members[key] = Member(key, wave)
        elif key in waiting and member.wave != wave:
            members[key] = replace(member, wave=wave)
    return members


def _edited_unrecorded(rollout: Rollout, edit: Edit, pools: Pools) -> Iterator[Pool]:
    """A kill can come between an edit and the first status that lists its pool."""
    for key, pool in pools.items():
        if key not in rollout.record.members and any(
            each.receipt(rollout.uid) for each in edit.targets(pool)
        ):
            yield pool


def with_observed(
    rollouts: Iterable[Rollout],
    governed: Mapping[str, Sequence[Pool]],
    spoken_for: Collection[Key],
    shard: str,
) -> list[Rollout]:
    """The observed rollouts, once each pool with a change is in one. `governed` is by policy."""
    by_name = {rollout.name: rollout for rollout in rollouts}
    for (policy, _), claims in _by_change(governed, spoken_for).items():
        claim = claims[0][1]
        for name in _names(policy, claim, shard):
            rollout = by_name.get(name) or _new(name, policy, claim, shard)
            if rollout.edit is None and _can_take(rollout, claims, by_name):
                by_name[name] = _joined(rollout, claims)
                break
    return list(by_name.values())


_Claims = list[tuple[Pool, Claim]]


def _by_change(
    governed: Mapping[str, Sequence[Pool]], spoken_for: Collection[Key]
) -> dict[tuple[str, str], _Claims]:
    found = defaultdict(list)
    for policy, pools in governed.items():
        for pool in pools:
            if (claim := pool.claim or pool.unpaced) and pool.key not in spoken_for:
                found[policy, claim.id].append((pool, claim))
    return found


def _names(policy: str, claim: Claim, shard: str) -> Iterator[str]:
    """The same change can come again, after it was undone."""
    first = f"observed-{claim.id}-{fnv(f'{policy}/{shard}')[:4]}"
    yield first
    for number in range(2, 1000):
        yield f"{first}-{number}"


def _can_take(rollout: Rollout, claims: _Claims, others: Collection[str]) -> bool:
    stem, _, number = rollout.name.rpartition("-")
    successor = f"{stem}-{int(number) + 1}" if rollout.name.count("-") > 2 else f"{rollout.name}-2"
    if successor in others or (rollout.is_undoing and rollout.is_over):
        return False
    members = rollout.record.members
    done = (Outcome.DONE, Outcome.UNDONE)
    return not any(
        pool.claim and pool.key in members and members[pool.key].outcome in done for pool, _ in claims
    )


def _new(name: str, policy: str, claim: Claim, shard: str) -> Rollout:
    added, removed = tuple(sorted(claim.added)), tuple(sorted(claim.removed))
    observed = ObservedChange(id=claim.id, inputs=claim.inputs, added=added, removed=removed)
    return Rollout(
        name, RolloutSpec(shard=shard, policy=policy, change=Change(observed=observed)), record=Record()
    )


def _joined(rollout: Rollout, claims: _Claims) -> Rollout:
    record, skipped = rollout.record, set(rollout.spec.skip)
    joining = {
        pool.key: Member(pool.key, before=claim.before)
        for pool, claim in claims
        if _is_outside(record.members.get(pool.key), pool, skipped)
    }
    if not joining:
        return rollout
    return replace(rollout, record=replace(record, members={**record.members, **joining}, finished=None))


def _is_outside(member: Member | None, pool: Pool, skipped: Collection[str]) -> bool:
    if member is None:
        return True
    is_let_back = member.outcome is Outcome.SKIPPED and str(pool.key) not in skipped
    return (is_let_back and pool.claim is not None) or member.outcome in (Outcome.WITHDRAWN, Outcome.GONE)
