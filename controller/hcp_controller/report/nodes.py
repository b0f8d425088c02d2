"""How many of a pool's nodes are wanted, ready and up to date."""

from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.capi.workload import boot_hash, running_hash
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.report.base import Report


class NodeCounts(Report):
    """A count is None where the management cluster does not show it."""

    wanted: int
    ready: int | None = None
    updated: int | None = None  # the ready ones that have the present configuration

    @property
    def is_short(self) -> bool:
        return self.ready is not None and self.ready < self.wanted


def count_nodes(snapshot: Snapshot) -> NodeCounts:
    pool, workload = snapshot.pool, snapshot.owned.workload
    scaling = pool.spec.auto_scaling
    wanted = pool.spec.replicas
    if scaling:
        wanted = workload.wanted_replicas if workload else scaling.min
    if not pool.has_machines:
        return NodeCounts(wanted=wanted)
    if workload is None or not workload.raw.get("status"):
        return NodeCounts(wanted=wanted, ready=dig(snapshot.raw, "status", "replicas") if wanted else 0)
    return NodeCounts(wanted=wanted, ready=workload.available_replicas, updated=_updated(snapshot))


def _updated(snapshot: Snapshot) -> int | None:
    """An upgrade in place leaves no trace on a Machine."""
    pool, workload, machines = snapshot.pool, snapshot.owned.workload, snapshot.owned.machines
    if workload is None or pool.in_place:
        return None
    running = running_hash(snapshot)
    unbooted = sum(
        not each.has_joined and boot_hash(pool.metadata.name, each.spec) == running for each in machines
    )
    current = workload.updated_replicas if workload.has_caught_up else 0
    return max(min(current - unbooted, workload.available_replicas), 0)
