"""The fleet, and the rest of HyperShift at work on it."""

import itertools
from contextlib import suppress

import anyio
import yaml

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE, NODE_POOL
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.kube import kinds
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import KubeError, NotFound
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import Obj, dig, is_deleting, key_of, name_of
from hcp_controller.report.selection import bundles_named_by
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.stock import Node, Stock, fingerprints, live_lease, names
from hcp_controller.trust.bundle import KEY
from soak.journal import Journal
from soak.mirror import Mirror
from tests.support.logcheck import hosts_in
from tests.support.paths import ROOT

NAMESPACE = "clusters"
STOCK_USER = "system:serviceaccount:hypershift:operator"
MANAGED = "hcp-controller/managed"
PROXY_BUNDLE = "proxy-ca"  # all clusters but the canary share it
PLACES = ("dev", "east", "west")  # each has one cluster at a time, and `dev` is the canary
_UPGRADE_TYPES = {"a": "Replace", "b": "InPlace", "c": "Replace"}
_POOLS = {"dev": "ab", "east": "ab", "west": "ac"}

_TICK = 0.8  # seconds between two moves of a pool's machines
_COPY_EVERY = 3  # ticks
_LOOK_EVERY = 12  # ticks, while nothing changes


class Site:
    def __init__(self, mirror: Mirror, user: Client, operator: Client) -> None:
        """`operator` is stock's own user, whom the admission policy keeps off the handed-over pools."""
        self.mirror, self.user = mirror, user
        self.stock = Stock(user)
        self.stock.operator.client = operator
        self.turn = anyio.Lock()  # while it is held, no node changes and no person edits
        self.hosts: set[str] = set()  # which no log may hold
        self.pems: dict[str, str] = {}  # of every CA, by fingerprint
        self.roots: set[str] = set()  # each bundle keeps its first CA, so that no removal empties it
        self._ca_names: dict[str, str] = {}
        self._serial = itertools.count(1)

    def unique(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    def new_ca(self) -> str:
        """Returns its fingerprint."""
        name = self.unique("ca")
        pem = new_ca(name).pem
        [fingerprint] = fingerprints(pem)
        self.pems[fingerprint], self._ca_names[fingerprint] = pem, name
        return fingerprint

    def spell(self, certificates: set[str] | frozenset[str]) -> str:
        return "+".join(sorted(self._ca_names.get(each, each[:8]) for each in certificates)) or "none"

    # What there is.

    def clusters(self) -> list[Obj]:
        return [each for each in self.mirror.all(HOSTED_CLUSTER) if not is_deleting(each)]

    def pools(self) -> list[Obj]:
        """Those that are not on their way out."""
        clusters = set(map(name_of, self.clusters()))
        present = (each for each in self.mirror.all(NODE_POOL) if not is_deleting(each))
        return [each for each in present if each["spec"]["clusterName"] in clusters]

    def bundles_of(self, pool: Obj) -> list[str]:
        cluster = self.mirror.get(HOSTED_CLUSTER, NAMESPACE, pool["spec"]["clusterName"])
        return [key.name for key in bundles_named_by(cluster)] if cluster else []

    def bundles(self) -> list[str]:
        return sorted({key.name for cluster in self.clusters() for key in bundles_named_by(cluster)})

    def text(self, bundle: str) -> str:
        return str(dig(self.mirror.get(CONFIG_MAP, NAMESPACE, bundle), "data", KEY, default=""))

    def nodes(self, pool: Obj) -> list[Node]:
        return self.stock.machines.nodes(*key_of(pool))

    def vacancies(self) -> list[tuple[Obj, str]]:
        """Each pool that a cluster lacks. A pool takes the name of its predecessor."""
        return [
            (cluster, name)
            for cluster in self.clusters()
            for letter in _POOLS[place_of(cluster)]
            if not self.mirror.get(NODE_POOL, NAMESPACE, name := f"{name_of(cluster)}-{letter}")
        ]

    def empty_places(self) -> list[str]:
        return sorted(set(PLACES) - set(map(place_of, self.clusters())))

    # Building it.

    async def prepare(self) -> None:
        admission = yaml.safe_load_all((ROOT / "manifests" / "admission-policy.yaml").read_text())
        for kind, obj in zip(
            (kinds.ADMISSION_POLICY, kinds.ADMISSION_POLICY_BINDING), admission, strict=True
        ):
            await self.user.create(kind, obj)
        await self.put(objects.namespace(NAMESPACE), objects.namespace("hypershift"))
        await self.put(live_lease("hypershift", seconds=10**6), self._new_bundle(PROXY_BUNDLE))

    async def add_cluster(self, place: str) -> str:
        name = self.unique(place)
        proxy_ca = None if place == "dev" else PROXY_BUNDLE
        proxy = {"configuration": {"proxy": {"httpProxy": f"http://proxy.{name}.example.com:3128"}}}
        builder = objects.ClusterBuilder(NAMESPACE, name)
        *needs, cluster = builder.complete(trust_bundle=f"{name}-ca", proxy_ca=proxy_ca, spec=proxy)
        metadata = {"labels": {"place": place}, "finalizers": [names.FINALIZER]}
        await self.put(
            *needs, self._new_bundle(f"{name}-ca"), objects.merged(cluster, {"metadata": metadata})
        )
        await self.stock.copier.step(NAMESPACE, name)
        return name

    async def add_pool(self, cluster: Obj, name: str) -> None:
        config = objects.machine_config(NAMESPACE, f"{name}-config", self.unique("content"))
        pool = objects.ClusterBuilder(NAMESPACE, name_of(cluster)).node_pool(name, config=[name_of(config)])
        management = {"upgradeType": _UPGRADE_TYPES[name[-1]]}
        await self.put(config, objects.merged(pool, {"spec": {"management": management}}))

    async def fill(self) -> None:
        for place in self.empty_places():
            await self.add_cluster(place)
        for cluster, name in self.vacancies():
            await self.add_pool(cluster, name)

    async def put(self, *things: Obj) -> None:
        for obj in things:
            self.hosts |= hosts_in(obj)
            await apply(self.user, obj)

    def _new_bundle(self, name: str) -> Obj:
        self.roots.add(root := self.new_ca())
        return objects.bundle(NAMESPACE, name, self.pems[root])

    # The rest of HyperShift.

    async def run(self, journal: Journal) -> None:
        seen, is_copied = -1, True
        for tick in itertools.count():
            await anyio.sleep(_TICK)
            is_copied = is_copied and self.mirror.changes == seen
            copies = not is_copied and tick % _COPY_EVERY == 0
            if self.mirror.changes == seen and not copies and tick % _LOOK_EVERY:
                continue
            async with self.turn:
                seen = self.mirror.changes
                try:
                    await self._work(copies=copies)
                    is_copied |= copies
                except KubeError as error:
                    journal.count("seen", "failed pass of stock", str(error))
                    seen = -1

    async def _work(self, *, copies: bool) -> None:
        """No machine boots between the two copies and the restart of the ignition server: a known limit."""
        if copies:
            await self.stock.copier.step()
        await self.stock.operator.step()
        await self.stock.ignition.step()
        for pool in self.mirror.all(NODE_POOL):
            await self.stock.machines.advance(*key_of(pool))
        for cluster in filter(is_deleting, self.mirror.all(HOSTED_CLUSTER)):
            await self._take_down(cluster)

    async def _take_down(self, cluster: Obj) -> None:
        """As stock does: the pools first, and then the control plane."""
        name = name_of(cluster)
        pools = [each for each in self.mirror.all(NODE_POOL) if each["spec"]["clusterName"] == name]
        for pool in itertools.filterfalse(is_deleting, pools):
            await self.user.delete(NODE_POOL, *key_of(pool))
        if pools:
            return
        await self.user.delete(kinds.NAMESPACE, "", control_plane_namespace(NAMESPACE, name))
        await self.user.patch(HOSTED_CLUSTER, NAMESPACE, name, {"metadata": {"finalizers": None}})
        await self.user.delete(CONFIG_MAP, NAMESPACE, f"{name}-ca")

    async def remove_stranded_machines(self) -> None:
        """As a health check would. An in-place pool keeps one whose user data went before it had booted."""
        for machine in self.mirror.all(MACHINE):
            plane, user_data = key_of(machine).namespace, machine["spec"]["bootstrap"]["dataSecretName"]
            if not dig(machine, "status", "nodeRef") and not self.mirror.get(SECRET, plane, user_data):
                with suppress(NotFound):
                    await self.user.delete(MACHINE, *key_of(machine))


def place_of(cluster: Obj) -> str:
    return str(cluster["metadata"]["labels"]["place"])


def plane_of(pool: Obj) -> str:
    return control_plane_namespace(NAMESPACE, pool["spec"]["clusterName"])
