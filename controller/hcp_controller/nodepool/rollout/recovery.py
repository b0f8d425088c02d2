"""Keeps the state and the tokens' receipts in step, so that a wiped or restored state loses nothing."""

from dataclasses import replace
from datetime import datetime

from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.capi.workload import is_at_rest
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot, is_new_request, request_value
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import Delivery
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input
from hcp_controller.nodepool.stored.state import Receipt, Revision, Rollout, State, read_receipt
from hcp_controller.nodepool.wanted import describe


def receipt_for(state: State, hash_: str) -> Receipt | None:
    delivery = state.evidence.delivery(hash_) if state.evidence else None
    if state.evidence is None or delivery is None:
        return None
    at_rest = State(
        version=state.version,
        target=state.target,
        selections=state.selections,
        doubts=state.doubts,
        canonical=state.canonical,
        serial=state.serial,
    )
    return Receipt(
        delivery=replace(delivery, retired=False, made=""),
        added={input_: each.added for input_, each in state.evidence.copied.items() if each.added},
        roll_now=state.roll_now,
        acknowledged=state.acknowledged,
        state=None if state.assist else at_rest,
    )


def with_answered_requests(snapshot: Snapshot, state: State, running: str) -> State:
    """A request acts once, even if the state has forgotten that it did."""
    pool, cluster = snapshot.pool, snapshot.cluster
    roll_now, acknowledge = request_value(pool, cluster), request_value(pool, cluster, names.ACKNOWLEDGE)
    if (roll_now, acknowledge) == (state.roll_now, state.acknowledged):
        return state
    receipt = read_receipt(snapshot.token(running))
    if receipt and roll_now != state.roll_now and not is_new_request(roll_now, receipt.roll_now):
        state = replace(state, roll_now=roll_now)
    # One that was there before the state cannot have been meant for doubts that nobody had stated.
    answered = snapshot.state is None or (receipt and not is_new_request(acknowledge, receipt.acknowledged))
    return (
        replace(state, acknowledged=acknowledge) if answered and acknowledge != state.acknowledged else state
    )


def acknowledging(state: State, knowledge: Knowledge, running: str) -> tuple[State, Knowledge]:
    snapshot = knowledge.snapshot
    value = request_value(snapshot.pool, snapshot.cluster, names.ACKNOWLEDGE)
    if is_new_request(value, state.acknowledged):
        return replace(state, acknowledged=value, doubts=()), knowledge.vouched_for(running)
    return (state if value == state.acknowledged else replace(state, acknowledged=value)), knowledge


def with_evidence(progress: Progress, found: Knowledge, final: Knowledge) -> Progress:
    """Put the evidence into the state, with the doubts that follow from it."""
    state = progress.state
    if state is None:
        return progress
    target, others = state.target.hash, {input_ for input_ in state.doubts if input_ not in BUNDLES}
    delivery = final.evidence.delivery(target)
    # A doubt about single machines is not stored, so that it ends with them.
    unknown = set(final.delivered(target)) & set(delivery.unknown if delivery else ())
    return replace(
        progress,
        state=replace(state, evidence=final.evidence, doubts=_in_order(others | unknown)),
        doubts=_in_order(others | set(final.doubts(target))),
        knowledge=found,
    )


def _in_order(inputs: set[str]) -> tuple[str, ...]:
    known = [input_.value for input_ in Input if input_ in inputs]
    return (*known, *sorted(inputs.difference(known)))


def delivered_revision(delivery: Delivery) -> Revision:
    """As far as the bundles go."""
    return Revision(
        hash=delivery.hash,
        config_hash="",
        release_version="",
        inputs=delivery.inputs,
        certificates=delivery.certificates,
    )


def unrecorded_rollout(knowledge: Knowledge, running: str, now: datetime) -> Rollout | None:
    """The rollout that the tokens in use show, if it is one of ours or brings other bundles."""
    snapshot, deliveries = knowledge.snapshot, knowledge.evidence.deliveries
    current = knowledge.evidence.delivery(running)
    other = next((each for each in deliveries if not each.retired and each is not current), None)
    if current is None or other is None or is_at_rest(snapshot.owned.workload):
        return None
    previous, target = _revision_of(snapshot, other), _revision_of(snapshot, current)
    reasons = _in_order({i for i, value in target.inputs.items() if previous.inputs.get(i, value) != value})
    marked = None not in (current.mark, other.mark) and current.mark != other.mark
    ours = marked or names.MINTED in annotations_of(snapshot.token(running))
    if ours and not reasons:
        reasons = _in_order({input_.value for input_ in snapshot.bundles})
    if not reasons:
        return None
    went_back = deliveries.index(current) < deliveries.index(other)
    return Rollout(
        since=now,
        reasons=reasons,
        summary=describe(snapshot, reasons),
        shared=ours,
        previous=target if went_back else previous,
    )


def _revision_of(snapshot: Snapshot, delivery: Delivery) -> Revision:
    receipt = read_receipt(snapshot.token(delivery.hash))
    return receipt.state.target if receipt and receipt.state else delivered_revision(delivery)
