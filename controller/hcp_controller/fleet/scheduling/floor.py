"""What the rollouts of one run share, and how each of them gives its answers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.api.status import Member
from hcp_controller.fleet.edits.changes import BundleEdit, SpecEdit
from hcp_controller.fleet.pools import Claim, Pool, Target
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.run import Run
from hcp_controller.fleet.waits import WAITING_FOR_WAVE, Turn, Wait
from hcp_controller.kube.objects import Key

GO = Turn(is_final=True)
CANARIES_UNSEEN = Wait(WAITING_FOR_WAVE, "waiting for the pools of earlier waves to be looked at")
UNPROVED = "Unproved"


@dataclass(slots=True)
class Floor:
    """What the rollouts of one run share."""

    budgets: Mapping[str, Budgets]  # by policy
    owners: dict[object, set[str]]  # the rollouts that occupy a pool or a target
    claims: Mapping[Key, str]  # the declared rollout, or the undo, that a pool's change comes from
    unseen: Collection[Key]  # pools that may have news which they have yet to report
    turns: dict[Key, Turn] = field(default_factory=dict)
    # For a change that is partly a declared rollout's, and must not arrive ahead of it.
    vetoes: dict[Key, Turn] = field(default_factory=dict)


class Desk:
    """One rollout's place on the floor."""

    def __init__(self, run: Run, floor: Floor) -> None:
        self.run, self.floor = run, floor
        self.rollout, self.edit, self.now = run.rollout, run.rollout.edit, run.follower.now
        self.budgets = floor.budgets[run.policy.name]
        self._turn: Callable[[Wait], Turn] = cache(self._turn_for)

    def units(self, members: Sequence[Member]) -> list[list[Pool]]:
        """The pools that start together. Large ones come first, which leaves the small ones to fill gaps."""
        by_cluster = isinstance(self.edit, SpecEdit) and self.edit.kind is HOSTED_CLUSTER
        units = defaultdict(list)
        for member in members:
            if pool := self.run.pools.get(member.pool):
                units[pool.cluster.key if by_cluster else pool.key].append(pool)
        return sorted(units.values(), key=lambda unit: -sum(pool.size for pool in unit))

    @cached_property
    def naming(self) -> Mapping[Key, list[tuple[Pool, Target]]]:
        by_bundle = defaultdict(list)
        for _, pool in self.run.members():
            for target in pool.bundles:
                by_bundle[target.key].append((pool, target))
        return by_bundle

    def other_owner(self, thing: object) -> str | None:
        return min(self.floor.owners.get(thing, set()) - {self.rollout.name}, default=None)

    def occupy(self, unit: Sequence[Pool], targets: Sequence[Target]) -> None:
        for thing in (*(pool.key for pool in unit), *(target.id for target in targets)):
            self.floor.owners.setdefault(thing, set()).add(self.rollout.name)

    def hold(self, unit: Sequence[Pool], wait: Wait) -> None:
        for pool in unit:
            if pool.claim:
                self.answer(pool, self._turn(wait))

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

    def _is_partly_ours(self, claim: Claim) -> bool:
        return isinstance(self.edit, BundleEdit) and self.edit.is_part_of(claim)

    def is_ours(self, pool: Pool) -> bool:
        """Whether its claim is."""
        if owner := self.floor.claims.get(pool.key):
            return owner == self.rollout.name and pool.claim is not None
        return self.run.follower.is_claimed_by(pool)
