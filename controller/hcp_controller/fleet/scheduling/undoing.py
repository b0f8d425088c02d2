"""The way back, which keeps nothing but the budgets."""

from collections.abc import Iterator, Sequence

from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.pools import Pool, Target
from hcp_controller.fleet.scheduling.floor import GO, Desk
from hcp_controller.fleet.scheduling.run import Start
from hcp_controller.fleet.waits import Wait

_BEING_UNDONE = Wait("RolloutUndone", "it is being undone")


class Undoer(Desk):
    def work(self) -> None:
        run = self.run
        started = [member for member, _ in run.members() if member.outcome is not Outcome.NOT_UNDONE]
        if isinstance(self.edit, SpecEdit):
            units = self.units(run.pools[member.pool] for member in started if member.start)
            for unit in sorted(units, key=lambda unit: -sum(pool.size for pool in unit)):
                self._undo_spec(unit, self.edit)
        elif self.edit:
            pools = (run.pools[member.pool] for member in started)
            edited = {each.id: each for pool in pools for each in self._to_put_back(pool, self.edit)}
            for target in edited.values():
                self._undo_bundle(target, self.edit)
        for member, pool in run.members():
            if pool.claim and self.is_ours(pool):
                self._undo_claim(member, pool)
            elif pool.claim and self.edit and any(self._to_put_back(pool, self.edit)):
                self.hold([pool], _BEING_UNDONE)  # else the edit would arrive along with another

    def _to_put_back(self, pool: Pool, edit: Edit) -> Iterator[Target]:
        for target in edit.targets(pool):
            if (receipt := target.receipt(self.rollout.uid)) and not receipt.undone:
                yield target

    def _undo_spec(self, unit: Sequence[Pool], edit: SpecEdit) -> None:
        if targets := tuple(self._to_put_back(unit[0], edit)):
            # Another rollout would wait for a broken pool for ever, and this undo may be its cure.
            sound = (pool for pool in unit if not self._is_broken(pool))
            others = filter(None, (self.other_owner(pool.key) for pool in sound))
            wait = next(
                (Wait("WaitingForRollout", f"FleetRollout {each} is changing it") for each in others), None
            )
            if wait := wait or self.budgets.refusal(unit):
                self.note(unit, wait)
                return
            self.budgets.take(unit)
            self.occupy(unit, targets)
            self.run.starts.append(Start(tuple(pool.key for pool in unit), targets, undo=True))

    def _undo_bundle(self, target: Target, edit: BundleEdit) -> None:
        """It waits where it would take away all that some nodes are known to trust."""
        pools, other = [pool for pool, _ in self.naming(target.key)], self.other_owner(target.id)
        staying = (target.certificates - edit.add) | edit.remove
        trusts = ((pool, pool.nodes.trusted) for pool in pools if pool.nodes and pool.nodes.trusted)
        stranded = next((pool for pool, trusted in trusts if staying and trusted.isdisjoint(staying)), None)
        if other and not any(map(self._is_broken, pools)):
            self.note(pools[:1], Wait("WaitingForRollout", f"FleetRollout {other} is changing {target}"))
        elif stranded and edit.add:
            why = f"its nodes are known to trust no certificate that would stay in {target}"
            self.note([stranded], Wait("WaitingForTrust", why))
        else:
            self.occupy((), (target,))
            self.run.starts.append(Start((), (target,), undo=True))

    def _is_broken(self, pool: Pool) -> bool:
        has_failed = self.rollout.record.members[pool.key].outcome is Outcome.FAILED
        return bool(pool.nodes and (pool.nodes.fault or (has_failed and pool.nodes.unhealthy)))

    def _undo_claim(self, member: Member, pool: Pool) -> None:
        claim, edit = pool.claim, self.edit
        is_way_back = member.start is not None and not self.run.follower.is_claimed_by(pool)
        if claim and isinstance(edit, BundleEdit):
            is_way_back = not edit.explains(claim, undo=False)
        if not is_way_back:
            self.hold([pool], _BEING_UNDONE)
        elif wait := (claim and claim.obstacle) or self.budgets.refusal([pool]):
            self.note([pool], wait)
            self.hold([pool], wait)
        else:
            self.budgets.take([pool])
            self.answer(pool, GO)
