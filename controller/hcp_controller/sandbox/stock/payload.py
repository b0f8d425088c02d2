"""A payload, reduced to what matters here: the text of the bundles, and the certificates in it."""

import base64
import binascii
import gzip
import hashlib
import re
from contextlib import suppress
from functools import lru_cache

import yaml

from hcp_controller.kube.objects import Obj, dig
from hcp_controller.sandbox.standins.copier import MERGED_KEY

_BLOCK = re.compile(r"^-----BEGIN CERTIFICATE-----\s*\n([^-]*)^-----END CERTIFICATE-----\s*$", re.MULTILINE)


@lru_cache(maxsize=256)
def fingerprints(pem: str) -> frozenset[str]:
    """The SHA-256 of each certificate, in hex. Like a node, it skips whatever it cannot read."""
    found = set()
    for body in _BLOCK.findall(pem):
        with suppress(binascii.Error):
            der = base64.b64decode("".join(body.split()), validate=True)
            found.add(hashlib.sha256(der).hexdigest())
    return frozenset(found)


def merged_bundles(server_config: Obj | None) -> str:
    """The text of both bundles in ConfigMap `machine-config-server`."""
    return _bundle_in(dig(server_config, "data", MERGED_KEY, default=""))


@lru_cache(maxsize=64)
def _bundle_in(manifest: str) -> str:
    text: str = dig(yaml.safe_load(manifest), "data", "ca-bundle.crt", default="")
    return text


def pack(text: str) -> str:
    """The encoding of a token's `config` and `payload`."""
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


def unpack(packed: str) -> str:
    return gzip.decompress(base64.b64decode(packed)).decode()
