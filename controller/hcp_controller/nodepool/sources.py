"""What the NodePool reconciler watches."""

from functools import partial

from hcp_controller.api import kinds
from hcp_controller.api.capi.summary import MachineShape, machine_summary
from hcp_controller.api.names import POOL
from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS, SECRETS, SERVICES, by_pool
from hcp_controller.kube.conditions import sharing_conditions
from hcp_controller.kube.objects import Obj, annotations_of, dig
from hcp_controller.kube.shapes import SpecAndStatus
from hcp_controller.kube.source import Source

_CONVERSION_DATA = "cluster.x-k8s.io/conversion-data"  # a second copy of the object, in another version
_OF_AN_OWNED_SET = ("namespace", "name", "uid", "resourceVersion", "deletionTimestamp", "finalizers")


def _without_conversion_data(obj: Obj) -> Obj:
    (obj["metadata"].get("annotations") or {}).pop(_CONVERSION_DATA, None)
    return obj


def _workload(obj: Obj) -> Obj:
    """Of a MachineDeployment's own MachineSets we read only which template they keep in use."""
    owners = _without_conversion_data(obj)["metadata"].get("ownerReferences") or ()
    if not any(owner.get("kind") == kinds.MACHINE_DEPLOYMENT.name for owner in owners):
        sharing_conditions({"status": dig(obj, "status", "v1beta2")})
        return sharing_conditions(obj)
    metadata = {field: value for field, value in obj["metadata"].items() if field in _OF_AN_OWNED_SET}
    metadata["annotations"] = {POOL: annotations_of(obj).get(POOL, "")}
    spec = {"infrastructureRef": dig(obj, "spec", "template", "spec", "infrastructureRef")}
    return {**obj, "metadata": metadata, "spec": {"template": {"spec": spec}}, "status": {}}


def _tags_only(machine: Obj) -> Obj:
    return {
        "metadata": _without_conversion_data(machine)["metadata"],
        "spec": {"additionalTags": dig(machine, "spec", "additionalTags")},
    }


_cluster_api = partial(Source, trim=_without_conversion_data, preferred_version=kinds.CLUSTER_API_V1BETA2)
_templates = partial(Source, indexes={"pool": by_pool}, trim=_without_conversion_data, optional=True)

NODE_POOLS = Source(kinds.NODE_POOL, trim=sharing_conditions)
MACHINE_DEPLOYMENTS = _cluster_api(kinds.MACHINE_DEPLOYMENT, trim=_workload)
MACHINE_SETS = _cluster_api(kinds.MACHINE_SET, indexes={"pool": by_pool}, trim=_workload)
MACHINES = _cluster_api(kinds.MACHINE, indexes={"pool": by_pool}, trim=machine_summary, shape=MachineShape)
HEALTH_CHECKS = _cluster_api(kinds.MACHINE_HEALTH_CHECK)
# By platform. A management cluster has the CRDs of only the platforms that it serves.
TEMPLATES = {
    "Agent": _templates(kinds.AGENT_MACHINE_TEMPLATE),
    "AWS": _templates(kinds.AWS_MACHINE_TEMPLATE),
    "Azure": _templates(kinds.AZURE_MACHINE_TEMPLATE),
}
AWS_MACHINES = Source(kinds.AWS_MACHINE, trim=_tags_only, shape=SpecAndStatus, optional=True)

SOURCES = (
    NODE_POOLS,
    HOSTED_CLUSTERS,
    CONFIG_MAPS,
    SECRETS,
    SERVICES,
    MACHINE_DEPLOYMENTS,
    MACHINE_SETS,
    MACHINES,
    HEALTH_CHECKS,
    AWS_MACHINES,
    *TEMPLATES.values(),
)
