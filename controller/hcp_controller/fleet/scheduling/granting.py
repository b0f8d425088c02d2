"""Gives a rollout's pools their turns, within the budgets that all rollouts share."""

from collections import defaultdict
from collections.abc import Mapping

from hcp_controller.fleet.api.status import Member, Outcome, WavePhase
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.floor import CANARIES_UNSEEN, GO, Desk, Floor
from hcp_controller.fleet.scheduling.following import UNDER_WAY
from hcp_controller.fleet.scheduling.line import Unit
from hcp_controller.fleet.scheduling.obstacles import Obstacles
from hcp_controller.fleet.scheduling.order import ranks
from hcp_controller.fleet.scheduling.run import UNCHECKED, Run, Start
from hcp_controller.fleet.scheduling.undoing import Undoer
from hcp_controller.fleet.scheduling.waves import Stage
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key

ROLLOUT_PAUSED = Wait("RolloutPaused", "it is paused")
_SKIPPED = Wait("Skipped", "it skips this pool")


def grant(run: Run, floor: Floor) -> None:
    desk = Undoer(run, floor) if run.rollout.is_undoing else _Granter(run, floor)
    desk.work()
    run.roster.waits = run.roster.waits.updated(desk.waits)


def stop_of(run: Run) -> Wait | None:
    """What keeps every pool of a rollout from starting."""
    rollout = run.rollout
    if run.halt:
        return run.halt
    if rollout.spec.paused:
        return ROLLOUT_PAUSED
    return UNCHECKED if rollout.edit and rollout.record.accepted is None else None


class _Granter(Desk):
    def __init__(self, run: Run, floor: Floor) -> None:
        super().__init__(run, floor)
        self._started: set[Key] = set()

    def work(self) -> None:
        run, stop, stirred = self.run, stop_of(self.run), self.floor.stirred
        self._stir({each.wave.name: stop or each.wait or self._canaries_unseen(each) for each in run.stages})
        self.roster.line.leave(stirred)
        if self.roster.waits:
            self.note([run.pools[key] for key in stirred if key in self.roster.waits], None)
        for member, pool in run.members(*UNDER_WAY, Outcome.SKIPPED, Outcome.FAILED, among=stirred):
            self._carry_on(member, pool, stop)
        pending = defaultdict(list)
        for member, pool in run.members(Outcome.PENDING, among=stirred):
            pending[member.wave].append(pool)
        ready = [unit for wave, pools in pending.items() for unit in self._line_up(wave, pools)]
        for unit in self.roster.line.admitted(self.budgets):
            self._start(unit)
        for unit in ready:
            if unit[0].key not in self._started:
                self._refuse(unit, self.budgets.wait)

    def _stir(self, gates: dict[str, Wait | None]) -> None:
        """The pools that have no news of their own, but may have to be answered anew."""
        roster, stirred = self.roster, self.floor.stirred
        for wave, gate in gates.items():
            if gate != roster.gates.get(wave):
                stirred.update(roster.unfinished[wave])
        roster.gates = gates
        stirred.update(key for key, wait in roster.blocked.items() if wait.until and wait.until <= self.now)
        if self.edit and roster.sharing.groups:
            pools = filter(None, map(self.run.pools.get, stirred))
            for target in {target.id for pool in pools for target in self.edit.targets(pool)}:
                stirred.update(roster.sharing[target])

    def _line_up(self, wave: str, pools: list[Pool]) -> list[Unit]:
        """Returns those that wait for nothing but room."""
        if gate := self.roster.gates[wave]:
            self.hold(pools, gate)
            return []
        obstacles, ready = Obstacles(self.run, self.floor), []
        for unit in self.units(pools):
            if obstacle := obstacles.of(unit):
                self._refuse(unit, obstacle)
            else:
                ready.append(unit)
        self.roster.line.join(((self._ranks(wave)[unit[0].key], unit) for unit in ready), self.budgets)
        return ready

    def _ranks(self, wave: str) -> Mapping[Key, int]:
        if wave not in self.roster.ranks:
            pools = filter(None, map(self.run.pools.get, self.roster.by_wave[wave]))
            self.roster.ranks[wave] = ranks(self.units(pools), self.budgets)
        return self.roster.ranks[wave]

    def _refuse(self, unit: Unit, wait: Wait) -> None:
        self.note(unit, wait)
        self.hold(unit, wait)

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
        if self.edit or stage.phase is not WavePhase.OPEN or not self.floor.unseen:
            return None
        canaries = self.floor.census.ahead_of(self.run.policy, stage.wave.name)
        return None if self.floor.unseen.isdisjoint(canaries) else CANARIES_UNSEEN

    def _start(self, unit: Unit) -> None:
        self._started.add(unit[0].key)
        self.budgets.take(unit)
        self.floor.unsettle(unit)
        self.note(unit, None)
        for pool in unit:
            self.answer(pool, GO)
        if edit := self.edit:
            targets = tuple(target for target in edit.targets(unit[0]) if not edit.stands(target))
            self.occupy(unit, targets)
            if targets:
                self.run.starts.append(Start(tuple(pool.key for pool in unit), targets))
