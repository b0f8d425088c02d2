"""Turns for the pools that no RolloutPolicy governs: all their changes count as one, with no record."""

from datetime import datetime
from math import inf

from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Claim, Pool
from hcp_controller.fleet.scheduling.floor import Floor
from hcp_controller.fleet.scheduling.index import Index, keep_if
from hcp_controller.fleet.scheduling.line import Line
from hcp_controller.fleet.waits import Turn, restraint
from hcp_controller.kube.objects import Key

_NO_SLOT = Turn(slot_free=False)
_BEHIND = Turn(earlier_wave_open=True)
_BEHIND_THE_UNSEEN = Turn(earlier_wave_open=True, is_provisional=True)
_GO = Turn()


class Annotated:
    """It lasts as long as the memo."""

    def __init__(self) -> None:
        self.turns: dict[Key, Turn] = {}
        self._waves: Index[int] = Index()
        self._unfinished: Index[int] = Index()
        self._troubled: set[Key] = set()
        self._first_open: float = inf  # the first wave with an unfinished pool
        self._stop: tuple[float, Turn] = inf, _GO  # the first with a troubled one, and what later ones hear
        self._until: dict[Key, datetime] = {}
        self._line = Line()

    def grant(self, policy: Policy, floor: Floor, now: datetime) -> datetime | None:
        """Returns when a quiet period next ends, or a window opens."""
        pools, ours = floor.census.pools, floor.census.governed[policy.name]
        for key in ours & floor.stirred:
            self._file(pools[key], is_ours=key not in floor.turns and not floor.claimant(key))
        if self._move_gates(floor):
            floor.stirred.update(self.turns)
        floor.stirred.update(key for key, until in self._until.items() if until <= now)
        stirred, waiting = ours & floor.stirred, []
        self._line.leave(stirred)
        for key in stirred:
            self.turns.pop(key, None)
            self._until.pop(key, None)
            pool = pools[key]
            if pool.claim and key in self._waves[pool.restraints.wave]:
                turn = floor.vetoes.get(key) or self._held(pool, pool.claim, policy, now)
                self.turns[key] = turn or _NO_SLOT
                if turn is None:
                    waiting.append((pool.restraints.wave, [pool]))
        self._line.join(waiting, floor.budgets[policy.name])
        self._admit(policy, floor)
        return min(self._until.values(), default=None)

    def _file(self, pool: Pool, *, is_ours: bool) -> None:
        key, wave = pool.key, (pool.restraints.wave,) if is_ours else ()
        self._waves.put(key, wave)
        self._unfinished.put(key, wave if pool.unfinished else ())
        keep_if(self._troubled, key, is_ours and pool.unfinished and pool.trouble)

    def _move_gates(self, floor: Floor) -> bool:
        """Whether what the later waves wait for has changed."""
        before = self._first_open, self._stop
        self._first_open, self._stop = min(self._unfinished.groups, default=inf), (inf, _GO)
        troubled = (floor.census.pools[key] for key in self._troubled)
        if first := min(troubled, key=lambda pool: (pool.restraints.wave, pool.key), default=None):
            why = f"{first.key} of an earlier wave is {first.trouble}"
            self._stop = first.restraints.wave, Turn(earlier_wave_open=True, stopped_by=why)
        return (self._first_open, self._stop) != before

    def _held(self, pool: Pool, claim: Claim, policy: Policy, now: datetime) -> Turn | None:
        if self._stop[0] < pool.restraints.wave:
            return self._stop[1]
        if self._first_open < pool.restraints.wave:
            return _BEHIND
        if wait := restraint(pool.restraints, claim.since, policy.spec.quiet_period, now):
            if wait.until:
                self._until[pool.key] = wait.until
            return _NO_SLOT  # the pool words this one itself
        return None

    def _admit(self, policy: Policy, floor: Floor) -> None:
        turns: dict[int, Turn] = {}  # by wave
        budgets = floor.budgets[policy.name]
        for (pool,) in self._line.admitted(budgets):
            floor.unsettle([pool])
            if pool.claim and pool.claim.obstacle:
                # As far as the obstacle. Once that is gone its claim is another, and it asks again.
                self.turns[pool.key] = _GO
            else:
                budgets.take([pool])
                if (wave := pool.restraints.wave) not in turns:
                    turns[wave] = _BEHIND_THE_UNSEEN if self._is_behind_unseen(wave, floor) else _GO
                self.turns[pool.key] = turns[wave]

    def _is_behind_unseen(self, wave: int, floor: Floor) -> bool:
        """A pool that is yet to be looked at may have a change of its own to make."""
        earlier = (keys for each, keys in self._waves.groups.items() if each < wave)
        return not all(map(floor.unseen.isdisjoint, earlier))
