"""The MachineDeployment or MachineSet that stock keeps for a pool, and when it calls a rollout done."""

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.api.names import HYPERSHIFT, POOL, shorten
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, name_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.standins import gojson
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.hashes import release_version
from hcp_controller.sandbox.stock.revision import Revision

_AUTOSCALER = names.CLUSTER_API + "cluster-api-autoscaler-node-group-"
_ONE_AT_A_TIME = {"strategy": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}


def has_machines(pool: Obj, cluster: Obj) -> bool:
    users_own = dig(cluster, "spec", "platform", "ibmcloud", "providerType") == "UPI"
    return pool["spec"]["platform"]["type"] != "None" and not users_own


def workload_kind(pool: Obj) -> Kind:
    return MACHINE_SET if pool["spec"]["management"]["upgradeType"] == "InPlace" else MACHINE_DEPLOYMENT


def wanted_workload(revision: Revision, template: Obj, current: Obj | None) -> Obj:
    """The whole object, which also serves as a merge patch."""
    pool, infra_id = revision.pool, revision.cluster["spec"]["infraID"]
    label = shorten(f"{infra_id}-{name_of(revision.cluster)}", name_of(pool), 43)
    low, high = (dig(pool, "spec", "autoScaling", bound, default=0) for bound in ("min", "max"))
    replicas = pool["spec"].get("replicas", 0)
    if high:
        replicas = min(max(dig(current, "spec", "replicas", default=0), low, 1), high)
    reference = {field: template[field] for field in ("apiVersion", "kind")} | key_of(template)._asdict()
    drain = pool["spec"].get("nodeDrainTimeout")
    machine = {
        "clusterName": infra_id,
        "bootstrap": {"dataSecretName": revision.user_data_name},
        "infrastructureRef": reference,
        "version": release_version(pool),
        "nodeDrainTimeout": format_duration(parse_duration(drain)) if drain else None,
    }
    of_cluster, of_pool = {names.CLUSTER_NAME: infra_id}, {POOL: str(key_of(pool))}
    bounds = {f"{_AUTOSCALER}min-size": str(low), f"{_AUTOSCALER}max-size": str(high)}
    spec = {
        "clusterName": infra_id,
        "replicas": replicas,
        "selector": {"matchLabels": {label: label}},
        "template": {
            "metadata": {"labels": of_cluster | {label: label}, "annotations": of_pool},
            "spec": machine,
        },
    }
    kind = workload_kind(pool)
    particular = _in_place(revision, current) if kind is MACHINE_SET else _replacing(pool, of_cluster)
    metadata = {"labels": of_cluster, "annotations": of_pool | bounds | {names.PAUSED: None}}
    return merged(kind.new(revision.plane, name_of(pool), metadata, spec=spec), particular)


def _replacing(pool: Obj, of_cluster: Obj) -> Obj:
    replace = dig(pool, "spec", "management", "replace", default=_ONE_AT_A_TIME)
    annotations = {HYPERSHIFT + "release-version": release_version(pool)}
    spec = {
        "selector": {"matchLabels": of_cluster},
        "strategy": {"type": replace["strategy"], "rollingUpdate": replace.get("rollingUpdate")},
        "template": {"metadata": {"annotations": annotations}},
    }
    return {"spec": spec}


def _in_place(revision: Revision, current: Obj | None) -> Obj:
    spec, target = revision.pool["spec"], revision.hashes.full
    amount = dig(spec, "management", "inPlace", "maxUnavailable", default=1)
    if isinstance(amount, str):
        amount = int(amount.removesuffix("%")) * spec.get("replicas", 0) // 100
    annotations = {
        names.TARGET_HASH: target,
        names.CURRENT_HASH: annotations_of(current).get(names.CURRENT_HASH, target),
        HYPERSHIFT + "nodePoolMaxUnavailable": str(max(amount, 1)),
    }
    labels = {
        f"managed.hypershift.openshift.io.{key}": value for key, value in spec.get("nodeLabels", {}).items()
    }
    taints = [
        {field: taint[field] for field in ("key", "value", "effect") if taint.get(field)}
        for taint in spec.get("taints", ())
    ]
    for_nodes = {
        "labels": labels,
        "annotations": {HYPERSHIFT + "nodePoolTaints": gojson.dumps(taints or None)},
    }
    return {"metadata": {"annotations": annotations}, "spec": {"template": {"metadata": for_nodes}}}


def machine_identity(workload: Obj | None) -> tuple[str, ...]:
    """The fields of the template whose change starts a rollout."""
    spec = dig(workload, "spec", "template", "spec")
    paths = (("bootstrap", "dataSecretName"), ("version",), ("infrastructureRef", "name"))
    return tuple(dig(spec, *path, default="") for path in paths)


def is_done(workload: Obj) -> bool:
    annotations, status = annotations_of(workload), workload.get("status") or {}
    if names.TARGET_HASH in annotations:
        return annotations[names.TARGET_HASH] == annotations.get(names.CURRENT_HASH)
    counts = {status.get(field, 0) for field in ("replicas", "updatedReplicas", "availableReplicas")}
    caught_up = status.get("observedGeneration", 0) >= workload["metadata"]["generation"]
    return caught_up and counts == {workload["spec"]["replicas"]}
