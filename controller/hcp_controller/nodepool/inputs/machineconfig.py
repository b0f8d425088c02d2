"""Machine configs, read for their meaning: reformatting one must not replace anybody's machines."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any

from hcp_controller.kube.diff import without_nulls
from hcp_controller.kube.documents import Document, DocumentError, load_embedded
from hcp_controller.kube.objects import Obj, dig, key_of
from hcp_controller.nodepool.inputs import shapes
from hcp_controller.nodepool.inputs.decoding import Shape, mismatch
from hcp_controller.nodepool.inputs.manifests import to_yaml
from hcp_controller.nodepool.inputs.packing import deflate, inflate, split
from hcp_controller.nodepool.inputs.sizes import MOST_CONFIG, Size, written_size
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
# What a document must be like for us to handle it. In a token, that is all that matters.
_ENVELOPE: Shape = {"metadata": {"labels": {}}, "spec": {}}
_LONGEST_SHARED = 16 << 10
# A token also has the API proxy, and stock adds empty fields.
_MOST_IN_TOKEN = Size(2 * MOST_CONFIG.characters, 2 * MOST_CONFIG.values)
_MOST_IN_PROXY = Size(64 << 10, 1_000)
_MOST_PROXY_CANDIDATES = 8


@dataclass(frozen=True, slots=True)
class Config:
    """One document, as the ignition server is to get it."""

    kind: str
    name: str
    fingerprint: str
    text: str
    uses_runc: bool = False


@dataclass(frozen=True, slots=True)
class Part:
    """What one ConfigMap gives to a pool."""

    configs: tuple[Config, ...]
    size: Size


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
    uses_runc = dig(spec, "containerRuntimeConfig", "defaultRuntime") == "runc"
    return Config(kind, metadata.get("name", ""), fingerprint(meaning), to_yaml(meaning), uses_runc)


def read_config_map(config_map: Obj) -> tuple[Config, ...] | Unusable:
    part = read_part(config_map)
    return part if isinstance(part, Unusable) else part.configs


def read_user_config_map(config_map: Obj) -> tuple[Config, ...] | Unusable:
    part = read_user_part(config_map)
    return part if isinstance(part, Unusable) else part.configs


def read_part(config_map: Obj) -> Part | Unusable:
    place = f"ConfigMap {key_of(config_map)}"
    text = dig(config_map, "data", KEY)
    if text is None:
        keys = ", ".join(sorted(dig(config_map, "data", default={}))[:10]) or "none"
        return Unusable(f"{place} has no key {KEY} under data (its keys: {keys})")
    try:
        part = (_shared_parse if len(text) < _LONGEST_SHARED else _parse)(text)
    except DocumentError as error:
        return Unusable(f"{place}, {error}")
    if any(config.name == API_PROXY_NAME for config in part.configs):
        return Unusable(f"{place}: the name {API_PROXY_NAME} belongs to the API-server proxy; choose another")
    return part


def read_user_part(config_map: Obj) -> Part | Unusable:
    """A failed export leaves a blank value, which would roll the whole config off every node."""
    text = dig(config_map, "data", KEY)
    if text is not None and not text.strip():
        return Unusable(
            f"ConfigMap {key_of(config_map)}, key {KEY} is blank; "
            "if that is meant, put a comment in it or take it out of spec.config"
        )
    return read_part(config_map)


def _parse(text: str) -> Part:
    part = _part(load_embedded(text), MOST_CONFIG, checked=True)
    packed = len(deflate({config.text for config in part.configs}))
    return replace(part, size=replace(part.size, packed=packed))


_shared_parse = lru_cache(maxsize=16)(_parse)  # most core configs are the same in every cluster


def _part(documents: list[Document], limit: Size, *, checked: bool) -> Part:
    size = Size()
    for document in documents:
        size += written_size([document.value])
        if excess := size.excess(limit):
            raise DocumentError(document.number, document.line, f"written out, the configs take {excess}")
        if problem := _problem(document.value, checked=checked):
            raise DocumentError(document.number, document.line, problem)
    return Part(tuple(normalise(document.value) for document in documents), size)


def _problem(value: Any, *, checked: bool) -> str | None:
    if not isinstance(value, dict):
        return "not a Kubernetes object"
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        named = f"kind {kind}" if isinstance(kind, str) and kind.isalnum() else "its kind"
        return f"{named[:70]} is not supported; use one of {', '.join(_KINDS)}"
    if value.get("apiVersion") not in _KINDS[kind]:
        return f"a {kind} needs apiVersion {_KINDS[kind][0]}"
    return mismatch(value, shapes.CONFIGS[kind] if checked else _ENVELOPE)


def set_fingerprint(configs: Iterable[Config]) -> str:
    """Neither the order of documents nor the ConfigMap that holds one counts."""
    return fingerprint(sorted({config.fingerprint for config in configs}))


@lru_cache(maxsize=2)  # a pass asks twice
def pack(configs: frozenset[Config]) -> str | Unusable:
    """The value of a token's `config` key."""
    packed = deflate({config.text for config in configs})
    excess = Size(packed=len(packed)).excess(MOST_CONFIG)
    return Unusable(f"the machine configs take {excess}") if excess else packed


