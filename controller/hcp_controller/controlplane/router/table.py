"""Turns Routes and Services into a routing table, leaving out what cannot be served.

Everything that reaches `haproxy.cfg` is vetted here: names come from a fixed list, hosts are DNS names
and addresses are parsed. No object can therefore add a directive.
"""

import ipaddress
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL, HostedControlPlane, Route, Service

API_BACKEND = "kube_api"
VAULT_BACKEND = "keyvault"

# Route name: its backend, and the Service's port unless the Route gives that. Other Routes are ignored.
BACKENDS: Mapping[str, tuple[str, int | None]] = {
    "ignition-server": ("ignition", 443),
    "konnectivity-server": ("konnectivity", 8091),
    "kube-apiserver": (API_BACKEND, 6443),
    "kube-apiserver-internal": (API_BACKEND, 6443),
    "kube-apiserver-private": (API_BACKEND, 6443),
    "metrics-forwarder": ("metrics_forwarder", None),
    "metrics-proxy": ("metrics_proxy", 443),
    "oauth": ("oauth", 6443),
    "oauth-internal": ("oauth_internal", 6443),
    "oauth-private": ("oauth_private", 6443),
}

_VAULT_DOMAINS = {
    "AzureUSGovernmentCloud": "usgovcloudapi.net",
    "AzureChinaCloud": "azure.cn",
    "AzureGermanCloud": "microsoftazure.de",
    "AzureBleuCloud": "sovcloud-api.fr",
}
_DNS_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9][A-Za-z0-9-]*)*")
_LONGEST_DNS_NAME = 253


@dataclass(frozen=True, slots=True)
class Entry:
    route: str
    backend: str
    host: str  # in lower case
    address: str
    port: int


@dataclass(frozen=True, slots=True)
class Table:
    entries: tuple[Entry, ...]  # in the order of their Routes' names
    left_out: Mapping[str, str]  # name to reason; reasons go into conditions and quote no host
    vault: str = ""  # the host of a private key vault

    @property
    def routes(self) -> frozenset[str]:
        return frozenset(entry.route for entry in self.entries)


class _Unrenderable(Exception):
    pass


def build_table(
    routes: Mapping[str, Route], services: Mapping[str, Service], expected: Collection[str], vault: str = ""
) -> Table:
    entries: dict[str, Entry] = {}  # by host
    left_out: dict[str, str] = {}
    if vault and not is_dns_name(vault):
        left_out[VAULT_BACKEND], vault = "keyVaultName is not a DNS name", ""

    def claim_order(name: str) -> tuple[bool, bool, str]:
        """A leftover Route never takes a host from an expected one, nor any Route from the API server."""
        return name not in expected, BACKENDS[name][0] != API_BACKEND, name

    for name in sorted(routes.keys() & BACKENDS.keys(), key=claim_order):
        if CONTROL_PLANE_LABEL not in routes[name].metadata.labels:
            if name in expected:
                left_out[name] = f"lacks the label {CONTROL_PLANE_LABEL}"
            continue
        try:
            entry = _entry(routes[name], services)
        except _Unrenderable as reason:
            left_out[name] = str(reason)
            continue
        if entry.host == vault.lower():
            left_out[name] = "repeats the host of the key vault"
        elif (holder := entries.setdefault(entry.host, entry)) is not entry:
            left_out[name] = f"repeats the host of {holder.route}"
    ordered = sorted(entries.values(), key=lambda entry: entry.route)
    return Table(tuple(ordered), dict(sorted(left_out.items())), vault.lower())


def vault_host(plane: HostedControlPlane) -> str:
    kms, azure = plane.spec.secret_encryption.kms.azure, plane.spec.platform.azure
    service = "managedhsm" if kms.key_vault_type == "ManagedHSM" else "vault"
    domain = _VAULT_DOMAINS.get(azure.cloud if azure else "", "azure.net")
    return f"{kms.active_key.key_vault_name}.{service}.{domain}"


def _entry(route: Route, services: Mapping[str, Service]) -> Entry:
    backend, fixed_port = BACKENDS[route.metadata.name]
    if not route.host:
        raise _Unrenderable("has no host")
    if not is_dns_name(route.host):
        raise _Unrenderable("its host is not a DNS name")
    port = fixed_port or route.spec.port.target_port
    if not isinstance(port, int):
        raise _Unrenderable("has no numeric targetPort")
    name = "kube-apiserver" if backend == API_BACKEND else route.spec.to.name
    return Entry(route.metadata.name, backend, route.host.lower(), _address(services, name, port), port)


def _address(services: Mapping[str, Service], name: str, port: int) -> str:
    if name not in services:
        raise _Unrenderable(f"Service {name} not found" if name else "names no Service")
    spec = services[name].spec
    try:
        # Python allows any text as the zone of an IPv6 address.
        address = ipaddress.ip_address(spec.cluster_ip.partition("%")[0])
    except ValueError:
        raise _Unrenderable(f"Service {name} has no cluster IP") from None
    if all(offered.port != port for offered in spec.ports):
        raise _Unrenderable(f"Service {name} has no port {port}")
    return str(address)


def is_dns_name(host: str) -> bool:
    return len(host) <= _LONGEST_DNS_NAME and bool(_DNS_NAME.fullmatch(host))
