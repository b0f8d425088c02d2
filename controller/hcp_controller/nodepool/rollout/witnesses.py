"""Works out what a token was made with, when we first see it.

Its hash says nothing of that. What does: our receipt on it; the times at which the API server stored
it and the copy; the marker in its configs; and a guard that nobody has refreshed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hcp_controller.api.names import HYPERSHIFT, fnv
from hcp_controller.kube.objects import Obj, parse_time, secret_text
from hcp_controller.nodepool.inputs.bundles import Bundles, bundle_fingerprints
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD
from hcp_controller.nodepool.inputs.marks import fingerprints_in, mark_in_token
from hcp_controller.nodepool.inputs.versions import checks_bundle_guard
from hcp_controller.nodepool.inputs.written import Written
from hcp_controller.nodepool.rollout.copy_history import ADDITIONAL, Copy
from hcp_controller.nodepool.rollout.nodes import Node
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.deliveries import Copied, Delivery
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input
from hcp_controller.nodepool.stored.state import Revision, State

RESTORED = HYPERSHIFT + "restored-from-backup"

_Value = tuple[str, str]  # of one bundle: its fingerprint and its certificates


@dataclass(frozen=True, slots=True)
class Witnesses:
    """What one pass can call on."""

    snapshot: Snapshot
    state: State | None
    copy: Copy
    copied: Mapping[str, Copied]
    machines: list[Node]

    @property
    def is_first_sight(self) -> bool:
        return self.state is None or self.state.evidence is None


def created_at(token: Obj | None) -> str:
    return str(token["metadata"].get("creationTimestamp", "")) if token else ""


def predates_bundle(token: Obj | None, bundles: Bundles) -> bool:
    """Whether the additional trust bundle was edited after the token's guard was written."""
    named, guard = bundles.get(ADDITIONAL), secret_text(token, BUNDLE_GUARD)
    return bool(guard) and guard != (named.guard if named else fnv(b""))


def guard_holds_server_back(snapshot: Snapshot, token: Obj | None) -> bool:
    """Whether the server builds this token's payload only from a copy of the present additional bundle."""
    named, cluster = snapshot.bundles.get(ADDITIONAL), snapshot.cluster
    matches = named is not None and named.guard != "" and secret_text(token, BUNDLE_GUARD) == named.guard
    return matches and checks_bundle_guard(cluster) and cluster.keeps_merged_copy


def examine(witnesses: Witnesses, hash_: str) -> Delivery:
    """For a token without a receipt. Where nothing is proved, the pool is given no credit."""
    snapshot = witnesses.snapshot
    token = snapshot.token(hash_)
    made, mark = when_made(witnesses, hash_), mark_in_token(token)
    recorded = _recorded_revision(witnesses.state, hash_)
    values: dict[str, _Value] = {}
    unknown = []
    for input_ in BUNDLES:
        proved = _proved(witnesses, input_, hash_, made, mark) if made else None
        if recorded:
            value = _value_in(recorded, input_)
            proved = proved if value and proved and proved[0] == value[0] else None
            value = proved or value
        else:
            value = proved or _presumed(witnesses, input_, mark)
        if value is not None:
            values[input_.value] = value
        if proved is None and _is_open_to_doubt(snapshot, input_, token, value):
            unknown.append(input_.value)
    return Delivery(
        hash=hash_,
        made=created_at(token),
        inputs={input_: value[0] for input_, value in values.items()},
        certificates={input_: value[1] for input_, value in values.items() if value[1]},
        unknown=tuple(unknown),
        mark=mark,
    )


def with_late_baselines(snapshot: Snapshot, delivery: Delivery) -> Delivery:
    """For a bundle that was unusable when the token was first seen. Only its guard can speak for it."""
    for input_ in BUNDLES:
        if input_ in delivery.inputs or (value := _present(snapshot, input_)) is None:
            continue
        guarded = input_ is ADDITIONAL and guard_holds_server_back(snapshot, snapshot.token(delivery.hash))
        doubted = () if guarded or not value[1] else (input_.value,)
        delivery = replace(
            delivery,
            inputs=delivery.inputs | {input_.value: value[0]},
            certificates=delivery.certificates | ({input_.value: value[1]} if value[1] else {}),
            unknown=tuple(dict.fromkeys((*delivery.unknown, *doubted))),
        )
    return delivery


def when_made(witnesses: Witnesses, hash_: str) -> Written | None:
    """When the first payload of this hash can have been built. None if nothing shows it."""
    token, user_data = witnesses.snapshot.token(hash_), witnesses.snapshot.user_data(hash_)
    made = parse_time(created_at(token))
    if token is None or made is None:
        return None
    oldest = min((each.created for each in witnesses.machines if each.hash == hash_), default=made)
    if oldest < made:
        return Written(at=oldest)  # it came from an earlier token of this name
    if user_data is None or created_at(user_data) < created_at(token):
        return Written(at=made)
    # The ignition server writes to a token at once, but its user data stays as it was made.
    return Written(
        at=made, version=min(int(each["metadata"]["resourceVersion"]) for each in (token, user_data))
    )


def _proved(
    witnesses: Witnesses, input_: Input, hash_: str, made: Written, mark: str | None
) -> _Value | None:
    snapshot, copied = witnesses.snapshot, witnesses.copied.get(input_)
    if input_ is ADDITIONAL:
        if witnesses.is_first_sight and _guard_objects(snapshot, snapshot.token(hash_)):
            return None
        if _guard_vouches(witnesses, hash_, made):
            return _present(snapshot, input_)
    if copied and _made_after_copy(witnesses, input_, copied, made):
        return copied.fingerprint, copied.certificates
    if _copy_had_caught_up(witnesses, input_, made, mark):
        return _present(snapshot, input_)
    return None


