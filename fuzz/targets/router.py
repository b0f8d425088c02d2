"""The router's configuration, as found in a cluster."""

from fuzz.targets import of_text
from hcp_controller.controlplane.router.audit import unrendered_routes
from hcp_controller.controlplane.router.config import CONFIG_KEY, render, routes_in
from hcp_controller.controlplane.router.table import BACKENDS, Entry, Table

_TABLE = Table(
    (
        Entry("kube-apiserver", "kube_api", "api.example.com", "192.0.2.1", 6443),
        Entry("oauth", "oauth", "oauth.example.com", "2001:db8::1", 6443),
    ),
    {},
    "vault.example.com",
)


@of_text(render(_TABLE))
def haproxy(text):
    assert routes_in(text) <= BACKENDS.keys()
    faults = unrendered_routes(_TABLE, {"data": {CONFIG_KEY: text}})
    assert not any("example.com" in fault for fault in faults.values())
