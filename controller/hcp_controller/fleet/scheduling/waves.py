"""Which of a rollout's waves is open, and what the others wait for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from hcp_controller.fleet.api.policy import Check, Wave
from hcp_controller.fleet.api.status import CheckState, Member, Outcome, WavePhase
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Certificates, Pool, Pools
from hcp_controller.fleet.rollouts import CheckResult
from hcp_controller.fleet.scheduling.census import Census
from hcp_controller.fleet.scheduling.following import Follower
from hcp_controller.fleet.scheduling.roster import Roster
from hcp_controller.fleet.waits import WAITING_FOR_WAVE, Wait
from hcp_controller.kube.objects import Key, format_time

WAITING_FOR_APPROVAL = "WaitingForApproval"
WAITING_FOR_CANARY = "WaitingForCanary"

_CHECKS_IN_A_SOAK = 4
_FASTEST_CHECKS, _SLOWEST_CHECKS = timedelta(seconds=1), timedelta(seconds=30)


@dataclass(frozen=True, slots=True)
class Stage:
    """One wave of one rollout, as it stands."""

    wave: Wave
    pools: Sequence[Key]
    everyone: Mapping[Key, Member] = field(repr=False)  # of the rollout
    phase: WavePhase
    wait: Wait | None = None  # what keeps its pools from starting, or it from passing
    passed: datetime | None = None
    due: tuple[Check, ...] = ()  # to be run now
    next_check: datetime | None = None

    @property
    def members(self) -> list[Member]:
        return [self.everyone[key] for key in self.pools]


def stages_of(follower: Follower, roster: Roster, census: Census) -> Iterator[Stage]:
    """In order."""
    policy = follower.policy
    behind: Wait | None = None
    for name in sorted(roster.by_wave, key=lambda name: (policy.rank(name), name)):
        wave = policy.wave(name)
        staged = partial(Stage, wave, roster.by_wave[name], roster.members)
        if not roster.unfinished[name]:
            stage = _after_its_pools(follower, staged(WavePhase.SOAKING), roster.last_end(name), census.pools)
        elif behind:
            stage = staged(WavePhase.PENDING, behind)
        else:
            wait = _canary_wait(follower, wave, roster, census)
            wait = wait or entry_wait(policy, wave, follower.rollout.spec.approved, follower.now)
            stage = staged(WavePhase.OPEN, wait)
        if stage.phase is not WavePhase.PASSED:
            behind = behind or Wait(WAITING_FOR_WAVE, f"waiting for wave {name} to pass")
        yield stage


def entry_wait(policy: Policy, wave: Wave, approved: Collection[str], now: datetime) -> Wait | None:
    if wave.approval and wave.name not in approved:
        return Wait(WAITING_FOR_APPROVAL, f"waiting for somebody to approve wave {wave.name}")
    return policy.closed(wave, now)


def _canary_wait(follower: Follower, wave: Wave, roster: Roster, census: Census) -> Wait | None:
    """An observed edit may reach production's ConfigMap before the canary's."""
    rollout, policy = follower.rollout, follower.policy
    if rollout.edit is not None or wave.name in rollout.spec.approved:
        return None
    for key in sorted(roster.outcomes[Outcome.WITHDRAWN]):
        member = roster.members[key]
        gave_up = member.start and str(key) not in follower.skipped
        if gave_up and policy.rank(member.wave) < policy.rank(wave.name):
            advice = f"revert it everywhere, or approve wave {wave.name}"
            return Wait(WAITING_FOR_CANARY, f"{member.pool} gave this change up half-way; {advice}")
    canaries = census.ahead_of(policy, wave.name) - roster.outcomes[Outcome.DONE]
    if not canaries:
        return None
    waiting = (
        census.pools.get(key) for key in roster.by_wave[wave.name] if roster.members[key].start is None
    )
    claims = [pool.claim for pool in waiting if pool and pool.claim]
    earlier_bundles = {bundle for claim in claims for bundle in claim.earlier_bundles}
    added = frozenset().union(*(claim.added for claim in claims))
    removed = frozenset().union(*(claim.removed for claim in claims))
    failed = roster.outcomes[Outcome.FAILED]
    twins = (
        pool
        for pool in map(census.pools.__getitem__, canaries & census.governed[policy.name])
        if (
            any(bundle.certificates in earlier_bundles for bundle in pool.bundles)
            or (pool.key not in failed and _is_getting(pool, added, removed))
        )
        and str(pool.key) not in follower.skipped
    )
    if twin := min(twins, key=lambda pool: pool.key, default=None):
        return Wait(
            WAITING_FOR_CANARY,
            f"waiting for {twin.key} of wave {policy.wave_of(twin)}, which had the same bundle, to get this "
            f"edit first; or approve wave {wave.name}",
        )
    return None


def _is_getting(pool: Pool, added: Certificates, removed: Certificates) -> bool:
    """Along with other certificates, which puts it into another rollout."""
    if pool.claim and (pool.claim.added & added or pool.claim.removed & removed):
        return True
    nodes = pool.nodes
    if nodes is None or nodes.trusted is None or not nodes.replacing:
        return False
    return bool((added & nodes.certificates) - nodes.trusted)


def _after_its_pools(follower: Follower, stage: Stage, last: datetime | None, pools: Pools) -> Stage:
    """`last` is when the last of them ended."""
    record, now, wave = follower.rollout.record, follower.now, stage.wave
    passed = record.passed.get(wave.name)
    if passed and (last is None or last.replace(microsecond=0) <= passed):
        return replace(stage, phase=WavePhase.PASSED, passed=passed)
    if last is None:  # it tried nothing, so there is nothing to soak
        return replace(stage, phase=WavePhase.PASSED, passed=now)
    soaked = last + wave.soak
    results = {check.name: record.checks.get((wave.name, check.name)) for check in wave.checks}
    interval = min(max(wave.soak / _CHECKS_IN_A_SOAK, _FASTEST_CHECKS), _SLOWEST_CHECKS)
    times = {check: _next_run(results[check.name], soaked, interval, now) for check in wave.checks}
    wait = _check_wait(wave, results, soaked, now) or _health_wait(follower, stage.members, pools)
    if wait is None:
        return replace(stage, phase=WavePhase.PASSED, passed=now)
    due = tuple(check for check, time in times.items() if time and time <= now)
    later = min((time for time in times.values() if time and time > now), default=None)
    return replace(stage, wait=wait, due=due, next_check=later)


def _next_run(
    result: CheckResult | None, soaked: datetime, interval: timedelta, now: datetime
) -> datetime | None:
    if result and result.state is CheckState.FAILED:
        return None
    if result is None or result.at is None:
        return now
    if result.at < soaked:
        return min(result.at + interval, soaked)
    return result.at + (
        _SLOWEST_CHECKS if result.state is CheckState.PASSING else max(interval, _FASTEST_CHECKS * 2)
    )


def _check_wait(
    wave: Wave, results: Mapping[str, CheckResult | None], soaked: datetime, now: datetime
) -> Wait | None:
    """A check counts only if it was asked once the soak had ended."""
    for name, result in results.items():
        if result and result.state is not CheckState.PASSING:
            reason = "CheckFailed" if result.state is CheckState.FAILED else "CheckError"
            return Wait(reason, f"check {name} of wave {wave.name} does not pass: {result.message}")
    if now < soaked:
        return Wait("Soaking", f"wave {wave.name} soaks until {format_time(soaked)}", soaked)
    for name, result in results.items():
        if result is None or result.at is None or result.at < soaked:
            return Wait("Checking", f"waiting for check {name} of wave {wave.name}")
    return None


def _health_wait(follower: Follower, members: Sequence[Member], pools: Pools) -> Wait | None:
    """For a pool whose health cannot be judged just now, as while it grows."""
    for member in filter(follower.is_watched, members):
        pool = pools.get(member.pool)
        if pool and (why := pool.nodes.unhealthy if pool.nodes else "it cannot be read"):
            return Wait("Unhealthy", f"waiting for {member.pool} to be healthy: {why}")
    return None
