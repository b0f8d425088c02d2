"""What every pod of a control plane needs to be admitted to its namespace and to reach its nodes."""

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.controlplane.components.requests import with_requests
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.objects import Obj, dig

_CONTROL_PLANE = HYPERSHIFT + "control-plane"
_CLUSTER = HYPERSHIFT + "cluster"
_REQUEST_SERVING = HYPERSHIFT + "request-serving-component"
_MORE_NODE_LABELS = HYPERSHIFT + "request-serving-node-additional-selector"
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def fitted(plane: HostedControlPlane, workload: Obj, current: Obj | None) -> Obj:
    """`workload` with stock's scheduling and the `restricted` Pod Security level. Its own fields win."""
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    metadata, pod = template["metadata"], template["spec"]
    isolated = plane.dedicates_nodes and dig(metadata, "labels", _REQUEST_SERVING) == "true"
    added: Obj = {
        "tolerations": _tolerations(plane, pod, isolated=isolated),
        "affinity": _affinity(plane, pod, isolated=isolated),
        "securityContext": _with_defaults(pod, "securityContext", _pod_security(pod)),
    }
    for field in ("containers", "initContainers"):
        if pod.get(field):
            running = dig(current, "spec", "template", "spec", field, default=[])
            added[field] = [with_requests(plane, name, _confined(each), running) for each in pod[field]]
    annotations = {_SAFE_TO_EVICT: _local_volumes(pod)} | dig(metadata, "annotations", default={})
    template = {"metadata": metadata | {"annotations": annotations}, "spec": _with(pod, added)}
    return workload | {"spec": _with(workload["spec"], {"template": template})}


def lacks_pods(workload: Obj | None) -> bool:
    """Whether its pods are refused or find no node, so that a new template costs nothing."""
    status = dig(workload, "status", default={})
    if "PodSecurity" in dig(find_condition(workload, "ReplicaFailure"), "message", default=""):
        return True
    if status.get("observedGeneration") and not status.get("replicas"):
        return True
    gave_up = dig(find_condition(workload, "Progressing"), "status") == "False"
    return gave_up and not status.get("availableReplicas")


def _with(fields: Obj, more: Obj) -> Obj:
    """Stays exact if `fields` is."""
    return type(fields)(fields | more)


def _with_defaults(holder: Obj, field: str, defaults: Obj) -> Obj:
    """The field's value, exact if `holder` is."""
    return type(holder)(defaults | dig(holder, field, default={}))


def _tolerations(plane: HostedControlPlane, pod: Obj, *, isolated: bool) -> list[Obj]:
    taints = {_CONTROL_PLANE: "true", _CLUSTER: plane.metadata.namespace}
    if isolated:
        taints[_REQUEST_SERVING] = "true"
    tolerations: list[Obj] = [
        Exactly(key=key, operator="Equal", value=value, effect="NoSchedule") for key, value in taints.items()
    ]
    for given in (*plane.spec.tolerations, *(pod.get("tolerations") or ())):
        # The server drops empty strings, which would then look like a difference on every pass.
        stored = Exactly({field: value for field, value in given.items() if value not in ("", None)})
        if stored not in tolerations:
            tolerations.append(stored)
    return tolerations


def _affinity(plane: HostedControlPlane, pod: Obj, *, isolated: bool) -> Obj:
    given = dig(pod, "affinity", "nodeAffinity", default={})
    preferred = [
        {"weight": 50, "preference": {"matchExpressions": [_labelled(_CONTROL_PLANE, "true")]}},
        {"weight": 100, "preference": {"matchExpressions": [_labelled(_CLUSTER, plane.metadata.namespace)]}},
    ]
    nodes = Exactly(given | {_PREFERRED: [*preferred, *(given.get(_PREFERRED) or ())]})
    if isolated:
        needed = _request_serving_nodes(plane)
        terms = dig(given, _REQUIRED, "nodeSelectorTerms") or [{}]
        nodes[_REQUIRED] = {  # the terms are alternatives, so each must ask for it
            "nodeSelectorTerms": [
                term | {"matchExpressions": [*needed, *(term.get("matchExpressions") or ())]}
                for term in terms
            ]
        }
    return Exactly(dig(pod, "affinity", default={}) | {"nodeAffinity": nodes})


def _request_serving_nodes(plane: HostedControlPlane) -> list[Obj]:
    pairs = (each.partition("=") for each in plane.metadata.annotations.get(_MORE_NODE_LABELS, "").split(","))
    more = {key: value for key, _, value in pairs if key and value}
    labels = [(_REQUEST_SERVING, "true"), (_CLUSTER, plane.metadata.namespace), *sorted(more.items())]
    return [_labelled(key, value) for key, value in labels]


def _labelled(key: str, value: str) -> Obj:
    return {"key": key, "operator": "In", "values": [value]}


def _local_volumes(pod: Obj) -> str | None:
    local = [each for each in pod.get("volumes") or () if "emptyDir" in each or "hostPath" in each]
    return ",".join(str(each.get("name")) for each in local) or None


def _pod_security(pod: Obj) -> Obj:
    """It names no user, so that OpenShift can assign one."""
    holders = (pod, *pod["containers"], *(pod.get("initContainers") or ()))
    as_root = any(dig(each, "securityContext", "runAsUser") == 0 for each in holders)
    return {"seccompProfile": {"type": "RuntimeDefault"}} | ({} if as_root else {"runAsNonRoot": True})


def _confined(container: Obj) -> Obj:
    given = dig(container, "securityContext", default={})
    added = dig(given, "capabilities", "add", default=[])
    if given.get("privileged") or "SYS_ADMIN" in added or "CAP_SYS_ADMIN" in added:
        return container  # it cannot be confined, and the server refuses the pretence
    context = _with_defaults(container, "securityContext", {"allowPrivilegeEscalation": False})
    context["capabilities"] = _with_defaults(context, "capabilities", {"drop": ["ALL"]})
    return _with(container, {"securityContext": context})
