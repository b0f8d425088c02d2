"""Which certificates a pool's nodes are known to have, known to lack, or may have.

The ignition server builds one payload for each token value, from the control plane's copy as it is at
some moment that we cannot see: when the token is made, or when the server next restarts. So a node is
known to have a certificate only if the copy held it from its token's creation until the node booted.

Each token therefore has a `Delivery`: what the copy held when it was made (see `witnesses`), and how the
copy has drifted from that since. Everything that the controller and the commands say about what nodes
trust is read from those records, here.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum

from hcp_controller.kube.objects import annotations_of
from hcp_controller.nodepool.capi.workload import is_at_rest, is_superseded, running_hash
from hcp_controller.nodepool.inputs.bundles import bundle_fingerprints
from hcp_controller.nodepool.rollout.copy_history import (
    ADDITIONAL,
    PROXY,
    Copy,
    added_since,
    follow_copy,
    read_copy,
    was_undone_unseen,
)
from hcp_controller.nodepool.rollout.nodes import Node, machines_of, nodes_of
from hcp_controller.nodepool.rollout.witnesses import (
    Witnesses,
    created_at,
    examine,
    guard_holds_server_back,
    when_made,
    with_late_baselines,
)
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import Delivery, Drift, Evidence, as_set, as_text
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import Revision, State, read_receipt

# A pool that never comes to rest must not outgrow its annotation. What is forgotten is unknown.
_MOST_TOKENS = 8
_MOST_DRIFTS = 3


class Trust(Enum):
    HAS = "has"
    LACKS = "lacks"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Knowledge:
    """The evidence for one pool, brought up to date, and what it proves."""

    snapshot: Snapshot
    evidence: Evidence
    copy: Copy
    machines: list[Node]

    @classmethod
    def gather(cls, snapshot: Snapshot, state: State | None, running: str, now: datetime) -> "Knowledge":
        """`running` is the hash that a new node would boot from, or empty."""
        known = (state and state.evidence) or Evidence()
        copy = read_copy(snapshot, now)
        copied = follow_copy(snapshot, copy, known.copied)
        machines = machines_of(snapshot)
        witnesses = Witnesses(snapshot, state, copy, copied, machines)
        missed_an_edit = was_undone_unseen(snapshot, copy, known.copied.get(PROXY))
        deliveries = [_with_gap(each) if missed_an_edit else each for each in known.deliveries]
        evidence = _with_new_tokens(witnesses, replace(known, copied=copied), deliveries, running)
        evidence = _with_stored_doubts(state, _retiring(witnesses, evidence, known, running))
        if witnesses.is_first_sight:
            evidence = _with_recovered_additions(snapshot, evidence)
        this = cls(snapshot, evidence, copy, machines)
        nodes = this.nodes()
        return this._with(
            *(
                this._drifting(
                    each, nodes, watched=snapshot.watched and known.delivery(each.hash) is not None
                )
                for each in evidence.deliveries
            )
        )

    # What it proves.

    def nodes(self) -> list[Node]:
        return nodes_of(self.snapshot, self.machines, self.evidence.deliveries)

    def trust(self, node: Node, certificate: str) -> Trust:
        delivery = self.evidence.delivery(node.hash)
        if delivery is None:
            return Trust.UNKNOWN
        if certificate in self.sure_of(node):
            return Trust.HAS
        gained = as_set(*(each.gained for each in delivery.drifts if node.is_touched_by(each)))
        may_have = bool(delivery.unknown) or certificate in delivery.every_certificate | gained
        return Trust.UNKNOWN if may_have else Trust.LACKS

    def sure_of(self, node: Node) -> frozenset[str]:
        """The certificates that it is known to have."""
        delivery = self.evidence.delivery(node.hash)
        if delivery is None:
            return frozenset()
        return _certain(delivery) - as_set(
            *(each.lost for each in delivery.drifts if node.is_touched_by(each))
        )

    def sure_of_new_nodes(self, running: str) -> frozenset[str]:
        """The certificates that a node which booted now would be sure to get."""
        delivery = self.evidence.delivery(running)
        if delivery is None or self.copy.certificates is None:
            return frozenset()
        return (_certain(delivery) & self.copy.readable) - _at_risk(delivery)

    def doubts(self, target: str) -> tuple[str, ...]:
        """The bundles that the nodes which are to stay should have by now, but are not known to have."""
        snapshot, delivery = self.snapshot, self.evidence.delivery(target)
        if delivery is None:
            return ()
        # The in-place upgrader takes a return to its last hash for "done", whatever some nodes got since.
        all_stay = snapshot.pool.in_place and is_at_rest(snapshot.owned.workload)
        staying = [node for node in self.nodes() if all_stay or node.hash == target]
        return tuple(
            input_
            for input_ in self.delivered(target)
            if input_ in delivery.unknown
            or as_set(delivery.certificates.get(input_, "")) & _at_risk(delivery)
            or not all(self.is_current(node, input_) for node in staying)
        )

    def delivered(self, hash_: str) -> list[str]:
        """The bundles that the cluster names, and whose present value this token is recorded to carry."""
        delivery, wanted = self.evidence.delivery(hash_), bundle_fingerprints(self.snapshot.bundles)
        carried = delivery.inputs if delivery else {}
        return [i.value for i in self.snapshot.bundles if i in wanted and carried.get(i) == wanted[i]]

    def is_current(self, node: Node, input_: str) -> bool:
        """Whether a node is known to have the present value of a bundle."""
        delivery = self.evidence.delivery(node.hash)
        if delivery is None or input_ not in self.delivered(node.hash):
            return False
        return as_set(delivery.certificates.get(input_, "")) <= self.sure_of(node)

    def on_every_node(self) -> dict[str, str]:
        """For each bundle, the certificates that all nodes were given, proved or not."""
        hashes = {node.hash for node in self.nodes()}
        in_use = [each for each in self.evidence.deliveries if each.hash in hashes or not each.retired]
        given = {i.value: [as_set(each.certificates.get(i, "")) for each in in_use] for i in BUNDLES}
        return {input_: as_text(frozenset.intersection(*sets)) for input_, sets in given.items() if sets}

    def needs_new_value(self, hash_: str) -> bool:
        """Whether the server may hold a wrong payload for this token, and would now build the right one."""
        delivery = self.evidence.delivery(hash_)
        if delivery is None or delivery.open_drift is None or self.copy.is_misreadable:
            return False
        return delivery.every_certificate == self.copy.certificates

    # What changes it, besides the cluster.

    def with_new_token(self, revision: Revision) -> "Knowledge":
        """For a token that `manage` is about to make."""
        earlier = self.evidence.delivery(revision.hash)
        if earlier and not earlier.retired:  # its machines are still there
            return self.with_new_value(revision.hash)
        inputs = {input_: value for input_, value in revision.inputs.items() if input_ in BUNDLES}
        made = Delivery(hash=revision.hash, inputs=inputs, certificates=revision.certificates)
        return self._with(self._drifting(made, [], watched=False))

    def with_new_value(self, hash_: str) -> "Knowledge":
        """For a token that is about to get a new value, from which the server builds a new payload."""
        delivery = self.evidence.delivery(hash_)
        if delivery is None or delivery.open_drift is None:
            return self
        drifts: tuple[Drift, ...] = ()
        if not delivery.retired:
            drift = delivery.open_drift
            touched = (node for node in self.nodes() if node.hash == hash_ and node.is_touched_by(drift))
            drifts = (*delivery.drifts[:-1], replace(drift, until=self._after(touched)))
        return self._with(self._drifting(replace(delivery, drifts=drifts), [], watched=False))

    def sent_to(self, hash_: str) -> "Knowledge":
        """For a token that the pool is about to be pointed at. Without machines, that ends its rollout."""
        deliveries = self.evidence.deliveries
        in_use = (replace(each, retired=False) for each in deliveries if each.hash == hash_)
        ended = () if self.snapshot.pool.has_machines else (each for each in deliveries if each.hash != hash_)
        return self._with(*in_use, *map(_retired, ended))

    def without_unsent(self, hash_: str) -> "Knowledge":
        """For a target that is given up. If the workload never named it, no node has come from it."""
        delivery = self.evidence.delivery(hash_)
        if delivery is None or hash_ == running_hash(self.snapshot) or not self.snapshot.pool.in_place:
            return self
        return self._with(_retired(delivery))

    def vouched_for(self, running: str) -> "Knowledge":
        """Take somebody's word that the present nodes have what their token is recorded to carry.

        That says nothing of the payload which the server holds, so what was in doubt stays a drift for
        later nodes, until the token has a new value.
        """
        delivery = self.evidence.delivery(running)
        if delivery is None:
            return self
        drift = delivery.open_drift or Drift()
        lost = as_set(drift.lost) | (delivery.every_certificate - _certain(delivery))
        nodes = [node.id for node in self.nodes() if node.hash == running]
        vouched = _with_drift(
            replace(delivery, unknown=(), drifts=(), vouched=True), lost, as_set(drift.gained), nodes
        )
        others = self.evidence.deliveries if is_at_rest(self.snapshot.owned.workload) else ()
        return self._with(*map(_retired, others), vouched)

    def _with(self, *deliveries: Delivery) -> "Knowledge":
        merged = tuple({each.hash: each for each in (*self.evidence.deliveries, *deliveries)}.values())
        if merged == self.evidence.deliveries:
            return self
        return replace(self, evidence=replace(self.evidence, deliveries=merged))

    def _drifting(self, delivery: Delivery, nodes: list[Node], *, watched: bool) -> Delivery:
        """Note how the copy differs from what a token was made with."""
        held, given = self.copy.certificates, delivery.every_certificate
        own = [node for node in nodes if node.hash == delivery.hash]
        if held is None:
            return self._with_waiting_nodes(delivery, own)
        if held == given and not self.copy.is_misreadable:
            return delivery
        lost, gained = given - self.copy.readable, held - given
        if self._awaits_copy(delivery, own):
            lost, gained = lost & _of_proxy_alone(delivery), frozenset()
        # Only the last write has a time. Unwatched, there may have been an earlier one, before any boot.
        spared = [node.id for node in own if watched and node.booted_before(self.copy.last_write)]
        return _with_drift(delivery, lost, gained, spared)

    def _with_waiting_nodes(self, delivery: Delivery, nodes: list[Node]) -> Delivery:
        """While the copy is invalid. Stock mends the guarded copy first, and they can boot from the other.

        That one holds both bundles, so neither is sure to reach them.
        """
        lost = delivery.every_certificate
        noted = [each for each in delivery.drifts if lost <= as_set(each.lost)]
        waiting = [node for node in nodes if node.seen_up is None]
        if not lost or all(any(map(node.is_touched_by, noted)) for node in waiting):
            return delivery
        spared = as_text(node.id for node in nodes if node.seen_up is not None)
        drift = Drift(lost=as_text(lost), spared=spared, until=self._after(waiting))
        return _with_drifts(delivery, [drift, *delivery.drifts])

    def _after(self, nodes: Iterable[Node]) -> datetime:
        """The end of a drift that touches these nodes."""
        return max([self.copy.last_write.at, *(node.created + timedelta(seconds=1) for node in nodes)])

    def _awaits_copy(self, delivery: Delivery, nodes: list[Node]) -> bool:
        """Whether the copy is behind a new token, whose guard lets no node boot until it has caught up."""
        copied = self.evidence.copied.get(ADDITIONAL)
        return (
            not delivery.drifts
            and not self.copy.is_misreadable
            and ADDITIONAL in self.delivered(delivery.hash)
            and (copied is None or copied.fingerprint != delivery.inputs[ADDITIONAL])
            and guard_holds_server_back(self.snapshot, self.snapshot.token(delivery.hash))
            and all(node.seen_up is None for node in nodes)
        )


def _certain(delivery: Delivery) -> frozenset[str]:
    return as_set(*(text for input_, text in delivery.certificates.items() if input_ not in delivery.unknown))


def _at_risk(delivery: Delivery) -> frozenset[str]:
    """What its cached payload may lack. The server restarts for the additional bundle, and so drops that."""
    drift = delivery.open_drift
    return as_set(drift.lost) & _of_proxy_alone(delivery) if drift else frozenset()


def _retired(delivery: Delivery) -> Delivery:
    """What was known of its nodes goes with them: any later ones fetch its payload anew."""
    if delivery.retired:
        return delivery
    drifts = (replace(delivery.open_drift, spared=""),) if delivery.open_drift else ()
    return replace(delivery, retired=True, vouched=False, drifts=drifts)


def _of_proxy_alone(delivery: Delivery) -> frozenset[str]:
    return delivery.every_certificate - as_set(delivery.certificates.get(ADDITIONAL, ""))


def _with_drift(
    delivery: Delivery, lost: frozenset[str], gained: frozenset[str], spared: Iterable[str]
) -> Delivery:
    if not lost and not gained:
        return delivery
    drifts = list(delivery.drifts)
    if delivery.open_drift:
        drifts[-1] = _widened(drifts[-1], lost, gained)
    else:
        drifts.append(Drift(lost=as_text(lost), gained=as_text(gained), spared=as_text(spared)))
    return _with_drifts(delivery, drifts)


def _with_drifts(delivery: Delivery, drifts: list[Drift]) -> Delivery:
    if len(drifts) > _MOST_DRIFTS:
        oldest, second, *later = drifts
        merged = replace(
            _widened(oldest, as_set(second.lost), as_set(second.gained)),
            spared=as_text(as_set(oldest.spared) & as_set(second.spared)),
            until=max(filter(None, (oldest.until, second.until))),
        )
        drifts = [merged, *later]
    return delivery if tuple(drifts) == delivery.drifts else replace(delivery, drifts=tuple(drifts))


def _widened(drift: Drift, lost: frozenset[str], gained: frozenset[str]) -> Drift:
    return replace(
        drift, lost=as_text(as_set(drift.lost) | lost), gained=as_text(as_set(drift.gained) | gained)
    )


def _with_gap(delivery: Delivery) -> Delivery:
    """The proxy's CA was something else for a time that we do not know."""
    return _with_drift(delivery, _of_proxy_alone(delivery), frozenset(), ())


