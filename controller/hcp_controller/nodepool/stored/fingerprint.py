"""The kinds of input that end up on a pool's nodes, and the one way to fingerprint them.

Clusters store both the names and the fingerprints. Changing what goes into one would roll every pool
at the next upgrade of the controller: add a new input instead, whose first sight is a baseline.
"""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Input(StrEnum):
    VERSION = "version"
    ADDITIONAL_TRUST_BUNDLE = "additionalTrustBundle"
    PROXY_TRUSTED_CA = "proxyTrustedCA"
    MACHINE_CONFIG = "machineConfig"
    PULL_SECRET = "pullSecret"
    PROXY = "proxy"
    IMAGE_CONFIG = "imageConfig"
    TLS_PROFILE = "tlsSecurityProfile"
    OS_STREAM = "osStream"
    API_PROXY = "apiServerProxy"
    API_PROXY_IMAGE = "apiServerProxyImage"
    MACHINE_TEMPLATE = "machineTemplate"


BUNDLES = (Input.ADDITIONAL_TRUST_BUNDLE, Input.PROXY_TRUSTED_CA)


@dataclass(frozen=True, slots=True)
class Unusable:
    """Why an input cannot be used now. It starts no rollout, and its last good value stands."""

    message: str
    reason: str = "ValidationFailed"


_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def fingerprint(meaning: Any) -> str:
    return hashlib.sha256(_encode(meaning).encode()).hexdigest()[:16]


def without_empties(value: Any) -> Any:
    """For API fields, where Go writes out an unset field as null, "", [] or {} as it pleases."""
    if isinstance(value, dict):
        pruned = ((key, without_empties(item)) for key, item in value.items())
        return {key: item for key, item in pruned if item not in (None, "", [], {})}
    return [without_empties(item) for item in value] if isinstance(value, list) else value
