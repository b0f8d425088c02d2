"""The copies in the control-plane namespace, from which the ignition server builds what nodes get.

Others maintain them, a moment behind the originals. A rollout that started in that moment would hand
new nodes the old value, so it waits. And the server refuses a token whose hashes, its "guards", differ
from the copies' bytes, so even an edit that rolls nothing must reach the token.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.names import fnv, fnv_of_decimals
from hcp_controller.api.sources import CONFIG_MAPS, SECRETS
from hcp_controller.kube.documents import DocumentError, load_embedded
from hcp_controller.kube.objects import Obj, dig, parse_time, secret_value
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs.bundles import Bundles, NamedBundle, read_bundle, short_fingerprints
from hcp_controller.nodepool.inputs.egress import exemptions
from hcp_controller.nodepool.inputs.written import Written, last_written
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, without_empties
from hcp_controller.trust.bundle import KEY, BundleError, Reason, parse_bundle

BUNDLE_GUARD = "additional-trust-bundle-hash"
PULL_SECRET_GUARD = "pull-secret-hash"
CONFIGURATION_GUARD = "hc-configuration-hash"
CLOUD_CONFIG_GUARD = "cloud-config-hash"

_NOTHING = (Reason.EMPTY, Reason.KEY_NOT_FOUND)
_GUARD_OF: dict[str, str] = {
    Input.ADDITIONAL_TRUST_BUNDLE: BUNDLE_GUARD,
    Input.PULL_SECRET: PULL_SECRET_GUARD,
    Input.PROXY: CONFIGURATION_GUARD,
    Input.PROXY_TRUSTED_CA: CONFIGURATION_GUARD,
    Input.IMAGE_CONFIG: CONFIGURATION_GUARD,
    Input.TLS_PROFILE: CONFIGURATION_GUARD,
}


def guards_moved_by(changed: Collection[str]) -> set[str]:
    return {_GUARD_OF[input_] for input_ in changed if input_ in _GUARD_OF}


@dataclass(frozen=True, slots=True)
class PullSecret:
    content: bytes
    guard: str  # empty if the content is not a Docker config


def read_pull_secret(secret: Obj) -> PullSecret:
    content = secret_value(secret, ".dockerconfigjson")
    try:
        valid = isinstance(json.loads(content), dict)
    except (ValueError, RecursionError):
        valid = False
    return PullSecret(content, fnv_of_decimals(content) if valid else "")


@dataclass(frozen=True, slots=True)
class ServerConfig:
    """ConfigMap `machine-config-server`. A part that it lacks is None."""

    configuration_hash: str | None
    certificates: frozenset[str] | BundleError | None  # both bundles, merged
    proxy: Obj | None
    image: Obj | None
    written: Written | None = None
    is_unedited: bool = False  # since it was created
    is_misreadable: bool = False  # nodes may not get `certificates` from its text


def _read_server_config(config_map: Obj) -> ServerConfig:
    data = dig(config_map, "data", default={})

    def part(key: str, field: str) -> Obj | None:
        try:
            value = dig(load_embedded(data[key])[0].value, field, default={})
        except (DocumentError, LookupError):
            return None
        return value if isinstance(value, dict) else None

    certificates: frozenset[str] | BundleError | None = None
    is_misreadable = False
    if text := data.get("user-ca-bundle-config.yaml"):
        merged = part("user-ca-bundle-config.yaml", "data")
        pem = text if merged is None or text.startswith("-----") else str(merged.get(KEY) or "")
        try:
            bundle = parse_bundle(pem)
            certificates, is_misreadable = (
                frozenset(short_fingerprints(bundle).split()),
                bundle.is_misreadable,
            )
        except BundleError as error:
            certificates = frozenset() if error.reason in _NOTHING else error
    proxy, image = part("cluster-proxy-01-config.yaml", "spec"), part("image-config.yaml", "spec")
    written, created = last_written(config_map), parse_time(config_map["metadata"].get("creationTimestamp"))
    is_unedited = written is not None and written.at == created
    return ServerConfig(
        data.get("configuration-hash"), certificates, proxy, image, written, is_unedited, is_misreadable
    )


def _cloud_config_guard(config_map: Obj) -> str:
    return fnv(
        "".join(f"{key}\0{value}\0" for key, value in sorted(dig(config_map, "data", default={}).items()))
    )


@dataclass(frozen=True, slots=True)
class Copies:
    """Each is None where the control plane has no such copy."""

    bundle: NamedBundle | None = None
    pull_secret: PullSecret | None = None
    server: ServerConfig | None = None
    cloud_config_guard: str | None = None
    are_foreseen: bool = False  # in a preview, which takes every copy to have caught up

    def guards(self, bundles: Bundles, pull_secret: PullSecret | None) -> dict[str, str]:
        """The guards that we can vouch for. One for an invalid copy is left out, so the old one stands.

        Where there is no copy yet, the original says what it is going to be.
        """
        bundle = self.bundle or bundles.get(Input.ADDITIONAL_TRUST_BUNDLE)
        secret = self.pull_secret or pull_secret
        guards = {
            BUNDLE_GUARD: bundle.guard if bundle else fnv(b""),
            PULL_SECRET_GUARD: secret and secret.guard,
            CONFIGURATION_GUARD: self.server and self.server.configuration_hash,
            CLOUD_CONFIG_GUARD: self.cloud_config_guard,
        }
        return {key: value for key, value in guards.items() if isinstance(value, str) and value}

    def behind_on_bundles(
        self, changed: Collection[str], old: Mapping[str, str] | None, new: Mapping[str, str]
    ) -> str | None:
        """The copy that lacks a changed bundle. `old` and `new` give each bundle's certificates."""
        additional = new.get(Input.ADDITIONAL_TRUST_BUNDLE, "")
        if (
            Input.ADDITIONAL_TRUST_BUNDLE in changed
            and self.bundle
            and self.bundle.certificates != additional
        ):
            return "ConfigMap user-ca-bundle"
        if self.server and any(input_ in changed for input_ in BUNDLES):
            merged = self.server.certificates
            if merged is None and old is not None and not old:
                merged = frozenset()  # HyperShift leaves the key out for as long as there is no bundle
            if merged is not None and merged != frozenset(" ".join(new.values()).split()):
                return "ConfigMap machine-config-server"
        return None

    def misreadable(self, bundles: Bundles) -> str | None:
        """The copy from which new nodes may not get the certificates that it holds."""
        if Input.ADDITIONAL_TRUST_BUNDLE in bundles and self.bundle and self.bundle.is_misreadable:
            return "ConfigMap user-ca-bundle"
        return "ConfigMap machine-config-server" if self.server and self.server.is_misreadable else None

    def behind_on_settings(
        self, changed: Collection[str], cluster: HostedCluster, pull_secret: PullSecret | None
    ) -> str | None:
        if Input.PULL_SECRET in changed and self.pull_secret and self.pull_secret != pull_secret:
            return "Secret pull-secret"
        configuration = cluster.spec.configuration
        proxy, image = (self.server.proxy, self.server.image) if self.server else (None, None)
        if (
            Input.PROXY in changed
            and proxy is not None
            and _egress(proxy) != _egress(dig(configuration, "proxy"))
        ):
            return "ConfigMap machine-config-server"
        if Input.IMAGE_CONFIG in changed and image is not None:
            wanted = dig(configuration, "image", "registrySources", default={})
            if without_empties(image.get("registrySources") or {}) != without_empties(wanted):
                return "ConfigMap machine-config-server"
        return None


