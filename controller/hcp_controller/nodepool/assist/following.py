"""Follows what stock does to a pool, to know which bundles its machines have."""

from datetime import datetime, timedelta

from hcp_controller.kube.objects import annotations_of, dig, parse_time
from hcp_controller.nodepool.assist.marker import marker_config, new_mark
from hcp_controller.nodepool.capi.workload import is_complete, running_hash
from hcp_controller.nodepool.inputs.bundles import bundle_certificates, bundle_fingerprints
from hcp_controller.nodepool.inputs.machineconfig import unpack
from hcp_controller.nodepool.pacing.pace import digest_of
from hcp_controller.nodepool.rollout.witnesses import predates_bundle
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input
from hcp_controller.nodepool.stored.state import Assist, Generation, Revision, Rollout, State
from hcp_controller.nodepool.wanted import describe

# Hashes beside the oldest. A pool that never comes to rest must not outgrow its annotation.
_MOST_REMEMBERED = 7
_BEFORE_ANY_BOOT = timedelta(minutes=1)  # no machine has booted from a younger token


def has_moved(snapshot: Snapshot) -> bool:
    state = snapshot.state
    return isinstance(state, State) and running_hash(snapshot) not in (None, state.target.hash)


def wanted_revision(snapshot: Snapshot, last: Revision) -> Revision:
    return last.but(
        inputs=last.inputs | bundle_fingerprints(snapshot.bundles),
        certificates=bundle_certificates(snapshot.bundles, last.certificates),
    )


def bundle_names(snapshot: Snapshot) -> dict[str, str]:
    return {
        input_.value: snapshot.bundles[input_].name if input_ in snapshot.bundles else ""
        for input_ in BUNDLES
    }


def bundle_doubts(snapshot: Snapshot, running: str) -> tuple[str, ...]:
    edited = predates_bundle(snapshot.token(running), snapshot.bundles)
    return (Input.ADDITIONAL_TRUST_BUNDLE.value,) if edited else ()


def changed_bundles(last: Revision, wanted: Revision) -> tuple[str, ...]:
    return tuple(i.value for i in BUNDLES if i in last.inputs and last.inputs[i] != wanted.inputs[i])


def rolling(
    snapshot: Snapshot,
    state: State,
    wanted: Revision,
    reasons: tuple[str, ...],
    now: datetime,
    *,
    by_us: bool,
) -> State:
    before, assist = state.rollout, _assist(state)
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
    return state.without_doubts(state.stale).but(target=wanted, rollout=rollout, pending=None, assist=assist)


def follow_stock(snapshot: Snapshot, state: State, running: str, now: datetime) -> State:
    """Credit the pool with what a rollout of stock's own brings along, rather than roll it again."""
    # Stock's annotation names the oldest machines, even of a rollout whose start we did not see.
    recorded = snapshot.pool.metadata.annotations.get(names.CURRENT_HASH, running)
    state = _remembering(state, state.target.hash, *({recorded} - {running}))
    moved = running != state.target.hash
    named, usable = bundle_names(snapshot), bundle_fingerprints(snapshot.bundles)
    renamed = [input_ for input_ in usable if named[input_] != state.selections.get(input_)]
    known = next((each for each in _assist(state).in_use if each.revision.hash == running), None)
    if known and (moved or renamed) and known.names == named:
        state = _back_at(state, known.revision)
        if moved and snapshot.pool.in_place:
            state = _doubting_upgraded_nodes(state)
    else:
        state = _with_credit(snapshot, state, running, now, renamed=renamed, anew=known is None)
    selections = state.selections | {i: name for i, name in named.items() if moved or i in usable}
    return _remembering(state.but(target=state.target.but(hash=running), selections=selections), running)


def _assist(state: State) -> Assist:
    return state.assist or Assist()


def _remembering(state: State, *hashes: str) -> State:
    """A hash keeps what it stood for at first: its machines get nothing from a later credit."""
    in_use = _assist(state).in_use
    new = [each for each in dict.fromkeys(hashes) if all(each != known.revision.hash for known in in_use)]
    added = (Generation(revision=state.target.but(hash=each), names=state.selections) for each in new)
    oldest, *later = *in_use, *added
    return state.but(assist=_assist(state).but(in_use=(oldest, *later[-_MOST_REMEMBERED:])))


