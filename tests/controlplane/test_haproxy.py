"""The container's real command and a real HAProxy, on a folder that changes as a ConfigMap volume does."""

import asyncio
import itertools
import os
import shutil
import signal
import ssl
import subprocess
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

import aiohttp
import pytest
from cryptography.hazmat.primitives import serialization

from hcp_controller.controlplane.router.config import HEALTH_PATH, Network, render
from hcp_controller.controlplane.router.decide import decide_routing
from hcp_controller.controlplane.router.manifests import deployment
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from tests.controlplane.snapshots import GUEST, private_vault, published, snapshot
from tests.support.api import eventually

BROKEN = "frontend main\n  no-such-directive\n"


class Pod:
    def __init__(self, workspace, haproxy, shell, backends):
        self._workspace, self._backends = workspace, backends
        self._serial = itertools.count()
        self.port, self.health_port = free_port(), free_port()
        self._network = Network(
            *(f"{LOOPBACK}:{port}" for port in (self.port, self.health_port, free_port()))
        )
        self.connections = []
        folder = workspace.folder
        pod = deployment(snapshot().plane, "image")["spec"]["template"]["spec"]
        self._command = [folder / "bin" / "sh", *pod["containers"][0]["command"][1:]]
        for mount in pod["containers"][0]["volumeMounts"]:
            (folder / mount["name"]).mkdir()
            self._command[4:] = [
                word.replace(mount["mountPath"], str(folder / mount["name"])) for word in self._command[4:]
            ]
        # All that the image is known to have.
        (folder / "bin").mkdir()
        for name, target in {"haproxy": haproxy, "sleep": shutil.which("sleep"), "sh": shell}.items():
            (folder / "bin" / name).symlink_to(target)
        (folder / "config" / "haproxy.cfg").symlink_to("..data/haproxy.cfg")

    def config(self, without=(), spec=None):
        table = decide_routing(snapshot(published(without=without), spec=spec)).table
        entries = [replace(e, address=LOOPBACK, port=self._backends[e.backend]) for e in table.entries]
        return render(replace(table, entries=tuple(entries)), self._network)

    def mount(self, text):
        volume, version = self._workspace.folder / "config", f"..{next(self._serial)}"
        (volume / version).mkdir()
        (volume / version / "haproxy.cfg").write_text(text)
        (volume / "..data_tmp").symlink_to(version)
        (volume / "..data_tmp").replace(volume / "..data")

    def start(self):
        path = {"PATH": str(self._workspace.folder / "bin")}
        self.process = self._workspace.spawn("router", self._command, path)

    async def exit_status(self):
        await eventually(lambda: self.process.poll() is not None)
        return self.process.returncode

    def log(self):
        return self._workspace.log_path("router").read_text()

    async def connect(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = await asyncio.open_connection(LOOPBACK, self.port, ssl=context, server_hostname=host)
        self.connections.append(connection[1])
        return connection

    async def backend_for(self, host):
        with suppress(OSError):
            return await ask(await self.connect(host))
        return None

    async def serves(self, host, backend):
        async def probe():
            assert await self.backend_for(host) == backend, self.log()
            return True

        await eventually(probe)


async def ask(connection):
    reader, writer = connection
    writer.write(b"who\n")
    return (await asyncio.wait_for(reader.readline(), 20)).decode().strip()


@pytest.fixture
async def backends(tmp_path):
    """A TLS server for each backend, which answers every line with its name."""
    pair, path = new_ca(), tmp_path / "server.pem"
    key = pair.key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(pair.pem.encode() + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    ports = {}
    async with AsyncExitStack() as stack:
        for name in ("kube_api", "oauth", "konnectivity", "ignition"):

            async def answer(reader, writer, name=name):
                stack.callback(writer.transport.abort)
                with suppress(OSError):
                    while await reader.readline():
                        writer.write(f"{name}\n".encode())

            server = await asyncio.start_server(answer, LOOPBACK, 0, ssl=context)
            stack.callback(server.close)
            ports[name] = server.sockets[0].getsockname()[1]
        yield ports


@pytest.fixture
async def pod(request, workspace, program, backends):
    pod = Pod(workspace, program("haproxy"), program(getattr(request, "param", "sh")), backends)
    yield pod
    for writer in pod.connections:
        writer.transport.abort()


both_shells = pytest.mark.parametrize("pod", ["sh", "bash"], indirect=True)  # the image's sh is bash


async def test_tls_is_carried_to_the_backend_that_its_sni_names(pod):
    pod.mount(pod.config())
    pod.start()
    await pod.serves(GUEST.host("api"), "kube_api")
    for name in ("oauth", "konnectivity", "ignition"):
        assert await pod.backend_for(GUEST.host(name)) == name
    assert await pod.backend_for(GUEST.host("oauth").upper()) == "oauth"
    assert await pod.backend_for("not-" + GUEST.host("oauth")) == "kube_api"
    async with aiohttp.request("GET", f"http://{LOOPBACK}:{pod.health_port}{HEALTH_PATH}") as response:
        assert response.status == 200


@pytest.mark.parametrize("spec", [None, private_vault()])
async def test_haproxy_accepts_a_file_with_no_routes_and_one_with_a_vault(pod, program, tmp_path, spec):
    everything = {f"{obj['kind']}/{obj['metadata']['name']}" for obj in published()}
    (tmp_path / "haproxy.cfg").write_text(pod.config(without=everything, spec=spec))
    check = subprocess.run([program("haproxy"), "-c", "-f", tmp_path / "haproxy.cfg"], capture_output=True)
    assert check.returncode == 0, check.stderr


@both_shells
async def test_a_new_route_answers_and_an_open_connection_survives(pod):
    pod.mount(pod.config(without={"Route/oauth"}))
    pod.start()
    await pod.serves(GUEST.host("oauth"), "kube_api")
    tunnel = await pod.connect(GUEST.host("konnectivity"))
    assert await ask(tunnel) == "konnectivity"

    pod.mount(pod.config())
    await pod.serves(GUEST.host("oauth"), "oauth")
    assert await ask(tunnel) == "konnectivity"
    assert pod.log().count("router: reloading") == 1


@both_shells
async def test_a_bad_file_is_never_loaded_not_even_by_a_restarted_container(pod):
    pod.mount(pod.config())
    pod.start()
    await pod.serves(GUEST.host("oauth"), "oauth")
    pod.mount(BROKEN)
    await eventually(lambda: "router: refused" in pod.log())
    assert await pod.backend_for(GUEST.host("oauth")) == "oauth"

    pod.process.terminate()
    assert await pod.exit_status() == 0
    assert await pod.backend_for(GUEST.host("oauth")) is None
    pod.start()
    await pod.serves(GUEST.host("oauth"), "oauth")
    assert "router: reloading" not in pod.log()

    pod.mount(pod.config(without={"Route/oauth"}))
    await pod.serves(GUEST.host("oauth"), "kube_api")


@pytest.mark.parametrize("text", [BROKEN, "", None])
async def test_a_first_start_without_a_usable_file_fails(pod, text):
    if text is not None:
        pod.mount(text)
    pod.start()
    assert await pod.exit_status() == 1
    assert "router: no usable configuration" in pod.log()


@both_shells
async def test_the_container_ends_when_haproxy_does(pod):
    pod.mount(pod.config())
    pod.start()
    await pod.serves(GUEST.host("api"), "kube_api")
    children = Path(f"/proc/{pod.process.pid}/task/{pod.process.pid}/children")
    if not children.exists():
        pytest.skip("this system's /proc does not list a process's children")
    master = int(children.read_text().split()[0])
    os.kill(master, signal.SIGKILL)
    assert await pod.exit_status() == 1
    assert "router: haproxy exited" in pod.log()
