"""A stand-in for stock's NodePool controller. Tests call `step` themselves, to choose when it acts.

Like stock, it hashes the text of `spec.config` and the names, never the contents, of the bundles and the
pull secret, and writes a token's guards only once.
"""

import base64
import gzip
from datetime import UTC, datetime, timedelta

import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.api.names import POOL, control_plane_namespace, fnv, fnv_of_decimals
from hcp_controller.kube.kinds import CONFIG_MAP, LEASE, SECRET
from hcp_controller.kube.objects import annotations_of, dig, format_time, key_of, secret_value
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.standins.base import StandIn
from tests.nodepool.fleet import BUNDLE_GUARD, CURRENT_HASH, EXPIRY


def live_lease(namespace):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": 600, "renewTime": now}
    return LEASE.new(namespace, "hypershift-operator-leader-elect", spec=spec)


class StockOperator(StandIn):
    kind = NODE_POOL

    def __init__(self, client):
        super().__init__(client)
        self.hashes = {}  # for each pool's name, every hash that it was given, in order

    async def visit(self, pool):
        namespace, name = key_of(pool)
        cluster = await self.client.get(HOSTED_CLUSTER, namespace, pool["spec"]["clusterName"])
        plane, text = control_plane_namespace(*key_of(cluster)), await self._config_text(pool)
        if text is None:
            return
        named = [
            dig(cluster["spec"], *path, "name", default="")
            for path in (["pullSecret"], ["additionalTrustBundle"], ["configuration", "proxy", "trustedCA"])
        ]
        hash_ = fnv("|".join([text, pool["spec"]["release"]["image"], *named]))
        history = self.hashes.setdefault(name, [])
        if history[-1:] != [hash_]:
            await self._make_secrets(pool, plane, hash_, text, *named[:2])
            if pool["spec"]["platform"]["type"] != "None":
                await self.client.apply(_deployment(pool, plane, hash_))
            if history:
                await self._retire(plane, name, history[-1])
            history.append(hash_)
        deployment = await self.client.get(MACHINE_DEPLOYMENT, plane, name)
        if _is_done(deployment) and annotations_of(pool).get(CURRENT_HASH) != hash_:
            patch = {"metadata": {"annotations": {CURRENT_HASH: hash_}}}
            await self.client.patch(NODE_POOL, namespace, name, patch)

    async def _config_text(self, pool):
        """None while a ConfigMap is missing, which stops stock."""
        texts = [objects.machine_config("", "core")["data"]["config"]]
        for entry in pool["spec"].get("config", ()):
            found = await self.client.get(CONFIG_MAP, key_of(pool).namespace, entry["name"])
            if found is None:
                return None
            document = yaml.safe_load(found["data"]["config"])
            document["metadata"]["creationTimestamp"] = None  # Go spells out empty fields
            document["spec"] |= {"extensions": None, "fips": False, "kernelType": "", "osImageURL": ""}
            texts.append(yaml.safe_dump(document))
        return "\n---\n".join(sorted(texts))

    async def _make_secrets(self, pool, plane, hash_, text, pull_secret, bundle):
        namespace, name = key_of(pool)
        secret = await self.client.get(SECRET, namespace, pull_secret)
        trusted = await self.client.get(CONFIG_MAP, namespace, bundle) if bundle else None
        token = {
            "token": f"token-of-{hash_}",
            "release": pool["spec"]["release"]["image"],
            "config": base64.b64encode(gzip.compress(text.encode())).decode(),
            "pull-secret-hash": fnv_of_decimals(secret_value(secret, ".dockerconfigjson")),
            BUNDLE_GUARD: fnv(dig(trusted, "data", "ca-bundle.crt", default="")),
        }
        for prefix, data in (("token", token), ("user-data", {"value": "{}"})):
            made = objects.secret(plane, f"{prefix}-{name}-{hash_}", data)
            if await self.client.get(SECRET, *key_of(made)):
                await self.client.patch(SECRET, *key_of(made), {"metadata": {"annotations": {EXPIRY: None}}})
            else:
                await self.client.create(SECRET, objects.annotated(made, {POOL: f"{namespace}/{name}"}))

    async def _retire(self, plane, name, hash_):
        expiry = {EXPIRY: format_time(datetime.now(UTC) + timedelta(hours=2))}
        await self.client.patch(SECRET, plane, f"token-{name}-{hash_}", {"metadata": {"annotations": expiry}})
        await self.client.delete(SECRET, plane, f"user-data-{name}-{hash_}")


def _deployment(pool, plane, hash_):
    name = key_of(pool).name
    machine = {
        "clusterName": "guest",
        "bootstrap": {"dataSecretName": f"user-data-{name}-{hash_}"},
        "infrastructureRef": {"kind": "AgentMachineTemplate", "name": name},
    }
    spec = {"clusterName": "guest", "replicas": 2, "selector": {}, "template": {"spec": machine}}
    return objects.annotated(MACHINE_DEPLOYMENT.new(plane, name, spec=spec), {POOL: str(key_of(pool))})


def _is_done(deployment):
    return deployment is None or (
        dig(deployment, "status", "observedGeneration") == deployment["metadata"]["generation"]
        and dig(deployment, "status", "updatedReplicas") == deployment["spec"]["replicas"]
    )
