"""The management cluster's own image mirrors, through which a disconnected site reaches its releases."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden, NotFound
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.release.overrides import Overrides

IMAGE_DIGEST_MIRROR_SET = Kind("config.openshift.io/v1", "ImageDigestMirrorSet", "imagedigestmirrorsets")
IMAGE_CONTENT_SOURCE_POLICY = Kind(
    "operator.openshift.io/v1alpha1", "ImageContentSourcePolicy", "imagecontentsourcepolicies"
)
_FIELDS = {
    IMAGE_DIGEST_MIRROR_SET: "imageDigestMirrors",
    IMAGE_CONTENT_SOURCE_POLICY: "repositoryDigestMirrors",
}


@dataclass(frozen=True, slots=True)
class Mirror:
    source: str  # a repository, a registry, or `*.domain`
    mirrors: tuple[str, ...]
    source_is_blocked: bool = False

    def addresses(self, image: str) -> list[str] | None:
        """None if this is no mirror of the image."""
        source = self.source
        if source.startswith("*."):
            source = image.partition("/")[0]
            if not source.endswith(self.source[1:]):
                return None
        if Overrides(((source, ""),)).apply(image) == image:
            return None
        return [mirror + image.removeprefix(source) for mirror in self.mirrors]


def addresses_of(image: str, mirrors: Iterable[Mirror]) -> list[str]:
    """Where to look, in order: the mirrors of the longest source first, and the image's own address last."""
    ordered = sorted(mirrors, key=lambda each: -len(each.source))
    matching = [(each, found) for each in ordered if (found := each.addresses(image)) is not None]
    addresses = [address for _, found in matching for address in found]
    blocked = addresses and any(each.source_is_blocked for each, _ in matching)
    return list(dict.fromkeys(addresses if blocked else [*addresses, image]))


async def read_mirrors(client: Client) -> list[Mirror]:
    """Empty where there is no such API, or we may not read it. They are needed too rarely to watch."""
    found: list[Mirror] = []
    for kind, field in _FIELDS.items():
        with suppress(NotFound, Forbidden):
            for obj in await client.list(kind):
                found += _entries(obj, field)
    return found


def _entries(obj: Obj, field: str) -> Iterator[Mirror]:
    for entry in _items(dig(obj, "spec", field)):
        if source := dig(entry, "source"):
            blocked = dig(entry, "mirrorSourcePolicy") == "NeverContactSource"
            yield Mirror(str(source), tuple(map(str, _items(dig(entry, "mirrors")))), blocked)


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []
