"""Decides whether stock has to be made to roll a pool, and follows what it then does.

Only the two bundles are ours to watch here: stock rolls for every other input by itself.
"""

from dataclasses import replace
from datetime import datetime

from hcp_controller.kube.objects import annotations_of, dig
from hcp_controller.nodepool import names
from hcp_controller.nodepool.adoption import predates_bundle, running_hash
from hcp_controller.nodepool.assist.marker import is_listed, lacks_marker, marker_config, new_mark
from hcp_controller.nodepool.bundles import bundle_certificates, bundle_fingerprints
from hcp_controller.nodepool.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.inputs import describe
from hcp_controller.nodepool.machineconfig import KEY, unpack
from hcp_controller.nodepool.machines import is_complete
from hcp_controller.nodepool.pacing.pace import Wait, digest_of, note_change, pace
from hcp_controller.nodepool.progress import Progress
from hcp_controller.nodepool.rollout import PAUSED, waiting_for_copy
from hcp_controller.nodepool.snapshot import Snapshot, is_new_roll_now, roll_now_value
from hcp_controller.nodepool.state import Assist, Revision, Rollout, State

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
    state = _follow_stock(snapshot, _with_marker(snapshot, stored, now), running, now)
    progress = _continue(snapshot, state, now)
    if progress.state and not progress.started and _is_finished(snapshot, progress.state, running):
        assist = (progress.state.assist or Assist()).but(leaving="", awaited=False)
        return replace(progress, state=progress.state.but(rollout=None, assist=assist))
    return progress


def _wanted(snapshot: Snapshot, last: Revision) -> Revision:
    return last.but(
        inputs=last.inputs | bundle_fingerprints(snapshot.bundles),
        certificates=bundle_certificates(snapshot.bundles, last.certificates),
    )


def _bundle_names(snapshot: Snapshot) -> dict[str, str]:
    return {
        input_.value: snapshot.bundles[input_].name if input_ in snapshot.bundles else ""
        for input_ in BUNDLES
    }


def _doubts(snapshot: Snapshot, running: str) -> tuple[str, ...]:
    edited = predates_bundle(snapshot.token(running), snapshot.bundles)
    return (Input.ADDITIONAL_TRUST_BUNDLE.value,) if edited else ()


def _baseline(snapshot: Snapshot, stored: State | None, running: str) -> State:
    """For a pool that we see for the first time, that has no nodes yet, or that `manage` had before."""
    # A request to roll that was waiting for us is carried out, unless there are no nodes to roll.
    answered = "" if running else roll_now_value(snapshot.pool, snapshot.cluster)
    state = State(
        version=1,
        target=_wanted(snapshot, Revision(hash=running, config_hash="", release_version="")),
        selections=_bundle_names(snapshot),
        stale=_doubts(snapshot, running),
        roll_now=stored.roll_now if stored else answered,
        assist=(stored and stored.assist) or Assist(),
    )
    return state.with_bundles_of(stored) if stored and running and stored.target.hash else state


def _with_marker(snapshot: Snapshot, state: State, now: datetime) -> State:
    """Somebody may list the marker before we ever need it, and stock then waits for it to exist."""
    assist, listed = state.assist or Assist(), is_listed(snapshot.pool)
    if listed and not assist.mark and dig(snapshot.marker, "data", KEY) is None:
        assist = assist.but(mark=new_mark(state.target.inputs, now))
    if assist.was_listed and not listed and state.rollout and state.rollout.previous and assist.awaited:
        # Stock goes back to the machines that it was replacing, so the change has not arrived.
        assist = assist.but(leaving=state.rollout.previous.hash, awaited=False)
        state = state.but(target=state.rollout.previous.but(hash=state.target.hash), rollout=None)
    removed = assist.was_listed
    if listed:
        removed = assist.removed and lacks_marker(snapshot.token(running_hash(snapshot) or ""))
    return state.but(assist=assist.but(was_listed=assist.was_listed or listed, removed=removed))


