"""A real registry on loopback, images to push to it, and a front that injects faults."""

import base64
import gzip
import hashlib
import io
import json
import ssl
import tarfile
import time
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from yarl import URL

from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from tests.support.api import eventually

USER, PASSWORD, IDENTITY_TOKEN = "puller", "open sesame", "refresh-me"
_BCRYPT = "$2b$04$Ggs/aDUW4wMgXQXnhMur0OTN0HkQrmlm29zmAmkCE05.ow5jUooem"  # of PASSWORD
NAME = "registry.test"  # also in the certificate, for tests that go through a proxy
OCI_IMAGE = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
DOCKER_IMAGE = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"


def auth(password=PASSWORD):
    return base64.b64encode(f"{USER}:{password}".encode()).decode()


def docker_config(key, password=PASSWORD):
    return json.dumps({"auths": {key: {"auth": auth(password)}}}).encode()


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tar(files, format=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def layer(files):
    return gzip.compress(tar(files), mtime=0)


def release_files(release_dir, version):
    folder = release_dir / version
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.glob("*/*"))}


class Pki:
    def __init__(self, folder):
        self.folder = folder
        self.ca = new_ca("Registry CA")
        self.ca_file, _ = self.ca.write(folder, "registry-ca")
        self.files = self.ca.issue("registry", hosts=[LOOPBACK, NAME]).write(folder, "registry")
        self.client = ssl.create_default_context(cafile=self.ca_file)
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.load_cert_chain(*self.files)


@asynccontextmanager
async def serving(handler, tls=None):
    """Serve every path with one handler, and yield host:port."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    port = free_port()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
    try:
        yield f"{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()


class TokenService:
    """Signs the tokens that the registry checks. The registry ships no such service."""

    def __init__(self, pki):
        self._ca = pki.ca

    async def handle(self, request):
        asked = await request.post() if request.method == "POST" else request.query
        known = request.headers.get("Authorization") == f"Basic {auth()}"
        known |= asked.get("refresh_token") == IDENTITY_TOKEN
        if not known and (request.method == "POST" or "Authorization" in request.headers):
            return web.Response(status=401)
        _, repository, actions = asked["scope"].split(":")
        granted = actions.split(",") if known or repository.startswith("public/") else []
        field = "access_token" if request.method == "POST" else "token"
        return web.json_response({field: self.sign(repository, granted, asked["service"])})

    def sign(self, repository, actions, service="registry"):
        der = self._ca.certificate.public_bytes(serialization.Encoding.DER)
        header = {"typ": "JWT", "alg": "ES256", "x5c": [base64.b64encode(der).decode()]}
        claims = {"iss": "tests", "aud": service, "exp": int(time.time()) + 600}
        claims["access"] = [{"type": "repository", "name": repository, "actions": actions}]
        signed = ".".join(_url_safe(json.dumps(part).encode()) for part in (header, claims))
        r, s = utils.decode_dss_signature(self._ca.key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
        return f"{signed}.{_url_safe(r.to_bytes(32) + s.to_bytes(32))}"


def _url_safe(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Registry:
    """docker-registry, with basic authentication unless it is given a token service's URL."""

    def __init__(self, binary, workspace, pki, *, tls=True, realm=None):
        self.pki, self._realm = pki, realm
        port = free_port()
        self.host = f"{LOOPBACK}:{port}"
        self.url = URL(f"{'https' if tls else 'http'}://{self.host}")
        self.secret = docker_config(self.host)
        folder = workspace.folder / f"registry-{port}"
        folder.mkdir()
        (folder / "htpasswd").write_text(f"{USER}:{_BCRYPT}\n")
        basic = {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}
        token = {"realm": realm, "service": "registry", "issuer": "tests", "rootcertbundle": str(pki.ca_file)}
        certificate = {"tls": {"certificate": str(pki.files[0]), "key": str(pki.files[1])}}
        config = {
            "version": "0.1",
            "storage": {"inmemory": {}},
            "http": {"addr": self.host, **(certificate if tls else {})},
            "auth": {"token": token} if realm else basic,
        }
        (folder / "config.json").write_text(json.dumps(config))
        workspace.spawn(folder.name, [binary, "serve", folder / "config.json"], env={})

    async def ready(self):
        async def answers():
            try:
                return await self.request("GET", self.url / "v2/")
            except aiohttp.ClientConnectorError:
                return None

        await eventually(answers)
        return self

    async def request(self, method, url, data=None, headers=None):
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, data=data, headers=headers, ssl=self.pki.client) as response,
        ):
            return response.status, response.headers, await response.read()

    async def push(self, repository, tag, *layers, media_type=OCI_IMAGE):
        """Layers oldest first. Returns the manifest's descriptor."""
        config = await self._blob(repository, b"{}", "application/vnd.oci.image.config.v1+json")
        blobs = [
            await self._blob(repository, data, "application/vnd.oci.image.layer.v1.tar") for data in layers
        ]
        return await self._manifest(repository, tag, media_type, config=config, layers=blobs)

    async def push_list(self, repository, tag, *images, media_type=OCI_INDEX):
        entries = [image | {"platform": {"os": "linux", "architecture": "amd64"}} for image in images]
        return await self._manifest(repository, tag, media_type, manifests=entries)

    async def _blob(self, repository, data, media_type):
        started = await self._write(repository, "POST", self.url / f"v2/{repository}/blobs/uploads/")
        await self._write(
            repository, "PUT", URL(started["Location"]).update_query(digest=digest_of(data)), data
        )
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    async def _manifest(self, repository, tag, media_type, **fields):
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        await self._write(repository, "PUT", self.url / f"v2/{repository}/manifests/{tag}", data, media_type)
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    async def _write(self, repository, method, url, data=None, media_type="application/octet-stream"):
        authorization = f"Basic {auth()}"
        if self._realm:
            authorization = f"Bearer {TokenService(self.pki).sign(repository, ['pull', 'push'])}"
        headers = {"Authorization": authorization, "Content-Type": media_type}
        status, answer, body = await self.request(method, url, data, headers)
        assert status in (201, 202), body
        return answer


class Front:
    """Passes requests on to a registry, unless the coroutine function `fault` returns a response."""

    def __init__(self, registry):
        self.registry = registry
        self.fault = None
        self.paths = []
        self.host = None

    @property
    def secret(self):
        return docker_config(self.host)

    @property
    def blobs(self):
        return [path.rpartition("/")[2] for path in self.paths if "/blobs/" in path]

    async def handle(self, request):
        self.paths.append(request.path)
        injected = await self.fault(request) if self.fault else None
        return await self.forward(request) if injected is None else injected

    async def forward(self, request):
        sent = {
            name: request.headers[name] for name in ("Accept", "Authorization") if name in request.headers
        }
        status, headers, body = await self.registry.request(
            "GET", self.registry.url / request.path[1:], None, sent
        )
        kept = {
            name: headers[name] for name in ("WWW-Authenticate", "Docker-Content-Digest") if name in headers
        }
        return web.Response(status=status, headers=kept, body=body)
