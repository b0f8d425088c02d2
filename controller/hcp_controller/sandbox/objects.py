"""Builds the objects that users and the rest of HyperShift would make. HyperShift's CRDs accept them all.

Every `spec=` argument is a merge patch over the default: mappings merge, and None removes a field.
"""

import base64
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, NODE_POOL, ROUTE
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.kube.kinds import CONFIG_MAP, NAMESPACE, SECRET, SERVICE
from hcp_controller.kube.objects import Obj, secret_data
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image

PULL_SECRET = json.dumps({"auths": {"registry.example.com": {"auth": "ZGVtbzpkZW1v"}}})
# Route name: the first label of its host, and its Service.
ROUTES = {
    "kube-apiserver": ("api", "kube-apiserver"),
    "kube-apiserver-internal": ("api", "kube-apiserver"),
    "oauth": ("oauth", "oauth-openshift"),
    "konnectivity-server": ("konnectivity", "konnectivity-server"),
    "ignition-server": ("ignition", "ignition-server-proxy"),
    "metrics-proxy": ("metrics", "metrics-proxy"),
}
SERVICE_PORTS = {
    "kube-apiserver": 6443,
    "oauth-openshift": 6443,
    "konnectivity-server": 8091,
    "ignition-server-proxy": 443,
    "metrics-proxy": 443,
}
_PUBLISHED = {
    "APIServer": "api",
    "OAuthServer": "oauth",
    "Konnectivity": "konnectivity",
    "Ignition": "ignition",
}


def merged(base: Mapping[str, Any], patch: Mapping[str, Any] | None) -> Obj:
    result = dict(base)
    for key, value in (patch or {}).items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(result.get(key) or {}, value)
        else:
            result[key] = value
    return result


def labelled(obj: Obj, labels: Mapping[str, str]) -> Obj:
    return merged(obj, {"metadata": {"labels": labels}})


def annotated(obj: Obj, annotations: Mapping[str, str]) -> Obj:
    return merged(obj, {"metadata": {"annotations": annotations}})


def namespace(name: str) -> Obj:
    return NAMESPACE.new("", name)


def config_map(namespace: str, name: str, data: Mapping[str, str]) -> Obj:
    return CONFIG_MAP.new(namespace, name, data=dict(data))


def secret(namespace: str, name: str, data: Mapping[str, str]) -> Obj:
    return SECRET.new(namespace, name, data=secret_data(data))


def pull_secret(namespace: str, name: str, content: str = PULL_SECRET) -> Obj:
    return secret(namespace, name, {".dockerconfigjson": content}) | {
        "type": "kubernetes.io/dockerconfigjson"
    }


def bundle(namespace: str, name: str, *pems: str) -> Obj:
    return config_map(namespace, name, {"ca-bundle.crt": "".join(pems)})


def machine_config(namespace: str, name: str, content: str = "hello") -> Obj:
    """A ConfigMap for `NodePool.spec.config`, whose MachineConfig writes `content` to a file."""
    source = f"data:;base64,{base64.b64encode(content.encode()).decode()}"
    file = {"path": f"/etc/{name}", "mode": 0o644, "contents": {"source": source}}
    manifest = {
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": f"50-{name}"},
        "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}},
    }
    return config_map(namespace, name, {"config": yaml.safe_dump(manifest)})


@cache
def _ignition_ca() -> str:
    return new_ca("Ignition CA").pem


