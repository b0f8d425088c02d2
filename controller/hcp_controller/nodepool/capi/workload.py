"""Reads a pool's workload in Cluster API: a MachineDeployment or, for in-place upgrades, a MachineSet."""

from hcp_controller.kube.objects import Obj, annotations_of, dig
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.state import TemplateRef


def template_of(workload: Obj | None) -> TemplateRef | None:
    ref = dig(workload, "spec", "template", "spec", "infrastructureRef", default={})
    if not ref.get("name"):
        return None
    return TemplateRef(api_version=ref.get("apiVersion", ""), kind=ref.get("kind", ""), name=ref["name"])


def boot_hash(pool: str, machine_spec: Obj | None) -> str:
    """The hash of the Secrets that a Machine, or a template of Machines, boots from."""
    secret = dig(machine_spec, "bootstrap", "dataSecretName", default="")
    return str(secret).removeprefix(names.user_data_name(pool, ""))


def workload_hash(pool: str, workload: Obj | None) -> str:
    target = annotations_of(workload).get(names.TARGET_HASH)
    return target or boot_hash(pool, dig(workload, "spec", "template", "spec"))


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


def has_nodes(workload: Obj | None) -> bool:
    return bool(dig(workload, "spec", "replicas") or dig(workload, "status", "replicas"))


def is_complete(deployment: Obj) -> bool:
    """Whether every Machine of a MachineDeployment is of its present template, and available."""
    status, wanted = dig(deployment, "status", default={}), dig(deployment, "spec", "replicas", default=0)
    counts = [status.get(field) or 0 for field in ("replicas", "updatedReplicas", "availableReplicas")]
    if newer := status.get("v1beta2"):
        counts += [newer.get(field) or 0 for field in ("upToDateReplicas", "availableReplicas")]
    return _has_caught_up(deployment) and all(count == wanted for count in counts)


def is_at_rest(workload: Obj | None) -> bool:
    """Whether every node runs what the workload names, and is up. True of no workload."""
    if not has_nodes(workload) and _is_in_place(workload):
        return True  # there is nothing to upgrade, and nobody to say that it is done
    if workload is None or _is_in_place(workload):
        return not is_replacing(workload)
    return is_complete(workload)


def is_replacing(workload: Obj | None) -> bool:
    """Whether some nodes run something older than the workload names, or may. Health plays no part."""
    if workload is None or not has_nodes(workload):
        return False
    if _is_in_place(workload):
        annotations = annotations_of(workload)
        return annotations.get(names.CURRENT_HASH) != annotations[names.TARGET_HASH]
    status = dig(workload, "status", default={})
    return not _has_caught_up(workload) or (status.get("updatedReplicas") or 0) < (
        status.get("replicas") or 0
    )


def _is_in_place(workload: Obj | None) -> bool:
    return names.TARGET_HASH in annotations_of(workload)


def _has_caught_up(workload: Obj) -> bool:
    observed: int = dig(workload, "status", "observedGeneration", default=0)
    return observed >= int(workload["metadata"].get("generation", 1))
