"""What the rollouts of one run share, and how each of them gives its answers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.edits.changes import BundleEdit, SpecEdit
from hcp_controller.fleet.pools import Claim, Pool, Target
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.census import Census
from hcp_controller.fleet.scheduling.line import Unit
from hcp_controller.fleet.scheduling.run import Run
from hcp_controller.fleet.waits import WAITING_FOR_WAVE, Turn, Wait
from hcp_controller.kube.objects import Key

GO = Turn(is_final=True)
CANARIES_UNSEEN = Wait(WAITING_FOR_WAVE, "waiting for the pools of earlier waves to be looked at")
UNPROVED = "Unproved"


@dataclass(slots=True)
class Floor:
    """What the rollouts of one run share."""

    census: Census
    runs: Sequence[Run]  # in the order of their names
    claimants: Sequence[Run]  # the same; a later one has the better claim to a pool's change
    budgets: Mapping[str, Budgets]  # by policy
    unseen: Set[Key]  # pools that may have news which they have yet to report
    # The pools to answer anew; the others keep their answers. Whoever looks at one more adds it, for those
    # who come after.
    stirred: set[Key]
    turns: dict[Key, Turn]  # the rollouts' answers
    # For a change that is partly a declared rollout's, and must not arrive ahead of it.
    vetoes: dict[Key, Turn] = field(default_factory=dict)
    unsettled: set[Key] = field(default_factory=set)  # pools to stir in the next run too

    def claimant(self, key: Key) -> str | None:
        """The declared rollout, or the undo, that a pool's change comes from."""
        for run in reversed(self.claimants):
            if key in run.roster.explained:
                return run.rollout.name
        return None

    def unsettle(self, pools: Iterable[Pool]) -> None:
        """A grant or a veto holds for one run."""
        for pool in pools:
            self.stirred.add(pool.key)
            self.unsettled.add(pool.key)


class Desk:
    """One rollout's place on the floor."""

    def __init__(self, run: Run, floor: Floor) -> None:
        self.run, self.floor, self.roster = run, floor, run.roster
        self.rollout, self.edit, self.now = run.rollout, run.rollout.edit, run.follower.now
        self.budgets = floor.budgets[run.policy.name]
        self.waits: dict[Key, Wait | None] = {}  # as far as this run changes them
        self._others = [other for other in floor.runs if other is not run]
        self._turns: dict[Wait, Turn] = {}

    def units(self, pools: Iterable[Pool]) -> list[Unit]:
        if not (isinstance(self.edit, SpecEdit) and self.edit.kind is HOSTED_CLUSTER):
            return [(pool,) for pool in pools]
        by_cluster = defaultdict(list)
        for pool in pools:
            by_cluster[pool.cluster.key].append(pool)
        return list(by_cluster.values())

    def naming(self, config_map: Key) -> list[tuple[Pool, Target]]:
        if not self.roster.naming:
            for _, pool in self.run.members():
                for key in dict.fromkeys(target.key for target in pool.bundles):
                    self.roster.naming.setdefault(key, []).append(pool.key)
        pools = (self.run.pools[key] for key in self.roster.naming.get(config_map, ()))
        return [(pool, target) for pool in pools for target in pool.bundles if target.key == config_map]

    def other_owner(self, thing: object) -> str | None:
        for other in self._others:
            if other.occupies(thing):
                return other.rollout.name
        return None

    def occupy(self, unit: Unit, targets: Sequence[Target]) -> None:
        self.run.taken.update((pool.key for pool in unit), (target.id for target in targets))

    def note(self, unit: Unit, wait: Wait | None) -> None:
        """What these pools wait for, although their wave is open."""
        for pool in unit:
            self.waits[pool.key] = wait
            if wait and wait is not self.budgets.wait:
                self.roster.blocked[pool.key] = wait
            else:
                self.roster.blocked.pop(pool.key, None)

    def hold(self, unit: Unit, wait: Wait) -> None:
        for pool in unit:
            if pool.claim:
                self.answer(pool, self._turns.get(wait) or self._turns.setdefault(wait, self._turn_for(wait)))

    def _turn_for(self, wait: Wait) -> Turn:
        reason = "RolloutHalted" if wait is self.run.halt else wait.reason
        message = f"FleetRollout {self.rollout.name}: {wait.message}"
        return Turn(
            is_final=True, wait=Wait(reason, message, wait.until), is_provisional=wait is CANARIES_UNSEEN
        )

    def answer(self, pool: Pool, turn: Turn) -> None:
        if pool.claim is None:
            return
        if self.is_ours(pool):
            self.floor.turns[pool.key] = turn
        elif turn.wait and turn.wait.reason != UNPROVED and self._is_partly_ours(pool.claim):
            self.floor.vetoes[pool.key] = turn
            self.floor.unsettle([pool])

    def _is_partly_ours(self, claim: Claim) -> bool:
        return isinstance(self.edit, BundleEdit) and self.edit.is_part_of(claim)

    def is_ours(self, pool: Pool) -> bool:
        """Whether its claim is."""
        if owner := self.floor.claimant(pool.key):
            return owner == self.rollout.name and pool.claim is not None
        return self.run.follower.is_claimed_by(pool)
