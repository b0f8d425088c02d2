"""Reads `--components-dir`: plain manifests, checked once, at start-up."""

import graphlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hcp_controller.api.names import OURS
from hcp_controller.kube.documents import DocumentError, load_objects
from hcp_controller.kube.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    POD_DISRUPTION_BUDGET,
    SERVICE,
    STATEFUL_SET,
    Kind,
)
from hcp_controller.kube.objects import Obj, dig

DEPENDS_ON = OURS + "depends-on"
PLATFORMS = OURS + "platforms"

_WORKLOADS = (DEPLOYMENT, STATEFUL_SET)
_KINDS = {
    (kind.api_version, kind.name): kind for kind in (*_WORKLOADS, CONFIG_MAP, SERVICE, POD_DISRUPTION_BUDGET)
}
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_PLATFORM_TYPES = ("AWS", "Agent", "Azure", "GCP", "IBMCloud", "KubeVirt", "None", "OpenStack", "PowerVS")
# The fields to which `pods.fitted` adds. The API server checks the rest.
_NODE_TERMS = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
_LISTS_OF_MAPPINGS = ("tolerations", "volumes", _NODE_TERMS)
_POD_SHAPES: Mapping[str, type] = {
    **dict.fromkeys(("securityContext", "affinity", "affinity.nodeAffinity"), dict),
    **dict.fromkeys(_LISTS_OF_MAPPINGS, list),
}
_CONTAINER_SHAPES: Mapping[str, type] = {
    **dict.fromkeys(("securityContext", "securityContext.capabilities"), dict),
    **dict.fromkeys(("resources", "resources.requests", "resources.limits"), dict),
    "securityContext.capabilities.add": list,
}


@dataclass(frozen=True, slots=True, eq=False)
class Component:
    name: str
    kind: Kind
    workload: Obj
    resources: tuple[tuple[Kind, Obj], ...] = ()  # the other objects of its file
    depends_on: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()  # none means all

    def runs_on(self, platform: str) -> bool:
        return not self.platforms or platform in self.platforms


def load_components(folder: Path) -> tuple[Component, ...]:
    """Each after those that it depends on. Raises ValueError, naming the file and the fault."""
    if not folder.is_dir():
        raise ValueError("no such folder")
    components: dict[str, Component] = {}
    defined = {(kind, "router"): "the built-in router" for kind in _KINDS.values()}
    for path in sorted(folder.rglob("*")):
        file = path.relative_to(folder)
        # A mounted ConfigMap holds each file a second time, in a hidden folder.
        if path.suffix.lower() not in (".yaml", ".yml", ".json") or any(
            part.startswith(".") for part in file.parts
        ):
            continue
        try:
            for component in _read(path):
                others = ((kind, obj["metadata"]["name"]) for kind, obj in component.resources)
                for kind, name in (*((kind, component.name) for kind in _WORKLOADS), *others):
                    if (kind, name) in defined:
                        raise ValueError(f"the name {name} is already taken by {defined[kind, name]}")
                    defined[kind, name] = str(file)
                components[component.name] = component
        except (DocumentError, ValueError, OSError) as error:
            raise ValueError(f"{file}: {error}") from error
    try:
        order = graphlib.TopologicalSorter(
            {name: each.depends_on for name, each in components.items()}
        ).static_order()
        return tuple(components[name] for name in order if name in components)
    except graphlib.CycleError as error:
        raise ValueError(f"dependency cycle: {' -> '.join(reversed(error.args[1]))}") from error


