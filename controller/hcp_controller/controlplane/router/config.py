"""Writes a routing table as `haproxy.cfg`, and reads back which Routes a file holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hcp_controller.api.names import host_port
from hcp_controller.controlplane.router.table import API_BACKEND, BACKENDS, VAULT_BACKEND, Table

CONFIG_KEY = "haproxy.cfg"
HTTPS_PORT = 8443
HEALTH_PORT = 9444
HEALTH_PATH = "/haproxy_ready"

_ROUTE_MARK = "  # route "
_MARKED_ROUTE = re.compile(rf"^{_ROUTE_MARK}(\S+)$", re.MULTILINE)
_BACKEND = re.compile(r"^[ \t]*backend[ \t]+(\w+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Network:
    """What the file assumes about the place where it runs. The defaults describe the router's pod."""

    https: str = f":::{HTTPS_PORT} v4v6"
    health: str = f":::{HEALTH_PORT} v4v6"
    resolver: str = "168.63.129.16:53"  # Azure's DNS, which alone knows a vault's private address


IN_POD = Network()

# A low limit on open files passes `haproxy -c`, and would stop the start but for `no strict-limits`.
_PREAMBLE = """\
global
  maxconn 20000
  no strict-limits
  log stdout format raw local0

defaults
  mode tcp
  log global
  option dontlognull
  retries 3
  timeout connect 10s
  timeout http-request 30s
  timeout queue 1m
  timeout client 24h
  timeout server 24h
  timeout tunnel 24h

frontend health
  bind {network.health}
  mode http
  no log
  monitor-uri {health_path}

frontend main
  bind {network.https}
  option tcplog
  tcp-request inspect-delay 5s
  tcp-request content accept if {{ req.ssl_hello_type 1 }}"""


def render(table: Table, network: Network = IN_POD) -> str:
    preamble = _PREAMBLE.format(network=network, health_path=HEALTH_PATH)
    return "\n".join((preamble, *_rules(table), *_backends(table), *_vault(table, network), ""))


def backends_in(config: str) -> frozenset[str]:
    return frozenset(_BACKEND.findall(config))


def routes_in(config: str) -> frozenset[str]:
    """Stock's files name only backends, so there `kube-apiserver` stands for all the API's Routes."""
    if marked := _MARKED_ROUTE.findall(config):
        return frozenset(BACKENDS.keys() & marked)
    first_routes = {backend: route for route, (backend, _) in reversed(list(BACKENDS.items()))}
    return frozenset(first_routes[backend] for backend in backends_in(config) & first_routes.keys())


def _rules(table: Table) -> Iterator[str]:
    hosts = {entry.backend: entry.host for entry in table.entries}
    has_default = hosts.pop(API_BACKEND, None) is not None
    if table.vault:
        hosts[VAULT_BACKEND] = table.vault
    for backend, host in hosts.items():
        yield f"  acl is_{backend} req.ssl_sni -i {host}"
        yield f"  use_backend {backend} if is_{backend}"
    if has_default:
        yield f"  default_backend {API_BACKEND}"


def _backends(table: Table) -> Iterator[str]:
    for backend, entry in {entry.backend: entry for entry in table.entries}.items():
        yield f"\nbackend {backend}"
        yield from (_ROUTE_MARK + other.route for other in table.entries if other.backend == backend)
        yield f"  server {backend} {host_port(entry.address, entry.port)}"


def _vault(table: Table, network: Network) -> Iterator[str]:
    if table.vault:
        yield f"\nresolvers azure\n  nameserver azure {network.resolver}"
        yield f"\nbackend {VAULT_BACKEND}"
        # Without `init-addr none`, a name that does not resolve yet would fail the whole file.
        yield f"  server {VAULT_BACKEND} {table.vault}:443 resolvers azure resolve-prefer ipv4 init-addr none"
