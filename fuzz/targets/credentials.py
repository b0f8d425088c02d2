"""What a kubeconfig's exec plugin prints."""

from fuzz.targets import of_text
from hcp_controller.kube import plugin
from hcp_controller.kube.objects import parse_time

_VERSION = "client.authentication.k8s.io/v1"


@of_text(
    {"apiVersion": _VERSION, "status": {"token": "canary", "expirationTimestamp": "2030-01-01T00:00:00Z"}},
    {"apiVersion": _VERSION, "status": {"clientCertificateData": "a", "clientKeyData": "canary"}},
)
def exec_plugin(text):
    """A refusal quotes nothing, and what is accepted can be used."""
    try:
        status = plugin._status_in(text.encode(), {"apiVersion": _VERSION})
    except ValueError as error:
        assert "canary" not in str(error)
        return
    parse_time(status.get("expirationTimestamp"))
    for field in ("token", "clientCertificateData", "clientKeyData"):
        assert isinstance(status.get(field) or "", str)
