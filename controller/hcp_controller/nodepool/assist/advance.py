"""Decides whether stock has to be made to roll a pool.

Only the two bundles are ours to watch here: stock rolls for every other input by itself.
"""

from dataclasses import replace
from datetime import datetime

from hcp_controller.fleet.waits import Wait
from hcp_controller.nodepool.assist.asking import choose_mark
from hcp_controller.nodepool.assist.following import (
    assist_of,
    bundle_names,
    changed_bundles,
    expect_rename,
    expects_rename,
    follow_marker,
    follow_stock,
    followed_hash,
    is_awaited,
    is_behind_marker,
    settled,
    wanted_revision,
)
from hcp_controller.nodepool.assist.marker import MOST_CONFIGS, foreign_marker, is_listed, marker_of
from hcp_controller.nodepool.pacing.pace import note_change
from hcp_controller.nodepool.rollout import phase
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.gate import (
    FOREIGN_MARKER,
    TOO_MANY_CONFIGS,
    Change,
    cause_of,
    gate,
    gate_again,
    is_urgent,
)
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.rollout.recovery import acknowledging, with_answered_requests, with_evidence
from hcp_controller.nodepool.snapshot import Snapshot, request_value
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import Delivery
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import Assist, Revision, State

MARKER_REMOVED = "MarkerRemoved"
_STOCK_IS_BEHIND = Wait(
    "WaitingForStock", "stock has yet to act on the marker as it is now, and that may bring the change"
)
_NO_NODES = Revision(hash="", config_hash="", release_version="")


def advance(snapshot: Snapshot, now: datetime) -> Progress:
    stored = snapshot.state
    if isinstance(stored, Unusable):
        return Progress(None, wait=Wait(stored.reason, stored.message))
    running = followed_hash(snapshot, stored)
    knowledge = Knowledge.gather(snapshot, stored, running, now)
    current = knowledge.evidence.delivery(running)
    state = stored if stored and stored.assist else _baseline(snapshot, stored)
    state, knowledge = acknowledging(with_answered_requests(snapshot, state, running), knowledge, running)
    state = follow_marker(snapshot, state, current)
    if current is None:  # there are no nodes to roll, so a request to roll them is answered
        target, roll_now = (
            wanted_revision(snapshot, _NO_NODES),
            request_value(snapshot.pool, snapshot.cluster),
        )
        progress = Progress(
            replace(state, target=target, roll_now=roll_now, selections=bundle_names(snapshot))
        )
    else:
        state = follow_stock(knowledge, state, current, now)
        state = state if expects_rename(state) else settled(snapshot, state, current)
        progress = _with_vouched_token(knowledge, _continue(knowledge, state, current, now), running, now)
    final = knowledge
    for hash_ in progress.renewed:
        final = final.with_new_value(hash_)
    is_first = stored is None or not stored.target.hash
    return with_evidence(replace(progress, baseline=is_first), knowledge, final)


def _baseline(snapshot: Snapshot, stored: State | None) -> State:
    """For a pool that we see for the first time, or that `manage` had before.

    A rollout under way keeps its slot and its deadline. A request to roll that was waiting is carried out.
    """
    state = State(version=1, target=wanted_revision(snapshot, _NO_NODES), assist=Assist())
    if stored is None:
        return state
    rollout = stored.rollout if stored.rollout and stored.rollout.previous else None
    return replace(
        state,
        rollout=rollout,
        roll_now=stored.roll_now,
        acknowledged=stored.acknowledged,
        serial=stored.serial,
    )


