"""How far each bundle has come, and whether its old CA may go. Any doubt counts against that."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import Field

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Key, Obj, key_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import NamedBundle, gather_bundles
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.report import verdicts
from hcp_controller.report.base import Report
from hcp_controller.report.certificates import CertificateInfo, certificate_infos
from hcp_controller.report.forecast import has_revision
from hcp_controller.report.pools import PoolView
from hcp_controller.trust.bundle import Bundle

UNKNOWN = "unknown"
ONE_CERTIFICATE = "the bundle holds only one certificate"
NOTHING_ADDED = "no certificate was seen added to the bundle"


class BundleVersion(Report):
    fingerprint: str  # its first 16 digits, or "unknown"
    current: bool
    pools: int


class BundleStatus(Report):
    namespace: str
    name: str
    fingerprint: str | None
    error: str | None
    versions: list[BundleVersion]
    old_ca_may_go: bool = Field(serialization_alias="oldCAMayGo")
    why_not: str
    added: list[str] = []  # the short fingerprints of the certificates that were seen added
    certificates: list[CertificateInfo] = []


@dataclass(frozen=True, slots=True)
class _OnNodes:
    version: str  # the oldest that a pool's nodes may have
    doubt: str = ""


@dataclass(slots=True)
class _Tally:
    """Over every cluster that names one ConfigMap."""

    named: NamedBundle
    pools: dict[Key, _OnNodes] = field(default_factory=dict)
    cluster_doubts: list[str] = field(default_factory=list)
    added: set[str] = field(default_factory=set)
    unknown: str = ""  # why nothing can be said of some of those clusters

    def count(self, pool: PoolView, input_: Input) -> None:
        # One ConfigMap can be both of a cluster's bundles. The pool counts once, at its worst.
        counted = self.pools.get(pool.key)
        if not (counted and counted.doubt) and (found := _on_nodes(pool, input_, self.named)):
            self.pools[pool.key] = found
        copied = pool.knowledge.evidence.copied.get(input_) if pool.knowledge else None
        if copied and copied.fingerprint == self.named.fingerprint:
            self.added |= as_set(copied.added)


async def bundle_statuses(
    view: View,
    clusters: list[Obj],
    pools: Mapping[Key, list[PoolView]],
    shown: set[Key],
    unknown: Mapping[Key, str] | None = None,
) -> list[BundleStatus]:
    """The bundles of the clusters `shown`, each judged by every cluster that names it.

    `unknown` has the clusters of whose nodes nothing can be said, each with the reason.
    """
    tallies: dict[Key, _Tally] = {}
    wanted, unreadable = set(), {}
    namespaces = {key.namespace for key in shown}
    for raw in (each for each in clusters if key_of(each).namespace in namespaces):
        key, cluster = key_of(raw), view.derive(HOSTED_CLUSTERS, raw, parse_cluster)
        if not isinstance(cluster, HostedCluster):
            unreadable[key.namespace] = cluster.message  # it may name any bundle there
            continue
        for input_, named in (await gather_bundles(view, cluster)).items():
            place = Key(key.namespace, named.name)
            tally = tallies.setdefault(place, _Tally(named))
            if key in shown:
                wanted.add(place)
            if doubt := verdicts.outside_pools(cluster):
                tally.cluster_doubts.append(f"HostedCluster {key.name} {doubt}")
            for pool in pools.get(key, ()):
                tally.count(pool, input_)
            tally.unknown = tally.unknown or (unknown or {}).get(key, "")
    return [_status(key, tallies[key], unreadable.get(key.namespace)) for key in sorted(wanted)]


def _on_nodes(pool: PoolView, input_: Input, named: NamedBundle) -> _OnNodes | None:
    """None for a pool that has never had nodes."""
    snapshot, knowledge = pool.snapshot, pool.knowledge
    if not isinstance(snapshot, Snapshot):
        return _OnNodes(UNKNOWN, verdicts.UNREADABLE)
    if snapshot.state is None and not has_revision(snapshot):
        return None
    if snapshot.state is None or knowledge is None:
        return _OnNodes(UNKNOWN, verdicts.NO_RECORD)
    doubt = verdicts.why_not_trusted(pool, input_, as_set(named.certificates))
    version = _oldest_version(knowledge, input_, named)
    if doubt in (verdicts.NO_MACHINES, verdicts.POSSIBLY_STALE) or (doubt and version == named.fingerprint):
        return _OnNodes(UNKNOWN, doubt)
    if version == named.fingerprint:
        return _OnNodes(version)
    return _OnNodes(version, doubt or verdicts.obstacle(pool, knowledge, input_))


def _oldest_version(knowledge: Knowledge, input_: Input, named: NamedBundle) -> str:
    """The bundle's present fingerprint only if every token in use was made for it."""
    hashes = {node.hash for node in knowledge.nodes()} | ({running_hash(knowledge.snapshot)} - {None})
    in_use = [each for each in knowledge.evidence.deliveries if each.hash in hashes]
    if len(in_use) < len(hashes):
        return UNKNOWN
    versions = (each.inputs.get(input_, UNKNOWN) for each in in_use)
    return next((each for each in versions if each != named.fingerprint), named.fingerprint or UNKNOWN)


def _why_not(tally: _Tally, unreadable: str | None) -> str:
    bundle = tally.named.verdict
    if not isinstance(bundle, Bundle):
        return "the bundle is invalid"
    if tally.unknown and len(bundle.certificates) > 1:
        return tally.unknown
    of_pools = (
        f"NodePool {key.name} {pool.doubt}" for key, pool in sorted(tally.pools.items()) if pool.doubt
    )
    if doubt := unreadable or next(of_pools, "") or next(iter(tally.cluster_doubts), ""):
        return doubt
    if len(bundle.certificates) == 1:
        return ONE_CERTIFICATE
    return "" if 0 < len(tally.added) < len(bundle.certificates) else NOTHING_ADDED


def _status(key: Key, tally: _Tally, unreadable: str | None) -> BundleStatus:
    named, why_not = tally.named, _why_not(tally, unreadable)
    bundle, current = named.verdict if isinstance(named.verdict, Bundle) else None, named.fingerprint
    counts = Counter(pool.version for pool in tally.pools.values())
    return BundleStatus(
        namespace=key.namespace,
        name=key.name,
        fingerprint=bundle.fingerprint if bundle else None,
        error=None if bundle else str(named.verdict),
        versions=[
            BundleVersion(fingerprint=version, current=version == current, pools=counts[version])
            for version in sorted(counts, key=lambda version: (version != current, version))
        ],
        old_ca_may_go=not why_not,
        why_not=why_not,
        added=sorted(tally.added),
        certificates=certificate_infos(bundle.certificates if bundle else ()),
    )
