"""The config text of a pool: its API proxy and every core, user and generated document."""

import base64
import re
from functools import lru_cache

import yaml

from hcp_controller.api.names import HYPERSHIFT, POOL, control_plane_namespace
from hcp_controller.kube.client import Client
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, labels_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.releases import component_image
from hcp_controller.sandbox.stock.hashes import release_version

_CORE = HYPERSHIFT + "core-ignition-config"
_GENERATED = HYPERSHIFT + "nto-generated-machine-config"
_MCO = "machineconfiguration.openshift.io"
_AS_WRITTEN = ("ImageContentSourcePolicy", "ImageDigestMirrorSet", "ClusterImagePolicy")
_EMPTY_FIELDS = {
    **dict.fromkeys(("baseOSExtensionsContainerImage", "kernelType", "osImageURL"), ""),
    **dict.fromkeys(("config", "extensions", "kernelArguments")),
    "fips": False,
}


class InvalidConfig(Exception):
    """Stock goes no further with the pool, not even to scale it."""


async def config_text(client: Client, pool: Obj, cluster: Obj) -> str:
    namespace, name = key_of(pool)
    in_plane = await client.list(CONFIG_MAP, control_plane_namespace(*key_of(cluster)))
    sources = [each for each in in_plane if labels_of(each).get(_CORE) == "true"]
    if len(sources) != (3 if cluster["spec"].get("imageContentSources") else 2):
        raise InvalidConfig("the core configs are not all there")
    sources += [
        each for each in in_plane if {_GENERATED: "true", POOL: name}.items() <= labels_of(each).items()
    ]
    for entry in dig(pool, "spec", "config", default=[]):
        listed = await client.get(CONFIG_MAP, namespace, entry["name"])
        if listed is None:
            raise InvalidConfig(f"ConfigMap {entry['name']} does not exist")
        sources.append(listed)
    texts = [text for each in sources for text in _documents(dig(each, "data", "config", default=""))]
    return "\n---\n".join(sorted([_api_proxy(*_proxy_container(pool, cluster)), *texts]))


@lru_cache(maxsize=256)
def _documents(text: str) -> tuple[str, ...]:
    written = re.split(r"^---[ \t]*\n", text, flags=re.MULTILINE)
    try:
        parsed = [(each, yaml.safe_load(each)) for each in written]
    except yaml.YAMLError as error:
        raise InvalidConfig("a config is not YAML") from error
    return tuple(
        each if dig(document, "kind") in _AS_WRITTEN else _printed_again(document)
        for each, document in parsed
        if document is not None
    )


def _printed_again(document: Obj) -> str:
    """With stock's defaults and the empty fields that Go spells out, and without comments."""
    kind, spec = dig(document, "kind"), dig(document, "spec", default={})
    if kind == "MachineConfig":
        document = merged(document, {"metadata": {"labels": {f"{_MCO}/role": "worker"}}})
        spec = _EMPTY_FIELDS | spec
    elif kind in ("KubeletConfig", "ContainerRuntimeConfig"):
        document = {"status": {"conditions": None}} | document
        spec = spec | {"machineConfigPoolSelector": {"matchLabels": {f"{_MCO}/mco-built-in": ""}}}
    else:
        raise InvalidConfig(f"a config of kind {kind} is not supported")
    metadata = dig(document, "metadata", default={}) | {"creationTimestamp": None}
    return yaml.safe_dump(document | {"metadata": metadata, "spec": spec})


def _proxy_container(pool: Obj, cluster: Obj) -> tuple[str, str]:
    """The name and the image."""
    if dig(cluster, "spec", "configuration", "proxy", "httpsProxy"):
        return "kubernetes-default-proxy", component_image(release_version(cluster), "hypershift")
    named = annotations_of(pool).get(HYPERSHIFT + "haproxy-image")
    return "haproxy", named or component_image(release_version(pool), "haproxy-router")


@lru_cache(maxsize=32)
def _api_proxy(container: str, image: str) -> str:
    """Only the static pod, whose image is the part that a controller reads back."""
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "kube-apiserver-proxy", "namespace": "kube-system"},
        "spec": {"hostNetwork": True, "containers": [{"name": container, "image": image}]},
    }
    encoded = base64.b64encode(yaml.safe_dump(pod).encode()).decode()
    file = {
        "path": "/etc/kubernetes/manifests/kube-apiserver-proxy.yaml",
        "mode": 0o644,
        "overwrite": True,
        "contents": {"source": f"data:text/plain;charset=utf-8;base64,{encoded}"},
    }
    return _printed_again(
        {
            "apiVersion": f"{_MCO}/v1",
            "kind": "MachineConfig",
            "metadata": {"name": "20-apiserver-haproxy"},
            "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}},
        }
    )