def _with_new_tokens(
    witnesses: Witnesses, evidence: Evidence, deliveries: list[Delivery], running: str
) -> Evidence:
    snapshot = witnesses.snapshot
    tokens = snapshot.tokens
    newest = sorted(tokens, key=lambda hash_: (created_at(tokens[hash_]), hash_))[-_MOST_TOKENS:]
    # Stock makes a new token under an old name once the old one has expired.
    kept = [
        each
        for each in deliveries
        if not (each.retired and each.hash in tokens and each.made not in ("", created_at(tokens[each.hash])))
    ]
    recorded = {each.hash for each in kept}
    new = [hash_ for hash_ in dict.fromkeys((*newest, running)) if hash_ and hash_ not in recorded]
    new = [hash_ for hash_ in new if hash_ == running or not _is_half_made(snapshot, hash_)]
    if new:  # forgetting is worth no write of its own
        in_use = [each.hash for each in kept if not each.retired]
        remembered = {*newest, running, *in_use[:1], *in_use[-_MOST_TOKENS:]}
        kept = [each for each in kept if each.hash in remembered]
    kept += (_first_sight(witnesses, hash_) for hash_ in new)
    return replace(evidence, deliveries=tuple(with_late_baselines(snapshot, each) for each in kept))


def _is_half_made(snapshot: Snapshot, hash_: str) -> bool:
    """A token is judged once, and only its user data tells when within its second it was made."""
    token = snapshot.tokens[hash_]
    if names.MINTED in annotations_of(token):  # its receipt speaks for it
        return False
    return snapshot.user_data(hash_) is None and not is_superseded(token)


