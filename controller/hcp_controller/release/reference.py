"""Pull specs, read by the rules that container runtimes share."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self

from yarl import URL

from hcp_controller.release.model import ReleaseError

DOCKER_HUB = "docker.io"
_DOCKER_HUB_API = "registry-1.docker.io"

DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_REGISTRY = re.compile(r"(?:[a-z0-9][a-z0-9-]*(?:\.[a-z0-9][a-z0-9-]*)*|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_COMPONENT = re.compile(r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_LONGEST_REPOSITORY = 255


@dataclass(frozen=True, slots=True)
class Reference:
    registry: str  # with its port, if it has one
    repository: str
    version: str  # the digest if there is one, else the tag

    @classmethod
    def parse(cls, text: str) -> Self:
        if "://" in text:
            raise _invalid("it must have no scheme")
        name, at, digest = text.partition("@")
        registry, slash, rest = name.partition("/")
        if not slash or not (re.search(r"[.:A-Z]", registry) or registry == "localhost"):
            registry, rest = DOCKER_HUB, name
        registry = canonical_registry(registry)
        repository, colon, tag = rest.partition(":")
        if not _is_registry(registry):
            raise _invalid("its registry is not a host with an optional port")
        if len(repository) > _LONGEST_REPOSITORY or not all(map(_COMPONENT.fullmatch, repository.split("/"))):
            raise _invalid("its repository is not a path of lower-case letters, digits and separators")
        if colon and not _TAG.fullmatch(tag):
            raise _invalid("its tag is malformed")
        if at and not DIGEST.fullmatch(digest):
            raise _invalid("its digest is not a whole sha256 or sha512 digest")
        if registry == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(registry, repository, digest or tag or "latest")

    @property
    def origin(self) -> URL:
        return URL(f"https://{_DOCKER_HUB_API if self.registry == DOCKER_HUB else self.registry}")


def canonical_registry(registry: str) -> str:
    registry = registry.lower()
    return DOCKER_HUB if registry in ("index.docker.io", _DOCKER_HUB_API) else registry


def is_loopback(url: URL) -> bool:
    try:
        return ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"


def _is_registry(registry: str) -> bool:
    try:
        if registry.startswith("["):
            ipaddress.IPv6Address(registry[1:].partition("]")[0])
        return bool(_REGISTRY.fullmatch(registry) and URL(f"https://{registry}").port)
    except ValueError:
        return False


def _invalid(why: str) -> ReleaseError:
    return ReleaseError(f"the pull spec is not valid: {why}")