@dataclass(frozen=True)
class ClusterBuilder:
    """The objects of one hosted cluster, with every service published by a Route."""

    namespace: str
    name: str
    platform: Literal["Agent", "None"] = "Agent"

    @property
    def control_plane_namespace(self) -> str:
        return control_plane_namespace(self.namespace, self.name)

    @property
    def pull_secret_name(self) -> str:
        return f"{self.name}-pull-secret"

    def host(self, label: str) -> str:
        return f"{label}.{self.name}.example.com"

    def namespaces(self) -> list[Obj]:
        return [namespace(self.namespace), namespace(self.control_plane_namespace)]

    def complete(
        self, *, trust_bundle: str | None = None, proxy_ca: str | None = None, spec: Obj | None = None
    ) -> list[Obj]:
        """The HostedCluster and all that its pools need, bar the ConfigMaps named here."""
        cluster = self.hosted_cluster(trust_bundle=trust_bundle, proxy_ca=proxy_ca, spec=spec)
        return [*self.namespaces(), *self.prerequisites(), cluster]

    def prerequisites(self) -> list[Obj]:
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "contexts": [{"name": "admin", "context": {"cluster": "guest", "user": "admin"}}],
            "clusters": [{"name": "guest", "cluster": {"server": f"https://{self.host('api')}:6443"}}],
            "users": [{"name": "admin", "user": {}}],
        }
        core = {"hypershift.openshift.io/core-ignition-config": "true"}
        return [
            pull_secret(self.namespace, self.pull_secret_name),
            secret(self.namespace, f"{self.name}-kubeconfig", {"kubeconfig": yaml.safe_dump(kubeconfig)}),
            secret(self.control_plane_namespace, "ignition-server-ca-cert", {"tls.crt": _ignition_ca()}),
            labelled(machine_config(self.control_plane_namespace, "ignition-config-fips"), core),
            labelled(machine_config(self.control_plane_namespace, "ignition-config-worker-ssh"), core),
        ]

    def hosted_cluster(
        self, *, trust_bundle: str | None = None, proxy_ca: str | None = None, spec: Obj | None = None
    ) -> Obj:
        base = self._shared_spec() | {
            "release": {"image": release_image(NEW_VERSION)},
            "pullSecret": {"name": self.pull_secret_name},
            "networking": {
                "networkType": "OVNKubernetes",
                "machineNetwork": [{"cidr": "192.0.2.0/24"}],
                "clusterNetwork": [{"cidr": "10.132.0.0/14"}],
                "serviceNetwork": [{"cidr": "172.31.0.0/16"}],
            },
        }
        if trust_bundle:
            base["additionalTrustBundle"] = {"name": trust_bundle}
        if proxy_ca:
            base["configuration"] = {"proxy": {"trustedCA": {"name": proxy_ca}}}
        return HOSTED_CLUSTER.new(
            self.namespace, self.name, spec=merged(base, spec), status=self._cluster_status()
        )

    def node_pool(
        self,
        name: str,
        *,
        replicas: int | None = 2,
        version: str = OLD_VERSION,
        config: Sequence[str] = (),
        upgrade_type: Literal["Replace", "InPlace"] = "Replace",
        spec: Obj | None = None,
    ) -> Obj:
        base: Obj = {
            "clusterName": self.name,
            "release": {"image": release_image(version)},
            "management": {"upgradeType": upgrade_type},
            "platform": {"type": self.platform},
        }
        if replicas is not None:
            base["replicas"] = replicas
        if self.platform == "Agent":
            base["platform"]["agent"] = {"agentLabelSelector": {"matchLabels": {"pool": name}}}
        if config:
            base["config"] = [{"name": reference} for reference in config]
        return NODE_POOL.new(self.namespace, name, spec=merged(base, spec))

    def hosted_control_plane(self, *, forward_metrics: bool = False, spec: Obj | None = None) -> Obj:
        base = self._shared_spec() | {
            "releaseImage": release_image(NEW_VERSION),
            "controllerAvailabilityPolicy": "SingleReplica",
            "issuerURL": "https://kubernetes.default.svc",
            "etcd": {"managementType": "Managed", "managed": {"storage": {"type": "PersistentVolume"}}},
            "pullSecret": {"name": "pull-secret"},
            "sshKey": {"name": "ssh-key"},
        }
        if forward_metrics:
            base["monitoring"] = {"metricsForwarding": {"mode": "Forward"}}
        plane = HOSTED_CONTROL_PLANE.new(
            self.control_plane_namespace,
            self.name,
            spec=merged(base, spec),
        )
        return annotated(plane, {"hypershift.openshift.io/cluster": f"{self.namespace}/{self.name}"})

    def route(self, name: str, *, spec: Obj | None = None) -> Obj:
        """One of `ROUTES`, labelled for the control plane's own router."""
        label, service = ROUTES[name]
        labels = {"hypershift.openshift.io/hosted-control-plane": self.control_plane_namespace}
        host = self.host(label)
        if name.endswith("-internal"):
            host = f"{label}.{self.name}.hypershift.local"
            labels["hypershift.openshift.io/internal-route"] = "true"
        base = {
            "host": host,
            "to": {"kind": "Service", "name": service},
            "tls": {"termination": "passthrough", "insecureEdgeTerminationPolicy": "None"},
        }
        route = ROUTE.new(self.control_plane_namespace, name, spec=merged(base, spec))
        return labelled(route, labels)

    def service(self, name: str, *, spec: Obj | None = None) -> Obj:
        """One of `SERVICE_PORTS`."""
        base = {"selector": {"app": name}, "ports": [{"port": SERVICE_PORTS[name], "protocol": "TCP"}]}
        return SERVICE.new(self.control_plane_namespace, name, spec=merged(base, spec))

    def routes_and_services(self) -> list[Obj]:
        """What the router waits for when metrics are not forwarded."""
        return [
            *(self.service(name) for name in SERVICE_PORTS if name != "metrics-proxy"),
            *(self.route(name) for name in ROUTES if name != "metrics-proxy"),
        ]

    def _shared_spec(self) -> Obj:
        platform: Obj = {"type": self.platform}
        if self.platform == "Agent":
            platform["agent"] = {"agentNamespace": "agents"}
        services = [
            {
                "service": service,
                "servicePublishingStrategy": {"type": "Route", "route": {"hostname": self.host(label)}},
            }
            for service, label in _PUBLISHED.items()
        ]
        return {
            "infraID": f"{self.name}-x1",
            "clusterID": str(uuid.uuid5(uuid.NAMESPACE_DNS, self.control_plane_namespace)),
            "dns": {"baseDomain": "example.com"},
            "platform": platform,
            "services": services,
        }

    def _cluster_status(self) -> Obj:
        release = {"version": NEW_VERSION, "image": release_image(NEW_VERSION)}
        installed = release | {
            "state": "Completed",
            "verified": False,
            "startedTime": "2026-01-01T00:00:00Z",
            "completionTime": "2026-01-01T00:30:00Z",
        }
        return {
            "ignitionEndpoint": self.host("ignition"),
            "kubeconfig": {"name": f"{self.name}-kubeconfig"},
            "payloadArch": "Multi",
            "version": {
                "observedGeneration": 1,
                "availableUpdates": [],
                "desired": release,
                "history": [installed],
            },
        }
