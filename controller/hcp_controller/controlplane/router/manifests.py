"""The router's ConfigMap, Deployment and disruption budget.

Any change to the pod template cuts every connection to a hosted cluster. It therefore depends on no
Route, and on the release only through the image.
"""

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL, HostedControlPlane
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.api.topology import SWIFT_ANNOTATION
from hcp_controller.controlplane.router.config import CONFIG_KEY, HEALTH_PATH, HEALTH_PORT, HTTPS_PORT
from hcp_controller.controlplane.router.supervisor import supervisor_command
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, POD_DISRUPTION_BUDGET
from hcp_controller.kube.objects import Obj

ROUTER = "router"
IMAGE = "haproxy-router"
APP = "private-router"

_SELECTOR = {"matchLabels": {"app": APP}}
_CONFIG_FOLDER = "/usr/local/etc/haproxy"
_STATE_FOLDER = "/run/router"


def config_map(plane: HostedControlPlane, config: str) -> Obj:
    return CONFIG_MAP.new(plane.metadata.namespace, ROUTER, data={CONFIG_KEY: config})


def disruption_budget(plane: HostedControlPlane) -> Obj:
    single = plane.spec.single_replica
    spec = {
        "selector": _SELECTOR,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "minAvailable": 1 if single else None,
        "maxUnavailable": None if single else 1,
    }
    return POD_DISRUPTION_BUDGET.new(plane.metadata.namespace, ROUTER, spec=spec)


def deployment(plane: HostedControlPlane, image: str) -> Obj:
    replicas, surge, unavailable = _scale(plane)
    spec = {
        "replicas": 0 if plane.is_debugging(ROUTER) else replicas,
        "revisionHistoryLimit": 2,
        "selector": _SELECTOR,
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable},
        },
        "template": {"metadata": _pod_metadata(plane), "spec": _pod_spec(plane, image)},
    }
    labels = {HYPERSHIFT + "managed-by": "control-plane-operator"}
    return DEPLOYMENT.new(plane.metadata.namespace, ROUTER, {"labels": labels}, spec=spec)


def _scale(plane: HostedControlPlane) -> tuple[int, int, int]:
    """Replicas, and how many a rollout may add and take away."""
    if plane.spec.single_replica:
        return 1, 1, 0
    if plane.dedicates_nodes:
        return 2, 1, 1
    return 3, 0, 1


def _pod_metadata(plane: HostedControlPlane) -> Obj:
    annotations, platform = plane.metadata.annotations, plane.spec.platform
    labels = plane.spec.labels | {
        "app": APP,
        HYPERSHIFT + "control-plane-component": ROUTER,
        HYPERSHIFT + "request-serving-component": "true",
        CONTROL_PLANE_LABEL: plane.metadata.namespace,
    }
    swift = platform.azure.private.swift.pod_network_instance if platform.azure else ""
    if platform.type == "Azure" and (network := swift or annotations.get(SWIFT_ANNOTATION)):
        labels["kubernetes.azure.com/pod-network-instance"] = network
    metadata: Obj = {"labels": Exactly(labels)}
    # Annotations are never taken off: undoing this one, or `kubectl rollout restart`'s, would roll again.
    if plane.restart_annotations:
        metadata["annotations"] = plane.restart_annotations
    return metadata


def _pod_spec(plane: HostedControlPlane, image: str) -> Obj:
    spec = plane.spec
    return {
        "priorityClassName": "hypershift-api-critical",
        "automountServiceAccountToken": False,
        "imagePullSecrets": [{"name": spec.pull_secret.name}] if spec.pull_secret.name else [],
        "nodeSelector": Exactly(spec.node_selector),
        # The server drops empty strings, which would then look like a difference on every pass.
        "tolerations": [
            Exactly({field: value for field, value in toleration.items() if value not in ("", None)})
            for toleration in spec.tolerations
        ],
        "affinity": None if spec.single_replica else {"podAntiAffinity": _spread()},
        "containers": [_container(image)],
        "volumes": [{"name": "config", "configMap": {"name": ROUTER}}, {"name": "state", "emptyDir": {}}],
    }


def _spread() -> Obj:
    """Zones are only preferred, so that a management cluster with fewer than three can schedule all."""
    node = {"labelSelector": _SELECTOR, "topologyKey": "kubernetes.io/hostname"}
    zone = {"labelSelector": _SELECTOR, "topologyKey": "topology.kubernetes.io/zone"}
    return {
        "requiredDuringSchedulingIgnoredDuringExecution": [node],
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": zone}],
    }


def _container(image: str) -> Obj:
    return {
        "name": ROUTER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": supervisor_command(f"{_CONFIG_FOLDER}/{CONFIG_KEY}", _STATE_FOLDER),
        "ports": [{"name": "https", "containerPort": HTTPS_PORT, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": "50m", "memory": "40Mi"}},
        "securityContext": {"capabilities": {"add": ["NET_BIND_SERVICE"]}, "readOnlyRootFilesystem": True},
        "livenessProbe": {
            "httpGet": {"path": HEALTH_PATH, "port": HEALTH_PORT},
            "initialDelaySeconds": 50,
            "periodSeconds": 10,
            "failureThreshold": 3,
        },
        "volumeMounts": [
            # As a folder: the kubelet never updates a file mounted by subPath.
            {"name": "config", "mountPath": _CONFIG_FOLDER, "readOnly": True},
            {"name": "state", "mountPath": _STATE_FOLDER},
        ],
    }
