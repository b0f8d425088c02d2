"""Machine configs, read for their meaning: reformatting one must not replace anybody's machines."""

import base64
import gzip
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from hcp_controller.kube.diff import without_nulls
from hcp_controller.kube.documents import Document, DocumentError, load_documents, load_embedded
from hcp_controller.kube.objects import Obj, dig, key_of
from hcp_controller.nodepool.inputs.manifests import to_yaml
from hcp_controller.nodepool.stored.fingerprint import Unusable, fingerprint

KEY = "config"
API_PROXY_NAME = "20-apiserver-haproxy"

_MCO = "machineconfiguration.openshift.io"
_KINDS = {
    "MachineConfig": (f"{_MCO}/v1",),
    "KubeletConfig": (f"{_MCO}/v1",),
    "ContainerRuntimeConfig": (f"{_MCO}/v1",),
    "ImageContentSourcePolicy": ("operator.openshift.io/v1alpha1",),
    "ImageDigestMirrorSet": ("config.openshift.io/v1",),
    "ClusterImagePolicy": ("config.openshift.io/v1", "config.openshift.io/v1alpha1"),
}
# The fields whose type the machine-config operator is sure to trip over.
_TYPES: dict[tuple[str, ...], type] = {
    ("metadata",): dict,
    ("metadata", "name"): str,
    ("metadata", "labels"): dict,
    ("metadata", "annotations"): dict,
    ("spec",): dict,
    ("spec", "config"): dict,
    ("spec", "config", "ignition", "version"): str,
    ("spec", "config", "storage", "files"): list,
    ("spec", "config", "systemd", "units"): list,
    ("spec", "extensions"): list,
    ("spec", "fips"): bool,
    ("spec", "kernelArguments"): list,
    ("spec", "kernelType"): str,
    ("spec", "kubeletConfig"): dict,
    ("spec", "containerRuntimeConfig"): dict,
}
_TYPE_NAMES = {dict: "a mapping", list: "a list", str: "a string", bool: "true or false"}
_LONGEST_SHARED = 64 << 10
_LONGEST_TEXT = 32 << 20  # unpacked from a token
# A Secret holds 1 MiB, and the ignition server adds the payload to an in-place pool's token.
_LONGEST_PACKED = 900 << 10


@dataclass(frozen=True, slots=True)
class Config:
    """One document, as the ignition server is to get it."""

    kind: str
    name: str
    fingerprint: str
    text: str


def normalise(document: Obj) -> Config:
    """Apply HyperShift's defaults, and drop what has no meaning, such as the empty fields stock adds."""
    kind = document["kind"]
    given = without_nulls(document)
    metadata = {
        field: value
        for field in ("name", "labels", "annotations")
        if (value := dig(given, "metadata", field))
    }
    spec = given.get("spec", {})
    if kind == "MachineConfig":
        metadata["labels"] = metadata.get("labels", {}) | {f"{_MCO}/role": "worker"}
        spec = {field: value for field, value in spec.items() if value}
    elif kind in ("KubeletConfig", "ContainerRuntimeConfig"):
        spec = spec | {"machineConfigPoolSelector": {"matchLabels": {f"{_MCO}/mco-built-in": ""}}}
    meaning = {"apiVersion": _KINDS[kind][0], "kind": kind, "metadata": metadata, "spec": spec}
    return Config(kind, metadata.get("name", ""), fingerprint(meaning), to_yaml(meaning))


def read_config_map(config_map: Obj) -> tuple[Config, ...] | Unusable:
    place = f"ConfigMap {key_of(config_map)}"
    text = dig(config_map, "data", KEY)
    if text is None:
        keys = ", ".join(sorted(dig(config_map, "data", default={}))[:10]) or "none"
        return Unusable(f"{place} has no key {KEY} under data (its keys: {keys})")
    try:
        configs = (_shared_parse if len(text) < _LONGEST_SHARED else _parse)(text)
    except DocumentError as error:
        return Unusable(f"{place}, {error}")
    if any(config.name == API_PROXY_NAME for config in configs):
        return Unusable(f"{place}: the name {API_PROXY_NAME} belongs to the API-server proxy; choose another")
    return configs


