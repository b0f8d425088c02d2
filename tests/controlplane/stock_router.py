"""A router as stock HyperShift would have left it."""

from hcp_controller.kube.kinds import DEPLOYMENT
from hcp_controller.sandbox.objects import config_map

_BACKENDS = {
    "ignition": ("ignition-server-proxy", 443),
    "konnectivity": ("konnectivity-server", 8091),
    "oauth": ("oauth-openshift", 6443),
}


def stock_file(guest, objects, without=()):
    """All ACLs before all rules, the older spelling of the SNI fetch, and no mark of ours."""
    addresses = {o["metadata"]["name"]: o["spec"].get("clusterIP") for o in objects if o["kind"] == "Service"}
    named = {name: target for name, target in _BACKENDS.items() if name not in without}
    lines = [
        "frontend main",
        *(f"  acl is_{name} req_ssl_sni -i {guest.host(name)}" for name in named),
        *(f"  use_backend {name} if is_{name}" for name in named),
        "  default_backend kube_api",
    ]
    for name, (service, port) in (named | {"kube_api": ("kube-apiserver", 6443)}).items():
        lines += [f"backend {name}", f"  server {name} {addresses[service]}:{port}"]
    return "\n".join(lines)


def router_config(guest, text):
    return config_map(guest.control_plane_namespace, "router", {"haproxy.cfg": text})


def router_deployment(guest, config_hash="1", history=2):
    labels = {"app": "private-router"}
    template = {
        "metadata": {"labels": labels, "annotations": {"config-hash": config_hash}},
        "spec": {"containers": [{"name": "router", "image": "haproxy"}]},
    }
    spec = {"replicas": 0, "revisionHistoryLimit": history, "selector": {"matchLabels": labels}}
    return DEPLOYMENT.new(guest.control_plane_namespace, "router", spec=spec | {"template": template})
