"""Decides whether a pool rolls. It does exactly when a usable input differs from the recorded one."""

from dataclasses import replace
from datetime import datetime

from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.manage.adoption import adopt, doubts, was_moved_by_another
from hcp_controller.nodepool.manage.machines import is_rolled_out
from hcp_controller.nodepool.manage.prerequisites import missing_prerequisite
from hcp_controller.nodepool.manage.revision import build_payload, next_revision
from hcp_controller.nodepool.pacing.pace import Wait, note_change, pace
from hcp_controller.nodepool.pacing.policy import OWN_INPUTS
from hcp_controller.nodepool.platforms.wanted import in_use_means_the_same
from hcp_controller.nodepool.rollout.gate import PAUSED, waiting_for_copy
from hcp_controller.nodepool.rollout.progress import Payload, Progress
from hcp_controller.nodepool.snapshot import Snapshot, is_new_roll_now, roll_now_value
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.stored.state import Pending, Revision, Rollout, State
from hcp_controller.nodepool.wanted import Inputs, describe


def advance(snapshot: Snapshot, inputs: Inputs, now: datetime) -> Progress:
    stored, running = snapshot.state, running_hash(snapshot)
    if isinstance(stored, Unusable):
        state = adopt(snapshot, inputs, running, now) if running else None
        return Progress(state, wait=Wait(stored.reason, stored.message))
    if running and stored and stored.assist:
        progress = Progress(
            adopt(replace(snapshot, state=None), inputs, running, now).with_bundles_of(stored), baseline=True
        )
    elif running and (stored is None or was_moved_by_another(snapshot, stored)):
        progress = Progress(adopt(snapshot, inputs, running, now), baseline=True)
    elif stored is None or stored.assist or not (running or snapshot.token(stored.target.hash)):
        progress = _begin(snapshot, inputs, now)
    else:
        progress = _continue(snapshot, inputs, _with_baselines(snapshot, inputs, stored), now)
    if progress.state and progress.state.rollout and is_rolled_out(snapshot, progress.state.target):
        progress = replace(progress, state=progress.state.but(rollout=None, settling=()))
    return _with_token(snapshot, inputs, progress)


def _is_canonical(snapshot: Snapshot, inputs: Inputs, running_version: str) -> bool:
    """Correcting the image rolls nodes, so it begins when they are being replaced anyway."""
    upgrading = inputs.release is not None and inputs.release.version != running_version
    return upgrading or snapshot.pool.metadata.annotations.get(names.CANONICAL_IMAGES) == "true"


def _begin(snapshot: Snapshot, inputs: Inputs, now: datetime) -> Progress:
    """A pool's first nodes. There is no last good value to fall back on."""
    pool = snapshot.pool
    if problem := next(iter(inputs.unusable.values()), None):
        return Progress(None, wait=Wait("WaitingForInputs", problem.message))
    canonical = _is_canonical(snapshot, inputs, pool.status.version)
    target = next_revision(snapshot, inputs, None, (), canonical=canonical)
    if wait := _obstacle(snapshot, inputs, target, None, BUNDLES, now):
        return Progress(None, wait=wait)
    state = State(
        version=1,
        target=target,
        rollout=Rollout(since=now),
        selections=inputs.selections,
        canonical=canonical,
        roll_now=roll_now_value(pool, snapshot.cluster),
    )
    if isinstance(snapshot.state, State) and snapshot.state.target == target and snapshot.state.rollout:
        state = state.but(rollout=snapshot.state.rollout)  # a retry is no new start
    return Progress(state, baseline=True)


def _with_baselines(snapshot: Snapshot, inputs: Inputs, state: State) -> State:
    """Record inputs that are usable for the first time, or that this release is the first to know."""
    target = state.target
    new = {input_: value for input_, value in inputs.fingerprints.items() if input_ not in target.inputs}
    if not new:
        return state
    certificates = {
        key: value for key, value in bundle_certificates(snapshot.bundles, {}).items() if key in new
    }
    # No guard covers the proxy's CA, and it was broken when we came: nodes may have anything.
    unknown = (Input.PROXY_TRUSTED_CA.value,) if Input.PROXY_TRUSTED_CA in new else ()
    target = target.but(inputs=target.inputs | new, certificates=target.certificates | certificates)
    stale = (*state.stale, *doubts(snapshot, inputs, target.hash, new), *unknown)
    return state.but(target=target, stale=stale)


