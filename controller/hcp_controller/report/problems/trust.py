"""Which certificates a pool's nodes lack or may lack, when no rollout is about to bring them."""

from collections.abc import Collection, Iterator

from hcp_controller.nodepool.rollout.evidence import Trust
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.wanted import describe
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.causes import Cause
from hcp_controller.telemetry.wording import some
from hcp_controller.trust.bundle import Bundle, Certificate

LACK_CA = "NodesLackCA"
MAY_LACK_CA = "NodesMayLackCA"


def unproved(pool: PoolView, inputs: Collection[str]) -> dict[Trust, list[str]]:
    """The subjects of those bundles' certificates, each under the worst that is known of any node."""
    knowledge = pool.knowledge
    if knowledge is None:
        return {}
    nodes, found = knowledge.nodes(), dict[Trust, list[str]]()
    for certificate in _certificates(knowledge.snapshot, inputs):
        trusts = {knowledge.trust(node, certificate.short_fingerprint) for node in nodes}
        if worst := next((each for each in (Trust.LACKS, Trust.UNKNOWN) if each in trusts), None):
            found.setdefault(worst, []).append(certificate.subject or certificate.short_fingerprint)
    return found


def _certificates(snapshot: Snapshot, inputs: Collection[str]) -> Iterator[Certificate]:
    bundles = (named.verdict for input_, named in snapshot.bundles.items() if input_ in inputs)
    held = (each for bundle in bundles if isinstance(bundle, Bundle) for each in bundle.certificates)
    yield from {each.fingerprint: each for each in held}.values()


def lacking(pool: PoolView) -> tuple[str, str] | None:
    """A code and a message, for a pool with a change pending. None if that brings no certificate."""
    found = unproved(pool, pool.progress.changed)
    if Trust.LACKS in found:
        return LACK_CA, f"its nodes lack {some(found[Trust.LACKS])}"
    return (MAY_LACK_CA, f"its nodes may lack {some(found[Trust.UNKNOWN])}") if found else None


def doubt_causes(pool: PoolView, snapshot: Snapshot) -> Iterator[Cause]:
    doubts = pool.progress.doubts
    if not doubts or pool.position.rolling:
        return
    found = unproved(pool, [each for each in doubts if each in BUNDLES])
    annotate = f"kubectl -n {pool.key.namespace} annotate --overwrite nodepool {pool.key.name}"
    remedy = (
        ("" if pool.is_tended else "First run hcp-controller in assist mode. ")
        + f"Roll the pool: {annotate} {names.ROLL_NOW}=$(date +%s). "
        + f"If you know that its nodes are current, set {names.ACKNOWLEDGE} instead."
    )
    unknown = f"nothing shows that every node has the present {describe(snapshot, doubts)}"
    if Trust.LACKS in found:
        yield Cause(Severity.CRITICAL, LACK_CA, (f"its nodes lack {some(found[Trust.LACKS])}",), remedy)
    elif found:
        chain = (f"its nodes may lack {some(found[Trust.UNKNOWN])}", unknown)
        yield Cause(Severity.WARNING, MAY_LACK_CA, chain, remedy)
    else:
        yield Cause(Severity.WARNING, "PossiblyStale", (unknown,), remedy)
