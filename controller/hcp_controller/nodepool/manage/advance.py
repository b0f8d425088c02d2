"""Decides whether a pool rolls. It does exactly when a usable input differs from the recorded one."""

from dataclasses import replace
from datetime import datetime

from hcp_controller.fleet.waits import Wait
from hcp_controller.nodepool.capi.workload import running_hash, sent_to
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.manage.adoption import adopt, can_be_believed, doubts, take_over
from hcp_controller.nodepool.manage.machines import is_rolled_out, points_at
from hcp_controller.nodepool.manage.prerequisites import ignition_problem, missing_prerequisite
from hcp_controller.nodepool.manage.revision import build_payload, next_revision
from hcp_controller.nodepool.pacing.pace import note_change
from hcp_controller.nodepool.pacing.policy import OWN_INPUTS
from hcp_controller.nodepool.platforms.wanted import in_use_means_the_same
from hcp_controller.nodepool.rollout import phase
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.gate import Change, cause_of, gate, gate_again, is_urgent
from hcp_controller.nodepool.rollout.progress import Cause, Payload, Progress
from hcp_controller.nodepool.rollout.recovery import acknowledging, with_answered_requests, with_evidence
from hcp_controller.nodepool.snapshot import Snapshot, request_value
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.stored.state import Revision, Rollout, State
from hcp_controller.nodepool.wanted import Inputs


def advance(snapshot: Snapshot, inputs: Inputs, now: datetime) -> Progress:
    stored, running = snapshot.state, running_hash(snapshot) or ""
    if isinstance(stored, Unusable):
        state = adopt(snapshot, inputs, running, now) if running else None
        return Progress(state, wait=Wait(stored.reason, stored.message))
    knowledge = Knowledge.gather(snapshot, stored, running, now)
    if stored and can_be_believed(snapshot, stored, running):
        state = with_answered_requests(snapshot, _with_baselines(snapshot, inputs, stored), running)
        state, knowledge = acknowledging(state, knowledge, running)
        progress = _continue(knowledge, inputs, _finishing(snapshot, state), now)
    elif running:
        state = with_answered_requests(snapshot, take_over(knowledge, inputs, running, now), running)
        progress = Progress(state, baseline=True)
    else:
        progress = _begin(snapshot, inputs, now)
    if progress.state and progress.state.rollout:  # some are over as they begin
        progress = replace(progress, state=_finishing(snapshot, progress.state))
    progress, final = _with_token(knowledge, inputs, progress, now)
    return with_evidence(progress, knowledge, final)


def _finishing(snapshot: Snapshot, state: State) -> State:
    return phase.finished(state) if state.rollout and is_rolled_out(snapshot, state.target) else state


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
    if wait := _wait(snapshot, inputs, Change(Cause.OWN, BUNDLES, None, target), now):
        return Progress(None, wait=wait)
    is_retry = isinstance(snapshot.state, State) and snapshot.state.target == target
    begun = snapshot.state.rollout if is_retry and isinstance(snapshot.state, State) else None
    state = State(
        version=1,
        target=target,
        rollout=begun or Rollout(since=now),
        selections=inputs.selections,
        canonical=canonical,
        roll_now=request_value(pool, snapshot.cluster),
        acknowledged=request_value(pool, snapshot.cluster, names.ACKNOWLEDGE),
    )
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
    target = replace(target, inputs=target.inputs | new, certificates=target.certificates | certificates)
    return replace(state, target=target, doubts=(*state.doubts, *doubts(snapshot, inputs, target.hash, new)))


def _continue(knowledge: Knowledge, inputs: Inputs, state: State, now: datetime) -> Progress:
    snapshot, last = knowledge.snapshot, state.target
    canonical = _is_canonical(snapshot, inputs, last.release_version)
    changed = {input_ for input_, value in inputs.fingerprints.items() if last.inputs[input_] != value}
    own = _own_edits(inputs, state, changed, canonical=canonical)
    # Doubts never start a rollout unasked, or keep one waiting for an invalid copy. Any other ends them.
    doubted: set[str] = set()
    ends_doubts = knowledge.copy.certificates is not None and _replaces_nodes(snapshot, inputs, changed | own)
    if is_urgent(snapshot, state) or ends_doubts:
        doubted = {*state.doubts, *knowledge.doubts(last.hash)} & inputs.fingerprints.keys()
    reasons = tuple(input_.value for input_ in Input if input_ in changed | own | doubted)
    target = next_revision(snapshot, inputs, last, reasons, canonical=canonical) if reasons else last
    if reasons and not doubted:
        target = _previous_if_undone(snapshot, state, target)
    acted_on = _acted_on(snapshot, inputs, state, canonical=canonical)
    if (target.hash, target.template) == (last.hash, last.template):
        unchanged = replace(_with_doubts_suspended(acted_on, doubted), target=target)
        return _carry_on(snapshot, phase.withdrawn(unchanged), now)

    cause = cause_of(knowledge, state, target, changed, own=bool(own))
    change = Change(cause, reasons, last, target, note_change(state.pending, target, now))
    if wait := _wait(snapshot, inputs, change, now):
        # An edit of the spec that changed nothing must not pass for the cause of a later change.
        selections = state.selections | {i: v for i, v in acted_on.selections.items() if i not in own}
        waiting = phase.waiting(replace(state, selections=selections), change, wait)
        stalled = bool(state.refusal) and not points_at(snapshot, last)
        return Progress(
            waiting,
            changed=reasons,
            wait=wait,
            own=bool(own) and changed <= own,
            stalled=stalled,
            wanted=change.claimed,
        )
    went_back = state.rollout is not None and target is state.rollout.previous and target.hash != last.hash
    acted_on = _with_doubts_back(acted_on) if went_back else _with_doubts_suspended(acted_on, doubted)
    payload = None if snapshot.token(target.hash) else build_payload(snapshot, inputs, target, last)
    return Progress(
        replace(phase.started(snapshot, acted_on, change, now), serial=state.serial + 1),
        changed=reasons,
        payload=payload if isinstance(payload, Payload) else None,
    )


