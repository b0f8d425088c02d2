"""All of a pool's problems. A wait is followed into the pool that it waits for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, WAITING_FOR_WAVE, Wait
from hcp_controller.kube.objects import Key, is_deleting
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems import waits
from hcp_controller.report.problems.base import Problem, Severity, worst_first
from hcp_controller.report.problems.causes import WAIT, Cause
from hcp_controller.report.problems.inputs import input_causes
from hcp_controller.report.problems.nodes import deletion_causes, node_causes
from hcp_controller.report.problems.trust import doubt_causes, lacking
from hcp_controller.report.queue import Blockers, Queue
from hcp_controller.runtime.survey import NOT_VISIBLE
from hcp_controller.telemetry.wording import some

_MOST_NAMED = 10


@dataclass(frozen=True, slots=True)
class Blame:
    """Who keeps some pools waiting, why, and what would let them go on."""

    chain: tuple[str, ...] = ()
    remedy: str = ""
    pools: Sequence[Key] = ()  # the first few, the worst first


class PoolProblems:
    def __init__(self, pools: Mapping[Key, PoolView], queue: Queue, now: datetime) -> None:
        self._pools, self._queue, self._now = pools, queue, now
        self._blames: dict[Blockers, Blame] = {}

    def of(self, pool: PoolView) -> list[Problem]:
        """The worst first. That one also says what the pool holds up."""
        problems = worst_first(_problem(pool, cause) for cause in (*self._own(pool), *self._waiting(pool)))
        if problems and (impact := self._impact(pool.key)):
            problems[0] = problems[0].model_copy(update={"impact": impact})
        return problems

    def blockers(self, pool: PoolView) -> Blockers | None:
        wait = pool.progress.wait
        is_queued = wait is not None and wait.reason in (WAITING_FOR_SLOT, WAITING_FOR_WAVE)
        return self._queue.blockers.get(pool.key) if is_queued else None

    def blame(self, blockers: Blockers | None) -> Blame:
        if blockers is None:
            return Blame()
        if blockers not in self._blames:
            self._blames[blockers] = Blame()  # ends a circle of pools that wait for each other
            self._blames[blockers] = self._find_blame(blockers)
        return self._blames[blockers]

    def _own(self, pool: PoolView) -> Iterator[Cause]:
        snapshot = pool.snapshot
        if isinstance(snapshot, Unusable):
            yield _unusable(snapshot)
        elif is_deleting(pool.raw):
            yield from deletion_causes(snapshot, self._now)
        elif isinstance(snapshot.state, Unusable):
            yield _unusable(snapshot.state)
            yield from node_causes(pool, snapshot, self._now)
        elif pool.is_obscured:
            yield from node_causes(pool, snapshot, self._now)
        else:
            yield from node_causes(pool, snapshot, self._now)
            yield from input_causes(pool, snapshot, self._now)
            yield from doubt_causes(pool, snapshot)

    def _waiting(self, pool: PoolView) -> Iterator[Cause]:
        snapshot, progress, wait = pool.snapshot, pool.progress, pool.progress.wait
        if not (isinstance(snapshot, Snapshot) and progress.changed and wait):
            return
        blame = self.blame(self.blockers(pool))
        chain = (f"a change of {', '.join(progress.changed)} is pending: {wait.message}", *blame.chain)
        since = progress.state.pending.since if progress.state and progress.state.pending else None
        remedy = blame.remedy or waits.remedy_for(wait, snapshot)
        cause = Cause(waits.severity_of(wait), wait.reason, chain, remedy, since)
        is_on_its_way = wait.reason in waits.PASSING and pool.is_tended
        if not is_on_its_way and (lack := lacking(pool)):
            is_hopeless = cause.severity is Severity.CRITICAL or not pool.is_tended
            severity = Severity.CRITICAL if is_hopeless else Severity.WARNING
            code, message = lack
            cause = replace(cause, severity=severity, code=code, chain=(message, *chain))
        yield cause

    def _impact(self, key: Key) -> str:
        blocked = self._queue.blocked.get(key, 0)
        parts = {
            "holds a slot": key in self._queue.slots,
            f"blocks {blocked} {'pool' if blocked == 1 else 'pools'}": blocked > 0,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    def _find_blame(self, blockers: Blockers) -> Blame:
        if gate := blockers.gate:
            return _of_gate(blockers, gate)
        views = [self._pools[key] for key in blockers.pools if key in self._pools]
        if not views:
            return Blame()
        found = {pool.key: self._as_blocker(pool, blockers) for pool in views}
        order = sorted(found, key=lambda key: _urgency(found[key]))
        who = f"every slot is taken, by {some(order)}"
        if blockers.wave:
            who = f"wave {blockers.wave} waits for {some(order)}"
        if not found[order[0]]:
            return Blame((who,), pools=order[:_MOST_NAMED])
        worst = found[order[0]][0]
        remedy = "" if worst.remedy == WAIT else f"For {order[0]}: {worst.remedy}"
        return Blame((who, f"{order[0]}: {worst.line}"), remedy, order[:_MOST_NAMED])

    def _as_blocker(self, pool: PoolView, blockers: Blockers) -> list[Problem]:
        """One that holds a slot blocks by rolling, whatever its next change waits for."""
        if blockers.wave:
            return self.of(pool)
        return worst_first(_problem(pool, cause) for cause in self._own(pool))


def _urgency(problems: list[Problem]) -> tuple[int, bool]:
    """A pool that only waits for others is not the one to name."""
    if not problems:
        return len(Severity), True
    return list(Severity).index(problems[0].severity), problems[0].code in waits.PASSING


def _of_gate(blockers: Blockers, gate: Wait) -> Blame:
    return Blame((f"wave {blockers.wave}: {gate.message}",), waits.rollout_remedy(blockers.rollout, gate))


def _unusable(unusable: Unusable) -> Cause:
    if unusable.reason == "HostedClusterDeleted":
        return Cause(Severity.INFO, unusable.reason, (unusable.message,), WAIT)
    if unusable.reason == NOT_VISIBLE:
        return Cause(Severity.WARNING, NOT_VISIBLE, (unusable.message,), "Ask as a user who may read that.")
    remedy = "Mend that. Until then nothing is known of the pool, and no shared change reaches it."
    return Cause(Severity.CRITICAL, unusable.reason, (unusable.message,), remedy)


def _problem(pool: PoolView, cause: Cause) -> Problem:
    return Problem(
        severity=cause.severity,
        code=cause.code,
        namespace=pool.key.namespace,
        cluster=pool.cluster.name,
        pool=pool.key.name,
        message=without_logins(cause.chain[0]),
        causes=[without_logins(each) for each in cause.chain[1:]],
        remedy=cause.remedy,
        since=cause.since,
    )
