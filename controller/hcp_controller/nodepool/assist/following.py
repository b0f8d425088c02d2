"""Follows what stock and users do to a pool and its marker. What that brings the nodes, the evidence says."""

from dataclasses import replace
from datetime import datetime, timedelta

from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.assist.marker import marker_of
from hcp_controller.nodepool.capi.workload import is_at_rest, running_hash
from hcp_controller.nodepool.inputs.bundles import bundle_certificates, bundle_fingerprints
from hcp_controller.nodepool.inputs.machineconfig import KEY
from hcp_controller.nodepool.inputs.marks import mark_for, mark_in_token
from hcp_controller.nodepool.rollout import phase
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.recovery import delivered_revision, unrecorded_rollout
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import Delivery
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import Assist, Revision, Rollout, State
from hcp_controller.nodepool.wanted import describe

# Stock answers a rename at once. If it seems not to, we took the names of its last rollout for others.
_PATIENCE = timedelta(minutes=1)


def has_moved(snapshot: Snapshot) -> bool:
    state = snapshot.state
    return isinstance(state, State) and running_hash(snapshot) not in (None, state.target.hash)


def followed_hash(snapshot: Snapshot, stored: State | None) -> str:
    """The hash that stock runs, as far as we can follow it. Empty if there is none yet."""
    running = running_hash(snapshot)
    if stored is None:
        return running or ""
    if running is None:  # a token that is missing for a moment must not cost a pending change
        return stored.target.hash
    # Stock makes the Secrets first, but their watch can be the later one. What a token brings is judged once.
    is_known = stored.evidence is None or stored.evidence.delivery(running) is not None
    is_whole = snapshot.token(running) is not None and snapshot.user_data(running) is not None
    is_on_its_way = stored.assist is not None and not is_known and not is_whole
    if is_on_its_way and (stored.target.hash or snapshot.watched):
        return stored.target.hash
    return running


def wanted_revision(snapshot: Snapshot, last: Revision) -> Revision:
    return replace(
        last,
        inputs=last.inputs | bundle_fingerprints(snapshot.bundles),
        certificates=bundle_certificates(snapshot.bundles, last.certificates),
    )


def bundle_names(snapshot: Snapshot) -> dict[str, str]:
    return {
        input_.value: snapshot.bundles[input_].name if input_ in snapshot.bundles else ""
        for input_ in BUNDLES
    }


def changed_bundles(last: Revision, wanted: Revision) -> tuple[str, ...]:
    return tuple(i.value for i in BUNDLES if i in last.inputs and last.inputs[i] != wanted.inputs[i])


def assist_of(state: State) -> Assist:
    return state.assist or Assist()


def follow_marker(snapshot: Snapshot, state: State, current: Delivery | None) -> State:
    """The marker that exists counts for more than our record of it: rewriting it would roll the pool."""
    assist, marker = replace(assist_of(state), in_use=(), removed=False), marker_of(snapshot, state)
    if marker.generated != assist.generated:  # nothing on record is about this place
        assist = Assist(generated=marker.generated, replacing=assist.replacing, carried=assist.carried)
        state = replace(state, assist=assist)
    if not marker.is_attached:
        unlisted_by_us = assist.awaited and not assist.mark
        return replace(state, assist=replace(assist, awaited=unlisted_by_us, listed_for_it=False))
    assist = replace(assist, was_listed=not marker.generated)
    if state.evidence is None and assist.awaited and mark_in_token(snapshot.token(assist.replacing)) == "":
        assist = replace(assist, listed_for_it=True)  # which a state without evidence does not record
    is_rightly_absent = marker.generated and (assist.awaited or not (current and current.mark))
    is_as_recorded = marker.mark == assist.mark and (marker.mark != "" or is_rightly_absent)
    if is_as_recorded or _is_yet_to_be_written(snapshot, state, current):
        return replace(state, assist=assist)
    # One that somebody has deleted comes back as stock last saw it.
    mark = marker.mark or (current and current.mark) or assist.mark
    if not mark and not marker.generated and dig(snapshot.marker, "data", KEY) is None:
        # Somebody has listed it before we needed it, and stock waits for it to exist. This mark passes
        # no gate, so it must claim nothing.
        mark = mark_for({})
    return replace(state, assist=replace(assist, mark=mark, awaited=False, listed_for_it=False))


def _is_yet_to_be_written(snapshot: Snapshot, state: State, current: Delivery | None) -> bool:
    """The state is stored before the marker. One that was put back asks for what is no longer wanted."""
    assist, is_wanted = (
        assist_of(state),
        wanted_revision(snapshot, state.target).inputs == state.target.inputs,
    )
    return assist.awaited and is_wanted and current is not None and current.hash == assist.replacing


def is_awaited(state: State, current: Delivery) -> bool:
    """Whether stock has yet to make the token that we asked for."""
    assist = assist_of(state)
    if not assist.awaited or state.rollout is None:
        return False
    return current.hash == assist.replacing if current.mark is None else current.mark != assist.mark


def is_behind_marker(snapshot: Snapshot, state: State, current: Delivery) -> bool:
    """Whether stock is about to roll because somebody else has listed, edited or removed the marker."""
    return current.mark not in (None, mark_in_force(snapshot, state)) and not is_awaited(state, current)


def mark_in_force(snapshot: Snapshot, state: State) -> str:
    """The one that stock is to hash."""
    return assist_of(state).mark if marker_of(snapshot, state).is_attached else ""


def follow_stock(knowledge: Knowledge, state: State, current: Delivery, now: datetime) -> State:
    """Credit the pool with what stock's token is known to bring, and with nothing else."""
    snapshot, moved = knowledge.snapshot, current.hash != state.target.hash
    if moved:
        state = replace(state, selections=bundle_names(snapshot))
    if is_awaited(state, current):
        return replace(state, target=replace(state.target, hash=current.hash))
    state = replace(state, target=delivered_revision(current))
    if state.rollout is None and (rollout := unrecorded_rollout(knowledge, current.hash, now)):
        return phase.following(state, rollout)
    return state


def expect_rename(snapshot: Snapshot, state: State, changed: tuple[str, ...], now: datetime) -> State | None:
    """Stock rolls for a bundle's new name, so a change that comes with one needs no marker. Else None."""
    if state.selections == bundle_names(snapshot):
        return None
    assist = assist_of(state)
    if state.rollout and expects_rename(state):
        return state if now < rename_deadline(state.rollout) else None
    under_way = state.rollout
    rollout = Rollout(
        since=now,
        reasons=changed,
        summary=describe(snapshot, changed),
        shared=bool(under_way and under_way.shared),
        previous=(under_way and under_way.previous) or state.target,
    )
    expecting = replace(assist, replacing=state.target.hash, awaited=False)
    return phase.following(phase.withdrawn(replace(state, assist=expecting)), rollout)


def expects_rename(state: State) -> bool:
    """Whether the rollout on record is one that stock has yet to begin, of its own accord."""
    assist = assist_of(state)
    return state.rollout is not None and assist.replacing == state.target.hash and not assist.awaited


def rename_deadline(rollout: Rollout) -> datetime:
    return rollout.since + _PATIENCE


def settled(snapshot: Snapshot, state: State, current: Delivery) -> State:
    """End the rollout once stock has no more to do. Its conditions can be left over, so they do not count."""
    recorded = snapshot.pool.metadata.annotations.get(names.CURRENT_HASH) == current.hash
    if not recorded or not is_at_rest(snapshot.owned.workload) or is_awaited(state, current):
        return state
    assist = replace(assist_of(state), replacing="", awaited=False, listed_for_it=False)
    return phase.finished(replace(state, assist=assist))
