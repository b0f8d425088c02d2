"""A stand-in for the operators that copy a cluster's bundles and pull secret to its control plane."""

import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET, Kind
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.standins.base import StandIn

_COPIES = ("machine-config-server", "pull-secret", "user-ca-bundle")


class Copier(StandIn):
    """Like the real ones, it copies bytes without judging them, and keeps a copy whose source is missing."""

    kind = HOSTED_CLUSTER
    also_watches = (CONFIG_MAP, SECRET)

    def depends_on(self, key: Key, other: Key) -> bool:
        is_copy = other.name in _COPIES and other.namespace == control_plane_namespace(*key)
        return is_copy or other.namespace == key.namespace

    async def visit(self, obj: Obj) -> None:
        namespace, name = key_of(obj)
        target, spec = control_plane_namespace(namespace, name), obj["spec"]
        if source := await self.client.get(SECRET, namespace, spec["pullSecret"]["name"]):
            await self._put(SECRET, SECRET.new(target, "pull-secret", data=source.get("data") or {}))

        trusted = await self._bundle(namespace, dig(spec, "additionalTrustBundle", "name"))
        if trusted:
            await self._put(CONFIG_MAP, objects.bundle(target, "user-ca-bundle", trusted))
        elif not dig(spec, "additionalTrustBundle", "name"):
            await self.client.delete(CONFIG_MAP, target, "user-ca-bundle")

        proxy = await self._bundle(namespace, dig(spec, "configuration", "proxy", "trustedCA", "name"))
        if trusted is not None and proxy is not None:
            both = "\n".join(filter(None, (trusted, proxy)))
            manifest = yaml.safe_dump(objects.bundle("openshift-config", "user-ca-bundle", both))
            data = {"user-ca-bundle-config.yaml": manifest}
            await self._put(CONFIG_MAP, objects.config_map(target, "machine-config-server", data))

    async def _bundle(self, namespace: str, name: str | None) -> str | None:
        """Its text; empty if none is named, and None if the one named cannot be read."""
        if not name:
            return ""
        text: str | None = dig(await self.client.get(CONFIG_MAP, namespace, name), "data", "ca-bundle.crt")
        return text

    async def _put(self, kind: Kind, wanted: Obj) -> None:
        current = await self.client.get(kind, *key_of(wanted))
        if current is None:
            await self.client.create(kind, wanted)
        elif not wanted["data"].items() <= (current.get("data") or {}).items():
            await self.client.patch(kind, *key_of(wanted), {"data": wanted["data"]})
