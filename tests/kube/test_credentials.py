import json
import os

import anyio
import pytest

from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials, proxy_for
from hcp_controller.kube.errors import ApiError, BadCredentials, Unreachable
from hcp_controller.kube.kinds import Kind
from hcp_controller.sandbox.certificates import new_ca

ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews")


def config(name="one", server="https://127.0.0.1:1", user=None, **cluster):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": server, **cluster}}],
        "users": [{"name": name, "user": user or {"token": "hunter2"}}],
    }


@pytest.fixture
def write(tmp_path):
    def write(content, name="kubeconfig"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


async def test_a_rotated_token_file_is_reread_when_the_old_token_is_refused(cluster, api, namespace, write):
    await api.create(ACCOUNT, ACCOUNT.new(namespace, "robot"))
    user = {"tokenFile": str(write("expired\n", "token"))}
    path = write(config(server=cluster.url, user=user, **{"certificate-authority": str(cluster.ca_file)}))
    async with Client.connect(path) as client:
        with pytest.raises(ApiError, match="401"):
            await client.create(REVIEW, REVIEW.new("", ""))
        write(cluster.service_account_token(namespace, "robot") + "\n", "token")
        await anyio.sleep(1.1)  # a refusal rereads at most once a second
        review = await client.create(REVIEW, REVIEW.new("", ""))
    assert review["status"]["userInfo"]["username"] == f"system:serviceaccount:{namespace}:robot"


async def test_a_pod_uses_its_mounted_token_and_the_one_that_replaces_it(
    cluster, api, namespace, write, monkeypatch
):
    for name in ("first", "second"):
        await api.create(ACCOUNT, ACCOUNT.new(namespace, name))
    token = write(cluster.service_account_token(namespace, "first"), "token")
    mounts = "kubernetes_asyncio.config.incluster_config"
    monkeypatch.setattr(f"{mounts}.SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(f"{mounts}.SERVICE_CERT_FILENAME", str(cluster.ca_file))
    monkeypatch.setattr("hcp_controller.kube.credentials._REREAD_SECONDS", 0)
    monkeypatch.setenv("KUBECONFIG", str(write("", "empty")))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    async with Client.connect(None) as client:
        for name in ("first", "second"):
            write(cluster.service_account_token(namespace, name), "token")
            review = await client.create(REVIEW, REVIEW.new("", ""))
            assert review["status"]["userInfo"]["username"] == f"system:serviceaccount:{namespace}:{name}"


@pytest.mark.parametrize(
    "rewritten",
    [config(server="https://127.0.0.1:2", user={"token": "other"}), config("two"), "{"],
    ids=["another server", "another context", "half written"],
)
async def test_a_rewritten_kubeconfig_does_not_move_a_running_controller(write, rewritten, monkeypatch):
    monkeypatch.setattr("hcp_controller.kube.credentials._REREAD_SECONDS", 0)
    credentials = await Credentials.load(write(config()))
    write(rewritten)
    await credentials.refresh()
    assert credentials.configuration.host == "https://127.0.0.1:1"
    assert credentials.configuration.api_key == {"BearerToken": "Bearer hunter2"}


async def test_the_first_of_several_kubeconfigs_sets_the_context(write, monkeypatch):
    files = [write("", "empty"), write(config(), "one"), write(config("two", "https://127.0.0.1:2"), "two")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    assert (await Credentials.load()).configuration.host == "https://127.0.0.1:1"
    assert (await Credentials.load(context="two")).configuration.host == "https://127.0.0.1:2"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "it is empty"),
        ("token: hunter2: [", "not valid YAML"),
        (config() | {"current-context": ""}, "no current-context: pass --context"),
        (config() | {"current-context": "typo"}, "Expected object with name typo"),
        (config() | {"clusters": [{"name": "one", "cluster": {"x": 1}}]}, "names no server"),
        (config() | {"users": [{"name": "one", "token": "hunter2"}]}, "Expected key user$"),
        (config() | {"users": 1}, "structure is not that of a kubeconfig"),
        (config(server="127.0.0.1:1"), "must start with https"),
        (config(user={"tokenFile": "absent"}), "No such file"),
        (config(**{"certificate-authority": "absent.crt"}), "absent.crt"),
        (config(**{"certificate-authority-data": "aHVudGVyMg=="}), "cannot load the kubeconfig's cert"),
    ],
)
async def test_a_bad_kubeconfig_is_explained_without_quoting_its_secrets(write, content, complaint):
    with pytest.raises(BadCredentials, match=complaint) as raised:
        async with Client.connect(write(content)):
            pass
    assert "hunter2" not in str(raised.value)


async def test_a_server_signed_by_another_ca_is_refused(cluster, write):
    authority = {"certificate-authority": str(write(new_ca().pem, "ca.crt"))}
    async with Client.connect(write(config(server=cluster.url, **authority))) as client:
        with pytest.raises(Unreachable, match="certificate is not trusted"):
            await client.list(ACCOUNT)


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("192.0.2.1:443", "", True),
        ("192.0.2.1:443", ".example.com, 192.0.2.0/24", False),
        ("192.0.2.1:443", "198.51.100.0/24,2001:db8::/32,nonsense/99", True),
        ("192.0.2.1:443", "192.0.2.1:443", False),
        ("[2001:db8::1]:443", "2001:db8::/32", False),
        ("api.example.com:6443", "Example.com", False),
        ("api.example.com:6443", "*.example.com", False),
        ("api.example.com:6443", "example.com:443", True),
        ("api.notexample.com", "example.com", True),
        ("api.example.com", "other,*", False),
        ("127.0.0.1:6443", "", False),
        ("localhost:6443", "", False),
    ],
)
def test_no_proxy_takes_names_and_cidrs(host, no_proxy, proxied):
    proxy = proxy_for(f"https://{host}", {"https": "proxy.example:3128", "no": no_proxy})
    assert proxy == ("http://proxy.example:3128" if proxied else None)


async def test_a_kubeconfig_may_act_as_another_user(cluster, write):
    content = json.loads(cluster.kubeconfig.read_text())
    extra = {"example.com/scopes": ["a", "b"]}
    content["users"][0]["user"] |= {
        "as": "jane",
        "as-groups": ["x", "y"],
        "as-uid": "7",
        "as-user-extra": extra,
    }
    async with Client.connect(write(content)) as client:
        review = await client.create(REVIEW, REVIEW.new("", ""))
    groups = ["x", "y", "system:authenticated"]
    assert review["status"]["userInfo"] == {"username": "jane", "uid": "7", "groups": groups, "extra": extra}


async def test_groups_to_act_as_need_a_user(write):
    with pytest.raises(BadCredentials, match="set `as`"):
        await Credentials.load(write(config(user={"token": "t", "as-groups": ["x"]})))
