"""A stand-in for the operators that copy a cluster's bundles and pull secret to its control plane."""

from functools import lru_cache

import anyio
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import HYPERSHIFT, control_plane_namespace
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET, Kind
from hcp_controller.kube.objects import Key, Obj, annotations_of, dig, key_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.standins import gojson
from hcp_controller.sandbox.standins.base import StandIn

MERGED_KEY = "user-ca-bundle-config.yaml"
DISABLE_PKI = HYPERSHIFT + "disable-pki-reconciliation"  # the merged copy then keeps its certificates
_COPIES = ("machine-config-server", "pull-secret", "user-ca-bundle")


class Copier(StandIn):
    """Like the real ones, it copies bytes without judging them, and keeps a copy whose source is missing."""

    kind = HOSTED_CLUSTER
    also_watches = (CONFIG_MAP, SECRET)

    def __init__(self, client: Client, *, lag: float = 0, configuration_hash: bool = False) -> None:
        """As a task it copies an edit `lag` seconds late. `configuration_hash` adds the key of that name."""
        super().__init__(client)
        self.lag = lag
        self.configuration_hash = configuration_hash
        self._seen: dict[Key, tuple[list[object], float]] = {}  # a cluster's sources, and since when

    def depends_on(self, key: Key, other: Key) -> bool:
        is_copy = other.name in _COPIES and other.namespace == control_plane_namespace(*key)
        return is_copy or other.namespace == key.namespace

    async def step_bundle(self, namespace: str = "", name: str = "") -> None:
        """Only the first half of `step`: the pull secret and `user-ca-bundle`."""
        for cluster in await self._select(namespace, name):
            await self._copy_bundle(cluster)

    async def step_merged(self, namespace: str = "", name: str = "") -> None:
        """Only the second half: `machine-config-server`, from `user-ca-bundle` and the proxy's CA."""
        for cluster in await self._select(namespace, name):
            await self._copy_merged(cluster)

    async def visit(self, obj: Obj) -> None:
        await self._copy_bundle(obj)
        await self._copy_merged(obj)

    async def react(self, obj: Obj) -> float | None:
        if self.lag and (left := await self._lag_left(obj)) > 0:
            return left
        await self.visit(obj)
        return None

    async def _lag_left(self, cluster: Obj) -> float:
        key, now = key_of(cluster), anyio.current_time()
        sources = [cluster["spec"], await self._trusted(cluster), await self._proxy_ca(cluster)]
        if key not in self._seen or self._seen[key][0] != sources:
            self._seen[key] = sources, now
        return self._seen[key][1] + self.lag - now

    async def _copy_bundle(self, cluster: Obj) -> None:
        namespace, name = key_of(cluster)
        target, spec = control_plane_namespace(namespace, name), cluster["spec"]
        if source := await self.client.get(SECRET, namespace, spec["pullSecret"]["name"]):
            await self._put(SECRET, SECRET.new(target, "pull-secret", data=source.get("data") or {}))
        if trusted := await self._trusted(cluster):
            await self._put(CONFIG_MAP, objects.bundle(target, "user-ca-bundle", trusted))
        elif not dig(spec, "additionalTrustBundle", "name"):
            await self._remove(CONFIG_MAP, target, "user-ca-bundle")

    async def _copy_merged(self, cluster: Obj) -> None:
        target = control_plane_namespace(*key_of(cluster))
        trusted, proxy = await self._trusted(cluster), await self._proxy_ca(cluster)
        if trusted:
            trusted = await self._bundle(target, "user-ca-bundle")
        if trusted is None or proxy is None:
            return
        data = {MERGED_KEY: _manifest("\n".join(filter(None, (trusted, proxy))))}
        if DISABLE_PKI in annotations_of(cluster):
            current = await self.client.get(CONFIG_MAP, target, "machine-config-server")
            data[MERGED_KEY] = dig(current, "data", MERGED_KEY, default=data[MERGED_KEY])
        if self.configuration_hash:
            data["configuration-hash"] = gojson.configuration_hash(cluster)
        await self._put(CONFIG_MAP, objects.config_map(target, "machine-config-server", data))

    async def _trusted(self, cluster: Obj) -> str | None:
        name = dig(cluster, "spec", "additionalTrustBundle", "name")
        return await self._bundle(key_of(cluster).namespace, name)

    async def _proxy_ca(self, cluster: Obj) -> str | None:
        name = dig(cluster, "spec", "configuration", "proxy", "trustedCA", "name")
        return await self._bundle(key_of(cluster).namespace, name)

    async def _bundle(self, namespace: str, name: str | None) -> str | None:
        """Its text; empty if none is named, and None if the one named cannot be read."""
        if not name:
            return ""
        text: str | None = dig(await self.client.get(CONFIG_MAP, namespace, name), "data", "ca-bundle.crt")
        return text

    async def _remove(self, kind: Kind, namespace: str, name: str) -> None:
        if await self.client.get(kind, namespace, name):
            await self.client.delete(kind, namespace, name)

    async def _put(self, kind: Kind, wanted: Obj) -> None:
        current = await self.client.get(kind, *key_of(wanted))
        if current is None:
            await self.client.create(kind, wanted)
        elif not wanted["data"].items() <= (current.get("data") or {}).items():
            await self.client.patch(kind, *key_of(wanted), {"data": wanted["data"]})


@lru_cache(maxsize=64)
def _manifest(text: str) -> str:
    return yaml.safe_dump(objects.bundle("openshift-config", "user-ca-bundle", text))
