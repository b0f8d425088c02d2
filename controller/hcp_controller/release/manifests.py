"""From a tag or digest to an image's layers, with every step checked against its digest."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from hcp_controller.release.limits import Limits
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.reference import DIGEST
from hcp_controller.release.repository import Repository
from hcp_controller.release.transport import read_body

_ACCEPT = ", ".join(
    (
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    )
)
_DEEPEST_LIST = 3


@dataclass(frozen=True, slots=True)
class Descriptor:
    digest: str
    size: int


async def read_layers(repository: Repository, version: str, limits: Limits) -> list[Descriptor]:
    """Oldest first. Of a list the first entry is taken, as stock does."""
    for _ in range(_DEEPEST_LIST + 1):
        manifest = await _manifest(repository, version, limits)
        if "manifests" not in manifest:
            layers = _descriptors(manifest.get("layers"), "layers")
            if len(layers) > limits.layers:
                raise ReleaseError(f"the image has more than {limits.layers} layers")
            return layers
        version = _descriptors(manifest["manifests"], "images")[0].digest
    raise ReleaseError(f"manifest lists are nested more than {_DEEPEST_LIST} deep")


async def _manifest(repository: Repository, version: str, limits: Limits) -> dict[str, Any]:
    async with await repository.get(f"manifests/{version}", "this image", _ACCEPT) as response:
        body = await read_body(response, limits.document, "the manifest")
    try:
        manifest = json.loads(body)
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("schemaVersion") != 2:
        raise ReleaseError("the registry sent neither an OCI nor a Docker schema 2 manifest")
    # For a tag, the registry's own word is all there is to check against.
    digest = version if DIGEST.fullmatch(version) else response.headers.get("Docker-Content-Digest", "")
    algorithm, _, expected = digest.partition(":")
    if DIGEST.fullmatch(digest) and hashlib.new(algorithm, body).hexdigest() != expected:
        raise ReleaseError("the manifest does not match its digest")
    return manifest


def _descriptors(entries: Any, what: str) -> list[Descriptor]:
    if not entries or not isinstance(entries, list):
        raise ReleaseError(f"the manifest lists no {what}")
    return [_descriptor(entry) for entry in entries]


def _descriptor(entry: object) -> Descriptor:
    match entry:
        case {"digest": str(digest), "size": int(size)} if DIGEST.fullmatch(digest) and size >= 0:
            return Descriptor(digest, size)
    raise ReleaseError("an entry of the manifest lacks a size, or a sha256 or sha512 digest")