def _continue(snapshot: Snapshot, inputs: Inputs, state: State, now: datetime) -> Progress:
    last = state.target
    roll_now = roll_now_value(snapshot.pool, snapshot.cluster)
    urgent = is_new_roll_now(roll_now, state.roll_now)
    canonical = _is_canonical(snapshot, inputs, last.release_version)
    changed = {input_ for input_, value in inputs.fingerprints.items() if last.inputs[input_] != value}
    own = _own_edits(inputs, state, changed, canonical=canonical)
    # Doubts never start a rollout unasked, but any rollout settles them.
    rolls = urgent or _replaces_nodes(snapshot, inputs, changed | own)
    doubted = {input_ for input_ in state.stale if rolls and input_ in inputs.fingerprints}
    reasons = tuple(input_.value for input_ in Input if input_ in changed | own | doubted)
    target = next_revision(snapshot, inputs, last, reasons, canonical=canonical) if reasons else last
    previous = (state.rollout and state.rollout.previous) or last
    undone = reasons and (previous.inputs, previous.proxy_image) == (target.inputs, target.proxy_image)
    if undone and not doubted and _can_return_to(snapshot, previous):
        target = previous  # the machines not yet replaced can stay
    selected = {input_: value for input_, value in inputs.selections.items() if input_ in inputs.fingerprints}
    went_back = last.hash != target.hash == previous.hash
    acted_on = (state.with_doubts_back() if went_back else state.without_doubts(doubted)).but(
        target=target,
        selections=state.selections | selected,
        canonical=canonical if inputs.proxy_image else state.canonical,
        roll_now=roll_now,
        pending=None,
    )
    if (target.hash, target.template) == (last.hash, last.template):
        return Progress(acted_on)

    # An edit of the spec that changed nothing must not pass for the cause of a later change.
    waiting = state.but(selections=state.selections | {i: v for i, v in selected.items() if i not in own})
    pending = note_change(state.pending, target, now)
    if not (own or urgent) and (wait := _paced(snapshot, pending, now)):
        return Progress(waiting.but(pending=pending), changed=reasons, wait=wait)
    if wait := _obstacle(snapshot, inputs, target, last, reasons, now):
        # Most such waits last a moment, and are not worth a write unless an older note would mislead.
        waiting = waiting.but(pending=state.pending and pending)
        return Progress(waiting, changed=reasons, wait=wait, own=not (changed - own) and bool(own))
    # A pool keeps its slot until its nodes are done, whatever else is edited meanwhile.
    shared = not own or bool(state.rollout and state.rollout.shared)
    rollout = Rollout(
        since=now, reasons=reasons, summary=describe(snapshot, reasons), shared=shared, previous=previous
    )
    payload = None if snapshot.token(target.hash) else build_payload(snapshot, inputs, target, last)
    return Progress(
        acted_on.but(rollout=rollout),
        changed=reasons,
        payload=payload if isinstance(payload, Payload) else None,
    )


def _replaces_nodes(snapshot: Snapshot, inputs: Inputs, changed: set[str]) -> bool:
    """A template alone does not if the pool upgrades in place, or has that very template already."""
    if changed != {Input.MACHINE_TEMPLATE}:
        return bool(changed)
    return not snapshot.pool.in_place and not (
        inputs.template and in_use_means_the_same(snapshot, inputs.template)
    )


def _can_return_to(snapshot: Snapshot, previous: Revision) -> bool:
    """In place, only if the upgrader was never sent elsewhere: it would take the return for "done"."""
    sent_to = annotations_of(snapshot.owned.workload).get(names.TARGET_HASH)
    return not snapshot.pool.in_place or sent_to == previous.hash


def _paced(snapshot: Snapshot, pending: Pending, now: datetime) -> Wait | None:
    """A paused pool notes the change too, or nobody would be warned that it lacks a CA's successor."""
    if snapshot.pool.spec.is_paused(now):
        return PAUSED
    return pace(snapshot.settings.pacing, snapshot.policy, snapshot.turn, pending, now)


def _own_edits(inputs: Inputs, state: State, changed: set[str], *, canonical: bool) -> set[str]:
    """The changes that a user made to this one pool. They wait for no other pool."""
    own = {i for i in changed if i in OWN_INPUTS or state.selections.get(i) != inputs.selections.get(i)}
    image = inputs.proxy_image
    if canonical and not state.canonical and image and state.target.proxy_image not in ("", image.canonical):
        own.add(Input.API_PROXY_IMAGE.value)  # somebody set the annotation, to have the image corrected
    return own


def _obstacle(
    snapshot: Snapshot,
    inputs: Inputs,
    target: Revision,
    last: Revision | None,
    changed: tuple[str, ...],
    now: datetime,
) -> Wait | None:
    """What would keep new nodes from getting `target`. Not even roll-now skips these."""
    if snapshot.pool.spec.is_paused(now):
        return PAUSED
    if problem := missing_prerequisite(snapshot):
        return Wait(problem.reason, problem.message)
    copies = snapshot.copies
    behind = copies.behind_on_bundles(changed, last.certificates if last else None, target.certificates)
    if behind := behind or copies.behind_on_settings(changed, snapshot.cluster, snapshot.pull_secret):
        return waiting_for_copy(snapshot, behind)
    if not snapshot.token(target.hash) and isinstance(
        payload := build_payload(snapshot, inputs, target, last), Unusable
    ):
        return Wait("WaitingForInputs", payload.message)
    return None


def _with_token(snapshot: Snapshot, inputs: Inputs, progress: Progress) -> Progress:
    """A first token, or one in place of a token that somebody deleted."""
    if progress.state is None or progress.payload or snapshot.token(progress.state.target.hash):
        return progress
    target = progress.state.target
    if not target.proxy_image and inputs.proxy_image:
        target = target.but(proxy_image=inputs.proxy_image.for_nodes(canonical=progress.state.canonical))
    payload = build_payload(snapshot, inputs, target, target)
    return replace(progress, payload=payload) if isinstance(payload, Payload) else progress
