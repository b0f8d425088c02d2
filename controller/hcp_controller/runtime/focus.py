"""The part of a fleet that a command is asked about, and where its objects are."""

from collections.abc import Iterable
from dataclasses import dataclass

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.api.names import control_plane_namespace
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.api.stock import OPERATOR_LEASES
from hcp_controller.api.topology import Topology
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube import kinds
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden, KubeError, NotFound
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.runtime.errors import CannotRun
from hcp_controller.runtime.leases import LEASE_SOURCES
from hcp_controller.runtime.watching import explain_failures

ESSENTIAL = (HOSTED_CLUSTERS, NODE_POOLS)
EVERYWHERE = ""  # as a namespace

_CLUSTER_SCOPED = (
    FLEET_ROLLOUT,
    ROLLOUT_POLICY,
    kinds.NAMESPACE,
    kinds.ADMISSION_POLICY,
    kinds.ADMISSION_POLICY_BINDING,
)
_ALSO_BESIDE_THE_CLUSTER = (kinds.CONFIG_MAP, kinds.SECRET)
_SHARED_INGRESS = "hypershift-sharedingress"


@dataclass(frozen=True, slots=True)
class Focus:
    """With neither it is the whole fleet, and false."""

    namespace: str | None = None
    name: str | None = None  # a HostedCluster's or a NodePool's

    def __bool__(self) -> bool:
        return bool(self.namespace or self.name)

    async def namespaces(self, client: Client) -> set[str]:
        """Those with a cluster or a pool that is meant."""
        if self.namespace:
            return {self.namespace}
        if not set(self.name or "").isdisjoint(",=!\\"):  # no object's name, and a bad field selector
            return set()
        found: set[str] = set()
        failures: dict[Source, KubeError] = {}
        for source in ESSENTIAL:
            try:
                named = await client.list(source.kind, fields=f"metadata.name={self.name}")
                found.update(key_of(each).namespace for each in named)
            except (Forbidden, NotFound) as error:
                failures[source] = error
        if failures:
            raise CannotRun(explain_failures(failures, "all namespaces, or name one with -n"))
        return found

    def clusters(self, cache: Cache) -> set[Key]:
        """Also one that a pool names, but that does not exist."""
        pools = cache.stores[NODE_POOLS]
        owners = {_cluster_key(key, pools.get(key)) for key in pools if self._means(key)}
        return owners | set(filter(self._means, cache.stores[HOSTED_CLUSTERS]))

    def _means(self, key: Key) -> bool:
        return self.namespace in (None, "", key.namespace) and self.name in (None, "", key.name)


def _cluster_key(key: Key, pool: Obj | None) -> Key:
    return Key(key.namespace, dig(pool, "spec", "clusterName", default=""))


def places_of(source: Source, clusters: Iterable[Key], cache: Cache) -> set[str]:
    """The namespaces in which a source has objects that matter to these clusters."""
    if source.kind in _CLUSTER_SCOPED or source in (OPERATOR_LEASES, *LEASE_SOURCES):
        return {EVERYWHERE}
    if source.kind in (HOSTED_CLUSTER, NODE_POOL):
        return {key.namespace for key in clusters}
    places = set()
    for key in clusters:
        places.add(control_plane_namespace(*key))
        if source.kind in _ALSO_BESIDE_THE_CLUSTER and not source.name:
            places.add(key.namespace)
        if source.kind == kinds.SERVICE and _may_share_ingress(cache.stores[HOSTED_CLUSTERS].get(key)):
            places.add(_SHARED_INGRESS)
    return places


def _may_share_ingress(raw: Obj | None) -> bool:
    cluster = parse_cluster(raw) if raw else None
    if not isinstance(cluster, HostedCluster):
        return False
    return Topology.of(cluster.spec, cluster.metadata.annotations, "ARO-HCP").shared_ingress
