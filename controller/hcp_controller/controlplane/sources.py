"""What the control-plane reconciler watches.

A control plane has some forty large Deployments. The server sends us only the router's objects.
"""

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.sources import HOSTED_CLUSTERS, SECRETS, SERVICES
from hcp_controller.controlplane.router.manifests import APP, ROUTER
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD_DISRUPTION_BUDGET, REPLICA_SET
from hcp_controller.kube.objects import Obj
from hcp_controller.kube.source import Source, by_namespace

_BY_NAMESPACE = {"namespace": by_namespace}


def _identity(obj: Obj) -> Obj:
    return {
        "metadata": {key: obj["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion")}
    }


def _without_status(obj: Obj) -> Obj:
    return {field: value for field, value in obj.items() if field != "status"}


CONTROL_PLANES = Source(HOSTED_CONTROL_PLANE, indexes=_BY_NAMESPACE)
COMPONENTS = Source(CONTROL_PLANE_COMPONENT, indexes=_BY_NAMESPACE)
ROUTES = Source(ROUTE, indexes=_BY_NAMESPACE)
ROUTER_CONFIG_MAPS = Source(CONFIG_MAP, name=ROUTER)
ROUTER_DEPLOYMENTS = Source(DEPLOYMENT, name=ROUTER)
ROUTER_BUDGETS = Source(POD_DISRUPTION_BUDGET, name=ROUTER, trim=_without_status)
ROUTER_REPLICA_SETS = Source(
    REPLICA_SET, labels=f"app={APP}", metadata_only=True, trim=_identity, indexes=_BY_NAMESPACE
)

SOURCES = (
    HOSTED_CLUSTERS,
    SECRETS,
    SERVICES,
    CONTROL_PLANES,
    COMPONENTS,
    ROUTES,
    ROUTER_CONFIG_MAPS,
    ROUTER_DEPLOYMENTS,
    ROUTER_BUDGETS,
    ROUTER_REPLICA_SETS,
)