def _back_at(state: State, revision: Revision) -> State:
    previous = state.rollout.previous if state.rollout else None
    # Either way, still older machines are being replaced.
    ours = previous and _assist(state).awaited and previous.hash != revision.hash
    if previous and (ours or previous.inputs != revision.inputs):
        leaving = "" if previous.hash == revision.hash else previous.hash
        return state.but(target=revision, assist=_assist(state).but(leaving=leaving))
    return undone(state).but(target=revision)


def _doubting_upgraded_nodes(state: State) -> State:
    """The in-place upgrader takes a return for "done", and leaves some nodes with what came in between."""
    between = (item for each in _assist(state).in_use for item in each.revision.inputs.items())
    differing = (i for i, value in between if i in BUNDLES and state.target.inputs.get(i) != value)
    return state.but(stale=tuple(dict.fromkeys((*state.stale, *differing))))


def undone(state: State) -> State:
    """Stock keeps the machines that it was replacing, so nothing has arrived."""
    previous = (state.rollout and state.rollout.previous) or state.target
    return state.with_doubts_back().but(
        target=previous.but(hash=state.target.hash),
        rollout=None,
        assist=_assist(state).but(leaving="", awaited=False),
    )


def _with_credit(
    snapshot: Snapshot, state: State, running: str, now: datetime, *, renamed: list[str], anew: bool
) -> State:
    last, wanted, pending = state.target, wanted_revision(snapshot, state.target), state.pending
    # New machines have whatever the bundles hold now, unless their token is older than that.
    reused = _made(snapshot, running) < _made(snapshot, last.hash)  # its guard tells of an earlier life
    edited_since = bundle_doubts(snapshot, running) if anew and not reused else ()
    if anew:
        state = state.without_doubts(set(state.stale) - set(edited_since))
    carried = anew and pending is not None and pending.copied and pending.digest == digest_of(wanted.inputs)
    changed = changed_bundles(last, wanted)
    if not changed or not (carried or (renamed and not edited_since)):
        return state
    credited = rolling(snapshot, state, wanted, changed, now, by_us=False)
    # Stock's rollout may be seen before its cause. Waiting for another, which never comes, would stick.
    recorded = snapshot.pool.metadata.annotations.get(names.CURRENT_HASH)
    if state.rollout is None and running == last.hash and recorded:
        credited = credited.but(assist=_assist(credited).but(leaving=recorded))
    # No guard shows whether the proxy's CA was edited after a rollout that we did not see begin.
    ca = Input.PROXY_TRUSTED_CA.value
    made = parse_time(_made(snapshot, running))
    unseen = anew and not carried and (made is None or now - made > _BEFORE_ANY_BOOT)
    return credited.but(stale=(ca,)) if unseen and ca in renamed and ca in changed else credited


def _made(snapshot: Snapshot, hash_: str) -> str:
    return str(dig(snapshot.token(hash_), "metadata", "creationTimestamp", default=""))


def settled(snapshot: Snapshot, state: State, running: str) -> State:
    """Forget the older machines once they are gone, and the rollout if it is the one that replaced them."""
    if not _is_at_rest(snapshot, running):
        # A node that comes or goes is worth no write.
        if _assist(state).in_use == (Generation(revision=state.target, names=state.selections),):
            return state.but(assist=_assist(state).but(in_use=()))
        return state
    assist = _assist(state)
    in_use = tuple(each for each in assist.in_use if each.revision.hash == running)
    if state.rollout and not _has_arrived(snapshot, assist, running):
        return state.but(assist=assist.but(in_use=in_use))
    in_use = tuple(each for each in in_use if each.names != state.selections)  # stock has yet to see a rename
    return state.but(rollout=None, settling=(), assist=assist.but(leaving="", awaited=False, in_use=in_use))


def _is_at_rest(snapshot: Snapshot, running: str) -> bool:
    """Stock's conditions can be left over from before, so only its hashes and its machines count."""
    pool, workload = snapshot.pool, snapshot.owned.workload
    if pool.metadata.annotations.get(names.CURRENT_HASH) != running:
        return False
    if workload and pool.in_place:
        return annotations_of(workload).get(names.CURRENT_HASH) == running
    return workload is None or is_complete(workload)


def _has_arrived(snapshot: Snapshot, assist: Assist, running: str) -> bool:
    if running == assist.leaving:
        return False
    if not assist.awaited:
        return True
    token = snapshot.token(running)
    configs = unpack(token)
    return token is not None and (configs is None or marker_config(assist.mark) in configs)