def _read(path: Path) -> Iterator[Component]:
    data = path.read_bytes()
    text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8")
    objects = [(_kind_of(obj), obj) for obj in load_objects(text)]
    if not objects:
        raise ValueError("the file is empty; delete it, or give it a Deployment or StatefulSet")
    workloads = [(kind, obj) for kind, obj in objects if kind in _WORKLOADS]
    resources = tuple((kind, obj) for kind, obj in objects if kind not in _WORKLOADS)
    if resources and len(workloads) != 1:
        raise ValueError(
            "a file with other objects must hold exactly one Deployment or StatefulSet, to own them"
        )
    for kind, workload in workloads:
        name = workload["metadata"]["name"]
        _check_workload(name, workload)
        annotations = dig(workload, "metadata", "annotations", default={})
        if unknown := [
            key for key in annotations if key.startswith(OURS) and key not in (DEPENDS_ON, PLATFORMS)
        ]:
            raise ValueError(
                f"{name}: unknown annotation {unknown[0]}; there are {DEPENDS_ON} and {PLATFORMS}"
            )
        depends_on, platforms = (_words(annotations.get(key, "")) for key in (DEPENDS_ON, PLATFORMS))
        if not all(map(_NAME.fullmatch, depends_on)):
            raise ValueError(f"{name}: {DEPENDS_ON} must list names of components, separated by commas")
        if not set(platforms) <= set(_PLATFORM_TYPES):
            raise ValueError(f"{name}: {PLATFORMS} must list some of {', '.join(_PLATFORM_TYPES)}")
        yield Component(name, kind, workload, resources, depends_on, platforms)


def _words(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(text.replace(",", " ").split())))


def _kind_of(obj: Obj) -> Kind:
    kind = _KINDS.get((str(obj.get("apiVersion")), str(obj.get("kind"))))
    if kind is None:
        known = ", ".join(f"{api_version} {name}" for api_version, name in _KINDS)
        raise ValueError(f"{obj.get('apiVersion')} {obj.get('kind')} is not one of {known}")
    name = dig(obj, "metadata", "name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"a {kind.name} has no valid metadata.name")
    _check_strings(name, obj, "metadata")
    if kind != CONFIG_MAP and not isinstance(obj.get("spec"), dict):
        raise ValueError(f"{name}: a {kind.name} needs a spec")
    for path in (("data",), ("binaryData",), *([("spec", "selector")] if kind == SERVICE else [])):
        _check_map(name, obj, *path)
    ports = dig(obj, "spec", "ports", default=[])
    if not isinstance(ports, list) or not all(isinstance(dig(port, "port"), int) for port in ports):
        raise ValueError(f"{name}: each item of spec.ports needs a port number")
    return kind


def _check_strings(name: str, obj: Obj, *metadata: str) -> None:
    for field in ("labels", "annotations"):
        _check_map(name, obj, *metadata, field)


def _check_map(name: str, obj: Obj, *path: str) -> None:
    values = dig(obj, *path, default={})
    if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
        raise ValueError(f"{name}: each value in {'.'.join(path)} must be a string; quote it")


def _check_shapes(name: str, holder: Obj, shapes: Mapping[str, type]) -> None:
    for path, shape in shapes.items():
        value = dig(holder, *path.split("."), default=shape())
        if not isinstance(value, shape):
            raise ValueError(f"{name}: {path} must be a {'list' if shape is list else 'mapping'}")


def _check_workload(name: str, workload: Obj) -> None:
    _check_strings(name, workload, "spec", "template", "metadata")
    pod = dig(workload, "spec", "template", "spec")
    containers, first = dig(pod, "containers"), dig(pod, "initContainers", default=[])
    if not containers or not isinstance(containers, list) or not isinstance(first, list):
        raise ValueError(f"{name}: spec.template.spec.containers must list at least one container")
    if not all(isinstance(dig(container, "image"), str) for container in (*containers, *first)):
        raise ValueError(f"{name}: each container needs an image")
    _check_shapes(name, pod, _POD_SHAPES)
    for path in _LISTS_OF_MAPPINGS:
        if not all(isinstance(item, dict) for item in dig(pod, *path.split("."), default=())):
            raise ValueError(f"{name}: each item of {path} must be a mapping")
    for container in (*containers, *first):
        _check_shapes(name, container, _CONTAINER_SHAPES)
    if not dig(workload, "spec", "selector") or not isinstance(
        dig(workload, "spec", "template", "metadata", "labels"), dict
    ):
        raise ValueError(f"{name}: spec.selector and spec.template.metadata.labels are required")
