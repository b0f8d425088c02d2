"""Checks a router that somebody has made, we or stock: does its file serve the Routes, and did it restart?"""

import ipaddress
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from hcp_controller.controlplane.router.config import CONFIG_KEY
from hcp_controller.controlplane.router.table import API_BACKEND, VAULT_BACKEND, Entry, Table
from hcp_controller.kube.objects import Obj, annotations_of, dig

_REVISION = "deployment.kubernetes.io/revision"
_SNI = ("req.ssl_sni", "req_ssl_sni")  # stock uses the older spelling


@dataclass(frozen=True, slots=True)
class _File:
    """As much of HAProxy's language as routers use."""

    backend_of: Mapping[str, str]  # by host, in lower case
    default: str
    servers: Mapping[str, set[tuple[str, str]]]  # address and port, by backend

    @classmethod
    def parse(cls, config: str) -> Self:
        hosts: dict[str, list[str]] = defaultdict(list)
        servers: dict[str, set[tuple[str, str]]] = {}
        backend_of: dict[str, str] = {}
        section = default = ""
        for line in config.splitlines():
            match line.partition("#")[0].split():
                case ["acl", acl, fetch, *patterns] if fetch in _SNI:
                    hosts[acl] += [pattern.lower() for pattern in patterns]
                case ["use_backend", backend, "if", acl]:
                    backend_of = dict.fromkeys(hosts[acl], backend) | backend_of  # the first rule wins
                case ["default_backend", backend]:
                    default = backend
                case ["backend", section]:
                    servers[section] = set()
                case ["server", _, target, *_] if section:
                    servers[section].add(_address_and_port(target))
        return cls(backend_of, default, servers)

    def fault(self, entry: Entry) -> str:
        """Follows a connection for the Route's host. The answer is logged, so it quotes no host."""
        backend = self.backend_of.get(entry.host, self.default)
        if self.servers.get(backend) == {(entry.address, str(entry.port))}:
            return ""
        if entry.backend not in self.servers:
            return f"absent from {CONFIG_KEY}"
        if backend != entry.backend:
            lacks = "does not send its host to the API" if entry.backend == API_BACKEND else "lacks its host"
            return f"{CONFIG_KEY} {lacks}"
        return f"{CONFIG_KEY} has another address than its Service"


def unrendered_routes(table: Table, config_map: Obj | None) -> dict[str, str]:
    """Each entry of the table that the stored file does not serve, and why."""
    file = _File.parse(str(dig(config_map, "data", CONFIG_KEY, default="")))
    entries = list(table.entries)
    if table.vault:
        entries.append(Entry(VAULT_BACKEND, VAULT_BACKEND, table.vault, table.vault, 443))
    return {entry.route: fault for entry in entries if (fault := file.fault(entry))}


def revision_of(obj: Obj | None) -> int:
    """Of a Deployment or ReplicaSet; 0 if unknown. Above 1 it proves a ReplicaSet that may be pruned."""
    text = annotations_of(obj).get(_REVISION, "")
    return int(text) if text.isdecimal() else 0


def _address_and_port(target: str) -> tuple[str, str]:
    host, _, port = target.rpartition(":")
    try:
        return str(ipaddress.ip_address(host.strip("[]"))), port
    except ValueError:
        return host.lower(), port
