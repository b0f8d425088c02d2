"""What the NodePool reconciler watches."""

from hcp_controller.api import kinds
from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS, SECRETS, SERVICES, by_pool
from hcp_controller.kube.conditions import sharing_conditions
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.kube.source import Source


def _machine_summary(machine: Obj) -> Obj:
    conditions = dig(machine, "status", "conditions", default=[])
    return {
        "metadata": machine["metadata"],
        "spec": {
            "infrastructureRef": dig(machine, "spec", "infrastructureRef", default={}),
            "bootstrap": {"dataSecretName": dig(machine, "spec", "bootstrap", "dataSecretName")},
        },
        "status": {
            "conditions": [item for item in conditions if item.get("type") in ("Ready", "NodeHealthy")],
            "nodeRef": {} if dig(machine, "status", "nodeRef") else None,
        },
    }


def _tags_only(machine: Obj) -> Obj:
    return {
        "metadata": machine["metadata"],
        "spec": {"additionalTags": dig(machine, "spec", "additionalTags")},
    }


NODE_POOLS = Source(kinds.NODE_POOL, trim=sharing_conditions)
MACHINE_DEPLOYMENTS = Source(kinds.MACHINE_DEPLOYMENT)
MACHINE_SETS = Source(kinds.MACHINE_SET, indexes={"pool": by_pool})
MACHINES = Source(kinds.MACHINE, indexes={"pool": by_pool}, trim=_machine_summary)
HEALTH_CHECKS = Source(kinds.MACHINE_HEALTH_CHECK)
# By platform. A management cluster has the CRDs of only the platforms that it serves.
TEMPLATES = {
    "Agent": Source(kinds.AGENT_MACHINE_TEMPLATE, indexes={"pool": by_pool}, optional=True),
    "AWS": Source(kinds.AWS_MACHINE_TEMPLATE, indexes={"pool": by_pool}, optional=True),
    "Azure": Source(kinds.AZURE_MACHINE_TEMPLATE, indexes={"pool": by_pool}, optional=True),
}
AWS_MACHINES = Source(kinds.AWS_MACHINE, trim=_tags_only, optional=True)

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
