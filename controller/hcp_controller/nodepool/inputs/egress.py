"""The cluster-wide proxy, as it applies to nodes."""

import ipaddress
from contextlib import suppress

from hcp_controller.api.cluster import HostedClusterSpec
from hcp_controller.kube.objects import Obj

_ALWAYS_DIRECT = ("127.0.0.1", "localhost", ".svc", ".cluster.local", ".local")
_CLOUD_METADATA = "169.254.169.254"


def exemptions(no_proxy: str) -> set[str]:
    return {entry for entry in map(str.strip, no_proxy.split(",")) if entry}


def node_proxy(spec: HostedClusterSpec) -> Obj | None:
    """Ignition's `proxy` section, or None if the cluster has no proxy."""
    proxy, networking = spec.proxy, spec.networking
    urls = {"httpProxy": proxy.http_proxy, "httpsProxy": proxy.https_proxy}
    if not any(urls.values()):
        return None
    networks = (*networking.machine_network, *networking.cluster_network, *networking.service_network)
    direct = {*exemptions(proxy.no_proxy), *_ALWAYS_DIRECT, *(network.cidr for network in networks)}
    if spec.platform.type in ("AWS", "Azure"):
        direct.add(_CLOUD_METADATA)
    if spec.platform.type == "AWS":
        region = spec.platform.aws.region
        direct.add(".ec2.internal" if region == "us-east-1" else f".{region}.compute.internal")
    return {field: url for field, url in urls.items() if url} | {"noProxy": sorted(direct)}


def covers(entry: str, host: str, port: int) -> bool:
    """Whether one `noProxy` entry exempts an address: by `*`, by network, or by domain suffix."""
    with suppress(ValueError):
        network = ipaddress.ip_network(entry, strict=False)
        with suppress(ValueError):
            return ipaddress.ip_address(host) in network
        return False
    domain, host = entry.lower().removesuffix(f":{port}").removeprefix("*"), host.lower()
    return entry == "*" or host == domain or host.endswith(domain if domain.startswith(".") else f".{domain}")
