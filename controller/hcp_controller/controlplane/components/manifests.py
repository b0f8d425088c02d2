"""A component's manifests, made out for one control plane."""

import re
from typing import Any

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.names import OURS, OWNED
from hcp_controller.controlplane.components.definition import Component
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.kinds import CONFIG_MAP, SERVICE, Kind
from hcp_controller.kube.objects import Obj, annotations_of, dig
from hcp_controller.release.model import Release
from hcp_controller.release.overrides import Overrides

_RELEASE_COMPONENT = re.compile(r"[a-z0-9-]+")  # anything with a host, tag or digest is a pull spec
_POD_ANNOTATIONS = OURS + "pod-annotations"  # the keys that came from the manifest
# What a Service goes back to when a field leaves its manifest.
_SERVICE_DEFAULTS: Obj = {
    "type": "ClusterIP",
    "sessionAffinity": "None",
    "publishNotReadyAddresses": None,
    "externalName": None,
    "externalIPs": None,
    "loadBalancerSourceRanges": None,
    "trafficDistribution": None,
}


def placed(plane: HostedControlPlane, kind: Kind, manifest: Obj) -> Obj:
    """In the control plane's namespace, and free of whatever `kubectl get` adds."""
    given = manifest["metadata"]
    annotations = {
        key: value
        for key, value in dig(given, "annotations", default={}).items()
        if not key.startswith((OURS, "kubectl.", "deployment."))
    }
    metadata = {"labels": dig(given, "labels", default={}) | {OWNED: "true"}, "annotations": annotations}
    return kind.new(plane.metadata.namespace, given["name"], metadata, **_content(kind, manifest))


def _content(kind: Kind, manifest: Obj) -> Obj:
    if kind == CONFIG_MAP:
        return {field: Exactly(manifest.get(field) or {}) for field in ("data", "binaryData")}
    return {"spec": _service_spec(manifest["spec"]) if kind == SERVICE else _exactly(manifest["spec"])}


def _service_spec(given: Obj) -> Obj:
    """As the server stores it. It cannot be exact, since the server allocates addresses and ports."""
    spec = _SERVICE_DEFAULTS | _without_blanks(given)
    if spec.get("clusterIP") != "None":  # an exported address could serve only one control plane
        spec.pop("clusterIP", None)
    spec.pop("clusterIPs", None)
    ports = [
        {"name": None, "appProtocol": None, "protocol": "TCP", "targetPort": port.get("port")}
        | _without_blanks(port)
        for port in given.get("ports") or []
    ]
    return spec | {"ports": ports, "selector": Exactly(given.get("selector") or {})}


def _without_blanks(fields: Obj) -> Obj:
    """The server reads "", 0 and false as "not set", in all but one field of a Service."""
    return {
        field: value
        for field, value in fields.items()
        if value or (field == "allocateLoadBalancerNodePorts" and value is False)
    }


def workload(plane: HostedControlPlane, component: Component, release: Release, overrides: Overrides) -> Obj:
    """Raises ReleaseError if the release lacks an image."""

    def resolved(container: Obj) -> Obj:
        named = _RELEASE_COMPONENT.fullmatch(container["image"])
        return (
            container | {"image": overrides.apply(release.image(container["image"]))} if named else container
        )

    wanted = placed(plane, component.kind, component.workload)
    template = wanted["spec"]["template"]
    pod = template["spec"] | {
        field: list(map(resolved, template["spec"][field]))
        for field in ("containers", "initContainers")
        if template["spec"].get(field)
    }
    annotations = dict(dig(template, "metadata", "annotations", default={}))
    wanted["metadata"]["annotations"][_POD_ANNOTATIONS] = ",".join(sorted(annotations)) or None
    metadata = {
        "labels": template["metadata"]["labels"],
        "annotations": annotations | plane.restart_annotations,
    }
    replicas = 0 if plane.is_debugging(component.name) else dig(wanted, "spec", "replicas", default=1)
    wanted["spec"].update(replicas=replicas, template={"metadata": metadata, "spec": _exactly(pod)})
    return wanted


def retract_pod_annotations(wanted: Obj, current: Obj | None) -> None:
    """Only those of an earlier manifest. Undoing `kubectl rollout restart`'s would roll the pods again."""
    for key in filter(None, annotations_of(current).get(_POD_ANNOTATIONS, "").split(",")):
        wanted["spec"]["template"]["metadata"]["annotations"].setdefault(key, None)


def _exactly(value: Any) -> Any:
    """A field that has left the manifest must leave the object. The server puts its own defaults back."""
    if isinstance(value, dict):
        return Exactly({field: _exactly(item) for field, item in value.items()})
    return [_exactly(item) for item in value] if isinstance(value, list) else value
