"""Releases on a disconnected site, which names its mirrors in the management cluster."""

import pytest

from hcp_controller.kube.errors import api_error
from hcp_controller.release.finder import ReleaseFinder
from hcp_controller.release.mirrors import (
    IMAGE_CONTENT_SOURCE_POLICY,
    IMAGE_DIGEST_MIRROR_SET,
    Mirror,
    addresses_of,
)
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.sandbox.releases import OLD_VERSION
from tests.stories.cast import BEGINNING
from tests.stories.server import MemoryClient, Server
from tests.support.registry import layer

IMAGE = "a.example.com/ocp/release:1"


@pytest.mark.parametrize(
    ("mirrors", "expected"),
    [
        ([], [IMAGE]),
        ([Mirror("a.example.com/oc", ("m",)), Mirror("*.example.org", ("m",))], [IMAGE]),
        ([Mirror("a.example.com/ocp", ("m/1", "m/2"))], ["m/1/release:1", "m/2/release:1", IMAGE]),
        (
            [Mirror("a.example.com", ("wide",)), Mirror("a.example.com/ocp/release", ("m/narrow",))],
            ["m/narrow:1", "wide/ocp/release:1", IMAGE],
        ),
        ([Mirror("*.example.com", ("m",), source_is_blocked=True)], ["m/ocp/release:1"]),
    ],
)
def test_the_order_of_addresses(mirrors, expected):
    assert addresses_of(IMAGE, mirrors) == expected


async def finder_with(pki, kind, field, entry):
    client = MemoryClient(Server(lambda: BEGINNING), "test")
    await client.create(kind, kind.new("", "mirrors", spec={field: [entry]}))
    return ReleaseFinder(None, Overrides(), pki.ca_file, client)


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (IMAGE_DIGEST_MIRROR_SET, "imageDigestMirrors"),
        (IMAGE_CONTENT_SOURCE_POLICY, "repositoryDigestMirrors"),
    ],
)
async def test_the_second_mirror_serves_what_the_first_lacks(front, pki, old, kind, field):
    await front.registry.push("second/release", "1", layer(old))
    entry = {"source": f"{front.host}/source", "mirrors": [f"{front.host}/first", f"{front.host}/second"]}
    finder = await finder_with(pki, kind, field, entry)

    release = await finder.fetch(f"{front.host}/source/release:1", front.secret)

    asked = [path.split("/")[2] for path in front.paths if "/manifests/" in path]
    assert (str(release.version), list(dict.fromkeys(asked))) == (OLD_VERSION, ["first", "second"])


async def test_a_blocked_source_is_not_asked_and_each_failure_is_named(front, pki):
    entry = {
        "source": f"{front.host}/source",
        "mirrors": [f"{front.host}/first", f"{front.host}/second"],
        "mirrorSourcePolicy": "NeverContactSource",
    }
    finder = await finder_with(pki, IMAGE_DIGEST_MIRROR_SET, "imageDigestMirrors", entry)

    with pytest.raises(ReleaseError, match=r"none of its 2 addresses.*1: .*; 2: "):
        await finder.fetch(f"{front.host}/source/release:1", front.secret)
    assert not [path for path in front.paths if "/source/" in path]


async def test_no_registry_is_asked_while_the_mirrors_cannot_be_listed(front, pki):
    class Failing:
        async def list(self, kind):
            raise api_error("listing", 500, "etcd is away")

    with pytest.raises(ReleaseError, match="cannot read the cluster's mirrors"):
        await ReleaseFinder(None, Overrides(), pki.ca_file, Failing()).fetch(
            f"{front.host}/a:1", front.secret
        )
    assert front.paths == []
