"""Where each kind of object lives in the API, and the built-in kinds that we use."""

from dataclasses import dataclass
from urllib.parse import quote

from hcp_controller.kube.objects import Obj


@dataclass(frozen=True, slots=True)
class Kind:
    api_version: str
    name: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC errors use."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def at(self, api_version: str) -> "Kind":
        """The same kind in another version of its API."""
        return Kind(api_version, self.name, self.plural)

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        path = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        if namespace:
            path += f"/namespaces/{quote(namespace, safe='')}"
        return "/".join(filter(None, (path, self.plural, quote(name, safe=""), subresource)))

    def new(self, namespace: str, name: str, metadata: Obj | None = None, **fields: object) -> Obj:
        """An object of this kind with the given top-level fields."""
        identity = {"namespace": namespace, "name": name} if namespace else {"name": name}
        return {
            "apiVersion": self.api_version,
            "kind": self.name,
            "metadata": identity | (metadata or {}),
            **fields,
        }

    def reference(self, obj: Obj) -> Obj:
        """The fields that owner references and Events identify an object by."""
        metadata = obj["metadata"]
        return {
            "apiVersion": self.api_version,
            "kind": self.name,
            "name": metadata["name"],
            "uid": metadata["uid"],
        }


CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
_ADMISSION = "admissionregistration.k8s.io/v1"
ADMISSION_POLICY = Kind(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
ADMISSION_POLICY_BINDING = Kind(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
POD_DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
