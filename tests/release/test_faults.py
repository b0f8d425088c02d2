"""A real registry behind a front that misbehaves."""

import anyio
import pytest
from aiohttp import web

from hcp_controller.release.limits import Limits
from hcp_controller.release.model import ReleaseError
from hcp_controller.release.registry import RegistryReader
from hcp_controller.sandbox.releases import OLD_VERSION
from tests.support.registry import digest_of, layer, serving, tar


@pytest.fixture
async def image(front, old):
    await front.registry.push("r", "v1", tar(old))
    return f"{front.host}/r:v1"


def on(fragment, **response):
    async def fault(request):
        return web.Response(**response) if fragment in request.path else None

    return fault


async def test_a_redirect_to_another_host_carries_no_credentials(front, image, reader, pki, old):
    seen = []

    async def storage(request):
        seen.append((request.raw_path, request.headers.get("Authorization")))
        return web.Response(body=tar(old))

    async with serving(storage, pki.server) as host:
        front.fault = on("/blobs/", status=307, headers={"Location": f"https://{host}/b?sig=a%2Fb%7E"})
        assert (await reader.fetch(image, front.secret)).version == OLD_VERSION
    assert seen == [("/b?sig=a%2Fb%7E", None)]


async def test_another_host_s_challenge_is_not_answered(front, image, reader, pki):
    seen = []

    async def storage(request):
        seen.append((request.path, request.headers.get("Authorization")))
        return web.Response(status=401, headers={"WWW-Authenticate": f'Bearer realm="https://{host}/token"'})

    async with serving(storage, pki.server) as host:
        front.fault = on("/blobs/", status=302, headers={"Location": f"https://{host}/b"})
        with pytest.raises(ReleaseError, match="redirected to answered with HTTP 401"):
            await reader.fetch(image, front.secret)
    assert seen == [("/b", None)]


async def test_a_bad_answer_names_its_cause_and_no_host(front, image, reader):
    plain = f"http://{front.host}/x"
    for fault, message in [
        (on("/blobs/", status=307, headers={"Location": plain}), "not HTTPS"),
        (on("/", status=401, headers={"WWW-Authenticate": f'Bearer realm="{plain}"'}), "not HTTPS"),
        (on("/", status=307, headers={"Location": "/again"}), "redirected more than 10 times"),
        (on("/", status=429), "limiting our requests"),
        (on("/", status=500), r"server error \(HTTP 5xx\)"),
        (on("/blobs/", status=503), r"server error \(HTTP 5xx\)"),
        (on("/", body=b"<html>"), "neither an OCI nor a Docker schema 2 manifest"),
        (on("/", body=b" " * (5 << 20)), "manifest is over the limit of 4 MiB"),
        (on("/", body=b'{"schemaVersion":2,"manifests":[]}'), "lists no images"),
        (on("/", body=b'{"schemaVersion":2,"layers":[{"digest":"../x","size":1}]}'), "lacks a size, or a"),
        (on("/blobs/", body=bytes(1 << 20)), "longer than its manifest says"),
        (on("/blobs/", body=b"short"), "layer does not match its digest"),
    ]:
        front.fault = fault
        with pytest.raises(ReleaseError, match=message) as raised:
            await reader.fetch(image, front.secret)
        assert "127." not in str(raised.value)


async def test_whatever_we_rely_on_is_checked_against_its_digest(front, reader, old):
    files, unrelated = tar(old), tar({"4.21.0": b""})
    pushed = await front.registry.push("r", "one", files, unrelated)
    await front.registry.push_list("r", "v1", pushed)
    for target in ("v1", pushed["digest"], digest_of(unrelated), digest_of(files)):

        async def tamper(request, target=target):
            response = await front.forward(request)
            if request.path.endswith(target):
                response.body = response.body.replace(b"4.21.0", b"4.21.9").replace(b'": ', b'":\t')
            return response

        front.fault = tamper
        with pytest.raises(ReleaseError, match="does not match its digest"):
            await reader.fetch(f"{front.host}/r:v1", front.secret)


async def test_an_oversized_layer_is_not_downloaded(front, image, pki):
    with pytest.raises(ReleaseError, match="a layer is over the limit"):
        await RegistryReader(pki.ca_file, Limits(layer=1024)).fetch(image, front.secret)
    assert front.blobs == []


@pytest.mark.parametrize(
    ("limits", "message"),
    [(Limits(silence_seconds=1), "did not answer in time"), (Limits(total_seconds=1), "took over 1 seconds")],
)
async def test_a_download_that_stalls_is_given_up(front, image, pki, old, limits, message):
    async def stall(request):
        if "/blobs/" in request.path:
            response = web.StreamResponse()
            await response.prepare(request)
            await response.write(layer(old)[:100])
            await anyio.sleep_forever()

    front.fault = stall
    with pytest.raises(ReleaseError, match=message):
        await RegistryReader(pki.ca_file, limits).fetch(image, front.secret)