def read_user_config_map(config_map: Obj) -> tuple[Config, ...] | Unusable:
    """A failed export leaves a blank value, which would roll the whole config off every node."""
    text = dig(config_map, "data", KEY)
    if text is not None and not text.strip():
        return Unusable(
            f"ConfigMap {key_of(config_map)}, key {KEY} is blank; "
            "if that is meant, put a comment in it or take it out of spec.config"
        )
    return read_config_map(config_map)


def _parse(text: str) -> tuple[Config, ...]:
    return _configs(load_embedded(text))


_shared_parse = lru_cache(maxsize=32)(_parse)  # most core configs are the same in every cluster


def _configs(documents: list[Document]) -> tuple[Config, ...]:
    for document in documents:
        if problem := _problem(document.value):
            raise DocumentError(document.number, document.line, problem)
    return tuple(normalise(document.value) for document in documents)


def _problem(value: Any) -> str | None:
    if not isinstance(value, dict):
        return "not a Kubernetes object"
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        named = f"kind {kind}" if isinstance(kind, str) and kind.isalnum() else "its kind"
        return f"{named[:70]} is not supported; use one of {', '.join(_KINDS)}"
    if value.get("apiVersion") not in _KINDS[kind]:
        return f"a {kind} needs apiVersion {_KINDS[kind][0]}"
    for path, expected in _TYPES.items():
        if not isinstance(dig(value, *path), expected | None):
            return f"{'.'.join(path)} must be {_TYPE_NAMES[expected]}"
    if dig(value, "spec", "config") and not dig(value, "spec", "config", "ignition", "version"):
        return "spec.config needs ignition.version, such as 3.2.0"
    return None


def set_fingerprint(configs: Iterable[Config]) -> str:
    """Neither the order of documents nor the ConfigMap that holds one counts."""
    return fingerprint(sorted({config.fingerprint for config in configs}))


@lru_cache(maxsize=32)  # the pools of one cluster mostly share their configs
def pack(configs: frozenset[Config]) -> str | Unusable:
    """The value of a token's `config` key."""
    text = "\n---\n".join(sorted(config.text for config in configs))
    packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
    if len(packed) > _LONGEST_PACKED:
        return Unusable(
            f"the machine configs take over {_LONGEST_PACKED >> 10} KiB compressed; a Secret holds no more"
        )
    return packed


def fitting(configs: tuple[Config, ...]) -> tuple[Config, ...] | Unusable:
    """The configs, if a token can hold them. Otherwise they would block every other input's rollout."""
    if sum(len(config.text.encode()) for config in configs) < _LONGEST_PACKED // 2:
        return configs  # the usual case, which needs no compressing on every pass
    packed = pack(frozenset(configs))
    return packed if isinstance(packed, Unusable) else configs


def unpack(token: Obj | None) -> tuple[Config, ...] | None:
    """The configs in a token, ours or stock's. None if they cannot be read."""
    return _unpack(dig(token, "data", KEY, default=""))


def config_text(token: Obj | None) -> str:
    """The same as text. Empty if it cannot be read."""
    return _inflate(dig(token, "data", KEY, default=""))


@lru_cache(maxsize=32)  # while a pool's config is unusable, every pass falls back on its token
def _unpack(stored: str) -> tuple[Config, ...] | None:
    try:
        return _configs(load_documents(_inflate(stored))) or None
    except DocumentError:
        return None


def _inflate(stored: str) -> str:
    try:
        data = base64.b64decode(stored)
        compressed = data if data.startswith(b"\x1f\x8b") else base64.b64decode(data)
        return zlib.decompressobj(wbits=31).decompress(compressed, _LONGEST_TEXT).decode()
    except (ValueError, zlib.error):
        return ""
