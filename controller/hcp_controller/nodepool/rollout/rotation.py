"""Says which certificates a change adds and removes, and warns where that can cut nodes off.

A safe rotation has three steps: add the new CA, wait until every node has it, and remove the old one.
"""

from collections.abc import Callable, Iterator, Mapping

from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import describe
from hcp_controller.trust.bundle import Bundle, BundleError
from hcp_controller.trust.certificate import quoted
from hcp_controller.trust.subjects import Subjects

_MOST_NAMED = 8
_MOST_CHARACTERS = 380  # of a list, so that two fit in an Event


def _set(certificates: Mapping[str, str], input_: str) -> frozenset[str]:
    return as_set(certificates.get(input_, ""))


def _listed(fingerprints: frozenset[str], name: Callable[[str], str]) -> str:
    shown = [name(each) for each in sorted(fingerprints)[:_MOST_NAMED]]
    while len(", ".join(shown)) > _MOST_CHARACTERS:
        shown.pop()
    more = len(fingerprints) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


def readable_bundles(snapshot: Snapshot) -> Iterator[Bundle | BundleError]:
    """The control plane's copy may still hold what has left the original."""
    return (named.verdict for named in (*snapshot.bundles.values(), snapshot.copies.bundle) if named)


def difference(old: Mapping[str, str], new: Mapping[str, str], subjects: Subjects | None = None) -> str:
    """`old` and `new` give every bundle's certificates, as a Revision does."""

    def name(fingerprint: str) -> str:
        subject = subjects and subjects.of(fingerprint)
        return f"{fingerprint} {quoted(subject)}" if subject else fingerprint

    added = frozenset[str]().union(*(_set(new, input_) - _set(old, input_) for input_ in BUNDLES))
    removed = frozenset[str]().union(*(_set(old, input_) - _set(new, input_) for input_ in BUNDLES))
    parts = {"added": added, "removed": removed}
    return "; ".join(
        f"certificates {verb} (SHA-256): {_listed(each, name)}" for verb, each in parts.items() if each
    )


def explain_doubts(snapshot: Snapshot, doubts: tuple[str, ...]) -> str:
    return (
        f"nothing shows that every node has the present {describe(snapshot, doubts)}, so they are possibly "
        f"stale; give {names.ROLL_NOW} a new value to roll them, or {names.ACKNOWLEDGE} one to vouch for them"
    )


def risks(
    before: State,
    new: Mapping[str, str],
    knowledge: Knowledge | None = None,
    subjects: Subjects | None = None,
) -> Iterator[tuple[str, str]]:
    """Reasons and messages, for a pool that has just learnt of the certificates `new`."""
    name = subjects.name if subjects else str
    on_nodes = knowledge.on_every_node() if knowledge else before.target.certificates
    last_seen = before.pending.certificates if before.pending else before.target.certificates
    for input_ in BUNDLES:
        has, seen, wanted = _set(on_nodes, input_), _set(last_seen, input_), _set(new, input_)
        gone, lacking = (has & seen) - wanted, wanted - has
        if not gone or not lacking:
            continue
        if lacking & seen:
            message = f"{input_}: {_listed(gone, name)} was removed while some nodes still lack its successor"
            yield "CARemovedTooEarly", f"{message} {_listed(lacking, name)}"
        else:
            message = (
                f"{input_}: {_listed(gone, name)} was swapped for {_listed(lacking, name)} with no overlap"
            )
            yield (
                "CASwappedWithoutOverlap",
                f"{message}; until the rollout ends, each node trusts only one of the two",
            )
