"""Pools that the stand-in for stock has brought up, each in a cluster and a namespace of its own."""

from dataclasses import dataclass

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, HOSTED_CLUSTER, MACHINE_DEPLOYMENT, NODE_POOL
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import Key, annotations_of, dig
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.stock import Stock
from tests.nodepool.fleet import Pool
from tests.trust.certificates import pem

PROXY_URL = "http://proxy.example.test:3128"
_ROLES = (
    *("controlPlaneOperator", "imageRegistry", "ingress", "kubeCloudController"),
    *("network", "nodePoolManagement", "storage"),
)
_AWS_CLUSTER = {
    "spec": {
        "platform": {
            "aws": {
                "region": "eu-west-1",
                "rolesRef": {f"{role}ARN": f"arn:aws:iam::000000000000:role/{role}" for role in _ROLES},
            }
        }
    },
    "status": {"platform": {"aws": {"defaultWorkerSecurityGroupID": "sg-1"}}},
}
_AWS_POOL = {"platform": {"aws": {"instanceType": "m5.large", "subnet": {"id": "subnet-1"}}}}


@dataclass(frozen=True)
class StockPool(Pool):
    stock: Stock = None

    @classmethod
    async def run_by(cls, stock, *, platform="Agent", proxy=False, in_place=False):
        """Its ConfigMaps are `motd`, and the bundles `user-ca` (with CA a) and `proxy-ca` (with CA proxy)."""
        api = stock.copier.client
        guest = objects.ClusterBuilder(api.unique("s"), "one", platform)
        urls = {"configuration": {"proxy": {"httpProxy": PROXY_URL, "httpsProxy": PROXY_URL}}}
        *needs, cluster = guest.complete(
            trust_bundle="user-ca", proxy_ca="proxy-ca", spec=urls if proxy else None
        )
        pool = guest.node_pool("workers", config=["motd"], upgrade_type="InPlace" if in_place else "Replace")
        if platform == "AWS":
            cluster, pool = objects.merged(cluster, _AWS_CLUSTER), objects.merged(pool, {"spec": _AWS_POOL})
        await api.apply(
            needs,
            objects.bundle(guest.namespace, "user-ca", pem("a")),
            objects.bundle(guest.namespace, "proxy-ca", pem("proxy")),
            objects.machine_config(guest.namespace, "motd"),
            cluster,
            pool,
        )
        await stock.settle(guest.namespace)
        return cls(api, guest, "workers", in_place, stock)

    @property
    def namespace(self):
        return self.guest.namespace

    @property
    def plane(self):
        return self.guest.control_plane_namespace

    @property
    def key(self):
        return Key(self.namespace, self.name)

    @property
    def hash(self):
        """The last that stock gave it."""
        return self.stock.operator.hashes[self.key][-1]

    @property
    def nodes(self):
        return self.stock.machines.nodes(*self.key)

    async def annotate(self, annotations):
        await self.api.patch(NODE_POOL, *self.key, {"metadata": {"annotations": annotations}})

    async def patch_cluster(self, **patch):
        await self.api.patch(HOSTED_CLUSTER, self.namespace, self.guest.name, patch)

    async def template(self):
        return dig(await self.deployment(), "spec", "template", "spec", "infrastructureRef", "name")

    async def rename_template(self, name):
        """As a release of stock does that prints the same spec differently."""
        old = await self.api.get(AGENT_MACHINE_TEMPLATE, self.plane, await self.template())
        metadata = {"annotations": annotations_of(old)}
        await self.api.apply(AGENT_MACHINE_TEMPLATE.new(self.plane, name, metadata, spec=old["spec"]))
        patch = {"spec": {"template": {"spec": {"infrastructureRef": {"name": name}}}}}
        await self.api.patch(MACHINE_DEPLOYMENT, self.plane, self.name, patch)
        await self.stock.machines.step(self.namespace)
        await self.annotate({"hypershift.openshift.io/nodePoolPlatformMachineTemplate": name})

    async def is_adopted(self):
        return "hcp-controller/state" in annotations_of(await self.get())

    async def is_stale(self):
        return find_condition(await self.get(), "PossiblyStale") is not None

    async def tokens(self):
        return set(await self.secrets("token"))

    async def stayed(self):
        return (await self.revision(), await self.tokens()) == (self.hash, {self.hash})

    async def rolled_once(self):
        revision = await self.revision()
        return revision != self.hash and await self.tokens() == {self.hash, revision}
