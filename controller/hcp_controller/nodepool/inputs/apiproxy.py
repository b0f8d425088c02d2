"""The static pod through which a node, and every pod on it, reaches the API server on a local address.

Its settings are fingerprinted, not the files made from them. The files may therefore be reworded in a
later release without rolling a node.
"""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from hcp_controller.api.cluster import HostedCluster, HostedClusterSpec
from hcp_controller.api.names import host_port
from hcp_controller.api.topology import Topology
from hcp_controller.kube.documents import DocumentError, load_embedded
from hcp_controller.kube.objects import Obj, dig, secret_text
from hcp_controller.nodepool.inputs.egress import covers, exemptions
from hcp_controller.nodepool.inputs.machineconfig import (
    API_PROXY_NAME,
    KEY,
    Config,
    normalise,
    proxy_config_in,
)
from hcp_controller.nodepool.inputs.manifests import to_yaml
from hcp_controller.nodepool.inputs.packing import inflate, split
from hcp_controller.nodepool.stored.fingerprint import Unusable

_POD_PATH = "/etc/kubernetes/manifests/kube-apiserver-proxy.yaml"
_CONFIG_FOLDER = "/etc/kubernetes/apiserver-proxy-config"
_ADD_ADDRESS = "/usr/local/bin/setup-apiserver-ip.sh"
_REMOVE_ADDRESS = "/usr/local/bin/teardown-apiserver-ip.sh"
# These values land in a root shell script and in HAProxy's config.
_HARMLESS = re.compile(r"[\w.:-]+", re.ASCII)
_MOST_VALUES = 2_000  # in a kubeconfig or a pod
_MOST_EXEMPTIONS = 2_000
_LONGEST_SEARCHED = 64 << 10
_ENCODED_FILE = re.compile(r"base64,([\w+/=]+)", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return host_port(self.host, self.port)


@dataclass(frozen=True, slots=True)
class ApiProxy:
    local: Address
    remote: Address
    via: Address | None = None  # a forward proxy, which HAProxy cannot speak to
    cluster_id: str = ""  # how shared ingress tells clusters apart
    lacks_login: bool = False  # the forward proxy's URL has one, and the pod takes only an address

    @property
    def meaning(self) -> list[str]:
        return [str(self.local), str(self.remote), str(self.via or ""), self.cluster_id]


def read_kubeconfig(secret: Obj) -> Address | None:
    """The server of the current context."""

    def entry(section: str, name: str) -> Obj:
        return next(item for item in config[section] if item["name"] == name)  # type: ignore[no-any-return]

    try:
        config = load_embedded(secret_text(secret, "kubeconfig"), _MOST_VALUES)[0].value
        cluster = entry("contexts", config["current-context"])["context"]["cluster"]
        return _address_of(entry("clusters", cluster)["cluster"]["server"])
    except (DocumentError, LookupError, TypeError, AttributeError, StopIteration):
        return None


def _address_of(url: str) -> Address | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return None
    return Address(parts.hostname, port) if parts.hostname else None


def plan_api_proxy(
    cluster: HostedCluster, topology: Topology, server: Address | None, shared_ingress: str
) -> ApiProxy | Unusable:
    spec = cluster.spec
    ipv6 = bool(spec.networking.service_network) and ":" in spec.networking.service_network[0].cidr
    settings = spec.networking.api_server
    local = Address(settings.advertise_address or ("fd00::1" if ipv6 else "172.20.0.1"), settings.port)
    if topology.private:
        strategy = spec.strategy("APIServer")
        port = 6443 if strategy and strategy.type == "LoadBalancer" else 443
        proxy = ApiProxy(local, Address(f"api.{cluster.metadata.name}.hypershift.local", port))
    elif server is None:
        return Unusable(
            "waiting for a readable kubeconfig in the Secret that the HostedCluster's status names"
        )
    elif spec.proxy.https_proxy and spec.proxy.no_proxy.count(",") >= _MOST_EXEMPTIONS:
        return Unusable(f"the HostedCluster's noProxy has over {_MOST_EXEMPTIONS:,} entries")
    elif spec.proxy.https_proxy and not _exempt(spec, local, server):
        via = _address_of(spec.proxy.https_proxy)
        if via is None:
            return Unusable("the HostedCluster's httpsProxy is not a URL")
        proxy = ApiProxy(local, server, via, lacks_login="@" in urlsplit(spec.proxy.https_proxy).netloc)
    elif not topology.shared_ingress:
        proxy = ApiProxy(local, server)
    elif shared_ingress:
        proxy = ApiProxy(local, Address(shared_ingress, 6443), cluster_id=spec.cluster_id)
    else:
        return Unusable("waiting for an IP address on the Service hypershift-sharedingress/router")
    if not all(
        _HARMLESS.fullmatch(value) for value in (local.host, proxy.remote.host, proxy.cluster_id or "-")
    ):
        return Unusable("the API server's address or the cluster's ID holds characters that no address has")
    return proxy


def _exempt(spec: HostedClusterSpec, *ends: Address) -> bool:
    firsts = (*spec.networking.service_network[:1], *spec.networking.cluster_network[:1])
    return any(
        "kubernetes" in entry
        or any(entry == network.cidr for network in firsts)
        or any(covers(entry, *end) for end in ends)
        for entry in exemptions(spec.proxy.no_proxy)
    )


@lru_cache(maxsize=256)
def render_api_proxy(proxy: ApiProxy, image: str) -> Config:
    host = proxy.local.host
    address = f"{host}/{128 if ':' in host else 32} dev lo"
    # The kernel refuses an IPv6 source address that is still being checked for duplicates.
    added, route = (
        (f"{address} nodad", address)
        if ":" in host
        else (f"{address} scope host", f"{address} scope link src {host}")
    )
    files = [
        _file(_ADD_ADDRESS, 0o755, f"#!/bin/sh\nip addr replace {added}\nip route replace {route}\n"),
        _file(_REMOVE_ADDRESS, 0o755, f"#!/bin/sh\nip route del {route}\nip addr del {address}\n"),
        *([] if proxy.via else [_file(f"{_CONFIG_FOLDER}/haproxy.cfg", 0o644, _haproxy_config(proxy))]),
        _file(_POD_PATH, 0o644, to_yaml(_pod(proxy, image))),
    ]
    unit = (
        "[Unit]\nDescription=Local address of the API server\n"
        "Wants=network-online.target\nAfter=network-online.target\n\n"
        f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={_ADD_ADDRESS}\nExecStop={_REMOVE_ADDRESS}\n\n"
        "[Install]\nWantedBy=multi-user.target\n"
    )
    ignition = {
        "ignition": {"version": "3.2.0"},
        "storage": {"files": files},
        "systemd": {"units": [{"name": "apiserver-ip.service", "enabled": True, "contents": unit}]},
    }
    return normalise(
        {"kind": "MachineConfig", "metadata": {"name": API_PROXY_NAME}, "spec": {"config": ignition}}
    )


def _file(path: str, mode: int, text: str) -> Obj:
    source = "data:text/plain;charset=utf-8;base64," + base64.b64encode(text.encode()).decode()
    return {"path": path, "mode": mode, "overwrite": True, "contents": {"source": source}}


def _haproxy_config(proxy: ApiProxy) -> str:
    identify = (
        f' send-proxy-v2 set-proxy-v2-tlv-fmt(0x20) %[str("{proxy.cluster_id}")]' if proxy.cluster_id else ""
    )
    return f"""\
global
  log stdout local0
  maxconn 7000

defaults
  mode tcp
  log global
  retries 3
  timeout connect 10s
  timeout queue 5s
  timeout client 10m
  timeout client-fin 5s
  timeout server 10m
  timeout server-fin 5s

frontend node
  bind {proxy.local}
  option tcplog
  default_backend api

backend api
  server controlplane {proxy.remote}{identify}
"""


def _pod(proxy: ApiProxy, image: str) -> Obj:
    container: Obj = {
        "image": image,
        "resources": {"requests": {"cpu": "13m", "memory": "16Mi"}},
        "securityContext": {"runAsUser": 1001},
    }
    spec: Obj = {"hostNetwork": True, "priorityClassName": "system-node-critical", "containers": [container]}
    if proxy.via:
        addresses = {"listen": proxy.local, "proxy": proxy.via, "apiserver": proxy.remote}
        flags = [f"--{name}-addr={address}" for name, address in addresses.items()]
        container["name"] = "kubernetes-default-proxy"
        container["command"] = ["control-plane-operator", "kubernetes-default-proxy", *flags]
    else:
        host, port = proxy.local
        probe = {"scheme": "HTTPS", "host": host, "port": port, "path": "/version"}
        container |= {
            "name": "haproxy",
            "command": ["haproxy", "-f", "/usr/local/etc/haproxy"],
            "ports": [{"name": "apiserver", "protocol": "TCP", "containerPort": port, "hostPort": port}],
            "livenessProbe": {"httpGet": probe, "initialDelaySeconds": 120, "periodSeconds": 120},
            "volumeMounts": [{"name": "config", "mountPath": "/usr/local/etc/haproxy"}],
        }
        spec["volumes"] = [{"name": "config", "hostPath": {"path": _CONFIG_FOLDER}}]
    name = "kube-apiserver-proxy"
    metadata = {"namespace": "kube-system", "name": name, "labels": {"k8s-app": name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def running_pod(config: Config) -> tuple[str, bool]:
    """From a token's proxy config, ours or stock's: the image, and whether it is the forward-proxy pod."""
    try:
        files = dig(load_embedded(config.text)[0].value, "spec", "config", "storage", "files")
        source = next(file["contents"]["source"] for file in files if file["path"] == _POD_PATH)
        pod = load_embedded(base64.b64decode(source.partition("base64,")[2]).decode(), _MOST_VALUES)[0].value
        container = pod["spec"]["containers"][0]
        return str(container["image"]), container["name"] != "haproxy"
    except (DocumentError, LookupError, TypeError, ValueError, AttributeError, StopIteration):
        return "", False


def running_proxy(token: Obj | None) -> tuple[str, bool]:
    proxy = proxy_config_in(token)
    return running_pod(proxy) if proxy else ("", False)


def names_image(token: Obj | None, image: str) -> bool:
    """Whether the files that a token puts on a node have a pod with this image. False proves nothing."""
    return _names_image(dig(token, "data", KEY, default=""), image)


@lru_cache(maxsize=16)  # a cluster's pools have the same configs
def _names_image(stored: str, image: str) -> bool:
    configs = (each for each in split(inflate(stored, _LONGEST_SEARCHED)) if API_PROXY_NAME in each)
    line = re.compile(rf"""image"?: *["']?{re.escape(image)}["'\s]""".encode())
    for encoded in (found for config in configs for found in _ENCODED_FILE.findall(config)):
        with suppress(ValueError):
            if line.search(base64.b64decode(encoded)):
                return True
    return False
