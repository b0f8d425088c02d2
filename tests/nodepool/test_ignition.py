"""What a node is given, judged by the programs that will read it there."""

import json
import subprocess

import pytest

from hcp_controller.api.topology import Topology
from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.apiproxy import Address, ApiProxy, plan_api_proxy, render_api_proxy
from hcp_controller.nodepool.inputs.machineconfig import pack
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.sandbox.objects import ClusterBuilder
from tests.support.recordings import config_documents, proxy_files, proxy_ignition, proxy_pod

HAPROXY_CONFIG = "/etc/kubernetes/apiserver-proxy-config/haproxy.cfg"
LOCAL, SERVER = Address("172.20.0.1", 6443), Address("api.one.example.com", 6443)
IPV6 = {
    "networking": {
        "machineNetwork": [{"cidr": "2001:db8::/64"}],
        "clusterNetwork": [{"cidr": "fd01::/48"}],
        "serviceNetwork": [{"cidr": "fd02::/112"}],
    }
}


def behind_proxy(url="http://proxy.example.com:3128", no_proxy=""):
    return {"configuration": {"proxy": {"httpsProxy": url, "noProxy": no_proxy}}}


def plan(spec=None, topology=None, server=SERVER, router=""):
    cluster = parse_cluster(ClusterBuilder("clusters", "one").hosted_cluster(spec=spec))
    return plan_api_proxy(cluster, topology or Topology(), server, router)


def documents_of(proxy):
    return config_documents(pack(frozenset([render_api_proxy(proxy, "example.com/proxy:1")])))


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=30, check=False)
    return done.returncode, done.stdout + done.stderr


async def test_ignition_accepts_the_user_data_and_the_proxys_config(fleet, program):
    validate = program("ignition-validate")
    proxied = behind_proxy("https://proxy.example.com:3128", ".example.org")
    for name, spec in (("plain", None), ("six", IPV6), ("proxied", proxied)):
        await fleet.cluster(name, "Agent", name, spec=spec)
    await fleet.start()
    for pool in fleet.pools.values():
        [user_data] = (await pool.secrets("user-data")).values()
        proxy = proxy_ignition(config_documents(await pool.token_value("config")))
        for text in (secret_text(user_data, "value"), json.dumps(proxy)):
            assert run(validate, "-", text=text) == (0, ""), pool.name
    proxy["storage"]["files"][0]["path"] = "relative"
    assert run(validate, "-", text=json.dumps(proxy))[0] != 0, "the validator does judge"


@pytest.mark.parametrize(
    "proxy",
    [
        ApiProxy(LOCAL, Address("127.0.0.1", 443)),
        ApiProxy(Address("fd00::1", 6443), Address("::1", 443)),
        ApiProxy(LOCAL, Address("127.0.0.1", 6443), cluster_id="00000000-0000-4000-8000-000000000001"),
    ],
    ids=["IPv4", "IPv6", "shared ingress"],
)
def test_haproxy_accepts_the_nodes_config(proxy, program, tmp_path):
    haproxy, text = program("haproxy"), proxy_files(documents_of(proxy))[HAPROXY_CONFIG]
    version = run(haproxy, "-v")[1].split()[2].split(".")
    if (int(version[0]), int(version[1])) < (2, 9):  # it lacks the keyword; the recordings pin that part
        text = text.replace(f' set-proxy-v2-tlv-fmt(0x20) %[str("{proxy.cluster_id}")]', "")
    (tmp_path / "haproxy.cfg").write_text(text)
    status, output = run(haproxy, "-c", "-f", tmp_path / "haproxy.cfg")
    assert (status, "WARNING" in output) == (0, False), output


def test_an_ipv6_cluster_gets_an_ipv6_local_address():
    documents = documents_of(plan(IPV6))
    files = proxy_files(documents)
    assert "bind [fd00::1]:6443\n" in files[HAPROXY_CONFIG]
    assert "ip addr replace fd00::1/128 dev lo" in files["/usr/local/bin/setup-apiserver-ip.sh"]
    assert proxy_pod(documents)["spec"]["containers"][0]["livenessProbe"]["httpGet"]["host"] == "fd00::1"
    command = proxy_pod(documents_of(plan(IPV6 | behind_proxy())))["spec"]["containers"][0]["command"]
    assert "--listen-addr=[fd00::1]:6443" in command


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        ("", False),
        ("ample.com, 10.0.0.0/8", False),
        (".example.com", True),
        ("example.com", True),
        ("*", True),
        ("172.20.0.0/24", True),
        ("kubernetes.default", True),
        ("172.31.0.0/16", True),
        ("10.132.0.0/14", True),
    ],
)
def test_haproxy_returns_when_no_proxy_exempts_the_api_server(no_proxy, direct):
    via = None if direct else Address("proxy.example.com", 3128)
    assert plan(behind_proxy(no_proxy=no_proxy)) == ApiProxy(LOCAL, SERVER, via)


def test_a_private_cluster_is_reached_by_its_local_name_even_behind_a_proxy():
    expected = ApiProxy(LOCAL, Address("api.one.hypershift.local", 443))
    assert plan(behind_proxy(), Topology(private=True), server=None) == expected


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"server": None}, "kubeconfig"),
        ({"topology": Topology(aro=True)}, "hypershift-sharedingress/router"),
        ({"spec": behind_proxy("http://proxy:port")}, "httpsProxy"),
        ({"spec": {"networking": {"apiServer": {"advertiseAddress": "not an address"}}}}, "characters"),
    ],
)
def test_an_address_that_cannot_be_used_is_named(options, saying):
    problem = plan(**options)
    assert isinstance(problem, Unusable)
    assert saying in problem.message