def fitting(configs: tuple[Config, ...]) -> tuple[Config, ...] | Unusable:
    """The configs, if a token can hold them."""
    packed = pack(frozenset(configs))
    return packed if isinstance(packed, Unusable) else configs


def holds_much(token: Obj) -> bool:
    """Whether parsing its configs would take long."""
    return bool(_stored(token)) and not inflate(_stored(token), _LONGEST_SHARED)


def config_text(token: Obj | None) -> str:
    """The configs in a token, ours or stock's. Empty if they cannot be read."""
    return inflate(_stored(token))


def unpack(token: Obj | None) -> tuple[Config, ...] | None:
    """The same, parsed. None if they cannot be read."""
    return _read_back(config_text(token), _MOST_IN_TOKEN)


def fingerprint_in(token: Obj | None) -> str | None:
    """Of its configs but the API proxy. Gather asks first, off the event loop, and decide finds it cached."""
    return _fingerprint_in(_stored(token))


def proxy_config_in(token: Obj | None) -> Config | None:
    return _proxy_config_in(_stored(token))


def kept_configs(token: Obj | None) -> tuple[Config, ...] | None:
    """The last good configs. All but the API proxy's stay unparsed, so that no limit or check loses them."""
    documents = split(config_text(token))
    index, proxy = _find_proxy(documents)
    kept = (proxy if proxy and at == index else Config("", "", "", text) for at, text in enumerate(documents))
    return tuple(kept) or None


def _stored(token: Obj | None) -> str:
    return str(dig(token, "data", KEY, default=""))


@lru_cache(maxsize=16)
def _fingerprint_in(stored: str) -> str | None:
    configs = _read_back(inflate(stored), _MOST_IN_TOKEN)
    return set_fingerprint(each for each in configs if each.name != API_PROXY_NAME) if configs else None


@lru_cache(maxsize=16)  # beside stock, every pass asks
def _proxy_config_in(stored: str) -> Config | None:
    return _find_proxy(split(inflate(stored)))[1]


def _find_proxy(documents: list[str]) -> tuple[int, Config | None]:
    candidates = (
        (index, text)
        for index, text in enumerate(documents)
        if len(text) < _MOST_IN_PROXY.characters and API_PROXY_NAME in text
    )
    for index, text in islice(candidates, _MOST_PROXY_CANDIDATES):
        match _read_back(text, _MOST_IN_PROXY):
            case (config,) if config.name == API_PROXY_NAME:
                return index, config
    return -1, None


def _read_back(text: str, limit: Size) -> tuple[Config, ...] | None:
    try:
        return _part(load_embedded(text, limit.values), limit, checked=False).configs or None
    except DocumentError:
        return None
