"""Decides whether stock has to be made to roll a pool.

Only the two bundles are ours to watch here: stock rolls for every other input by itself.
"""

from dataclasses import replace
from datetime import datetime

from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.assist.following import (
    bundle_doubts,
    bundle_names,
    changed_bundles,
    follow_stock,
    rolling,
    settled,
    undone,
    wanted_revision,
)
from hcp_controller.nodepool.assist.marker import is_listed, lacks_marker, new_mark
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.inputs.machineconfig import KEY
from hcp_controller.nodepool.pacing.pace import Wait, note_change, pace
from hcp_controller.nodepool.rollout.gate import PAUSED, waiting_for_copy
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot, is_new_roll_now, roll_now_value
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable
from hcp_controller.nodepool.stored.state import Assist, Revision, State

MARKER_REMOVED = "MarkerRemoved"
_RELISTED = Wait(
    "WaitingForStock", "the marker is listed again, and stock's rollout for that brings the change"
)


def advance(snapshot: Snapshot, now: datetime) -> Progress:
    stored, running = snapshot.state, running_hash(snapshot) or ""
    if isinstance(stored, Unusable):
        return Progress(None, wait=Wait(stored.reason, stored.message))
    if stored and not running:
        running = stored.target.hash  # a token that is missing for a moment must not cost a pending change
    if stored is None or not stored.target.hash:
        return Progress(_with_marker(snapshot, _baseline(snapshot, stored, running), now), baseline=True)
    if stored.assist is None:
        stored = _baseline(snapshot, stored, running)
    state = follow_stock(snapshot, _with_marker(snapshot, stored, now), running, now)
    progress = _continue(snapshot, state, now)
    if progress.state and not progress.started:
        return replace(progress, state=settled(snapshot, progress.state, running))
    return progress


def _baseline(snapshot: Snapshot, stored: State | None, running: str) -> State:
    """For a pool that we see for the first time, that has no nodes yet, or that `manage` had before."""
    # A request to roll that was waiting for us is carried out, unless there are no nodes to roll.
    answered = "" if running else roll_now_value(snapshot.pool, snapshot.cluster)
    state = State(
        version=1,
        target=wanted_revision(snapshot, Revision(hash=running, config_hash="", release_version="")),
        selections=bundle_names(snapshot),
        stale=bundle_doubts(snapshot, running),
        roll_now=stored.roll_now if stored else answered,
        assist=(stored and stored.assist) or Assist(),
    )
    return state.with_bundles_of(stored) if stored and running and stored.target.hash else state


def _with_marker(snapshot: Snapshot, state: State, now: datetime) -> State:
    """Somebody may list the marker before we ever need it, and stock then waits for it to exist."""
    assist, listed = state.assist or Assist(), is_listed(snapshot.pool)
    if assist.was_listed and not listed and state.rollout and assist.awaited:
        state = undone(state)
        assist = state.assist or assist
    if listed and not assist.mark and dig(snapshot.marker, "data", KEY) is None:
        assist = assist.but(mark=new_mark(state.target.inputs, now))
    removed = assist.was_listed
    if listed:
        removed = assist.removed and lacks_marker(snapshot.token(running_hash(snapshot) or ""))
    return state.but(assist=assist.but(was_listed=assist.was_listed or listed, removed=removed))


def _continue(snapshot: Snapshot, state: State, now: datetime) -> Progress:
    last, wanted = state.target, wanted_revision(snapshot, state.target)
    roll_now = roll_now_value(snapshot.pool, snapshot.cluster)
    urgent = is_new_roll_now(roll_now, state.roll_now)
    changed = changed_bundles(last, wanted) or (state.stale if urgent else ())
    if not changed:
        # A bundle that was unusable when we came has no baseline, and the nodes may have anything.
        late = tuple(input_ for input_ in wanted.inputs if input_ not in last.inputs)
        doubted = (i for i in late if i == Input.PROXY_TRUSTED_CA or i in bundle_doubts(snapshot, last.hash))
        stale = tuple(dict.fromkeys((*state.stale, *doubted)))
        return Progress(state.but(target=wanted, pending=None, roll_now=roll_now, stale=stale))
    behind = snapshot.copies.behind_on_bundles(changed, last.certificates, wanted.certificates)
    pending = note_change(state.pending, wanted, now).but(copied=behind is None)
    wait = PAUSED if snapshot.pool.spec.is_paused(now) else None
    if not urgent:
        wait = (
            wait
            or delisted(snapshot, state)
            or (_RELISTED if state.assist and state.assist.removed else None)
            or pace(snapshot.settings.pacing, snapshot.policy, snapshot.turn, pending, now)
        )
    if wait := wait or (waiting_for_copy(snapshot, behind) if behind else None):
        return Progress(state.but(pending=pending), changed=changed, wait=wait)
    return Progress(
        rolling(snapshot, state, wanted, changed, now, by_us=True).but(roll_now=roll_now), changed=changed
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
