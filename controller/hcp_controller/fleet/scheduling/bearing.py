"""What one member of a rollout means for the budgets, for other rollouts and for its pool's claim."""

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.edits.changes import BundleEdit, SpecEdit
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.following import LEFT_OUT, UNDER_WAY, UNFINISHED, may_cause

_AT_REST = (Outcome.DONE, Outcome.UNDONE, *LEFT_OUT)
_OCCUPYING = (*UNFINISHED, Outcome.UNDOING)


def is_busy(rollout: Rollout, member: Member, pool: Pool) -> bool:
    """Whether it counts against the budgets. A failure does not stop machines from being replaced."""
    if member.start is None or member.outcome in _AT_REST:
        return False
    is_undoing_spec = isinstance(rollout.edit, SpecEdit) and member.outcome is Outcome.UNDOING
    is_at_work = member.outcome in UNDER_WAY or is_undoing_spec
    return is_at_work or pool.has_slot or bool(pool.nodes and pool.nodes.replacing)


def occupied(rollout: Rollout, member: Member, pool: Pool) -> tuple[object, ...]:
    """The pool and the targets that no other rollout may touch for now."""
    edit = rollout.edit
    if edit is None or member.outcome not in _OCCUPYING:
        return ()
    if member.outcome is Outcome.PENDING:
        targets = () if rollout.is_undoing else edit.targets(pool)
        return tuple([target.id for target in targets if target.receipt(rollout.uid)])
    ids = tuple(target.id for target in edit.targets(pool))
    # A bundle's edit that has merged with another can only arrive as an observed change.
    has_merged = isinstance(edit, BundleEdit) and pool.claim and not explains(rollout, member, pool)
    return ids if has_merged else (pool.key, *ids)


def shared(rollout: Rollout, member: Member, pool: Pool) -> tuple[object, ...]:
    """The targets through which its turn depends on the other pools that have them."""
    edit = rollout.edit
    if edit is None or member.outcome is not Outcome.PENDING:
        return ()
    if isinstance(edit, BundleEdit):
        return tuple(target.id for target in pool.bundles if not edit.stands(target))
    return (pool.cluster.id,) if edit.kind is HOSTED_CLUSTER else ()


def explains(rollout: Rollout, member: Member, pool: Pool) -> bool:
    """Whether the pool's shared change is this rollout's doing, or its undo, and nothing else."""
    edit, claim = rollout.edit, pool.claim or pool.unpaced
    if claim is None:
        return False
    if edit is None:
        return rollout.is_undoing and member.start is not None and claim.after == member.before
    if isinstance(edit, BundleEdit):
        is_way_back = rollout.is_undoing and bool(claim.removed & edit.add or claim.added & edit.remove)
        if is_way_back and member.start and pool.nodes and pool.nodes.fault:
            return True  # the cure of a broken pool must not wait for an edit that it has merged with
        is_edited = any(target.receipt(rollout.uid) for target in pool.bundles)
        is_to_come = member.outcome in UNFINISHED and not rollout.is_undoing
        explained = edit.explains(claim, undo=False) or (
            rollout.is_undoing and edit.explains(claim, undo=True)
        )
        return explained and (is_edited or is_to_come)
    if member.outcome in (Outcome.NOT_UNDONE, Outcome.UNDONE):
        return False
    is_moving = member.outcome in (*UNDER_WAY, Outcome.UNDOING) or (rollout.is_undoing and member.start)
    return bool(is_moving) and may_cause(edit, claim)


def put_back(rollout: Rollout, pool: Pool) -> str:
    """The first target on which this rollout's edit has been undone. Empty if there is none."""
    for target in rollout.edit.targets(pool) if rollout.edit else ():
        if (receipt := target.receipt(rollout.uid)) and receipt.undone:
            return str(target)
    return ""