def _first_sight(witnesses: Witnesses, hash_: str) -> Delivery:
    snapshot = witnesses.snapshot
    token = snapshot.token(hash_)
    receipt = read_receipt(token)
    if receipt is None or receipt.delivery.hash != hash_:
        return examine(witnesses, hash_)
    is_ours = names.MINTED in annotations_of(token)  # then nobody else makes another of its name
    delivery = replace(receipt.delivery, made="" if is_ours else created_at(token))
    made, proxy = when_made(witnesses, hash_), snapshot.bundles.get(PROXY)
    if proxy is None or PROXY not in delivery.inputs or delivery.inputs[PROXY] != proxy.fingerprint:
        return delivery
    # A receipt is not told of every edit, so one since the token was made may have been undone.
    untouched = made is not None and proxy.written is not None and proxy.written.is_before(made)
    return delivery if untouched or delivery.vouched else _with_gap(delivery)


def _retiring(witnesses: Witnesses, evidence: Evidence, known: Evidence, running: str) -> Evidence:
    """Note which tokens no node runs any more."""
    snapshot, machines = witnesses.snapshot, witnesses.machines
    workload = snapshot.owned.workload
    if running_hash(snapshot) not in (None, running):  # the workload speaks of a token that is yet to be seen
        return evidence
    replaced = bool(running) and is_at_rest(workload)
    staying = {running}
    if snapshot.pool.in_place:
        upgraded_to = workload.annotations.get(names.CURRENT_HASH, "") if workload else ""
        replaced = replaced and (
            upgraded_to != known.upgraded_to or not nodes_of(snapshot, machines, evidence.deliveries)
        )
        evidence = replace(evidence, upgraded_to=upgraded_to)
        staying.update(_unseen_detours(snapshot, evidence, known, running))
    else:
        staying.update(node.hash for node in machines)
    deliveries = []
    for each in evidence.deliveries:
        if each.hash in staying:
            deliveries.append(replace(each, retired=False) if each.retired else each)
        else:
            deliveries.append(_retired(each) if replaced else each)
    return replace(evidence, deliveries=tuple(deliveries))


