"""The reader against a real registry."""

import asyncio
import json

import pytest
import zstandard

from hcp_controller.release.finder import ReleaseFinder
from hcp_controller.release.model import BOOT_IMAGES, IMAGE_REFERENCES, ReleaseError
from hcp_controller.release.overrides import Overrides
from hcp_controller.release.registry import RegistryReader
from hcp_controller.sandbox.processes import LOOPBACK
from hcp_controller.sandbox.releases import (
    NEW_VERSION,
    OLD_VERSION,
    aws_image,
    component_image,
    release_image,
)
from tests.support import registry as support
from tests.support.registry import TokenService, auth, digest_of, docker_config, layer, serving, tar


async def test_version_components_and_boot_images_come_from_any_kind_of_layer(registry, reader, old):
    for data in (tar(old), layer(old), zstandard.compress(tar(old))):
        await registry.push("ocp/release", "v1", data)
        release = await reader.fetch(f"{registry.host}/ocp/release:v1", registry.secret)
        assert release.version == OLD_VERSION
        assert release.image("haproxy-router") == component_image(OLD_VERSION, "haproxy-router")
        regions = release.streams[""]["architectures"]["x86_64"]["images"]["aws"]["regions"]
        assert regions["us-east-1"]["image"] == aws_image(OLD_VERSION, "us-east-1")


@pytest.mark.parametrize(
    ("image", "index"), [(support.OCI_IMAGE, support.OCI_INDEX), (support.DOCKER_IMAGE, support.DOCKER_LIST)]
)
async def test_a_list_gives_its_first_image_and_a_digest_beats_a_tag(
    registry, reader, old, new, image, index
):
    first = await registry.push("r", "first", layer(old), media_type=image)
    second = await registry.push("r", "second", layer(new), media_type=image)
    pushed = await registry.push_list("r", "multi", first, second, media_type=index)
    for version in (":multi", f":second@{pushed['digest']}"):
        assert (await reader.fetch(f"{registry.host}/r{version}", registry.secret)).version == OLD_VERSION


async def test_the_newest_layer_wins_and_those_below_both_files_are_not_fetched(front, reader, old, new):
    layers = [layer({"base": b""}), layer(old), layer({IMAGE_REFERENCES: new[IMAGE_REFERENCES]})]
    await front.registry.push("r", "v1", *layers)
    release = await reader.fetch(f"{front.host}/r:v1", front.secret)
    assert (release.version, list(release.streams)) == (NEW_VERSION, [""])
    assert front.blobs == [digest_of(layers[2]), digest_of(layers[1])]


async def test_a_deleted_file_is_not_taken_from_an_older_layer(registry, reader, old):
    await registry.push("r", "v1", layer(old), layer({BOOT_IMAGES.replace("/", "/.wh."): b""}))
    assert (await reader.fetch(f"{registry.host}/r:v1", registry.secret)).streams == {}
    await registry.push("r", "v2", layer(old), layer({".wh.release-manifests": b""}))
    with pytest.raises(ReleaseError, match="not a release"):
        await reader.fetch(f"{registry.host}/r:v2", registry.secret)


async def test_a_refused_login_gives_way_to_the_next(registry, reader, old):
    await registry.push("r", "v1", layer(old))
    auths = {f"{registry.host}/r": {"auth": auth("stale")}, f"https://{registry.host}": {"auth": auth()}}
    release = await reader.fetch(f"{registry.host}/r:v1", json.dumps({"auths": auths}).encode())
    assert release.version == OLD_VERSION


async def test_each_refusal_names_its_cause(registry, reader):
    for secret, message in [
        (docker_config(registry.host, "wrong"), "refused the pull secret's credentials"),
        (docker_config("other.example"), "the pull secret has none for it"),
        (b"[]", "not a Docker config"),
        (registry.secret, "does not have this image"),
    ]:
        with pytest.raises(ReleaseError, match=message):
            await reader.fetch(f"{registry.host}/r:absent", secret)


async def test_bearer_tokens_serve_passwords_identity_tokens_and_the_public(start_registry, pki, reader, old):
    async with serving(TokenService(pki).handle, pki.server) as tokens:
        registry = await start_registry(realm=f"https://{tokens}/token")
        await registry.push("private/r", "v1", layer(old))
        await registry.push("public/r", "v1", layer(old))
        stale = docker_config(registry.host, "stale")
        identity = json.dumps({"auths": {registry.host: {"identitytoken": support.IDENTITY_TOKEN}}}).encode()
        pulls = [("private", registry.secret), ("private", identity), ("public", b""), ("public", stale)]
        for owner, secret in pulls:
            assert (await reader.fetch(f"{registry.host}/{owner}/r:v1", secret)).version == OLD_VERSION
        with pytest.raises(ReleaseError, match="refused the pull secret's credentials"):
            await reader.fetch(f"{registry.host}/private/r:v1", stale)


async def test_a_private_ca_must_be_named_and_ssl_cert_file_will_do(registry, pki, old, monkeypatch):
    await registry.push("r", "v1", layer(old))
    with pytest.raises(ReleaseError, match=r"certificate is not trusted .* see --registry-ca-file"):
        await RegistryReader().fetch(f"{registry.host}/r:v1", registry.secret)
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.ca_file))
    assert (await RegistryReader().fetch(f"{registry.host}/r:v1", registry.secret)).version == OLD_VERSION


async def test_a_loopback_registry_may_speak_plain_http(start_registry, reader, old):
    registry = await start_registry(tls=False)
    await registry.push("r", "v1", layer(old))
    assert (await reader.fetch(f"{registry.host}/r:v1", registry.secret)).version == OLD_VERSION


async def test_the_proxy_is_used_and_behind_it_only_tls_will_do(start_registry, reader, old, monkeypatch):
    registry, heads = await start_registry(), []
    await registry.push("r", "v1", layer(old))

    async def pump(source, sink):
        while data := await source.read(65536):
            sink.write(data)
        sink.close()

    async def tunnel(source, sink):
        heads.append((await source.readuntil(b"\r\n\r\n")).decode())
        back, on = await asyncio.open_connection(LOOPBACK, registry.url.port)
        sink.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(source, on), pump(back, sink), return_exceptions=True)

    async with await asyncio.start_server(tunnel, LOOPBACK, 0) as proxy:
        for variable in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(variable, f"http://{LOOPBACK}:{proxy.sockets[0].getsockname()[1]}")
        image, secret = f"{support.NAME}/r:v1", docker_config(support.NAME)
        assert (await reader.fetch(image, secret)).version == OLD_VERSION
        registry = await start_registry(tls=False)
        with pytest.raises(ReleaseError, match="TLS handshake"):
            await reader.fetch(image, secret)
    assert {head.partition(" HTTP")[0] for head in heads} == {f"CONNECT {support.NAME}:443"}
    assert not any(auth() in head for head in heads)


async def test_the_folder_comes_first_then_the_mirror(front, pki, release_dir, new):
    await front.registry.push("ocp/release", "unlisted-multi", layer(new))
    finder = ReleaseFinder(release_dir, Overrides.parse(f"registry.example.com={front.host}"), pki.ca_file)
    assert (await finder.fetch(release_image(), front.secret)).version == OLD_VERSION
    assert front.paths == []
    release = await finder.fetch(release_image("unlisted"), front.secret)
    assert release.image("pod") == component_image(NEW_VERSION, "pod")  # canonical, not the mirror's
