"""Checks against a real Prometheus.

Prometheus serves TLS but knows no bearer tokens. So a small front asks for the token and passes the
request on, as OpenShift's proxy does before Thanos. Both hops use TLS.
"""

import socket
import ssl
from dataclasses import replace

import aiohttp
import pytest
import yaml
from aiohttp import web

from hcp_controller.fleet import checks
from hcp_controller.fleet.api.status import CheckState
from hcp_controller.fleet.checks import Prometheus
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.processes import LOOPBACK, Workspace, free_port
from tests.support.api import eventually

TOKEN = "s3cret-token"
PASSING = (CheckState.PASSING, "")


@pytest.fixture(scope="module")
def server(program):
    """Its address, and the folder with its certificates."""
    with Workspace() as workspace:
        folder, ca, address = workspace.folder, new_ca(), f"{LOOPBACK}:{free_port()}"
        ca.write(folder, "ca")
        ca.issue("prometheus", hosts=[LOOPBACK]).write(folder, "server")
        tls = {"cert_file": "server.crt", "key_file": "server.key"}
        (folder / "web.yaml").write_text(yaml.safe_dump({"tls_server_config": tls}))
        (folder / "prometheus.yaml").write_text("{}")
        flags = ["--config.file=prometheus.yaml", "--web.config.file=web.yaml", "--storage.tsdb.path=data"]
        workspace.spawn("prometheus", [program("prometheus"), *flags, f"--web.listen-address={address}"])
        yield address, folder


@pytest.fixture
async def prometheus(server, tmp_path):
    address, folder = server
    trust = ssl.create_default_context(cafile=folder / "ca.crt")

    async def forward(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401, text=f"Unauthorized at {request.host}")
        url, headers = f"https://{address}{request.path}", {"Content-Type": request.content_type}
        async with session.post(url, data=await request.read(), headers=headers, ssl=trust) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    async def is_ready():
        return await Prometheus(f"https://{address}", None, folder / "ca.crt").check("vector(1)") == PASSING

    await eventually(is_ready)
    tls, port = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    (tmp_path / "token").write_text(TOKEN + "\n")
    runner = web.ServerRunner(web.Server(forward))
    async with aiohttp.ClientSession() as session:
        await runner.setup()
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
        yield Prometheus(f"https://{LOOPBACK}:{port}/", tmp_path / "token", folder / "ca.crt")
        await runner.cleanup()


async def error_of(prometheus, promql="vector(1)"):
    state, message = await prometheus.check(promql)
    assert state is CheckState.ERROR
    assert not [secret for secret in (LOOPBACK, TOKEN, "https:") if secret in message]
    return message


@pytest.mark.parametrize("promql", ["vector(0) < 1", "vector(0)", "vector(1) + 1 == 2", "vector(1)[5m:1m]"])
async def test_a_result_passes_whatever_its_value(prometheus, promql):
    assert await prometheus.check(promql) == PASSING


@pytest.mark.parametrize("promql", ["vector(2) < 1", "max(rate(never_scraped_total[10m])) < 1"])
async def test_an_empty_result_fails(prometheus, promql):
    assert await prometheus.check(promql) == (CheckState.FAILED, "its result is empty")


@pytest.mark.parametrize(
    ("promql", "said"),
    [
        ("max(up", "refuses the query: invalid parameter"),
        ("2 < bool 1", "gives a single value"),
        ('"text"', "gives a single value"),
        ('label_replace(vector(1), "a", "b", "c", "(")', "did not answer with a result (422)"),
    ],
)
async def test_a_bad_query_is_no_evidence(prometheus, promql, said):
    assert said in await error_of(prometheus, promql)


async def test_a_wrong_token_waits_until_the_file_is_rotated(prometheus):
    assert "refuses our token (401)" in await error_of(replace(prometheus, token_file=None))
    prometheus.token_file.write_text("expired")
    assert "refuses our token (401)" in await error_of(prometheus)
    prometheus.token_file.write_text(f"{TOKEN}\nmore")
    assert "holds more than a token" in await error_of(prometheus)
    prometheus.token_file.unlink()
    assert "cannot use" in await error_of(prometheus)
    prometheus.token_file.write_text(TOKEN)
    assert await prometheus.check("vector(1)") == PASSING


async def test_an_untrusted_certificate_is_refused(prometheus, tmp_path):
    other, _ = new_ca("Other CA").write(tmp_path, "other")
    for ca_file in (other, None):
        assert "certificate is not trusted" in await error_of(replace(prometheus, ca_file=ca_file))


async def test_an_answer_that_is_too_large_is_no_evidence(prometheus, monkeypatch):
    monkeypatch.setattr(checks, "_LONGEST_ANSWER", 100)
    assert "too large" in await error_of(prometheus, "vector(1)[1h:1s]")


async def test_without_a_server_it_says_so():
    assert await error_of(Prometheus(f"https://{LOOPBACK}:{free_port()}")) == "cannot reach Prometheus"
    assert "no --prometheus-url" in await error_of(Prometheus())


async def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(checks, "_TIMEOUT", 0.2)
    with socket.create_server((LOOPBACK, 0)) as silent:
        url = f"https://{LOOPBACK}:{silent.getsockname()[1]}"
        assert "did not answer within" in await error_of(Prometheus(url))
