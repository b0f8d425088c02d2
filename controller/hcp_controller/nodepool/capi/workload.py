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


def running_hash(snapshot: Snapshot) -> str | None:
    """The hash of the Secrets that a new node would boot from now. None if the pool has none yet."""
    pool, workload = snapshot.pool, snapshot.owned.workload
    if workload is not None:
        secret = dig(workload, "spec", "template", "spec", "bootstrap", "dataSecretName", default="")
        target = annotations_of(workload).get(names.TARGET_HASH) if pool.in_place else None
        return target or str(secret).removeprefix(names.user_data_name(pool.metadata.name, "")) or None
    recorded = pool.metadata.annotations.get(names.CURRENT_HASH)
    return recorded if recorded and snapshot.token(recorded) else None


def is_complete(deployment: Obj) -> bool:
    """Whether every Machine of a MachineDeployment is of its present template, and available."""
    status, wanted = dig(deployment, "status", default={}), dig(deployment, "spec", "replicas", default=0)
    counts = [status.get(field) or 0 for field in ("replicas", "updatedReplicas", "availableReplicas")]
    if newer := status.get("v1beta2"):
        counts += [newer.get(field) or 0 for field in ("upToDateReplicas", "availableReplicas")]
    caught_up = status.get("observedGeneration", 0) >= deployment["metadata"].get("generation", 1)
    return caught_up and all(count == wanted for count in counts)
