"""Ties objects to their HostedControlPlane, so that the garbage collector removes them with it."""

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.kube.apply import Ensure, Remove
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig


def ensure_owned(plane: HostedControlPlane, kind: Kind, wanted: Obj, current: Obj | None) -> Ensure:
    if _is_owned(plane, current):
        return Ensure(kind, wanted, current)
    owner = HOSTED_CONTROL_PLANE.reference({"metadata": plane.metadata.model_dump(include={"name", "uid"})})
    others = [ref for ref in _owners(current) if not ref.get("controller") and ref["uid"] != owner["uid"]]
    owners = [*others, owner | {"controller": True, "blockOwnerDeletion": True}]
    metadata = wanted["metadata"] | {"ownerReferences": owners}
    return Ensure(kind, wanted | {"metadata": metadata}, current, locked=True)


def remove_owned(plane: HostedControlPlane, kind: Kind, current: Obj | None) -> list[Remove]:
    """An object of the same name that somebody else controls stays."""
    foreign = any(ref.get("controller") for ref in _owners(current)) and not _is_owned(plane, current)
    return [Remove(kind, current)] if current and not foreign else []


def _is_owned(plane: HostedControlPlane, obj: Obj | None) -> bool:
    return any(ref.get("controller") and ref["uid"] == plane.metadata.uid for ref in _owners(obj))


def _owners(obj: Obj | None) -> list[Obj]:
    owners: list[Obj] = dig(obj, "metadata", "ownerReferences", default=[])
    return owners
