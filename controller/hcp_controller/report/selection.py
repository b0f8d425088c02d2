"""Finds what a person means by a name: clusters, and perhaps one pool of each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hcp_controller.api.names import control_plane_namespace
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Key, Obj, dig, is_deleting, key_of
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.report.errors import CommandError
from hcp_controller.report.pools import cluster_key, deleted_pools
from hcp_controller.runtime.survey import Survey

EVERYTHING = Key("", "")


@dataclass(frozen=True, slots=True)
class Selection:
    clusters: Mapping[Key, Obj]
    pools: frozenset[Key] = field(default_factory=frozenset)  # empty for all of those clusters' pools
    strays: frozenset[Key] = field(default_factory=frozenset)  # pools whose cluster does not exist
    leaving: Mapping[Key, Obj] = field(default_factory=dict)  # the clusters that are being deleted

    def has_pool(self, pool: Obj) -> bool:
        if self.pools:
            return key_of(pool) in self.pools
        return cluster_key(pool) in self.clusters or key_of(pool) in self.strays


async def select(survey: Survey, only: Key) -> Selection:
    """An empty part of `only` matches anything. A cluster's name goes first, then a pool's, then the rest."""
    try:
        return _select(survey, only)
    except CommandError:
        if survey.is_whole or not await survey.widen():
            raise
    return _select(survey, only)


def _select(survey: Survey, only: Key) -> Selection:
    everyone = {key_of(raw): raw for raw in survey.all(HOSTED_CLUSTERS)}
    in_scope = {key: raw for key, raw in everyone.items() if survey.scope.includes(raw)}
    named = {key: raw for key, raw in in_scope.items() if _matches(only, key)}
    leaving = {key_of(raw): raw for raw in _deleted_clusters(survey) if _matches(only, key_of(raw))}
    if not only.name:
        strays = (key_of(raw) for raw in survey.pools() if cluster_key(raw) not in everyone)
        return Selection(
            named, strays=frozenset(key for key in strays if _matches(only, key)), leaving=leaving
        )
    if named or leaving:
        return Selection(named, leaving=leaving)
    pools = [
        raw
        for raw in (*survey.all(NODE_POOLS), *deleted_pools(survey))
        if _matches(only, key_of(raw)) and (cluster_key(raw) in in_scope or cluster_key(raw) not in everyone)
    ]
    if pools:
        clusters = {key: in_scope[key] for key in map(cluster_key, pools) if key in in_scope}
        return Selection(clusters, frozenset(map(key_of, pools)))
    related = {
        key: raw for key, raw in in_scope.items() if any(_matches(only, each) for each in _other_names(raw))
    }
    if related and survey.is_whole:
        return Selection(related)
    name = str(only) if only.namespace else only.name
    if any(_matches(only, key) for key in everyone):
        raise CommandError(f"there is no HostedCluster {name} that the selector matches")
    raise CommandError(f"there is no HostedCluster {name}, and no NodePool of that name")


def _deleted_clusters(survey: Survey) -> Iterator[Obj]:
    store = survey.cache.stores[HOSTED_CLUSTERS]
    clusters = filter(None, map(store.get, sorted(store)))
    return (raw for raw in clusters if is_deleting(raw) and survey.scope.includes(raw))


def _matches(pattern: Key, key: Key) -> bool:
    return pattern.namespace in ("", key.namespace) and pattern.name in ("", key.name)


def _other_names(cluster: Obj) -> Iterator[Key]:
    """Those that alerts carry: its control plane, that one's namespace, and its bundles."""
    key = key_of(cluster)
    plane = control_plane_namespace(*key)
    yield from (Key(plane, key.name), Key(key.namespace, plane))
    yield from bundles_named_by(cluster)


def bundles_named_by(cluster: Obj) -> Iterator[Key]:
    for path in (("additionalTrustBundle",), ("configuration", "proxy", "trustedCA")):
        if name := dig(cluster, "spec", *path, "name"):
            yield Key(key_of(cluster).namespace, name)
