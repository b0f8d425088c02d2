"""What `assist` writes for one pool: its marker, the reference to it, our state, and parts of tokens."""

from collections.abc import Iterator
from datetime import datetime

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.apply import Ensure, Step
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, secret_data, secret_text
from hcp_controller.nodepool.assist.advance import advance
from hcp_controller.nodepool.assist.following import assist_of, expects_rename, rename_deadline
from hcp_controller.nodepool.assist.marker import generated_marker_steps, is_listed, marker_of, marker_step
from hcp_controller.nodepool.capi.workload import is_superseded
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD, PULL_SECRET_GUARD
from hcp_controller.nodepool.inputs.marks import mark_for
from hcp_controller.nodepool.rollout.progress import Decision, Progress, next_look
from hcp_controller.nodepool.rollout.recovery import receipt_for
from hcp_controller.nodepool.rollout.tokens import renewal
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.state import State


def decide(snapshot: Snapshot, now: datetime) -> Decision:
    progress = advance(snapshot, now)
    state = progress.state
    steps = tuple(_steps(snapshot, progress, state, now)) if state else ()
    chores = () if snapshot.pool.spec.is_paused(now) else tuple(_token_steps(snapshot, state))
    deadline = rename_deadline(state.rollout) if state and state.rollout and expects_rename(state) else None
    return Decision(progress, steps, chores, again=next_look(snapshot, progress, now, deadline))


def _steps(snapshot: Snapshot, progress: Progress, state: State, now: datetime) -> Iterator[Step]:
    """The write that makes stock roll never comes before the state that accounts for it."""
    pool, assist = snapshot.pool.metadata, assist_of(state)
    for token in filter(None, map(snapshot.token, progress.renewed)):
        data, annotations = renewal(snapshot, token, now)
        yield Ensure(SECRET, SECRET.new(*key_of(token), {"annotations": annotations}, data=data), token)
    wanted = NODE_POOL.new(
        *pool.key, {"annotations": {names.STATE: state.dump()}} if state != snapshot.state else {}
    )
    if not assist.generated:
        yield from _with_listed_marker(snapshot, progress, state, wanted)
        return
    yield Ensure(NODE_POOL, wanted, snapshot.raw, locked=True)
    if not progress.stalled:
        yield from generated_marker_steps(snapshot, assist.mark)
    if is_listed(snapshot.pool) and snapshot.marker is None:  # a reference to nothing stops stock
        yield marker_step(snapshot, mark_for({}))


def _with_listed_marker(snapshot: Snapshot, progress: Progress, state: State, pool: Obj) -> Iterator[Step]:
    """The reference goes into the same patch as the state."""
    mark, marker = assist_of(state).mark, marker_of(snapshot, state)
    entries = dig(snapshot.raw, "spec", "config", default=[])
    reference = {"name": names.marker_name(snapshot.pool.metadata.name)}
    if progress.started and mark and not marker.is_attached:
        yield marker_step(snapshot, mark)  # a reference to nothing would stop stock
        pool = pool | {"spec": {"config": [*entries, reference]}}
    elif progress.started and marker.is_attached and not mark:
        pool = pool | {"spec": {"config": [entry for entry in entries if entry != reference] or None}}
    yield Ensure(NODE_POOL, pool, snapshot.raw, locked=True)
    if marker.is_attached and mark not in ("", marker.mark) and not progress.stalled:
        yield marker_step(snapshot, mark)


def _token_steps(snapshot: Snapshot, state: State | None) -> Iterator[Step]:
    """Stock writes two guards when it makes a token, and never again."""
    pool, copies = snapshot.pool.metadata, snapshot.copies
    guards = {
        BUNDLE_GUARD: copies.bundle.guard if copies.bundle else "",
        PULL_SECRET_GUARD: copies.pull_secret.guard if copies.pull_secret else "",
    }
    for hash_, token in snapshot.tokens.items():
        if is_superseded(token):
            continue
        rolling = hash_ != pool.annotations.get(names.CURRENT_HASH) or bool(state and state.rollout)
        ahead = set(_ahead_of_copies(snapshot, token)) if rolling else set()
        stale = {
            key: value
            for key, value in guards.items()
            if value and key not in ahead and value != secret_text(token, key)
        }
        annotations = _receipt(state, hash_, token, refreshed=BUNDLE_GUARD in stale) if state else {}
        wanted = SECRET.new(*key_of(token), {"annotations": annotations}, data=secret_data(stale))
        yield Ensure(SECRET, wanted, token)


def _receipt(state: State, hash_: str, token: Obj, *, refreshed: bool) -> dict[str, str]:
    """Only once the token alone would no longer show what we know: first sight of a fleet writes none."""
    receipt = receipt_for(state, hash_)
    if receipt is None:
        return {}
    delivery = receipt.delivery
    misleading_mark = bool(delivery.mark and delivery.unknown)
    known_only_to_us = delivery.drifts or delivery.vouched or misleading_mark
    answered = receipt.roll_now or receipt.acknowledged
    needed = refreshed or known_only_to_us or answered or names.RECEIPT in annotations_of(token)
    return {names.RECEIPT: receipt.dump()} if needed else {}


def _ahead_of_copies(snapshot: Snapshot, token: Obj) -> Iterator[str]:
    """Stock takes a new token's guards from the originals, which keeps the server waiting for the copies.

    Setting them back would let it build a payload from the old value, and it would keep that payload.
    """
    bundle, copy = snapshot.bundles.get(Input.ADDITIONAL_TRUST_BUNDLE), snapshot.copies.bundle
    behind = bundle and copy and copy.certificates != bundle.certificates
    if bundle and behind and secret_text(token, BUNDLE_GUARD) == bundle.guard:
        yield BUNDLE_GUARD
    if snapshot.pull_secret and secret_text(token, PULL_SECRET_GUARD) == snapshot.pull_secret.guard:
        yield PULL_SECRET_GUARD
