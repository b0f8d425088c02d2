"""A pool's workload in Cluster API: a MachineDeployment or, for in-place upgrades, a MachineSet."""

import json
from collections.abc import Iterator

from hcp_controller.api.capi.objects import Workload
from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.api.names import HYPERSHIFT, POOL, shorten
from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.apply import Ensure, Step
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, is_deleting, key_of, labels_of
from hcp_controller.nodepool.capi.workload import is_at_rest, sent_to, upgraded_to
from hcp_controller.nodepool.manage.fence import new_fence
from hcp_controller.nodepool.manage.labels import node_labels
from hcp_controller.nodepool.manage.prerequisites import management_problem
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.state import Revision, State

_CLUSTER_API = "cluster.x-k8s.io/"
_CLUSTER_NAME = _CLUSTER_API + "cluster-name"
_PAUSED = _CLUSTER_API + "paused"
_AUTOSCALER = _CLUSTER_API + "cluster-api-autoscaler-node-group-"
_GLOBAL_PULL_SECRET = HYPERSHIFT + "nodepool-globalps-enabled"
TAINTS = HYPERSHIFT + "nodePoolTaints"


def workload_kind(pool: NodePool) -> Kind:
    return MACHINE_SET if pool.in_place else MACHINE_DEPLOYMENT


def selector_label(snapshot: Snapshot) -> dict[str, str]:
    """It must match stock's, or the Machines of an adopted pool would be orphaned."""
    cluster = snapshot.cluster
    label = shorten(f"{cluster.spec.infra_id}-{cluster.metadata.name}", snapshot.pool.metadata.name, 43)
    return {label: label}


def taints(pool: NodePool) -> str:
    """`null` for none: without the annotation, no label reaches the Node either."""
    listed = [taint.model_dump(exclude_defaults=True) for taint in pool.spec.taints]
    return json.dumps(listed or None, separators=(",", ":"))


def machine_steps(snapshot: Snapshot) -> Iterator[Step]:
    """Labels and taints go onto each Machine: in a MachineDeployment's template they would roll it."""
    pool = snapshot.pool
    wanted = pool.spec.node_labels | (
        {_GLOBAL_PULL_SECRET: "true"} if pool.spec.platform.type in ("AWS", "Azure") else {}
    )
    annotations = {TAINTS: taints(pool)}
    for machine in () if pool.in_place else snapshot.owned.machines:
        metadata = {"labels": node_labels(wanted, labels_of(machine.raw)), "annotations": annotations}
        if not is_deleting(machine.raw) and merge_patch(machine.raw["metadata"], metadata):
            yield Ensure(machine.kind, machine.kind.new(*key_of(machine.raw), metadata), machine.raw)


def pause_step(workload: Workload | None, *, paused: bool = True) -> Iterator[Step]:
    if workload:
        kind, annotations = workload.kind, {_PAUSED: "true" if paused else None}
        yield Ensure(kind, kind.new(*key_of(workload.raw), {"annotations": annotations}), workload.raw)


def workload_steps(snapshot: Snapshot, state: State | None) -> Iterator[Step]:
    """With no `state` the workload stays on the revision it has, and only scales."""
    pool, current = snapshot.pool, snapshot.owned.workload
    if not pool.has_machines or (current is None and (state is None or management_problem(pool))):
        return
    low, high = _bounds(pool)
    annotations: Obj = {
        POOL: str(pool.metadata.key),
        _PAUSED: None,
        f"{_AUTOSCALER}min-size": str(low),
        f"{_AUTOSCALER}max-size": str(high),
    }
    # Under autoscaling the count is the autoscaler's, and we only keep it within bounds.
    count = current.wanted_replicas if current else 0
    replicas = min(max(count, low), high) if high else pool.spec.replicas
    spec: Obj = {"replicas": replicas, "template": {"metadata": {}, "spec": {}}}
    metadata: Obj = {"annotations": annotations}
    if current is None:
        _add_identity(snapshot, metadata, spec)
    if not management_problem(pool):
        _add_management(snapshot, annotations, spec)
    moves = state is not None and not points_at(snapshot, state.target)
    if state and moves:
        _add_revision(snapshot, state.target, annotations, spec["template"])
    if fence := state and new_fence(snapshot, state):
        annotations[names.FENCE] = fence
    kind = workload_kind(pool).at(snapshot.owned.workload_dialect.api_version)
    wanted = kind.new(pool.control_plane_namespace, pool.metadata.name, metadata, spec=spec)
    yield Ensure(kind, wanted, current.raw if current else None, locked=moves or bool(fence))