def _egress(proxy: Obj | None) -> tuple[str, str, set[str]]:
    http, https, direct = (
        str(dig(proxy, field, default="")) for field in ("httpProxy", "httpsProxy", "noProxy")
    )
    return http, https, exemptions(direct)


async def gather_copies(view: View, cluster: HostedCluster) -> Copies:
    namespace = cluster.control_plane_namespace
    bundle = await view.load(CONFIG_MAPS, namespace, "user-ca-bundle")
    secret = await view.load(SECRETS, namespace, "pull-secret")
    server = await view.load(CONFIG_MAPS, namespace, "machine-config-server")
    azure = cluster.spec.platform.type == "Azure"
    cloud = await view.load(CONFIG_MAPS, namespace, "azure-cloud-config") if azure else None
    return Copies(
        await view.parse(CONFIG_MAPS, bundle, read_bundle) if bundle else None,
        await view.parse(SECRETS, secret, read_pull_secret) if secret else None,
        await view.parse(CONFIG_MAPS, server, _read_server_config) if server else None,
        await view.parse(CONFIG_MAPS, cloud, _cloud_config_guard) if cloud else None,
    )


def predicted_configuration_guard(cluster: HostedCluster) -> str:
    """For a token made before `machine-config-server` exists. Empty, and so unchecked, unless sure.

    The hash is over Go's JSON, whose field order and spelled-out defaults we know only for a proxy.
    """
    configuration = cluster.spec.configuration
    if configuration is None:
        return fnv("null")
    if list(configuration) != ["proxy"]:
        return ""
    proxy = cluster.spec.proxy.model_dump(by_alias=True)
    text = json.dumps(
        {"proxy": {k: v for k, v in proxy.items() if v}}, separators=(",", ":"), ensure_ascii=False
    )
    return fnv(
        text.translate({ord(character): f"\\u{ord(character):04x}" for character in "&<>\u2028\u2029"})
    )
