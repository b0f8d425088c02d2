"""Who waits for whom, as the scheduler sees the fleet just now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from hcp_controller.fleet.api.status import Outcome, WavePhase
from hcp_controller.fleet.policies import governing
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.following import UNDER_WAY, UNFINISHED
from hcp_controller.fleet.scheduling.scheduler import Fleet, schedule
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Turn, Wait, restraint
from hcp_controller.kube.objects import Key


@dataclass(frozen=True, slots=True, eq=False)
class Blockers:
    """What some pools wait for. One instance serves them all."""

    pools: tuple[Key, ...] = ()  # those that have the slots, or have yet to finish an earlier wave
    wave: str = ""  # that wave; empty for slots
    gate: Wait | None = None  # what that wave itself waits for, such as an approval
    rollout: str = ""


@dataclass(frozen=True, slots=True)
class Queue:
    turns: Mapping[Key, Turn] = field(default_factory=dict)
    blockers: Mapping[Key, Blockers] = field(default_factory=dict)  # by the pool that waits
    blocked: Mapping[Key, int] = field(default_factory=dict)  # how many wait for each pool
    slots: frozenset[Key] = frozenset()  # the pools that count against a limit

    @classmethod
    def of(cls, fleets: Iterable[Fleet], now: datetime) -> Self:
        """Each shard has a fleet of its own."""
        turns: dict[Key, Turn] = {}
        blockers: dict[Key, Blockers] = {}
        slots: set[Key] = set()
        for fleet in fleets:
            scheduled = schedule(fleet, now)
            holders = _slot_holders(fleet, scheduled.rollouts.values())
            turns |= scheduled.turns
            blockers.update(_by_annotations(fleet, scheduled.turns, holders[""], now))
            for standing in scheduled.rollouts.values():
                blockers.update(_in_rollout(standing, holders[standing.policy.name]))
            slots.update(key for keys in holders.values() for key in keys)
        blocked: Counter[Key] = Counter()
        for group, waiting in Counter(blockers.values()).items():
            blocked.update(dict.fromkeys(group.pools, waiting))
        return cls(turns, blockers, blocked, frozenset(slots))


def _slot_holders(fleet: Fleet, standings: Iterable[Standing]) -> Mapping[str, set[Key]]:
    """By the name of a policy that has a budget."""
    holders: dict[str, set[Key]] = defaultdict(set)
    for pool in fleet.pools.values():
        policy = governing(fleet.policies, pool) or fleet.implicit
        if pool.has_slot and policy.spec.budgets:
            holders[policy.name].add(pool.key)
    for standing in standings:
        if standing.policy.spec.budgets:
            members = standing.rollout.record.members.values()
            holders[standing.policy.name].update(each.pool for each in members if each.outcome in UNDER_WAY)
    return holders


def _by_annotations(
    fleet: Fleet, turns: Mapping[Key, Turn], holders: set[Key], now: datetime
) -> Iterator[tuple[Key, Blockers]]:
    unfinished = [
        pool for pool in fleet.pools.values() if pool.unfinished and not governing(fleet.policies, pool)
    ]
    first = min((pool.restraints.wave for pool in unfinished), default=0)
    wave = Blockers(
        tuple(sorted(pool.key for pool in unfinished if pool.restraints.wave == first)), str(first)
    )
    starting = (key for key, turn in turns.items() if not turn.waits and not turn.is_final)
    slots = Blockers(tuple(sorted(holders or starting)))
    for key, turn in turns.items():
        if turn.is_final or _restrains_itself(fleet, fleet.pools[key], now):
            continue
        if turn.earlier_wave_open:
            yield key, wave
        elif not turn.slot_free:
            yield key, slots


def _restrains_itself(fleet: Fleet, pool: Pool, now: datetime) -> bool:
    changed = pool.claim.since if pool.claim else None
    return restraint(pool.restraints, changed, fleet.implicit.spec.quiet_period, now) is not None


def _in_rollout(standing: Standing, holders: set[Key]) -> Iterator[tuple[Key, Blockers]]:
    name = standing.rollout.name
    slots = Blockers(tuple(sorted(holders)), rollout=name)
    yield from ((key, slots) for key, wait in standing.waits.items() if wait.reason == WAITING_FOR_SLOT)
    current = next((stage for stage in standing.stages if stage.phase is not WavePhase.PASSED), None)
    if current is None:
        return
    unfinished = () if current.wait else (each.pool for each in current.members if each.outcome in UNFINISHED)
    wave = Blockers(tuple(unfinished), current.wave.name, current.wait, name)
    later = (stage for stage in standing.stages if stage.phase is WavePhase.PENDING)
    yield from (
        (each.pool, wave) for stage in later for each in stage.members if each.outcome is Outcome.PENDING
    )
