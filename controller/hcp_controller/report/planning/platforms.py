"""What an edit of a platform's fields does to a pool's machines, where our own templates do not say.

Stock names a machine template after a hash of its content, and a new name replaces every Machine of a
Replace pool. An InPlace pool keeps its Machines, and uses the template for later ones.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.api.scope import Mode
from hcp_controller.controlplane.components.requests import thousandths
from hcp_controller.kube.objects import Obj, annotations_of, dig
from hcp_controller.nodepool.manage.ignored import ignored_fields
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import NAMED_TEMPLATE
from hcp_controller.nodepool.wanted import read_inputs


class Effect(Enum):
    REPLACES = auto()
    MAY_REPLACE = auto()
    REPLACES_NONE = auto()
    NEW_MACHINES_ONLY = auto()
    IGNORED = auto()  # by `manage`


# These reach stock's template, or the MachineDeployment's failure domain.
_REPLACING = {
    "agent": "agentLabelSelector",
    "aws": "ami imageType instanceProfile instanceType placement rootVolume securityGroups subnet",
    "azure": "availabilityZone diagnostics encryptionAtHost image osDisk subnetID vmSize",
    "gcp": "bootDisk image machineType networkTags onHostMaintenance provisioningModel serviceAccount "
    "subnet zone",
    "kubevirt": "additionalNetworks attachDefaultNetwork compute hostDevices networkInterfaceMultiqueue "
    "nodeSelector rootVolume",
    "openstack": "additionalPorts availabilityZone flavor imageName",
    "powervs": "image memoryGiB processorType processors systemType",
}
# Left out of the hash, or used only for the boot image's import.
_HARMLESS = ("aws.resourceTags", "gcp.resourceLabels", "powervs.imageDeletePolicy", "powervs.storageType")
# What the API server fills in. Leaving one of these out of a manifest is no edit.
_DEFAULTS = {
    "azure.diagnostics.storageAccountType": "Disabled",
    "azure.encryptionAtHost": "Enabled",
    "azure.image.azureMarketplace.imageGeneration": "Gen2",
    "kubevirt.attachDefaultNetwork": True,
    "kubevirt.compute.memory": "8Gi",
    "kubevirt.compute.qosClass": "Burstable",
    "kubevirt.hostDevices.count": 1,
    "kubevirt.networkInterfaceMultiqueue": "Enable",
    "kubevirt.rootVolume.cacheStrategy.type": "None",
    "kubevirt.rootVolume.persistent.size": "32Gi",
    "kubevirt.rootVolume.type": "Persistent",
    "powervs.imageDeletePolicy": "delete",
    "powervs.memoryGiB": 32,
    "powervs.processorType": "shared",
    "powervs.processors": "0.5",
    "powervs.storageType": "tier1",
    "powervs.systemType": "s922",
}
_QUANTITIES = ("kubevirt.compute.memory", "kubevirt.rootVolume.persistent.size")
# What else stock's templates take. Whether an edit of these shows in one depends on the values.
_IN_CLUSTER = {
    "Azure": ("azure.containerRegistry",),
    "GCP": ("gcp.networkConfig.privateServiceConnectSubnet",),
    "KubeVirt": ("kubevirt.credentials.infraNamespace",),
    "PowerVS": ("powervs.serviceInstanceID", "powervs.subnet"),
}
_VM_PATCH = HYPERSHIFT + "kubevirt-vm-jsonpatch"
_CLUSTER_ANNOTATION = {"AWS": HYPERSHIFT + "aws-machine-public-ips", "KubeVirt": _VM_PATCH}
_POOL_ANNOTATION = {"KubeVirt": _VM_PATCH}


def platform_edits(old: Snapshot, new: Snapshot, mode: Mode) -> dict[str, Effect]:
    """By field, as a person would look for it."""
    if not new.pool.has_machines:
        return {}
    fields, others = list(_edited_fields(old.raw, new.raw)), list(_edited_elsewhere(old, new))
    if not fields and not others:
        return {}
    effects = {f"spec.platform.{field}": _under_stock(field, new) for field in fields}
    effects |= dict.fromkeys(others, Effect.MAY_REPLACE)
    ignored = {field for each in (old, new) for field in ignored_fields(each.raw, each.pool)}
    is_built = _is_built(old, mode) and _is_built(new, mode)
    found: dict[str, Effect] = {}
    for field, effect in effects.items():
        is_ours = is_built and field not in others and not any(_overlap(field, each) for each in ignored)
        if effect is Effect.REPLACES_NONE:
            found[field] = effect
        elif mode is Mode.MANAGE and not is_ours:
            found[field] = Effect.IGNORED
        elif new.pool.in_place:
            found[field] = Effect.NEW_MACHINES_ONLY
        elif not is_ours:  # otherwise the template's fingerprint knows better
            found[field] = effect
    return found


def _is_built(snapshot: Snapshot, mode: Mode) -> bool:
    """Whether we make its template. If `manage` cannot yet, the pool waits, and the plan says why."""
    if NAMED_TEMPLATE in snapshot.pool.metadata.annotations:
        return False
    template = read_inputs(snapshot).template
    return mode is Mode.MANAGE if template is None else template.spec is not None


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _under_stock(field: str, new: Snapshot) -> Effect:
    platform, _, name = field.partition(".")
    if field in _HARMLESS:
        return Effect.REPLACES_NONE
    if platform != new.pool.spec.platform.type.lower() or name not in _REPLACING.get(platform, "").split():
        return Effect.MAY_REPLACE
    own_subnets = dig(new.raw_cluster, "spec", "platform", "openstack", "subnets")
    if field == "openstack.additionalPorts" and own_subnets:  # then stock adds no ports
        return Effect.REPLACES_NONE
    return Effect.REPLACES


def _edited_fields(old: Obj, new: Obj) -> Iterator[str]:
    """Such as `kubevirt.compute`."""
    before, after = (set(_values(dig(each, "spec", "platform"))) for each in (old, new))
    yield from sorted({".".join(path.split(".")[:2]) for path, *_ in before ^ after})


def _values(value: Any, path: str = "", place: tuple[int, ...] = ()) -> Iterator[tuple[str, object, object]]:
    """Each value that is no default, with its path and its place in any lists."""
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _values(item, f"{path}.{field}".removeprefix("."), place)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _values(item, path, (*place, number))
    elif value not in (None, "") and _meaning(path, value) != _meaning(path, _DEFAULTS.get(path)):
        yield path, place, _meaning(path, value)


def _meaning(path: str, value: object) -> object:
    return (thousandths(str(value)) or value) if path in _QUANTITIES else value


def _edited_elsewhere(old: Snapshot, new: Snapshot) -> Iterator[str]:
    platform = new.pool.spec.platform.type
    for field in _IN_CLUSTER.get(platform, ()):
        before, after = (dig(each.raw_cluster, "spec", "platform", *field.split(".")) for each in (old, new))
        if (before or None) != (after or None):
            yield f"the HostedCluster's spec.platform.{field}"
    for whose, key, objects in (
        ("HostedCluster", _CLUSTER_ANNOTATION.get(platform), (old.raw_cluster, new.raw_cluster)),
        ("NodePool", _POOL_ANNOTATION.get(platform), (old.raw, new.raw)),
    ):
        if key and len({annotations_of(each or {}).get(key) for each in objects}) > 1:
            yield f"the {whose}'s annotation {key}"
