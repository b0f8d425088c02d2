"""Finds the spec fields that we do not act on, so that none is ignored in silence.

The list is of what we do act on. A field that HyperShift adds later is therefore reported as well.
"""

from collections.abc import Iterator
from typing import Any

from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.manage.labels import label_problem
from hcp_controller.nodepool.stored.names import NAMED_TEMPLATE

Fields = dict[str, Any]  # a field maps to the fields within it, or to None for all of them


def _all_of(names: str) -> Fields:
    return dict.fromkeys(names.split())


_EVERY_POOL = _all_of("arch clusterName config osImageStream pausedUntil replicas tuningConfig") | {
    "release": _all_of("image"),
    "management": _all_of("upgradeType replace inPlace"),
}
_TIMEOUTS = _all_of("nodeDrainTimeout nodeVolumeDetachTimeout")
_WITH_MACHINES = {
    **_TIMEOUTS,
    **_all_of("nodeLabels taints"),
    "autoScaling": _all_of("min max"),
    "management": _all_of("upgradeType replace inPlace autoRepair"),
}
_PLATFORMS: dict[str, Fields] = {
    "Agent": {"agent": _all_of("agentLabelSelector")},
    "AWS": {
        "aws": _all_of(
            "ami imageType instanceProfile instanceType resourceTags rootVolume securityGroups subnet"
        )
    },
    "Azure": {
        "azure": _all_of("availabilityZone diagnostics encryptionAtHost image subnetID vmSize")
        | {"osDisk": _all_of("diskStorageAccountType encryptionSetID persistence sizeGiB")}
    },
}


def ignored_fields(raw: Obj, pool: NodePool) -> list[str]:
    built = {} if NAMED_TEMPLATE in pool.metadata.annotations else _PLATFORMS.get(pool.spec.platform.type, {})
    known = _EVERY_POOL | (_WITH_MACHINES if pool.has_machines else {}) | {"platform": {"type": None} | built}
    spec = {field: value for field, value in raw["spec"].items() if not _is_no_timeout(field, value)}
    found = list(_outside(spec, known, "spec"))
    if pool.has_machines:
        for key, value in pool.spec.node_labels.items():
            if problem := label_problem(key, value):
                found.append(f"spec.nodeLabels[{key}] ({problem})")
    if pool.has_machines and pool.spec.auto_scaling and pool.spec.auto_scaling.min == 0:
        found.append("spec.autoScaling.min (0 counts as 1)")
    if dig(raw, "spec", "platform", "aws", "imageType") == "Windows" and built:
        found.append("spec.platform.aws.imageType")
    return sorted(found)


def _is_no_timeout(field: str, value: object) -> bool:
    """Zero asks for nothing. HyperShift's CLI writes it into every pool."""
    try:
        return field in _TIMEOUTS and not parse_duration(str(value))
    except ValueError:
        return False


def _outside(value: Obj, known: Fields, path: str) -> Iterator[str]:
    for field, item in value.items():
        if field not in known:
            yield from [f"{path}.{field}"] if item else []
        elif known[field] is not None and isinstance(item, dict):
            yield from _outside(item, known[field], f"{path}.{field}")
