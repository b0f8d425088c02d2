"""A HostedCluster's `spec.configuration` as Go prints it, since stock hashes that text.

The sections `proxy` and `image` are exact. The others keep the order in which they were read.
"""

import json
from collections.abc import Sequence

from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import Obj, dig

_SECTIONS = (
    *("apiServer", "authentication", "featureGate", "image", "ingress"),
    *("network", "oauth", "operatorhub", "scheduler", "proxy"),
)
_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "&<>\u2028\u2029"}


def dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).translate(_ESCAPES)


def proxy_spec(given: Obj) -> Obj:
    spec = _those_set(given, ("httpProxy", "httpsProxy", "noProxy", "readinessEndpoints"))
    return spec | {"trustedCA": {"name": dig(given, "trustedCA", "name", default="")}}


def image_spec(given: Obj) -> Obj:
    lists = ("insecureRegistries", "blockedRegistries", "allowedRegistries")
    sources = _those_set(given.get("registrySources") or {}, (*lists, "containerRuntimeSearchRegistries"))
    return _those_set(given, ("allowedRegistriesForImport", "externalRegistryHostnames")) | {
        "additionalTrustedCA": {"name": dig(given, "additionalTrustedCA", "name", default="")},
        "registrySources": sources,
    }


def configuration_hash(cluster: Obj) -> str:
    given = dig(cluster, "spec", "configuration")
    if given is None:
        return fnv(dumps(None))
    sections = {name: given[name] for name in _SECTIONS if name in given}
    for name, spell_out in (("image", image_spec), ("proxy", proxy_spec)):
        if name in sections:
            sections[name] = spell_out(sections[name])
    return fnv(dumps(sections))


def _those_set(given: Obj, order: Sequence[str]) -> Obj:
    return {field: given[field] for field in order if given.get(field)}
