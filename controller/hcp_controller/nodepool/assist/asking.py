"""Chooses the mark with which stock is asked to roll.

A mark that stock has had before takes it back to that hash, with its token and its machines. That is
what an undo wants, and is otherwise harmless only if they are known to be right.
"""

from dataclasses import dataclass
from itertools import count

from hcp_controller.nodepool.assist.following import assist_of, mark_in_force
from hcp_controller.nodepool.capi.workload import is_superseded
from hcp_controller.nodepool.inputs.marks import mark_for
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.gate import Change
from hcp_controller.nodepool.rollout.progress import Cause
from hcp_controller.nodepool.stored.deliveries import Delivery
from hcp_controller.nodepool.stored.state import State


@dataclass(frozen=True, slots=True)
class Request:
    mark: str  # empty to take the marker away
    renewed: tuple[str, ...]  # the hashes that stock may return to, whose payloads are to be built anew


def choose_mark(knowledge: Knowledge, state: State, change: Change) -> Request:
    present = mark_in_force(knowledge.snapshot, state)
    mark = _earlier_mark(knowledge, state, change)
    if mark is None or mark == present:
        candidates = (mark_for(change.wanted.inputs, attempt) for attempt in count())
        mark = next(each for each in candidates if each != present and _is_safe(knowledge, change, each))
    revived = (each for each in knowledge.evidence.deliveries if each.mark == mark)
    return Request(mark, tuple(each.hash for each in revived if _can_be_renewed(knowledge, each)))


def _earlier_mark(knowledge: Knowledge, state: State, change: Change) -> str | None:
    """For an undo: that of the machines not yet replaced."""
    in_use = (each for each in knowledge.evidence.deliveries if not each.retired)
    earlier = next((each for each in in_use if each.inputs == change.wanted.inputs), None)
    if change.cause is not Cause.UNDO or earlier is None:
        return None
    if knowledge.snapshot.pool.in_place and earlier.hash != state.target.hash:
        return None  # its upgrader would take the return for "done"
    assist = assist_of(state)
    if earlier.mark == "" and not (assist.listed_for_it or assist.generated):
        return None  # the reference may be in somebody's git repository by now
    return earlier.mark


def _is_safe(knowledge: Knowledge, change: Change, mark: str) -> bool:
    return all(
        _is_right(knowledge, change, each) for each in knowledge.evidence.deliveries if each.mark == mark
    )


def _is_right(knowledge: Knowledge, change: Change, delivery: Delivery) -> bool:
    if delivery.inputs != change.wanted.inputs or delivery.unknown:
        return False
    if delivery.open_drift and not _can_be_renewed(knowledge, delivery):
        return False
    if delivery.retired:
        return True
    nodes = (node for node in knowledge.nodes() if node.hash == delivery.hash)
    proved = all(delivery.every_certificate <= knowledge.sure_of(node) for node in nodes)
    return proved and not knowledge.snapshot.pool.in_place and delivery.hash != change.wanted.hash


def _can_be_renewed(knowledge: Knowledge, delivery: Delivery) -> bool:
    """A token in use is left alone: hosts would get its old value until stock has copied the new one."""
    token = knowledge.snapshot.token(delivery.hash)
    in_use = token is not None and not is_superseded(token)
    return knowledge.needs_new_value(delivery.hash) and not in_use