def _follow_stock(snapshot: Snapshot, state: State, running: str, now: datetime) -> State:
    """Credit the pool with what a rollout of stock's own brings along, rather than roll it again."""
    last, wanted, named = state.target, _wanted(snapshot, state.target), _bundle_names(snapshot)
    moved, usable = running != last.hash, bundle_fingerprints(snapshot.bundles)
    renamed = any(named[input_] != state.selections.get(input_) for input_ in usable)
    pending, assist = state.pending, state.assist or Assist()
    ready = pending is not None and pending.copied and pending.digest == digest_of(wanted.inputs)
    carried = moved and ready and running != assist.leaving  # going back keeps the old machines
    if (renamed or carried) and (changed := _changed(last, wanted)):
        state = _credit(snapshot, state, wanted, changed, running, now)
    if moved:
        # Its new machines have whatever the bundles hold now, unless the new token says otherwise.
        stale = _doubts(snapshot, running) if state.stale else ()
        state = state.but(target=state.target.but(hash=running), stale=stale)
        if state.rollout is None and running != assist.leaving:
            state = state.but(assist=assist.but(leaving=""))
    return state.but(
        selections=state.selections | {i: name for i, name in named.items() if moved or i in usable}
    )


def _credit(
    snapshot: Snapshot, state: State, wanted: Revision, changed: tuple[str, ...], running: str, now: datetime
) -> State:
    """Stock's rollout may be seen before or after its cause. Waiting for one that never comes would stick."""
    previous = state.rollout.previous if state.rollout else None
    awaited = state.assist is not None and state.assist.awaited
    if previous and not awaited and (previous.hash, previous.inputs) == (running, wanted.inputs):
        return state.but(target=wanted, rollout=None, pending=None)  # a rename was undone
    credited = _rolling(snapshot, state, wanted, changed, now, by_us=False)
    recorded = snapshot.pool.metadata.annotations.get(names.CURRENT_HASH)
    if state.rollout is None and running == state.target.hash and recorded and credited.assist:
        return credited.but(assist=credited.assist.but(leaving=recorded))
    return credited


def _changed(last: Revision, wanted: Revision) -> tuple[str, ...]:
    return tuple(i.value for i in BUNDLES if i in last.inputs and last.inputs[i] != wanted.inputs[i])


def _rolling(
    snapshot: Snapshot,
    state: State,
    wanted: Revision,
    reasons: tuple[str, ...],
    now: datetime,
    *,
    by_us: bool,
) -> State:
    before, assist = state.rollout, state.assist or Assist()
    rollout = Rollout(
        since=now,
        reasons=reasons,
        summary=describe(snapshot, reasons),
        shared=by_us or bool(before and before.shared),
        previous=(before and before.previous) or state.target,
    )
    assist = assist.but(leaving=state.target.hash, awaited=by_us or bool(before and assist.awaited))
    if by_us:
        assist = assist.but(mark=new_mark(wanted.inputs, now), was_listed=True, removed=False)
    return state.but(target=wanted, rollout=rollout, pending=None, stale=(), assist=assist)


def _continue(snapshot: Snapshot, state: State, now: datetime) -> Progress:
    last, wanted = state.target, _wanted(snapshot, state.target)
    roll_now = roll_now_value(snapshot.pool, snapshot.cluster)
    urgent = is_new_roll_now(roll_now, state.roll_now)
    changed = _changed(last, wanted) or (state.stale if urgent else ())
    if not changed:
        # A bundle that was unusable when we came has no baseline, and the nodes may have anything.
        late = tuple(input_ for input_ in wanted.inputs if input_ not in last.inputs)
        doubted = (i for i in late if i == Input.PROXY_TRUSTED_CA or i in _doubts(snapshot, last.hash))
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
        _rolling(snapshot, state, wanted, changed, now, by_us=True).but(roll_now=roll_now), changed=changed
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


def _is_finished(snapshot: Snapshot, state: State, running: str) -> bool:
    """Stock's conditions can be left over from before, so only its token and its machines count."""
    pool, workload, assist = snapshot.pool, snapshot.owned.workload, state.assist or Assist()
    if (
        state.rollout is None
        or running == assist.leaving
        or pool.metadata.annotations.get(names.CURRENT_HASH) != running
    ):
        return False
    if workload and not (
        annotations_of(workload).get(names.CURRENT_HASH) == running
        if pool.in_place
        else is_complete(workload)
    ):
        return False
    if not assist.awaited:
        return True
    token = snapshot.token(running)
    configs = unpack(token)
    return token is not None and (configs is None or marker_config(assist.mark) in configs)
