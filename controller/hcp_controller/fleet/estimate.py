"""About how long pools and rollouts take."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from statistics import median

from hcp_controller.fleet.api.status import Estimate, Member, Outcome, Phase, WavePhase
from hcp_controller.fleet.pools import Pool, Pools
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.following import UNFINISHED
from hcp_controller.fleet.scheduling.standing import Standing

GUESS_FOR_A_NODE = timedelta(minutes=6)


class Durations:
    """What a pool last took; else what others took for each node; else a guess."""

    def __init__(self, rollouts: Iterable[Rollout], pools: Pools) -> None:
        members = (each for rollout in rollouts for each in rollout.record.members.values())
        done = [
            (m.end, m.pool, m.end - m.start)
            for m in members
            if m.outcome is Outcome.DONE and m.start and m.end
        ]
        self._last = {key: took for _, key, took in sorted(done)}
        rates = [
            took / pools[key].size for key, took in self._last.items() if key in pools and pools[key].size
        ]
        self.is_guess = not rates
        self._for_a_node = (
            timedelta(seconds=median(map(timedelta.total_seconds, rates))) if rates else GUESS_FOR_A_NODE
        )

    def of(self, pool: Pool) -> timedelta:
        return self._last.get(pool.key, self._for_a_node * pool.size)


def estimate(standing: Standing, pools: Pools, durations: Durations, now: datetime) -> Estimate | None:
    """Cheap enough for every write of a status, so it knows of no window that is yet to close."""
    if standing.phase.is_final or standing.phase in (Phase.HALTED, Phase.UNDOING):
        return None
    remaining, needs_person = timedelta(0), standing.phase is Phase.PAUSED
    for stage in standing.stages:
        if stage.wait and stage.wait.until:
            remaining += stage.wait.until - now
        if stage.phase in (WavePhase.PENDING, WavePhase.OPEN):
            open_ = [each for each in stage.members if each.outcome in UNFINISHED and each.pool in pools]
            remaining += _rolling_time(standing, open_, pools, durations, now) + stage.wave.soak
            needs_person |= stage.wave.approval and stage.wave.name not in standing.rollout.spec.approved
    needs_person |= standing.phase is Phase.WAITING and standing.wait is not None and not standing.wait.until
    remaining = timedelta(seconds=max(round(remaining.total_seconds()), 0))
    return Estimate(
        remaining=remaining, end=None if needs_person else now + remaining, guess=durations.is_guess
    )


def _rolling_time(
    standing: Standing, members: list[Member], pools: Pools, durations: Durations, now: datetime
) -> timedelta:
    budgets, at_once = Budgets(standing.policy.spec.budgets, list(pools.values())), 0
    for member in members:
        if budgets.refusal([pools[member.pool]]) is None:
            budgets.take([pools[member.pool]])
            at_once += 1
    left = [
        max(durations.of(pools[each.pool]) - (now - (each.start or now)), timedelta(0)) for each in members
    ]
    return max([*left, sum(left, timedelta(0)) / max(at_once, 1)])
