"""What one pool waits for, once its wave is open."""

from collections.abc import Sequence
from functools import cached_property

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.status import Outcome
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.pools import Pool, Target
from hcp_controller.fleet.scheduling.floor import UNPROVED, Desk, Floor
from hcp_controller.fleet.scheduling.run import Run
from hcp_controller.fleet.waits import PAUSED, Wait, restraint
from hcp_controller.kube.objects import Key
from hcp_controller.release.model import minor_of
from hcp_controller.trust.subjects import Subjects

_UNRECORDED = Wait("WaitingForRecord", "waiting for the pool to be listed in its status")


class Obstacles(Desk):
    def __init__(self, run: Run, floor: Floor) -> None:
        super().__init__(run, floor)
        self._trust_waits: dict[Key, Wait | None] = {}

    def of(self, unit: Sequence[Pool]) -> Wait | None:
        for pool in unit:
            if wait := self._own_wait(pool) or (self.edit and self._edit_wait(pool, self.edit)):
                return (
                    wait if len(unit) == 1 else Wait(wait.reason, f"{pool.key}: {wait.message}", wait.until)
                )
        return None

    def _own_wait(self, pool: Pool) -> Wait | None:
        claim = pool.claim if self.edit is None or self.is_ours(pool) else None
        changed = claim.since if claim and self.edit is None else None
        if pool.paused:
            return PAUSED
        if wait := restraint(pool.restraints, changed, self.run.policy.spec.quiet_period, self.now):
            return wait
        if pool.nodes is None:
            return Wait("Unreadable", "the pool cannot be read")
        if other := self.other_owner(pool.key):
            return Wait("WaitingForRollout", f"FleetRollout {other} is changing this pool")
        # A pool that is stuck in one change may take the next, which can be the cure.
        if pool.nodes.unhealthy and not (claim and pool.has_slot):
            return Wait("Unhealthy", f"it is unhealthy before its turn: {pool.nodes.unhealthy}")
        if self.edit is None:
            if veto := self.floor.vetoes.get(pool.key):
                return veto.wait
            if pool.key not in self.rollout.stored:  # else a new leader would not know that it had run
                return _UNRECORDED
        elif pool.nodes.unsettled and not claim:
            return Wait("Busy", f"it is busy with something else: {pool.nodes.unsettled}")
        return claim.obstacle if claim else None

    def _edit_wait(self, pool: Pool, edit: Edit) -> Wait | None:
        targets = [target for target in edit.targets(pool) if not edit.stands(target)]
        if not targets and not self.is_ours(pool) and pool.nodes:
            why = self.run.follower.unfinished(pool, pool.nodes) or "it has another change pending"
            return Wait(UNPROVED, f"it needs no edit, but {why}")
        for target in targets:
            if other := self.other_owner(target.id):
                return Wait("WaitingForRollout", f"FleetRollout {other} is changing {target}")
            if isinstance(edit, BundleEdit) and (wait := self._bundle_wait(target, edit)):
                return wait
        return self._cluster_wait(pool, edit) if isinstance(edit, SpecEdit) else None

    def _cluster_wait(self, pool: Pool, edit: SpecEdit) -> Wait | None:
        version, control_plane = self.rollout.record.version, pool.control_plane[0]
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
            pool.cluster.key for member, pool in self.run.members(Outcome.SKIPPED) if member.start is None
        }

    def _bundle_wait(self, target: Target, edit: BundleEdit) -> Wait | None:
        if not target.certificates:
            return Wait("InvalidBundle", f"{target} is missing or unusable")
        if not edit.staying(target):
            return Wait("EmptyBundle", f"the edit would leave {target} empty")
        if edit.force or edit.remove.isdisjoint(target.certificates):
            return None
        if target.key not in self._trust_waits:
            self._trust_waits[target.key] = self._trust_wait(target.key)
        return self._trust_waits[target.key]

    def _trust_wait(self, config_map: Key) -> Wait | None:
        """A CA leaves only when every node that has this bundle has the certificates that stay."""
        edit = self.edit
        for pool, target in self.naming(config_map):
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
                name = Subjects((target.bundle, edit.added)).name(min(lacking))
                return Wait(
                    "WaitingForTrust",
                    f"not every node of {pool.key} is known to trust certificate {name}, which is to "
                    f"stay in {target}; roll it out first, or set force",
                )
        return None
