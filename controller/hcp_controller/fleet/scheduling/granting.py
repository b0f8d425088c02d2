"""Gives a rollout's pools their turns, within the budgets that all rollouts share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.status import Member, Outcome, WavePhase
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.pools import Claim, Pool, Target
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.following import UNDER_WAY
from hcp_controller.fleet.scheduling.run import UNCHECKED, Run, Start
from hcp_controller.fleet.scheduling.waves import Stage
from hcp_controller.fleet.waits import PAUSED, WAITING_FOR_WAVE, Turn, Wait, restraint
from hcp_controller.kube.objects import Key
from hcp_controller.release.model import minor_of

GO = Turn(is_final=True)
ROLLOUT_PAUSED = Wait("RolloutPaused", "it is paused")
_UNRECORDED = Wait("WaitingForRecord", "waiting for the pool to be listed in its status")
_CANARIES_UNSEEN = Wait(WAITING_FOR_WAVE, "waiting for the pools of earlier waves to be looked at")
_UNPROVED = "Unproved"
_BEING_UNDONE = Wait("RolloutUndone", "it is being undone")
_SKIPPED = Wait("Skipped", "it skips this pool")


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


def grant(run: Run, floor: Floor) -> None:
    granter = _Granter(run, floor)
    if run.rollout.is_undoing:
        granter.undo()
    else:
        granter.advance()


def stop_of(run: Run) -> Wait | None:
    """What keeps every pool of a rollout from starting."""
    rollout = run.rollout
    if run.halt:
        return run.halt
    if rollout.spec.paused:
        return ROLLOUT_PAUSED
    return UNCHECKED if rollout.edit and rollout.record.accepted is None else None


class _Granter:
    def __init__(self, run: Run, floor: Floor) -> None:
        self._run, self._floor = run, floor
        self._rollout, self._edit, self._now = run.rollout, run.rollout.edit, run.follower.now
        self._budgets = floor.budgets[run.policy.name]
        self._turn: Callable[[Wait], Turn] = cache(self._turn_for)
        self._trust_wait: Callable[[Key], Wait | None] = cache(self._trust_wait_for)

    def advance(self) -> None:
        run, stop = self._run, stop_of(self._run)
        for member, pool in run.members(*UNDER_WAY, Outcome.SKIPPED, Outcome.FAILED):
            self._carry_on(member, pool, stop)
        for stage in run.stages:
            wait = stop or stage.wait or self._canaries_unseen(stage)
            for unit in self._units(
                [member for member in stage.members if member.outcome is Outcome.PENDING]
            ):
                if wait:
                    self._hold(unit, wait)
                elif obstacle := self._obstacle(unit) or self._budgets.refusal(unit):
                    run.waits |= {pool.key: obstacle for pool in unit}
                    self._hold(unit, obstacle)
                else:
                    self._start(unit)

    def _carry_on(self, member: Member, pool: Pool, stop: Wait | None) -> None:
        if member.outcome is Outcome.SKIPPED:
            self._hold([pool], _SKIPPED)
        elif member.outcome is Outcome.FAILED:
            self._hold([pool], Wait("Failed", "this pool has failed in it"))
        elif member.outcome is Outcome.STARTING and not stop:
            self._start([pool])
        else:
            self._answer(pool, GO)

    def _canaries_unseen(self, stage: Stage) -> Wait | None:
        """A pool that is merely further back in the queue must not be overtaken."""
        policy, pools = self._run.policy, self._run.pools
        if self._edit or stage.phase is not WavePhase.OPEN:
            return None
        rank = policy.rank(stage.wave.name)
        unseen = (pool for key in self._floor.unseen if (pool := pools.get(key)) and policy.governs(pool))
        if any(policy.rank(policy.wave_of(pool)) < rank for pool in unseen):
            return _CANARIES_UNSEEN
        return None

    def _units(self, members: Sequence[Member]) -> list[list[Pool]]:
        """The pools that start together. Large ones come first, which leaves the small ones to fill gaps."""
        by_cluster = isinstance(self._edit, SpecEdit) and self._edit.kind is HOSTED_CLUSTER
        units = defaultdict(list)
        for member in members:
            if pool := self._run.pools.get(member.pool):
                units[pool.cluster.key if by_cluster else pool.key].append(pool)
        return sorted(units.values(), key=lambda unit: -sum(pool.size for pool in unit))

    # What one pool waits for.

    def _obstacle(self, unit: Sequence[Pool]) -> Wait | None:
        for pool in unit:
            if wait := self._own_wait(pool) or (self._edit and self._edit_wait(pool, self._edit)):
                return (
                    wait if len(unit) == 1 else Wait(wait.reason, f"{pool.key}: {wait.message}", wait.until)
                )
        return None

    def _own_wait(self, pool: Pool) -> Wait | None:
        claim = pool.claim if self._edit is None or self._is_ours(pool) else None
        changed = claim.since if claim and self._edit is None else None
        if pool.paused:
            return PAUSED
        if wait := restraint(pool.restraints, changed, self._run.policy.spec.quiet_period, self._now):
            return wait
        if pool.nodes is None:
            return Wait("Unreadable", "the pool cannot be read")
        if other := self._other_owner(pool.key):
            return Wait("WaitingForRollout", f"FleetRollout {other} is changing this pool")
        # A pool that is stuck in one change may take the next, which can be the cure.
        if pool.nodes.unhealthy and not (claim and pool.has_slot):
            return Wait("Unhealthy", f"it is unhealthy before its turn: {pool.nodes.unhealthy}")
        if self._edit is None:
            if veto := self._floor.vetoes.get(pool.key):
                return veto.wait
            if pool.key not in self._rollout.stored:  # else a new leader would not know that it had run
                return _UNRECORDED
        elif pool.nodes.unsettled and not claim:
            return Wait("Busy", f"it is busy with something else: {pool.nodes.unsettled}")
        return claim.obstacle if claim else None

    def _edit_wait(self, pool: Pool, edit: Edit) -> Wait | None:
        targets = [target for target in edit.targets(pool) if not edit.stands(target)]
        if not targets and not self._is_ours(pool) and pool.nodes:
            why = self._run.follower.unfinished(pool, pool.nodes) or "it has another change pending"
            return Wait(_UNPROVED, f"it needs no edit, but {why}")
        for target in targets:
            if other := self._other_owner(target.id):
                return Wait("WaitingForRollout", f"FleetRollout {other} is changing {target}")
            if isinstance(edit, BundleEdit) and (wait := self._bundle_wait(target, edit)):
                return wait
        return self._cluster_wait(pool, edit) if isinstance(edit, SpecEdit) else None

    def _cluster_wait(self, pool: Pool, edit: SpecEdit) -> Wait | None:
        version, control_plane = self._rollout.record.version, pool.control_plane[0]
        if (
            edit.kind is NODE_POOL
            and version
            and control_plane
            and (minor_of(version) or 0) > (minor_of(control_plane) or 0)
        ):
            return Wait(
                "WaitingForControlPlane", f"its control plane runs {control_plane}, and needs {version}"
            )
        if edit.kind is HOSTED_CLUSTER and pool.cluster.key in self._skipped_clusters:
            return Wait(
                "Skipped", "another pool of its cluster is skipped, and would roll too; skip them all"
            )
        return None

    @cached_property
    def _skipped_clusters(self) -> set[Key]:
        return {
            pool.cluster.key for member, pool in self._run.members(Outcome.SKIPPED) if member.start is None
        }

    def _bundle_wait(self, target: Target, edit: BundleEdit) -> Wait | None:
        if not target.certificates:
            return Wait("InvalidBundle", f"{target} is missing or unusable")
        if not edit.staying(target):
            return Wait("EmptyBundle", f"the edit would leave {target} empty")
        if edit.force or edit.remove.isdisjoint(target.certificates):
            return None
        return self._trust_wait(target.key)

    def _trust_wait_for(self, config_map: Key) -> Wait | None:
        """A CA leaves only when every node that has this bundle has the certificates that stay."""
        edit = self._edit
        for pool, target in self._naming.get(config_map, ()):
            trusted = pool.nodes.trusted if pool.nodes else frozenset()
            if pool.cluster.spec.get("autoNode"):
                return Wait(
                    "WaitingForTrust", f"nothing shows what Karpenter's nodes in {pool.cluster} trust"
                )
            if (
                isinstance(edit, BundleEdit)
                and trusted is not None
                and (lacking := edit.staying(target) - trusted)
            ):
                return Wait(
                    "WaitingForTrust",
                    f"not every node of {pool.key} is known to trust certificate {min(lacking)}, which is to "
                    f"stay in {target}; roll it out first, or set force",
                )
        return None

    @cached_property
    def _naming(self) -> Mapping[Key, list[tuple[Pool, Target]]]:
        by_bundle = defaultdict(list)
        for _, pool in self._run.members():
            for target in pool.bundles:
                by_bundle[target.key].append((pool, target))
        return by_bundle

    def _other_owner(self, thing: object) -> str | None:
        return min(self._floor.owners.get(thing, set()) - {self._rollout.name}, default=None)

    # The answers.

    def _start(self, unit: Sequence[Pool]) -> None:
        self._budgets.take(unit)
        for pool in unit:
            self._answer(pool, GO)
        if edit := self._edit:
            targets = tuple(target for target in edit.targets(unit[0]) if not edit.stands(target))
            self._occupy(unit, targets)
            if targets:
                self._run.starts.append(Start(tuple(pool.key for pool in unit), targets))

    def _occupy(self, unit: Sequence[Pool], targets: Sequence[Target]) -> None:
        for thing in (*(pool.key for pool in unit), *(target.id for target in targets)):
            self._floor.owners.setdefault(thing, set()).add(self._rollout.name)

    def _hold(self, unit: Sequence[Pool], wait: Wait) -> None:
        for pool in unit:
            if pool.claim:
                self._answer(pool, self._turn(wait))

    def _turn_for(self, wait: Wait) -> Turn:
        reason = "RolloutHalted" if wait is self._run.halt else wait.reason
        message = f"FleetRollout {self._rollout.name}: {wait.message}"
        return Turn(
            is_final=True, wait=Wait(reason, message, wait.until), is_provisional=wait is _CANARIES_UNSEEN
        )

    def _answer(self, pool: Pool, turn: Turn) -> None:
        if pool.claim is None:
            return
        if self._is_ours(pool):
            self._floor.turns[pool.key] = turn
        elif turn.wait and turn.wait.reason != _UNPROVED and self._is_partly_ours(pool.claim):
            self._floor.vetoes[pool.key] = turn

    def _is_partly_ours(self, claim: Claim) -> bool:
        return isinstance(self._edit, BundleEdit) and self._edit.is_part_of(claim)

    def _is_ours(self, pool: Pool) -> bool:
        """Whether its claim is."""
        if owner := self._floor.claims.get(pool.key):
            return owner == self._rollout.name and pool.claim is not None
        return self._run.follower.is_claimed_by(pool)

    # The way back, which keeps nothing but the budgets.

    def undo(self) -> None:
        run = self._run
        started = [member for member, _ in run.members() if member.outcome is not Outcome.NOT_UNDONE]
        if isinstance(self._edit, SpecEdit):
            for unit in self._units([member for member in started if member.start]):
                self._undo_spec(unit, self._edit)
        elif self._edit:
            pools = (run.pools[member.pool] for member in started)
            edited = {each.id: each for pool in pools for each in self._to_put_back(pool, self._edit)}
            for target in edited.values():
                self._undo_bundle(target, self._edit)
        for member, pool in run.members():
            if pool.claim and self._is_ours(pool):
                self._undo_claim(member, pool)
            elif pool.claim and self._edit and any(self._to_put_back(pool, self._edit)):
                self._hold([pool], _BEING_UNDONE)  # else the edit would arrive along with another

    def _to_put_back(self, pool: Pool, edit: Edit) -> Iterator[Target]:
        for target in edit.targets(pool):
            if (receipt := target.receipt(self._rollout.uid)) and not receipt.undone:
                yield target

    def _undo_spec(self, unit: Sequence[Pool], edit: SpecEdit) -> None:
        if targets := tuple(self._to_put_back(unit[0], edit)):
            # Another rollout would wait for a broken pool for ever, and this undo may be its cure.
            sound = (pool for pool in unit if not self._is_broken(pool))
            others = filter(None, (self._other_owner(pool.key) for pool in sound))
            wait = next(
                (Wait("WaitingForRollout", f"FleetRollout {each} is changing it") for each in others), None
            )
            if wait := wait or self._budgets.refusal(unit):
                self._run.waits |= {pool.key: wait for pool in unit}
                return
            self._budgets.take(unit)
            self._occupy(unit, targets)
            self._run.starts.append(Start(tuple(pool.key for pool in unit), targets, undo=True))

    def _undo_bundle(self, target: Target, edit: BundleEdit) -> None:
        """It waits where it would take away all that some nodes are known to trust."""
        pools, other = [pool for pool, _ in self._naming[target.key]], self._other_owner(target.id)
        staying = (target.certificates - edit.add) | edit.remove
        trusts = ((pool, pool.nodes.trusted) for pool in pools if pool.nodes and pool.nodes.trusted)
        stranded = next((pool for pool, trusted in trusts if staying and trusted.isdisjoint(staying)), None)
        if other and not any(map(self._is_broken, pools)):
            self._run.waits[pools[0].key] = Wait(
                "WaitingForRollout", f"FleetRollout {other} is changing {target}"
            )
        elif stranded and edit.add:
            why = f"its nodes are known to trust no certificate that would stay in {target}"
            self._run.waits[stranded.key] = Wait("WaitingForTrust", why)
        else:
            self._occupy((), (target,))
            self._run.starts.append(Start((), (target,), undo=True))

    def _is_broken(self, pool: Pool) -> bool:
        has_failed = self._rollout.record.members[pool.key].outcome is Outcome.FAILED
        return bool(pool.nodes and (pool.nodes.fault or (has_failed and pool.nodes.unhealthy)))

    def _undo_claim(self, member: Member, pool: Pool) -> None:
        claim, edit = pool.claim, self._edit
        is_way_back = member.start is not None and not self._run.follower.is_claimed_by(pool)
        if claim and isinstance(edit, BundleEdit):
            is_way_back = not edit.explains(claim, undo=False)
        if not is_way_back:
            self._hold([pool], _BEING_UNDONE)
        elif wait := (claim and claim.obstacle) or self._budgets.refusal([pool]):
            self._run.waits[pool.key] = wait
            self._hold([pool], wait)
        else:
            self._budgets.take([pool])
            self._answer(pool, GO)
