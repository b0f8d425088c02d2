"""What tenants put into ConfigMaps for their nodes, and what stock makes of it in a token."""

import base64

from fuzz.targets import of_bytes, of_text
from hcp_controller.kube.objects import secret_data
from hcp_controller.nodepool.inputs import apiproxy, machineconfig, marks, packing
from hcp_controller.nodepool.inputs.tuning import Tuning, read_tuning
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.sandbox import objects


def _config_map(text):
    return objects.config_map("n", "c", {"config": text})


@of_text(
    objects.machine_config("n", "c")["data"]["config"],
    "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\n"
    "spec: {kubeletConfig: {a: 1.5, b: '1e3', c: 'y', d: \"0o7\\n\", e: [null, '1_0', '<<'], '<<': 1}}",
)
def machine_config(text):
    """What a token holds reads back the same, or a pool would roll for nothing."""
    configs = machineconfig.read_config_map(_config_map(text))
    if configs and not isinstance(configs, Unusable):
        token = {"data": secret_data({"config": machineconfig.pack(frozenset(configs))})}
        assert set(machineconfig.unpack(token)) == set(configs)


_TUNED = {
    "apiVersion": "tuned.openshift.io/v1",
    "kind": "Tuned",
    "metadata": {"name": "t", "labels": {"a": "b"}, "creationTimestamp": "2030-01-01T00:00:00Z"},
    "spec": {
        "profile": [{"name": "p", "data": "[main]\nsummary=x\n"}],
        "recommend": [{"priority": 20, "profile": "p", "match": [{"label": "a", "match": [{"label": "b"}]}]}],
    },
}
_PROFILE = {
    "apiVersion": "performance.openshift.io/v2",
    "kind": "PerformanceProfile",
    "metadata": {"name": "p"},
    "spec": {
        "cpu": {"reserved": "0-1", "isolated": "2-5,8", "offlined": "6", "shared": "7"},
        "nodeSelector": {"node-role.kubernetes.io/worker": ""},
        "hugepages": {"defaultHugepagesSize": "1G", "pages": [{"size": "1G", "count": 2, "node": 0}]},
        "numa": {"topologyPolicy": "restricted"},
        "net": {"devices": [{"interfaceName": "eth0", "vendorID": "0x1af4", "deviceID": "0x1000"}]},
        "realTimeKernel": {"enabled": True},
        "workloadHints": {"realTime": True, "mixedCpus": True, "highPowerConsumption": False},
        "hardwareTuning": {"isolatedCpuFreq": 2, "reservedCpuFreq": 3},
    },
}


def _tuning(text):
    return read_tuning(objects.config_map("n", "c", {"tuning": text}))


@of_text(_TUNED, _PROFILE)
def tuning(text):
    """What we write for the tuning operator reads back the same."""
    if isinstance(found := _tuning(text), Tuning):
        assert _tuning(found.text) == found


_LOCAL, _SERVER = apiproxy.Address("172.20.0.1", 6443), apiproxy.Address("api.example.com", 443)
_PROXY = apiproxy.render_api_proxy(apiproxy.ApiProxy(_LOCAL, _SERVER, None), "example.com/proxy:1")
_MARKER = f"name: {marks.GENERATED_NAME}\npath: {marks.MARK_PATH}\nsource: data:,a=1;attempt=2"


@of_bytes(
    _PROXY.text.encode(), f"{_MARKER}\n---\na: b".encode(), base64.b64decode(packing.deflate([_MARKER]))
)
def token(data):
    """Whatever a token holds, packed or not, is read or found unreadable."""
    text = data.decode(errors="ignore")
    assert packing.inflate(packing.deflate([text])) == text
    for stored in (base64.b64encode(data).decode(), packing.deflate([text])):
        secret = {"data": {"config": stored}}
        marks.fingerprints_in(marks.mark_in_token(secret))
        apiproxy.running_proxy(secret)
        machineconfig.fingerprint_in(secret)
        machineconfig.kept_configs(secret)