def _unseen_detours(snapshot: Snapshot, evidence: Evidence, known: Evidence, running: str) -> Iterator[str]:
    """The tokens that an in-place pool was sent to and back from while we were not looking."""
    for each in evidence.deliveries:
        token = snapshot.token(each.hash)
        is_newer = created_at(token) > created_at(snapshot.token(running))
        if known.delivery(each.hash) is None and is_newer and token and is_superseded(token):
            yield each.hash


def _with_stored_doubts(state: State | None, evidence: Evidence) -> Evidence:
    """A doubt that the state names counts, whoever put it there."""
    delivery = evidence.delivery(state.target.hash) if state else None
    if state is None or delivery is None:
        return evidence
    more = [input_ for input_ in state.doubts if input_ in BUNDLES and input_ not in delivery.unknown]
    if not more:
        return evidence
    doubted = replace(delivery, unknown=(*delivery.unknown, *more))
    return replace(
        evidence, deliveries=tuple(doubted if each is delivery else each for each in evidence.deliveries)
    )


def _with_recovered_additions(snapshot: Snapshot, evidence: Evidence) -> Evidence:
    """Without earlier evidence, the tokens still show which certificates were added."""
    receipts = [read_receipt(snapshot.token(each.hash)) for each in evidence.deliveries]
    newest = next(filter(None, reversed(receipts)), None)
    oldest = (
        newest.delivery if newest else next((each for each in evidence.deliveries if not each.retired), None)
    )
    copied = dict(evidence.copied)
    for input_, each in copied.items():
        if oldest and (before := oldest.certificates.get(input_)):
            added = added_since(
                before, newest.added.get(input_, "") if newest else "", as_set(each.certificates)
            )
            copied[input_] = replace(each, added=as_text(added))
    return replace(evidence, copied=copied)
