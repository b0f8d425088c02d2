"""What the checks of control planes read. Each is one list for the whole fleet."""

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.api.sources import SERVICES
from hcp_controller.controlplane import sources
from hcp_controller.controlplane.router.manifests import APP
from hcp_controller.controlplane.stock_gate.record import CLOSED, GATE
from hcp_controller.kube.kinds import NAMESPACE, POD
from hcp_controller.kube.objects import Obj, dig, labels_of
from hcp_controller.kube.source import Source, by_namespace

COMPONENT_LABEL = HYPERSHIFT + "control-plane-component"
_USUAL_WAITS = ("", "ContainerCreating", "PodInitializing")


def _identity(obj: Obj) -> Obj:
    fields = ("namespace", "name", "uid", "resourceVersion")
    return {"metadata": {field: obj["metadata"][field] for field in fields}}


def _unmet_conditions(cluster: Obj) -> Obj:
    conditions = dig(cluster, "status", "conditions", default=[])
    unmet = [condition for condition in conditions if condition.get("status") == "False"]
    return _identity(cluster) | {"status": {"conditions": unmet}}


def _trouble(pod: Obj) -> Obj:
    component = labels_of(pod).get(COMPONENT_LABEL, "")
    return _identity(pod) | {"component": component, "trouble": _why_not_running(pod.get("status") or {})}


def _why_not_running(status: Obj) -> str:
    for condition in status.get("conditions") or ():
        if (condition.get("type"), condition.get("status")) == ("PodScheduled", "False"):
            return f"cannot be scheduled: {condition.get('message') or condition.get('reason')}"
    for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        waiting = dig(container, "state", "waiting", default={})
        if waiting.get("reason", "") not in _USUAL_WAITS:
            return ": ".join(filter(None, (f"is in {waiting['reason']}", waiting.get("message"))))
    return ""


CLUSTER_CONDITIONS = Source(HOSTED_CLUSTER, trim=_unmet_conditions)
CLOSED_GATES = Source(NAMESPACE, labels=f"{GATE}={CLOSED}", metadata_only=True)
ROUTER_PODS = Source(POD, labels=f"app={APP}", trim=_trouble, indexes={"namespace": by_namespace})
# A control plane has some eighty large pods. Of those that are not the router's, these are few.
PENDING_PODS = Source(
    POD,
    labels=COMPONENT_LABEL,
    fields="status.phase=Pending",
    trim=_trouble,
    indexes={"namespace": by_namespace},
)

# They only lengthen a chain of causes, so a user who may not read them misses no problem.
DETAILS = frozenset({PENDING_PODS, ROUTER_PODS, sources.SERVICE_WARNINGS})
SOURCES = (
    CLOSED_GATES,
    CLUSTER_CONDITIONS,
    PENDING_PODS,
    ROUTER_PODS,
    SERVICES,
    sources.COMPONENTS,
    sources.CONTROL_PLANES,
    sources.ROUTER_CONFIG_MAPS,
    sources.ROUTER_DEPLOYMENTS,
    sources.ROUTES,
    sources.SERVICE_WARNINGS,
)
