"""Gives a rollout's pools their turns, within the budgets that all rollouts share."""

from collections.abc import Sequence

from hcp_controller.fleet.api.status import Member, Outcome, WavePhase
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.floor import CANARIES_UNSEEN, GO, Desk, Floor
from hcp_controller.fleet.scheduling.following import UNDER_WAY
from hcp_controller.fleet.scheduling.obstacles import Obstacles
from hcp_controller.fleet.scheduling.run import UNCHECKED, Run, Start
from hcp_controller.fleet.scheduling.undoing import Undoer
from hcp_controller.fleet.scheduling.waves import Stage
from hcp_controller.fleet.waits import Wait

ROLLOUT_PAUSED = Wait("RolloutPaused", "it is paused")
_SKIPPED = Wait("Skipped", "it skips this pool")


def grant(run: Run, floor: Floor) -> None:
    if run.rollout.is_undoing:
        Undoer(run, floor).undo()
    else:
        _Granter(run, floor).advance()


def stop_of(run: Run) -> Wait | None:
    """What keeps every pool of a rollout from starting."""
    rollout = run.rollout
    if run.halt:
        return run.halt
    if rollout.spec.paused:
        return ROLLOUT_PAUSED
    return UNCHECKED if rollout.edit and rollout.record.accepted is None else None


class _Granter(Desk):
    def advance(self) -> None:
        run, stop, obstacles = self.run, stop_of(self.run), Obstacles(self.run, self.floor)
        for member, pool in run.members(*UNDER_WAY, Outcome.SKIPPED, Outcome.FAILED):
            self._carry_on(member, pool, stop)
        for stage in run.stages:
            wait = stop or stage.wait or self._canaries_unseen(stage)
            for unit in self.units([member for member in stage.members if member.outcome is Outcome.PENDING]):
                if wait:
                    self.hold(unit, wait)
                elif obstacle := obstacles.of(unit) or self.budgets.refusal(unit):
                    run.waits |= {pool.key: obstacle for pool in unit}
                    self.hold(unit, obstacle)
                else:
                    self._start(unit)

    def _carry_on(self, member: Member, pool: Pool, stop: Wait | None) -> None:
        if member.outcome is Outcome.SKIPPED:
            self.hold([pool], _SKIPPED)
        elif member.outcome is Outcome.FAILED:
            self.hold([pool], Wait("Failed", "this pool has failed in it"))
        elif member.outcome is Outcome.STARTING and not stop:
            self._start([pool])
        else:
            self.answer(pool, GO)

    def _canaries_unseen(self, stage: Stage) -> Wait | None:
        """A pool that is merely further back in the queue must not be overtaken."""
        policy, pools = self.run.policy, self.run.pools
        if self.edit or stage.phase is not WavePhase.OPEN:
            return None
        rank = policy.rank(stage.wave.name)
        unseen = (pool for key in self.floor.unseen if (pool := pools.get(key)) and policy.governs(pool))
        if any(policy.rank(policy.wave_of(pool)) < rank for pool in unseen):
            return CANARIES_UNSEEN
        return None

    def _start(self, unit: Sequence[Pool]) -> None:
        self.budgets.take(unit)
        for pool in unit:
            self.answer(pool, GO)
        if edit := self.edit:
            targets = tuple(target for target in edit.targets(unit[0]) if not edit.stands(target))
            self.occupy(unit, targets)
            if targets:
                self.run.starts.append(Start(tuple(pool.key for pool in unit), targets))