def _copy_had_caught_up(witnesses: Witnesses, input_: Input, made: Written, mark: str | None) -> bool:
    """For a bundle older than the token, whose copy was written since: was that for something else?"""
    named, copied = witnesses.snapshot.bundles.get(input_), witnesses.copied.get(input_)
    if named is None or copied is None or copied.fingerprint != named.fingerprint:
        return False
    if named.written is None or not named.written.is_before(made) or _times_are_void(witnesses):
        return False
    if witnesses.is_first_sight and witnesses.copy.is_unedited:
        return True
    marked = fingerprints_in(mark)
    # A mark with a time may have been written for a marker that a user listed, without waiting for the copy.
    return _is_new(witnesses, mark) and "at" not in marked and marked.get(input_) == named.fingerprint


def _made_after_copy(witnesses: Witnesses, input_: Input, copied: Copied, made: Written) -> bool:
    if copied.since is None or _times_are_void(witnesses):
        return False
    # While nobody watched, any write to the copy may have been the end of an edit that was undone.
    since = witnesses.copy.change_at(input_, copied.since)
    last_write = since if witnesses.snapshot.watched else witnesses.copy.written[input_]
    return since.is_before(made) and last_write.is_before(made)


def _times_are_void(witnesses: Witnesses) -> bool:
    """A restore from a backup creates every object anew, in any order."""
    return witnesses.is_first_sight and RESTORED in witnesses.snapshot.cluster.metadata.annotations


def _guard_objects(snapshot: Snapshot, token: Obj | None) -> bool:
    """Whether the token was made for bytes that neither the bundle nor its copy has."""
    own_copy = snapshot.copies.bundle
    matches_copy = own_copy is not None and own_copy.guard == secret_text(token, BUNDLE_GUARD)
    return predates_bundle(token, snapshot.bundles) and not matches_copy


def _guard_vouches(witnesses: Witnesses, hash_: str, made: Written) -> bool:
    """A guard that matches a bundle older than its token has not been refreshed."""
    snapshot, copied = witnesses.snapshot, witnesses.copied.get(ADDITIONAL)
    named, own_copy = snapshot.bundles.get(ADDITIONAL), snapshot.copies.bundle
    if named is None or named.written is None or not named.written.is_before(made):
        return False
    token, present = snapshot.token(hash_), _present(snapshot, ADDITIONAL)
    since = copied.since if copied and present and copied.fingerprint == present[0] else None
    machines = [each for each in witnesses.machines if each.hash == hash_]
    if since is None:  # the merged copy, which the guard does not cover, has yet to follow
        return guard_holds_server_back(snapshot, token) and all(each.seen_up is None for each in machines)
    if not witnesses.is_first_sight and any(
        each.booted_before(witnesses.copy.change_at(ADDITIONAL, since)) for each in machines
    ):
        return False
    was_copied = bool(own_copy and own_copy.written and own_copy.written.is_before(made))
    matches = secret_text(token, BUNDLE_GUARD) == named.guard
    return guard_holds_server_back(snapshot, token) or (
        matches and was_copied and snapshot.cluster.keeps_merged_copy
    )


def _is_new(witnesses: Witnesses, mark: str | None) -> bool:
    """We write a mark only once the copy holds it, which speaks for the first token that has it."""
    evidence = witnesses.state.evidence if witnesses.state else None
    return bool(mark) and (evidence is None or all(each.mark != mark for each in evidence.deliveries))


def _presumed(witnesses: Witnesses, input_: Input, mark: str | None) -> _Value | None:
    """What a token's marker asked for, else what the pool had before it, else what the bundle holds."""
    state, present = witnesses.state, _present(witnesses.snapshot, input_)
    if _is_new(witnesses, mark) and (marked := fingerprints_in(mark).get(input_)):
        return present if present and present[0] == marked else (marked, "")
    # Taking a pool back from stock rolls nothing on a guess, unless the change was pending already.
    if state and state.target.hash and (state.assist or state.pending):
        before = state.evidence.delivery(state.target.hash) if state.evidence else None
        return _value_in(before or _recorded_revision(state, state.target.hash) or state.target, input_)
    return present


def _is_open_to_doubt(snapshot: Snapshot, input_: Input, token: Obj | None, value: _Value | None) -> bool:
    if input_ not in snapshot.bundles:
        return bool(value and value[1])
    if value is None and input_ is ADDITIONAL:
        # The guard will speak once the bundle is usable, unless we refresh it from the copy before then.
        own_copy = snapshot.copies.bundle
        return own_copy is not None and own_copy.guard not in ("", secret_text(token, BUNDLE_GUARD))
    return True


def _recorded_revision(state: State | None, hash_: str) -> Revision | None:
    """What a state that has no evidence for this hash says that it was made for."""
    if state is None:
        return None
    previous = state.rollout.previous if state.rollout else None
    revisions = [each.revision for each in state.assist.in_use] if state.assist else []
    if previous and state.assist and state.assist.replacing == hash_:
        revisions.append(replace(previous, hash=hash_))  # the target is what stock was asked for
    revisions += filter(None, (state.target, previous))
    return next((each for each in revisions if each.hash == hash_), None)


def _value_in(record: Revision | Delivery, input_: Input) -> _Value | None:
    if input_ not in record.inputs:
        return None
    return record.inputs[input_], record.certificates.get(input_, "")


def _present(snapshot: Snapshot, input_: Input) -> _Value | None:
    """None for a bundle that is unusable."""
    fingerprint, named = bundle_fingerprints(snapshot.bundles).get(input_), snapshot.bundles.get(input_)
    if fingerprint is None:
        return None
    return fingerprint, named.certificates if named else ""
