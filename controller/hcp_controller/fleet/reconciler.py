"""One pass over a FleetRollout: check it, make its edits, run its checks, and store its record."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import anyio

from hcp_controller.fleet.api.kinds import EVERY, FLEET_ROLLOUT, POLICIES, ROLLOUTS
from hcp_controller.fleet.api.policy import Check
from hcp_controller.fleet.api.status import Phase, Status
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.checks import Prometheus
from hcp_controller.fleet.editor import Editor
from hcp_controller.fleet.edits.changes import Edit
from hcp_controller.fleet.estimate import Durations, estimate
from hcp_controller.fleet.examiner import NO_EDITS, Examiner
from hcp_controller.fleet.reporting import samples, status_of, stored_form
from hcp_controller.fleet.rollouts import CheckResult, Rollout, read_rollout, read_status
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.apply import Ensure, EnsureStatus, Remove
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.kube.reconciler import Pass
from hcp_controller.release.catalog import Catalog

_BETWEEN_WRITES = timedelta(seconds=2)
_OBSERVED_ARE_KEPT = timedelta(days=90)
_MOST_EDITS = 16  # in one pass, after which the scheduler hears of pauses and failures


@dataclass(frozen=True, slots=True)
class FleetSettings:
    may_edit: bool = True
    prometheus: Prometheus = field(default_factory=Prometheus)


class RolloutReconciler:
    name = "fleetrollout"
    primary = ROLLOUTS

    def __init__(
        self,
        settings: FleetSettings,
        client: Client,
        cache: Cache,
        board: Board,
        catalog: Catalog,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._settings, self._board, self._clock = settings, board, clock
        self._examiner = Examiner(client, cache, board, catalog, may_edit=settings.may_edit)
        self._editor = Editor(client, cache, board)
        self._next_write: dict[str, datetime] = {}

    async def reconcile(self, this: Pass) -> datetime | None:
        name, board = this.key.name, self._board
        raw = this.view.get(ROLLOUTS, *this.key)
        this.view.find(POLICIES, EVERY, "")
        board.settle(this.now)
        if raw is None:
            return await self._absent(this)
        if not board.shard.acts_on(raw):
            return None
        if name not in board.rollouts:
            return await self._unreadable(this, raw)
        if (standing := board.standing(name)) is None:
            return await self._as_stored(this, raw)
        try:
            retry = await self._act(this, standing)
        finally:  # the record must not wait for a write that keeps failing
            board.settle(this.now, at_once=True)
            standing = board.standing(name) or standing
            later = await self._store(this, raw, standing)
        return min(filter(None, (retry, later, standing.again, _expiry(standing.rollout))), default=None)

    async def _absent(self, this: Pass) -> datetime | None:
        """It was deleted, or is an observed change that has no object yet."""
        self._next_write.pop(this.key.name, None)
        uids = {each.uid for each in self._board.rollouts.values()}
        self._editor.forget(uids)
        self._examiner.forget(uids)
        if rollout := self._board.rollouts.get(this.key.name):
            spec = rollout.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
            await this.applier.apply([Ensure(FLEET_ROLLOUT, FLEET_ROLLOUT.new(*this.key, spec=spec), None)])
        return None

    @staticmethod
    async def _unreadable(this: Pass, raw: Obj) -> datetime | None:
        mistake, status = read_rollout(raw), read_status(raw)
        if status is None:
            message = "Its status is damaged or comes from a newer release, so nothing is done for it"
            this.record(Event(FLEET_ROLLOUT, raw, "UnreadableStatus", message, warning=True, occurrence=""))
        elif isinstance(mistake, Wait):
            halted = {"phase": Phase.HALTED, "reason": mistake.reason, "waiting_for": mistake.message}
            status = status.model_copy(update=halted | {"observed_generation": raw["metadata"]["generation"]})
            this.publish(samples(this.key.name, status))
            await this.applier.apply(
                [EnsureStatus(FLEET_ROLLOUT, this.key, stored_form(status, raw, this.now), raw)]
            )
        return None

    async def _as_stored(self, this: Pass, raw: Obj) -> datetime | None:
        """For one that is over, or whose pools have yet to report."""
        this.publish(samples(this.key.name, read_status(raw) or Status()))
        return await self._prune(this, raw, self._board.rollouts[this.key.name])

    @staticmethod
    async def _prune(this: Pass, raw: Obj, rollout: Rollout) -> datetime | None:
        expiry = _expiry(rollout)
        if expiry is None or this.now < expiry:
            return expiry
        await this.applier.apply([Remove(FLEET_ROLLOUT, raw)])
        return None

    # What it does.

    async def _act(self, this: Pass, standing: Standing) -> datetime | None:
        rollout, edit = standing.rollout, standing.rollout.edit
        if rollout.record.accepted is None:
            return await self._examiner.accept(this, standing)
        if edit and not self._settings.may_edit:
            if rollout.objection is None and standing.starts:
                self._board.amend(rollout.name, lambda each: replace(each, objection=NO_EDITS))
            return None
        if edit:
            await self._edit(this, rollout.name, edit)
        async with anyio.create_task_group() as tasks:
            for stage in () if rollout.is_undoing else standing.stages:
                for check in stage.due:
                    tasks.start_soon(self._check, rollout.name, stage.wave.name, check, this.now)
        return None

    async def _edit(self, this: Pass, name: str, edit: Edit) -> None:
        self._board.settle(this.now, at_once=True)
        if (standing := self._board.standing(name)) is None:
            return
        rollout, starts, failures = standing.rollout, standing.starts[:_MOST_EDITS], []
        for start in starts:
            self._editor.take(rollout, start, this.now)
        for start in starts:
            try:
                await self._editor.make(rollout, edit, start, this.now)
            except KubeError as error:  # one target must not hold up the others
                failures.append(error)
        await self._editor.name_reverters(rollout, edit)
        if failures:
            raise failures[0]

    async def _check(self, name: str, wave: str, check: Check, now: datetime) -> None:
        result = CheckResult(*await self._settings.prometheus.check(check.promql), at=now)

        def with_result(rollout: Rollout) -> Rollout:
            checks = {**rollout.record.checks, (wave, check.name): result}
            return replace(rollout, record=replace(rollout.record, checks=checks))

        self._board.amend(name, with_result)

    # What it says.

    async def _store(self, this: Pass, raw: Obj, standing: Standing) -> datetime | None:
        """Returns when it may write, if that is not yet."""
        name = this.key.name
        if this.now < self._next_write.get(name, this.now):
            return self._next_write[name]  # even to word a large status would hold up the next edit
        status = status_of(standing)
        this.publish(samples(name, status))
        wanted = stored_form(status, raw, this.now)
        del wanted["estimate"]  # it moves with the clock, which is no reason to write
        if not merge_patch(raw.get("status") or {}, wanted):
            self._note_stored(standing.rollout)  # perhaps by a write whose reply was lost
            return await self._prune(this, raw, standing.rollout)
        pools = self._board.pools
        ahead = estimate(standing, pools, Durations(self._board.rollouts.values(), pools), this.now)
        wanted = stored_form(status.model_copy(update={"estimate": ahead}), raw, this.now)
        await this.applier.apply([EnsureStatus(FLEET_ROLLOUT, this.key, wanted, raw)])
        self._next_write[name] = self._clock() + _BETWEEN_WRITES
        self._note_stored(standing.rollout)
        _tell(this, raw, wanted)
        return None

    def _note_stored(self, rollout: Rollout) -> None:
        if (stored := frozenset(rollout.record.members)) != rollout.stored:
            self._board.amend(rollout.name, lambda each: replace(each, stored=stored))


def _expiry(rollout: Rollout) -> datetime | None:
    finished = rollout.record.finished
    return finished + _OBSERVED_ARE_KEPT if finished and rollout.edit is None else None


def _tell(this: Pass, raw: Obj, status: Obj) -> None:
    told = [(each.get("time"), each.get("event")) for each in dig(raw, "status", "log", default=[])]
    for entry in status["log"] or ():
        if (entry["time"], entry["event"]) not in told:
            message = entry["detail"] or entry["event"]
            this.record(
                Event(FLEET_ROLLOUT, raw, entry["event"], message, warning=entry["event"] == "Halted")
            )
