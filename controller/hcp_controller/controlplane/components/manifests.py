"""A component's manifests, made out for one control plane."""

import re
from typing import Any

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.api.names import OURS, OWNED
from hcp_controller.controlplane.components.definition import Component
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.release.model import Release
from hcp_controller.release.overrides import Overrides

_RELEASE_COMPONENT = re.compile(r"[a-z0-9-]+")  # anything with a host, tag or digest is a pull spec


def placed(plane: HostedControlPlane, kind: Kind, manifest: Obj) -> Obj:
    """In the control plane's namespace, and free of whatever `kubectl get` adds."""
    given = manifest["metadata"]
    annotations = {
        key: value
        for key, value in dig(given, "annotations", default={}).items()
        if not key.startswith((OURS, "kubectl.", "deployment."))
    }
    metadata = {"labels": dig(given, "labels", default={}) | {OWNED: "true"}, "annotations": annotations}
    fields = {field: manifest[field] for field in ("spec", "data", "binaryData") if manifest.get(field)}
    exact = {field: value if field == "spec" else Exactly(value) for field, value in fields.items()}
    return kind.new(plane.metadata.namespace, given["name"], metadata, **exact)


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
    annotations = dig(template, "metadata", "annotations", default={}) | plane.restart_annotations
    metadata = {"labels": Exactly(template["metadata"]["labels"]), "annotations": annotations}
    spec = wanted["spec"] | {"template": {"metadata": metadata, "spec": _exactly(pod)}}
    replicas = 0 if plane.is_debugging(component.name) else dig(spec, "replicas", default=1)
    return wanted | {"spec": spec | {"replicas": replicas}}


def _exactly(value: Any) -> Any:
    """A field that has left the manifest must leave the pod. The server puts its own defaults back."""
    if isinstance(value, dict):
        return Exactly({field: _exactly(item) for field, item in value.items()})
    return [_exactly(item) for item in value] if isinstance(value, list) else value
