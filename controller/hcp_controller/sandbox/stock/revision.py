"""What stock reads for a pool, and the token and user data that it makes of that."""

import base64
import json
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.names import POOL, control_plane_namespace, fnv, fnv_of_decimals
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import Obj, dig, key_of, name_of, secret_data, secret_text, secret_value
from hcp_controller.sandbox.standins import gojson
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.configs import config_text
from hcp_controller.sandbox.stock.hashes import Hashes, hashes_of, node_proxy, os_stream, release_version
from hcp_controller.sandbox.stock.payload import pack


@dataclass(frozen=True)
class Revision:
    pool: Obj
    cluster: Obj
    config_text: str
    hashes: Hashes
    guards: dict[str, str]  # of the originals, and written only when the token is made
    ignition_ca: str

    @property
    def plane(self) -> str:
        return control_plane_namespace(*key_of(self.cluster))

    @property
    def token_name(self) -> str:
        return names.token(name_of(self.pool), self.hashes.full)

    @property
    def user_data_name(self) -> str:
        return names.user_data(name_of(self.pool), self.hashes.full)

    def new_token(self, value: str, now: datetime) -> Obj:
        data = self.guards | {
            "token": value,
            "release": self.pool["spec"]["release"]["image"],
            "release-version": release_version(self.pool),
            "config": pack(self.config_text),
            "os-stream": os_stream(self.pool),
            "cloud-config-hash": "",
        }
        return self._secret(self.token_name, data, {names.GENERATED_AT: now.isoformat()})

    def token_upkeep(self) -> Obj:
        """What every pass puts on the token. One that was set to expire comes back with its old value."""
        annotations = {
            names.IS_TOKEN: "true",
            names.UPGRADE_TYPE: self.pool["spec"]["management"]["upgradeType"],
            names.EXPIRES_AT: None,
        }
        data = {names.CONFIGURATION_GUARD: gojson.configuration_hash(self.cluster)}
        return {"metadata": {"annotations": annotations}, "data": secret_data(data)}

    def user_data(self, token_value: str) -> Obj:
        headers = {
            "Authorization": f"Bearer {_encoded(token_value)}",
            "NodePool": str(key_of(self.pool)),
            "TargetConfigVersionHash": self.hashes.full,
        }
        source = {
            "httpHeaders": [{"name": name, "value": value} for name, value in headers.items()],
            "source": f"https://{self.cluster['status']['ignitionEndpoint']}/ignition",
        }
        authority = {"source": f"data:text/plain;base64,{_encoded(self.ignition_ca)}"}
        ignition: Obj = {"config": {"merge": [source]}}
        if proxy := node_proxy(self.cluster):
            ignition["proxy"] = proxy
        ignition |= {"security": {"tls": {"certificateAuthorities": [authority]}}, "version": "3.2.0"}
        data = {"disableTemplating": _encoded("true"), "value": gojson.dumps({"ignition": ignition})}
        return self._secret(self.user_data_name, data, {})

    def _secret(self, name: str, data: dict[str, str], annotations: Obj) -> Obj:
        metadata = {"annotations": annotations | {POOL: str(key_of(self.pool))}}
        return SECRET.new(self.plane, name, metadata, type="Opaque", immutable=False, data=secret_data(data))


async def read_revision(client: Client, pool: Obj, cluster: Obj) -> Revision | None:
    """None while something that the cluster names is missing. Raises `InvalidConfig`."""
    namespace, spec = key_of(cluster).namespace, cluster["spec"]
    text = await config_text(client, pool, cluster)
    ca = await client.get(SECRET, control_plane_namespace(*key_of(cluster)), "ignition-server-ca-cert")
    pull_secret = await client.get(SECRET, namespace, spec["pullSecret"]["name"])
    bundle = ""
    if name := dig(spec, "additionalTrustBundle", "name"):
        bundle = dig(await client.get(CONFIG_MAP, namespace, name), "data", "ca-bundle.crt")
    if None in (ca, pull_secret, bundle, dig(cluster, "status", "ignitionEndpoint")):
        return None
    guards = {
        names.PULL_SECRET_GUARD: fnv_of_decimals(secret_value(pull_secret, ".dockerconfigjson")),
        names.BUNDLE_GUARD: fnv(bundle),
    }
    return Revision(pool, cluster, text, hashes_of(text, pool, cluster), guards, secret_text(ca, "tls.crt"))


def read_user_data(secret: Obj) -> tuple[str, str]:
    """The token value and the hash that a machine sends to the ignition server."""
    [source] = json.loads(secret_text(secret, "value"))["ignition"]["config"]["merge"]
    headers = {header["name"]: header["value"] for header in source["httpHeaders"]}
    value = base64.b64decode(headers["Authorization"].removeprefix("Bearer ")).decode()
    return value, headers["TargetConfigVersionHash"]


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