def _continue(knowledge: Knowledge, state: State, current: Delivery, now: datetime) -> Progress:
    snapshot, last = knowledge.snapshot, state.target
    wanted, urgent = wanted_revision(snapshot, last), is_urgent(snapshot, state)
    changed = changed_bundles(last, wanted)
    doubted = knowledge.doubts(current.hash) if urgent and not is_awaited(state, current) else ()
    if not changed and not doubted:
        answered = replace(state, roll_now=request_value(snapshot.pool, snapshot.cluster))
        return _carry_on(snapshot, phase.withdrawn(answered), current, now)
    if not urgent and (expecting := expect_rename(snapshot, state, changed, now)):
        return Progress(expecting)

    state = replace(state, selections=bundle_names(snapshot))
    cause = cause_of(knowledge, state, wanted, changed)
    change = Change(cause, changed or doubted, last, wanted, note_change(state.pending, wanted, now))
    if wait := gate(snapshot, change, now, obstacle=_obstacle(snapshot, state, current, urgent=urgent)):
        waiting = phase.waiting(settled(snapshot, state, current), change, wait)
        stalled = bool(state.refusal) and _is_unwritten(snapshot, state)
        return Progress(waiting, changed=change.inputs, wait=wait, stalled=stalled, wanted=change.claimed)
    request, assist = choose_mark(knowledge, state, change), assist_of(state)
    is_to_be_listed = bool(request.mark) and not assist.generated
    asked = Assist(
        mark=request.mark,
        was_listed=is_to_be_listed,
        replacing=current.hash,
        awaited=True,
        generated=assist.generated,
        listed_for_it=is_to_be_listed and (assist.listed_for_it or not is_listed(snapshot.pool)),
        carried=assist.carried,
    )
    state = replace(state, assist=asked, roll_now=request_value(snapshot.pool, snapshot.cluster))
    return Progress(
        phase.started(snapshot, state, change, now), changed=change.inputs, renewed=request.renewed
    )


def _carry_on(snapshot: Snapshot, state: State, current: Delivery, now: datetime) -> Progress:
    """For a pool with no new change. The rollout that it has may have yet to reach its marker."""
    rollout = state.rollout
    if rollout is None or not _is_unwritten(snapshot, state):
        return Progress(settled(snapshot, phase.unblocked(state, now), current))
    if wait := gate_again(snapshot, state, rollout, now):
        return Progress(phase.refused(state, wait), changed=rollout.reasons, wait=wait, stalled=True)
    return Progress(state)


def _with_vouched_token(knowledge: Knowledge, progress: Progress, running: str, now: datetime) -> Progress:
    """Once somebody has vouched for the nodes there are, a new value makes sure of those to come."""
    snapshot, delivery = knowledge.snapshot, knowledge.evidence.delivery(running)
    may_write = not (snapshot.veto or snapshot.pool.spec.is_paused(now))
    if may_write and delivery and delivery.vouched and knowledge.needs_new_value(running):
        return replace(progress, renewed=(*progress.renewed, running))
    return progress


def _is_unwritten(snapshot: Snapshot, state: State) -> bool:
    assist, marker = assist_of(state), marker_of(snapshot, state)
    return assist.awaited and marker.is_attached and marker.mark != assist.mark


def _obstacle(snapshot: Snapshot, state: State, current: Delivery, *, urgent: bool) -> Wait | None:
    pool = snapshot.pool
    if foreign := foreign_marker(pool):
        return Wait(
            FOREIGN_MARKER, f"spec.config lists {foreign}, which is another pool's marker; take it out"
        )
    if not marker_of(snapshot, state).is_attached and len(pool.spec.config) >= MOST_CONFIGS:
        return Wait(
            TOO_MANY_CONFIGS,
            f"spec.config lists {MOST_CONFIGS} ConfigMaps, the most that HyperShift allows, so there is "
            f"no room for {names.marker_name(pool.metadata.name)}; merge two of them, "
            "or use --marker=generated",
        )
    if urgent:
        return None
    return delisted(snapshot, state) or (
        _STOCK_IS_BEHIND if is_behind_marker(snapshot, state, current) else None
    )


def delisted(snapshot: Snapshot, state: State) -> Wait | None:
    """Adding the reference back would start a fight with whoever removed it, and each round rolls."""
    if state.assist is None or not state.assist.was_listed or is_listed(snapshot.pool):
        return None
    name = names.marker_name(snapshot.pool.metadata.name)
    return Wait(
        MARKER_REMOVED,
        f"{name} was removed from spec.config, so new certificates reach no node; list it again",
    )
