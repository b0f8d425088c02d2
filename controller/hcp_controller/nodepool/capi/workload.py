"""What a pool's workload says of its nodes: which Secrets they boot from, and how far a rollout has come."""

from hcp_controller.api.capi.objects import MachineSpec, Workload
from hcp_controller.kube.objects import Obj, annotations_of
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names


def boot_hash(pool: str, machine_spec: MachineSpec) -> str:
    """The hash of the Secrets that a Machine, or a template of Machines, boots from."""
    return machine_spec.user_data.removeprefix(names.user_data_name(pool, ""))


def workload_hash(pool: str, workload: Workload | None) -> str:
    if workload is None:
        return ""
    return sent_to(workload) or boot_hash(pool, workload.machine_spec)


def sent_to(workload: Workload | None) -> str | None:
    """The hash that the in-place upgrader is asked for."""
    return workload.annotations.get(names.TARGET_HASH) if workload else None


def upgraded_to(workload: Workload | None) -> str | None:
    """The hash that the in-place upgrader last finished with."""
    return workload.annotations.get(names.CURRENT_HASH) if workload else None


def running_hash(snapshot: Snapshot) -> str | None:
    """The hash of the Secrets that a new node would boot from now. None if the pool has none yet."""
    pool, workload = snapshot.pool, snapshot.owned.workload
    if workload is not None:
        return workload_hash(pool.metadata.name, workload) or None
    if recorded := pool.metadata.annotations.get(names.CURRENT_HASH):
        return recorded if snapshot.token(recorded) else None
    # Only the annotation links a pool without machines to its token, and `kubectl replace` wipes it.
    live = [hash_ for hash_, token in snapshot.tokens.items() if not is_superseded(token)]
    return live[0] if len(live) == 1 and not pool.has_machines else None


def is_superseded(token: Obj) -> bool:
    return names.TOKEN_EXPIRY in annotations_of(token)


def has_nodes(workload: Workload | None) -> bool:
    return workload is not None and bool(workload.wanted_replicas or workload.replicas)


def is_complete(deployment: Obj) -> bool:
    """`Workload.is_complete`, of a plain object."""
    return Workload(deployment).is_complete


def is_at_rest(workload: Workload | None) -> bool:
    """Whether every node runs what the workload names, and is up. True of no workload."""
    if workload is None or sent_to(workload) is not None:
        return not is_replacing(workload)
    return workload.is_complete


def is_replacing(workload: Workload | None) -> bool:
    """Whether some nodes run something older than the workload names, or may. Health plays no part."""
    if workload is None or not has_nodes(workload):
        return False  # in place there is then nothing to upgrade, and nobody to say that it is done
    if sent_to(workload) is not None:
        return upgraded_to(workload) != sent_to(workload)
    return not workload.has_caught_up or workload.updated_replicas < workload.replicas
