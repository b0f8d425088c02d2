"""The watches that more than one reconciler reads."""

from collections.abc import Iterable

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import HYPERSHIFT, OURS, OWNED, POOL, control_plane_namespace
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET, SERVICE
from hcp_controller.kube.objects import Obj, annotations_of, key_of, labels_of
from hcp_controller.kube.source import Source, by_namespace

CORE_CONFIG = HYPERSHIFT + "core-ignition-config"


def by_pool(obj: Obj) -> Iterable[str]:
    """`<namespace>/<pool's namespace>/<pool>`, so that no other namespace can claim to be a pool's."""
    pool = annotations_of(obj).get(POOL)
    return (f"{obj['metadata']['namespace']}/{pool}",) if pool else ()


def _by_pool_label(obj: Obj) -> Iterable[str]:
    pool = labels_of(obj).get(POOL)
    return (f"{obj['metadata']['namespace']}/{pool}",) if pool else ()


def _by_core_config(obj: Obj) -> Iterable[str]:
    return by_namespace(obj) if labels_of(obj).get(CORE_CONFIG) == "true" else ()


def _by_control_plane(obj: Obj) -> Iterable[str]:
    return (control_plane_namespace(*key_of(obj)),)


def _identity_and_our_keys(obj: Obj) -> Obj:
    """Most Secrets and ConfigMaps are none of our business, and cost only a name and a version."""
    metadata = obj["metadata"]
    kept = {field: metadata[field] for field in ("namespace", "name", "resourceVersion")}
    for field in ("labels", "annotations"):
        entries = (metadata.get(field) or {}).items()
        if relevant := {key: value for key, value in entries if key.startswith((HYPERSHIFT, OURS))}:
            kept |= {field: relevant, "uid": metadata["uid"]}
    if POOL in kept.get("annotations", ()) and "creationTimestamp" in metadata:
        kept["creationTimestamp"] = metadata["creationTimestamp"]
    if "deletionTimestamp" in metadata:
        kept["deletionTimestamp"] = metadata["deletionTimestamp"]
    return {"metadata": kept}


def _without_conditions(obj: Obj) -> Obj:
    """A HostedCluster's conditions change all day, and each change would wake all of its pools."""
    status = {field: value for field, value in (obj.get("status") or {}).items() if field != "conditions"}
    if version := status.get("version"):
        status["version"] = {"desired": version.get("desired") or {}, "history": version.get("history") or []}
    return {**obj, "status": status}


HOSTED_CLUSTERS = Source(
    HOSTED_CLUSTER, indexes={"control-plane": _by_control_plane}, trim=_without_conditions
)
SERVICES = Source(SERVICE, indexes={"namespace": by_namespace})
SECRETS = Source(
    SECRET, metadata_only=True, trim=_identity_and_our_keys, indexes={"pool": by_pool}, preload=OWNED
)
CONFIG_MAPS = Source(
    CONFIG_MAP,
    metadata_only=True,
    trim=_identity_and_our_keys,
    indexes={"pool-label": _by_pool_label, "core-config": _by_core_config},
    preload=OWNED,
)
