"""Puts into words why a pool's nodes are not all known to trust some certificates."""

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.nodepool.capi.workload import is_at_rest, running_hash
from hcp_controller.nodepool.rollout.evidence import Knowledge, Trust
from hcp_controller.report.pools import PoolView

UNREADABLE = "cannot be read"
NO_RECORD = "has no record of what its nodes trust"
NO_MACHINES = "has nodes that no rollout replaces"
POSSIBLY_STALE = "is possibly stale"
STILL_ROLLING = "is still rolling"
YET_TO_ROLL = "has yet to roll"


def outside_pools(cluster: HostedCluster) -> str:
    """Empty unless the cluster has nodes that belong to no NodePool."""
    return (
        "has spec.autoNode, and nothing shows what Karpenter's nodes trust" if cluster.spec.auto_node else ""
    )


def why_not_trusted(pool: PoolView, input_: str, certificates: frozenset[str]) -> str:
    """Empty if every node has them, and a new one would. `input_` is a bundle that holds them."""
    knowledge = pool.knowledge
    if knowledge is None:
        return UNREADABLE if pool.progress.wait is None else NO_RECORD
    snapshot = knowledge.snapshot
    running = running_hash(snapshot) or ""
    delivery = knowledge.evidence.delivery(running)
    if not snapshot.pool.has_machines and not (delivery and delivery.vouched):
        return NO_MACHINES
    if delivery is None and not knowledge.nodes():
        return ""  # it has no nodes yet, and will get them from the bundle as it is then
    on_nodes = all(certificates <= knowledge.sure_of(node) for node in knowledge.nodes())
    if on_nodes and certificates <= knowledge.sure_of_new_nodes(running):
        return ""
    return obstacle(pool, knowledge, input_)


def obstacle(pool: PoolView, knowledge: Knowledge, input_: str) -> str:
    """What keeps the present value of a bundle from being known to be on every node."""
    progress = pool.progress
    if input_ in progress.changed:
        return YET_TO_ROLL
    if pool.position.rolling or not is_at_rest(knowledge.snapshot.owned.workload):
        return POSSIBLY_STALE if input_ in progress.doubts else STILL_ROLLING
    delivered = input_ in knowledge.delivered(running_hash(knowledge.snapshot) or "")
    return POSSIBLY_STALE if delivered else YET_TO_ROLL


def count_nodes(knowledge: Knowledge, certificate: str) -> str:
    """Such as "2 of 3 nodes lack it". Empty where the nodes cannot be told apart."""
    nodes = knowledge.nodes()
    if not nodes or not all(node.is_machine for node in nodes):
        return ""
    trusts = [knowledge.trust(node, certificate) for node in nodes]
    words = {Trust.LACKS: "lack it", Trust.UNKNOWN: "may lack it"}
    counts = (
        f"{trusts.count(trust)} of {len(nodes)} nodes {word}"
        for trust, word in words.items()
        if trust in trusts
    )
    return ", ".join(counts) or "new nodes may lack it"
