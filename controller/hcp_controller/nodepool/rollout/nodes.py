"""A pool's nodes as far as the management cluster shows them: which token each came from, and when."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from hcp_controller.api.capi.objects import Machine
from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import Obj, dig, parse_time
from hcp_controller.nodepool.capi.workload import boot_hash, has_nodes, is_at_rest
from hcp_controller.nodepool.inputs.written import Written
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.deliveries import Delivery, Drift, as_set

_ALL = "*"
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Node:
    """One Machine or, where Machines say nothing of what nodes run, all the nodes of one hash."""

    name: str
    hash: str
    created: datetime = _LONG_AGO
    seen_up: int | None = None  # the resourceVersion of an object that shows it booted
    ready_since: datetime | None = None

    @property
    def is_machine(self) -> bool:
        return self.name != _ALL

    @property
    def id(self) -> str:
        """As the evidence stores it."""
        return fnv(self.name) if self.is_machine else _ALL

    def booted_before(self, write: Written) -> bool:
        if self.seen_up is None:
            return False
        return self.seen_up < write.version or (self.ready_since is not None and self.ready_since < write.at)

    def is_touched_by(self, drift: Drift) -> bool:
        """Whether it may have fetched its config while the drift lasted."""
        return self.id not in as_set(drift.spared) and (drift.until is None or self.created < drift.until)


def machines_of(snapshot: Snapshot) -> list[Node]:
    complete = is_at_rest(snapshot.owned.workload) and not snapshot.pool.in_place
    return [_machine(snapshot, machine, complete=complete) for machine in snapshot.owned.machines]


def nodes_of(snapshot: Snapshot, machines: list[Node], deliveries: Iterable[Delivery]) -> list[Node]:
    workload = snapshot.owned.workload
    if machines and not snapshot.pool.in_place:
        return machines
    if workload is None or not has_nodes(workload):
        return []
    # An in-place upgrade leaves no trace on a Machine, so any node may run any token still in use.
    in_use = [each.hash for each in deliveries if not each.retired]
    seen_up = _version(workload.raw) if is_at_rest(workload) else None
    cohorts = [Node(_ALL, hash_, seen_up=seen_up) for hash_ in in_use]
    return cohorts + [machine for machine in machines if machine.hash in in_use]


def _machine(snapshot: Snapshot, machine: Machine, *, complete: bool) -> Node:
    booted = complete or machine.has_joined
    return Node(
        name=machine.name,
        hash=boot_hash(snapshot.pool.metadata.name, machine.spec),
        created=parse_time(machine.raw["metadata"].get("creationTimestamp")) or _LONG_AGO,
        seen_up=_version(machine.raw) if booted else None,
        ready_since=parse_time(dig(machine.sign_of_life, "lastTransitionTime")),
    )


def _version(obj: Obj) -> int:
    return int(obj["metadata"].get("resourceVersion") or 0)
