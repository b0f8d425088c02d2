"""Exec plugins, played by real little scripts."""

import json
import os
import pty
import subprocess
import sys

import pytest

from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import BadCredentials
from tests.kube.test_credentials import REVIEW, config

VERSION = "client.authentication.k8s.io/v1"


def answer(**status):
    return (
        f"cat <<END\n{json.dumps({'apiVersion': VERSION, 'kind': 'ExecCredential', 'status': status})}\nEND"
    )


@pytest.fixture
def with_plugin(tmp_path):
    def write(*lines, mode="IfAvailable", **cluster):
        (tmp_path / "plugin").write_text("\n".join(lines))
        plugin = {
            "apiVersion": VERSION,
            "command": "sh",
            "args": [str(tmp_path / "plugin")],
            "interactiveMode": mode,
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config(user={"exec": plugin}, **cluster)))
        return tmp_path / "kubeconfig"

    return write


async def test_a_command_shows_the_prompt_and_lets_the_plugin_read_the_terminal(cluster, with_plugin):
    path = with_plugin(
        "echo 'Password:' >&2",
        "read password",
        """echo "$KUBERNETES_EXEC_INFO" | grep -q '"interactive": true' || exit 9""",
        answer(token="$password"),
        mode="Always",
        server=cluster.url,
        **{"certificate-authority": str(cluster.ca_file)},
    )
    token = cluster.service_account_token("default", "default")
    command = [sys.executable, "-m", "hcp_controller", "verify-router", "none", f"--kubeconfig={path}"]
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stderr.readline() == "Password:\n"
            os.write(keyboard, f"{token}\n".encode())
            output = "".join(process.communicate(timeout=60))
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    assert "forbidden" in output.lower()  # so the server knew the user, who has no rights
    assert token not in output


async def test_a_plugin_may_give_a_certificate(cluster, with_plugin, tmp_path):
    certificate, key = (path.read_text() for path in cluster.ca.issue("jane").write(tmp_path, "jane"))
    script = answer(clientCertificateData=certificate, clientKeyData=key)
    path = with_plugin(script, server=cluster.url, **{"certificate-authority": str(cluster.ca_file)})
    async with Client.connect(path) as client:
        review = await client.create(REVIEW, REVIEW.new("", ""))
    assert review["status"]["userInfo"]["username"] == "jane"


@pytest.mark.parametrize(("expiry", "runs"), [("2999-01-01T00:00:00Z", 1), ("2001-01-01T00:00:00Z", 2)])
async def test_a_plugin_runs_again_only_for_an_expired_or_refused_token(with_plugin, tmp_path, expiry, runs):
    count = tmp_path / "count"
    path = with_plugin(f"printf x >> {count}", answer(token=f"$(cat {count})", expirationTimestamp=expiry))
    credentials = await Credentials.load(path)
    for refused in (False, True):
        credentials._loaded_at -= 60
        await credentials.refresh(refused=refused)
        assert credentials.configuration.api_key == {"BearerToken": "Bearer " + "x" * (runs + refused)}


@pytest.mark.parametrize(
    ("script", "mode", "complaint"),
    [
        ("echo hunter2; echo hunter2 >&2; exit 3", "Never", "exited with status 3"),
        ("echo hunter2", "Never", "did not print JSON"),
        (answer(other="hunter2"), "Never", "neither a token"),
        (answer(token="hunter2"), "Always", "needs a terminal"),
    ],
)
async def test_without_a_terminal_nothing_that_a_plugin_says_is_shown(
    with_plugin, capfd, script, mode, complaint
):
    with pytest.raises(BadCredentials, match=complaint) as raised:
        await Credentials.load(with_plugin(script, mode=mode), prompt=False)
    assert "hunter2" not in str(raised.value) + "".join(capfd.readouterr())