def _carry_on(snapshot: Snapshot, state: State, now: datetime) -> Progress:
    """For a pool with no new change. The rollout that it has may have yet to reach its workload."""
    rollout = state.rollout
    if rollout is None or points_at(snapshot, state.target):
        return Progress(phase.unblocked(state, now))
    if wait := gate_again(snapshot, state, rollout, now):
        state = phase.refused(state, wait)
        return Progress(state, changed=rollout.reasons, wait=wait, own=not rollout.shared, stalled=True)
    return Progress(state)


def _acted_on(snapshot: Snapshot, inputs: Inputs, state: State, *, canonical: bool) -> State:
    selected = {input_: value for input_, value in inputs.selections.items() if input_ in inputs.fingerprints}
    return replace(
        state,
        selections=state.selections | selected,
        canonical=canonical if inputs.proxy_image else state.canonical,
        roll_now=request_value(snapshot.pool, snapshot.cluster),
    )


def _with_doubts_suspended(state: State, inputs: set[str]) -> State:
    if not inputs:
        return state
    suspended = (*state.suspended_doubts, *(each for each in state.doubts if each in inputs))
    remaining = tuple(each for each in state.doubts if each not in inputs)
    return replace(state, doubts=remaining, suspended_doubts=tuple(dict.fromkeys(suspended)))


def _with_doubts_back(state: State) -> State:
    return replace(state, doubts=(*state.doubts, *state.suspended_doubts), suspended_doubts=())


def _replaces_nodes(snapshot: Snapshot, inputs: Inputs, changed: set[str]) -> bool:
    """A template alone does not if the pool upgrades in place, or has that very template already."""
    if changed != {Input.MACHINE_TEMPLATE}:
        return bool(changed)
    return not snapshot.pool.in_place and not (
        inputs.template and in_use_means_the_same(snapshot, inputs.template)
    )


def _previous_if_undone(snapshot: Snapshot, state: State, target: Revision) -> Revision:
    """So that the machines not yet replaced can stay."""
    previous = (state.rollout and state.rollout.previous) or state.target
    if (previous.inputs, previous.proxy_image) != (target.inputs, target.proxy_image):
        return target
    # The in-place upgrader takes a return for "done", so it must never have been sent elsewhere.
    was_sent_on = snapshot.pool.in_place and sent_to(snapshot.owned.workload) != previous.hash
    return target if was_sent_on else previous


def _own_edits(inputs: Inputs, state: State, changed: set[str], *, canonical: bool) -> set[str]:
    """The changes that a user made to this one pool. They wait for no other pool."""
    own = {i for i in changed if i in OWN_INPUTS or state.selections.get(i) != inputs.selections.get(i)}
    image = inputs.proxy_image
    if canonical and not state.canonical and image and state.target.proxy_image not in ("", image.canonical):
        own.add(Input.API_PROXY_IMAGE.value)  # somebody set the annotation, to have the image corrected
    return own


def _wait(snapshot: Snapshot, inputs: Inputs, change: Change, now: datetime) -> Wait | None:
    problem = missing_prerequisite(snapshot)
    obstacle = Wait(problem.reason, problem.message) if problem else None
    if wait := gate(snapshot, change, now, obstacle=obstacle):
        return wait
    if snapshot.token(change.wanted.hash):
        return None
    payload = build_payload(snapshot, inputs, change.wanted, change.last)
    return Wait("WaitingForInputs", payload.message) if isinstance(payload, Unusable) else None


def _with_token(
    knowledge: Knowledge, inputs: Inputs, progress: Progress, now: datetime
) -> tuple[Progress, Knowledge]:
    """See that the target has a token from which the ignition server builds the right payload."""
    snapshot, state = knowledge.snapshot, progress.state
    if state is None:
        return progress, knowledge
    target = state.target
    if progress.started and isinstance(snapshot.state, State):
        knowledge = knowledge.without_unsent(snapshot.state.target.hash)
    if snapshot.veto or progress.stalled or snapshot.pool.spec.is_paused(now):  # no Secret is written
        return progress, knowledge
    if snapshot.token(target.hash) is None:
        payload = progress.payload or _missing_payload(snapshot, inputs, state)
        if isinstance(payload, Payload):
            progress, knowledge = replace(progress, payload=payload), knowledge.with_new_token(target)
    elif knowledge.needs_new_value(target.hash) and not progress.baseline and not ignition_problem(snapshot):
        progress, knowledge = replace(progress, renewed=(target.hash,)), knowledge.with_new_value(target.hash)
    return progress, knowledge.sent_to(target.hash) if progress.started else knowledge


def _missing_payload(snapshot: Snapshot, inputs: Inputs, state: State) -> Payload | Unusable:
    """For a first token, or one in place of a token that somebody deleted."""
    target = state.target
    if not target.proxy_image and inputs.proxy_image:
        target = replace(target, proxy_image=inputs.proxy_image.for_nodes(canonical=state.canonical))
    return build_payload(snapshot, inputs, target, target)
