"""Finds a pool's boot image in its release's CoreOS stream."""

from typing import Any

from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.model import Release

WAITING_FOR_RELEASE = Unusable(
    "the boot image comes from the release, which is not usable", "WaitingForRelease"
)

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


def from_stream(release: Release, pool: NodePool, *path: str) -> Any:
    # A release with one stream does not name it, and that one is RHEL 9.
    stream = release.streams.get(pool.os_stream) or (
        release.streams.get("") if pool.os_stream == "rhel-9" else None
    )
    return dig(stream, "architectures", _ARCHITECTURES.get(pool.spec.arch, pool.spec.arch), *path)
