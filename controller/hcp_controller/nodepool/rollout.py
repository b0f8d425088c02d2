"""Decides whether a pool rolls. It does exactly when a usable input differs from the recorded one."""

from dataclasses import dataclass, replace
from datetime import datetime

from hcp_controller.nodepool import names
from hcp_controller.nodepool.adoption import adopt, doubts, running_hash, was_moved_by_another
from hcp_controller.nodepool.bundles import bundle_certificates
from hcp_controller.nodepool.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.inputs import Inputs, describe
from hcp_controller.nodepool.machines import is_rolled_out
from hcp_controller.nodepool.prerequisites import missing_prerequisite
from hcp_controller.nodepool.revision import Payload, build_payload, next_revision
from hcp_controller.nodepool.snapshot import Snapshot, is_new_roll_now, roll_now_value
from hcp_controller.nodepool.state import Revision, Rollout, State

# Only the pool's own spec can change these. The template is among them because it must not wait.
_OWN_INPUTS = (Input.VERSION, Input.OS_STREAM, Input.MACHINE_TEMPLATE)


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    message: str
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    state: State | None  # as it should be stored; None until the pool has a first revision
    baseline: bool = False  # the state records a first sight, so it goes in before anything else
    changed: tuple[str, ...] = ()  # the inputs that call for a rollout, begun in this pass or waiting
    wait: Wait | None = None
    payload: Payload | None = None  # if the target's token has to be made

    @property
    def started(self) -> bool:
        return bool(self.changed) and self.wait is None


def advance(snapshot: Snapshot, inputs: Inputs, now: datetime) -> Progress:
    stored, running = snapshot.state, running_hash(snapshot)
    if isinstance(stored, Unusable):
        state = adopt(snapshot, inputs, running, now) if running else None
        return Progress(state, wait=Wait(stored.reason, stored.message))
    if running and (stored is None or was_moved_by_another(snapshot, stored)):
        progress = Progress(adopt(snapshot, inputs, running, now), baseline=True)
    elif stored is None or not (running or snapshot.token(stored.target.hash)):
        progress = _begin(snapshot, inputs, now)
    else:
        progress = _continue(snapshot, inputs, _with_baselines(snapshot, inputs, stored), now)
    if progress.state and progress.state.rollout and is_rolled_out(snapshot, progress.state.target):
        progress = replace(progress, state=progress.state.model_copy(update={"rollout": None}))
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
        state = state.model_copy(update={"rollout": snapshot.state.rollout})  # a retry is no new start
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
    target = target.model_copy(
        update={"inputs": target.inputs | new, "certificates": target.certificates | certificates}
    )
    stale = (*state.stale, *doubts(snapshot, inputs, target.hash, new), *unknown)
    return state.model_copy(update={"target": target, "stale": stale})


def _continue(snapshot: Snapshot, inputs: Inputs, state: State, now: datetime) -> Progress:
    last = state.target
    roll_now = roll_now_value(snapshot.pool, snapshot.cluster)
    urgent = is_new_roll_now(roll_now, state.roll_now)
    canonical = _is_canonical(snapshot, inputs, last.release_version)
    changed = {input_ for input_, value in inputs.fingerprints.items() if last.inputs[input_] != value}
    own = {i for i in changed if i in _OWN_INPUTS or state.selections.get(i) != inputs.selections.get(i)}
    image = inputs.proxy_image
    if canonical and not state.canonical and image and last.proxy_image not in ("", image.canonical):
        own.add(Input.API_PROXY_IMAGE.value)  # somebody set the annotation, to have the image corrected
    # Doubts never start a rollout unasked, but any rollout settles them.
    doubted = {input_ for input_ in state.stale if input_ in inputs.fingerprints}
    reasons = changed | own | (doubted if urgent or changed or own else set())
    usable = {input_: value for input_, value in inputs.selections.items() if input_ in inputs.fingerprints}
    acted_on = {
        "selections": state.selections | usable,
        "canonical": canonical if image else state.canonical,
        "roll_now": roll_now,
    }
    if not reasons:
        return Progress(state.model_copy(update=acted_on))

    ordered = tuple(input_.value for input_ in Input if input_ in reasons)
    target = next_revision(snapshot, inputs, last, ordered, canonical=canonical)
    previous = (state.rollout and state.rollout.previous) or last
    if not doubted and (previous.inputs, previous.proxy_image) == (target.inputs, target.proxy_image):
        target = previous  # undone half-way: the nodes not yet replaced can stay
    if (target.hash, target.template) == (last.hash, last.template):  # the template in use is the wanted one
        stale = tuple(input_ for input_ in state.stale if input_ not in doubted)
        return Progress(state.model_copy(update=acted_on | {"target": target, "stale": stale}))
    if wait := _obstacle(snapshot, inputs, target, last, ordered, now):
        return Progress(state, changed=ordered, wait=wait)
    rollout = Rollout(
        since=now, reasons=ordered, summary=describe(snapshot, ordered), shared=not own, previous=previous
    )
    stale = tuple(input_ for input_ in state.stale if input_ not in doubted)
    state = state.model_copy(update=acted_on | {"target": target, "rollout": rollout, "stale": stale})
    payload = None if snapshot.token(target.hash) else build_payload(snapshot, inputs, target, last)
    return Progress(state, changed=ordered, payload=payload if isinstance(payload, Payload) else None)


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
        return Wait("ReconciliationPaused", "spec.pausedUntil is set")
    if problem := missing_prerequisite(snapshot):
        return Wait(problem.reason, problem.message)
    copies = snapshot.copies
    behind = copies.behind_on_bundles(changed, last.certificates if last else None, target.certificates)
    if behind := behind or copies.behind_on_settings(changed, snapshot.cluster, snapshot.pull_secret):
        namespace = snapshot.pool.control_plane_namespace
        return Wait(
            "WaitingForCopy", f"waiting for the control plane's copy, {behind} in {namespace}, to catch up"
        )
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
        target = target.model_copy(
            update={"proxy_image": inputs.proxy_image.for_nodes(canonical=progress.state.canonical)}
        )
    payload = build_payload(snapshot, inputs, target, target)
    return replace(progress, payload=payload) if isinstance(payload, Payload) else progress
