"""What we use of an OpenShift release, and how to read it from the release's two manifest files."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hcp_controller.kube.documents import DocumentError, load_documents
from hcp_controller.kube.objects import Obj, dig

IMAGE_REFERENCES = "release-manifests/image-references"
BOOT_IMAGES = "release-manifests/0000_50_installer_coreos-bootimages.yaml"

_VERSION = re.compile(r"(\d{1,6})\.(\d{1,6})\.\d+(?:[-+][\w.+-]*)?", re.ASCII)


class ReleaseError(Exception):
    """A release cannot be used. The message goes into conditions, so it must not vary between tries."""


@dataclass(frozen=True, slots=True, eq=False)
class Release:
    version: str
    images: Mapping[str, str]  # component to canonical pull spec; overrides are the reader's business
    streams: Mapping[str, Obj]  # CoreOS stream metadata by OS stream; "" is the release's default

    def image(self, component: str) -> str:
        if component not in self.images:
            raise ReleaseError(f"release {self.version} has no {component} image")
        return self.images[component]


def minor_of(version: str) -> int | None:
    """The minor version on one scale, on which 5.0 follows 4.22."""
    match = _VERSION.fullmatch(version)
    return int(match[2]) + 23 * (int(match[1]) - 4) if match else None


def order_of(version: str) -> tuple[int, ...]:
    """For comparing versions, whatever follows their three numbers. Empty for what is no version."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, match.groups())) if match else ()


def parse_release(image_references: bytes, boot_images: bytes | None) -> Release:
    try:
        stream = json.loads(image_references)
        version = stream["metadata"]["name"]
        images = {str(tag["name"]): str(tag["from"]["name"]) for tag in stream["spec"]["tags"]}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ReleaseError(f"{IMAGE_REFERENCES} is not an ImageStream in JSON") from error
    if not isinstance(version, str) or minor_of(version) is None:
        raise ReleaseError(f"the name in {IMAGE_REFERENCES} is not a version such as 4.21.0")
    return Release(version, images, _parse_streams(boot_images) if boot_images is not None else {})


def _parse_streams(boot_images: bytes) -> dict[str, Obj]:
    try:
        data = load_documents(boot_images.decode())[0].value["data"]
        streams: dict[str, Any] = json.loads(data.get("streams") or "{}")
        if data.get("stream"):
            streams[""] = json.loads(data["stream"])
        return {name: _cloud_images(stream) for name, stream in streams.items()}
    except (DocumentError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReleaseError(f"{BOOT_IMAGES} is not a ConfigMap with CoreOS stream metadata") from error


def _cloud_images(stream: Obj) -> Obj:
    """The download locations, which are most of a stream, are of no use to us."""
    architectures = dig(stream, "architectures", default={})
    kept = {
        name: {key: value for key, value in arch.items() if key != "artifacts"}
        for name, arch in architectures.items()
    }
    return {"architectures": kept}
