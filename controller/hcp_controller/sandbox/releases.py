"""Made-up release metadata, in the layout that `--release-dir` reads. None of its images exists."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

OLD_VERSION = "4.21.0"
NEW_VERSION = "4.21.1"
_COMPONENTS = ("cli", "etcd", "haproxy-router", "hyperkube", "hypershift", "machine-config-operator", "pod")
_AWS_REGIONS = ("eu-west-1", "us-east-1")


def release_image(version: str = OLD_VERSION) -> str:
    return f"registry.example.com/ocp/release:{version}-multi"


def component_image(version: str, component: str) -> str:
    return f"registry.example.com/ocp/components@sha256:{_digest(version, component)}"


def aws_image(version: str, region: str, architecture: str = "x86_64") -> str:
    return f"ami-{_digest(version, region, architecture)[:17]}"


def write_releases(folder: Path, versions: Sequence[str] = (OLD_VERSION, NEW_VERSION)) -> Path:
    for version in versions:
        manifests = folder / version / "release-manifests"
        manifests.mkdir(parents=True)
        (manifests / "image-references").write_text(json.dumps(_image_references(version), indent=2))
        (manifests / "0000_50_installer_coreos-bootimages.yaml").write_text(
            yaml.safe_dump(_boot_images(version))
        )
    (folder / "index.json").write_text(json.dumps({release_image(v): v for v in versions}, indent=2))
    return folder


def _image_references(version: str) -> dict[str, Any]:
    tags = [
        {"name": name, "from": {"kind": "DockerImage", "name": component_image(version, name)}}
        for name in _COMPONENTS
    ]
    return {
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": version},
        "spec": {"tags": tags},
    }


def _boot_images(version: str) -> dict[str, Any]:
    stream = {
        "stream": f"rhcos-{version.rpartition('.')[0]}",
        "architectures": {name: _architecture(version, name) for name in ("aarch64", "x86_64")},
    }
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "coreos-bootimages", "namespace": "openshift-machine-config-operator"},
        "data": {"releaseVersion": version, "stream": json.dumps(stream)},
    }


def _architecture(version: str, name: str) -> dict[str, Any]:
    regions = {region: {"image": aws_image(version, region, name)} for region in _AWS_REGIONS}
    offers = {
        f"hyperVGen{n}": {
            "publisher": "example",
            "offer": "rhcos",
            "sku": f"{name}-gen{n}",
            "version": version,
        }
        for n in (1, 2)
    }
    return {
        "images": {"aws": {"regions": regions}},
        "rhel-coreos-extensions": {"marketplace": {"azure": {"no-purchase-plan": offers}}},
    }


def _digest(*parts: str) -> str:
    return hashlib.sha256("/".join(parts).encode()).hexdigest()
