"""Cases recorded from stock HyperShift's NodePool controller. Mark tests with `needs_recordings`.

case = Recording("aws", api.unique())    # in a namespace of its own, so one case can be used twice
case.pool["spec"]["replicas"] = 3        # `given` and `stock` may be edited first
await case.apply_given(api)              # what a user made; or
await case.apply_stock(api)              # that, and all that stock made of it
await controller(*FLAGS)
"""

import base64
import gzip
import re

import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.kube.objects import name_of
from tests.support.paths import HYPERSHIFT

CASES = ("agent", "agent-inplace", "agent-proxy", "aws", "azure")
SHARED_INGRESS_IMAGE = "registry.example.com/hypershift/shared-ingress:latest"
# The controller's settings that match the recordings'.
FLAGS = (f"--release-dir={HYPERSHIFT / 'releases'}", f"--shared-ingress-image={SHARED_INGRESS_IMAGE}")

_NAMESPACE = re.compile(r"\bclusters(?=-hc-|/hc-|$)", re.MULTILINE)
_POD_PATH = "/etc/kubernetes/manifests/kube-apiserver-proxy.yaml"


class Recording:
    def __init__(self, case, namespace="clusters"):
        self.namespace = namespace
        self.given, self.stock = (self._read(case, file) for file in ("given.yaml", "stock.yaml"))
        self.cluster = find(self.given, "HostedCluster")
        self.pool = find(self.given, "NodePool")
        self.platform = self.pool["spec"]["platform"]["type"]
        self.control_plane_namespace = f"{namespace}-{name_of(self.cluster)}"
        self.token = find(self.stock, "Secret", "token-")
        self.hash = name_of(self.token).rpartition("-")[2]

    def _read(self, case, file):
        text = (HYPERSHIFT / "nodepool" / case / file).read_text()
        return list(yaml.load_all(_NAMESPACE.sub(self.namespace, text), yaml.CSafeLoader))

    async def apply_given(self, api):
        await api.apply(self.given)

    async def apply_stock(self, api):
        await self.apply_given(api)
        cluster = await api.get(HOSTED_CLUSTER, self.namespace, name_of(self.cluster))
        for owner in find(self.stock, "NodePool")["metadata"]["ownerReferences"]:
            owner["uid"] = cluster["metadata"]["uid"]
        await api.apply(self.stock)

    def set_proxy_image(self, image):
        """As if stock had given the nodes this image."""
        documents = config_documents(self.token["stringData"]["config"])
        pod = yaml.safe_load(proxy_files(documents)[_POD_PATH])
        pod["spec"]["containers"][0]["image"] = image
        for file in proxy_ignition(documents)["storage"]["files"]:
            if file["path"] == _POD_PATH:
                file["contents"]["source"] = "data:;base64," + _encoded(yaml.safe_dump(pod).encode())
        self.token["stringData"]["config"] = _encoded(gzip.compress(yaml.safe_dump_all(documents).encode()))


def find(objects, kind, prefix=""):
    [found] = (obj for obj in objects if obj["kind"] == kind and name_of(obj).startswith(prefix))
    return found


def config_documents(packed):
    """The documents in a token's `config`, read without the controller's help."""
    return list(filter(None, yaml.safe_load_all(gzip.decompress(base64.b64decode(packed)))))


def proxy_ignition(documents):
    return find(documents, "MachineConfig", "20-apiserver-haproxy")["spec"]["config"]


def proxy_files(documents):
    return {
        file["path"]: base64.b64decode(file["contents"]["source"].partition("base64,")[2]).decode()
        for file in proxy_ignition(documents)["storage"]["files"]
    }


def proxy_pod(documents):
    return yaml.safe_load(proxy_files(documents)[_POD_PATH])


def _encoded(data):
    return base64.b64encode(data).decode()
