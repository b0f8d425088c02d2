"""Stock's router component: it cannot reload, so every change of its file makes a new ReplicaSet.

It publishes nothing: the Routes and Services are the caller's to make. Of the control planes that
have a router it knows one sort, whose API server is published by a Route with a hostname.
"""

from collections import Counter

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.api.names import HYPERSHIFT, fnv
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, SERVICE, Kind
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig, key_of, labels_of, name_of
from hcp_controller.sandbox.stock.part import Part

_NAME = "router"
_POD_LABELS = {"app": "private-router"}
_API_ROUTES = ("kube-apiserver", "kube-apiserver-internal", "kube-apiserver-private")
_BACKENDS = {
    "ignition-server": ("ignition", 443),
    "konnectivity-server": ("konnectivity", 8091),
    "metrics-proxy": ("metrics_proxy", 443),
    "oauth": ("oauth", 6443),
    "oauth-internal": ("oauth_internal", 6443),
    "oauth-private": ("oauth_private", 6443),
}


class RouterComponent(Part):
    kind = HOSTED_CONTROL_PLANE
    also_watches = (ROUTE, SERVICE)

    def __init__(self, client: Client, *, retry_seconds: float = 10) -> None:
        """Nothing tells stock that a gate has opened: it tries again after `retry_seconds`."""
        super().__init__(client)
        self._retry_seconds = retry_seconds
        self.refusals: Counter[str] = Counter()  # of the Deployment, by namespace

    def depends_on(self, key: Key, other: Key) -> bool:
        return key.namespace == other.namespace

    async def visit(self, obj: Obj) -> float | None:
        namespace = key_of(obj).namespace
        if not _starts_router(obj):
            return None
        config = _render(await self.client.list(ROUTE, namespace), await self.client.list(SERVICE, namespace))
        if config is None:
            return self._retry_seconds
        await self._put(CONFIG_MAP, obj, {"data": {"haproxy.cfg": config}})
        try:
            await self._put(DEPLOYMENT, obj, {"spec": _deployment_spec(config)})
        except Forbidden:
            self.refusals[namespace] += 1
            return self._retry_seconds
        return None

    async def _put(self, kind: Kind, plane: Obj, content: Obj) -> None:
        namespace = key_of(plane).namespace
        current = await self.client.get(kind, namespace, _NAME)
        if current is None:
            owner = HOSTED_CONTROL_PLANE.reference(plane) | {"controller": True}
            await self._create(kind, kind.new(namespace, _NAME, {"ownerReferences": [owner]}, **content))
        elif _marks(current) != _marks(content):
            await self._change(kind, current, content)


def _marks(obj: Obj) -> tuple[object, object]:
    """All that ever changes. The server fills the rest of a Deployment with defaults."""
    return obj.get("data"), dig(obj, "spec", "template", "metadata", "annotations")


def _starts_router(plane: Obj) -> bool:
    if HYPERSHIFT + "disable-ignition-server" in annotations_of(plane):
        return False
    api = next((each for each in plane["spec"]["services"] if each["service"] == "APIServer"), None)
    return bool(dig(api, "servicePublishingStrategy", "route", "hostname"))


def _render(routes: list[Obj], services: list[Obj]) -> str | None:
    """None while any Route at all names a missing Service. An empty host is written as it is."""
    addresses = {name_of(service): service["spec"].get("clusterIP") for service in services}
    if any(route["spec"]["to"]["name"] not in addresses for route in routes):
        return None
    labelled = {name_of(r): r["spec"] for r in routes if HYPERSHIFT + "hosted-control-plane" in labels_of(r)}
    hosts, servers = {}, {}
    for name in sorted(labelled.keys() & _BACKENDS.keys()):
        backend, port = _BACKENDS[name]
        hosts[backend] = labelled[name].get("host", "")
        servers[backend] = f"{addresses[labelled[name]['to']['name']]}:{port}"
    lines = ["frontend main", "  bind :::8443 v4v6"]
    lines += (f"  acl is_{backend} req_ssl_sni -i {host}" for backend, host in hosts.items())
    lines += (f"  use_backend {backend} if is_{backend}" for backend in hosts)
    if labelled.keys() & _API_ROUTES:
        lines.append("  default_backend kube_api")
        servers["kube_api"] = f"{addresses.get('kube-apiserver')}:6443"
    lines += (f"backend {backend}\n  server {backend} {target}" for backend, target in servers.items())
    return "\n".join(lines) + "\n"


def _deployment_spec(config: str) -> Obj:
    metadata = {"labels": _POD_LABELS, "annotations": {f"component.{HYPERSHIFT}config-hash": fnv(config)}}
    pod = {"containers": [{"name": _NAME, "image": "haproxy-router"}]}
    return {
        "replicas": 1,
        "revisionHistoryLimit": 2,
        "selector": {"matchLabels": _POD_LABELS},
        "template": {"metadata": metadata, "spec": pod},
    }