def _bounds(pool: NodePool) -> tuple[int, int]:
    scaling = pool.spec.auto_scaling
    # Scaling from zero needs a description of the machines, which we do not provide.
    return (max(scaling.min, 1), max(scaling.max, scaling.min, 1)) if scaling else (0, 0)


def _add_identity(snapshot: Snapshot, metadata: Obj, spec: Obj) -> None:
    infra_id, template = snapshot.cluster.spec.infra_id, spec["template"]
    labels = selector_label(snapshot) | {_CLUSTER_NAME: infra_id}
    metadata["labels"] = {_CLUSTER_NAME: infra_id}
    spec["clusterName"] = template["spec"]["clusterName"] = infra_id
    spec["selector"] = {"matchLabels": selector_label(snapshot) if snapshot.pool.in_place else labels}
    template["metadata"] = {"labels": labels, "annotations": {POOL: str(snapshot.pool.metadata.key)}}


def _add_management(snapshot: Snapshot, annotations: Obj, spec: Obj) -> None:
    """What Cluster API applies to running Machines without replacing them."""
    pool, template = snapshot.pool, spec["template"]
    current, dialect = snapshot.owned.workload, snapshot.owned.workload_dialect
    texts = {
        "nodeDrainTimeout": pool.spec.node_drain_timeout,
        "nodeVolumeDetachTimeout": pool.spec.node_volume_detach_timeout,
    }
    timeouts = {field: parse_duration(text) if text else None for field, text in texts.items()}
    template["spec"] |= dialect.timeouts(timeouts, current.machine_spec.raw if current else {})
    if pool.in_place:
        amount = pool.spec.management.in_place.max_unavailable
        count = amount if isinstance(amount, int) else int(amount[:-1]) * pool.spec.replicas // 100
        annotations[HYPERSHIFT + "nodePoolMaxUnavailable"] = str(max(count, 1))
        labels = node_labels(pool.spec.node_labels, current.machine_labels if current else {})
        template["metadata"].setdefault("labels", {}).update(labels)
        template["metadata"].setdefault("annotations", {})[TAINTS] = taints(pool)
    else:
        replace = pool.spec.management.replace
        strategy: Obj = {"type": replace.strategy}
        if replace.strategy != "RollingUpdate" or replace.rolling_update is None:
            strategy["rollingUpdate"] = None
        elif limits := replace.rolling_update.model_dump(by_alias=True, exclude_none=True):
            strategy["rollingUpdate"] = limits
        spec.update(dialect.strategy(strategy))


def _add_revision(snapshot: Snapshot, target: Revision, annotations: Obj, template: Obj) -> None:
    """The fields whose change starts a rollout."""
    pool, ref, dialect = snapshot.pool, target.template, snapshot.owned.workload_dialect
    if ref is None:
        return
    reference = dialect.reference(ref.api_version, ref.kind, pool.control_plane_namespace, ref.name)
    template["spec"] |= {
        "bootstrap": {"dataSecretName": names.user_data_name(pool.metadata.name, target.hash)},
        "version": target.release_version,
        "infrastructureRef": reference,
    }
    if not pool.in_place:
        template["metadata"].setdefault("annotations", {})[HYPERSHIFT + "release-version"] = (
            target.release_version
        )
        return
    annotations[names.TARGET_HASH] = target.hash
    if upgraded_to(snapshot.owned.workload) is None:
        annotations[names.CURRENT_HASH] = target.hash


def points_at(snapshot: Snapshot, target: Revision) -> bool:
    pool, workload = snapshot.pool, snapshot.owned.workload
    if not pool.has_machines:
        return True
    if workload is None:
        return False
    spec, template = workload.machine_spec, workload.machine_spec.infrastructure
    return (
        spec.user_data == names.user_data_name(pool.metadata.name, target.hash)
        and spec.version == target.release_version
        and (template and template.name) == (target.template and target.template.name)
        and (not pool.in_place or sent_to(workload) == target.hash)
    )


def is_rolled_out(snapshot: Snapshot, target: Revision) -> bool:
    if not snapshot.pool.has_machines:
        return True
    return points_at(snapshot, target) and is_at_rest(snapshot.owned.workload)
