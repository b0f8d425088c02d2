"""The verdict of `verify-ca`: whether every node is known to trust some certificates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Key, key_of
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import Bundles, gather_bundles
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable
from hcp_controller.report import verdicts
from hcp_controller.report.base import Report
from hcp_controller.report.pools import PoolView, cluster_key, deleted_pools, look_at
from hcp_controller.runtime.survey import Survey
from hcp_controller.telemetry.wording import some
from hcp_controller.trust.bundle import BundleError, Certificate


class Missing(Report):
    namespace: str
    cluster: str
    pool: str  # empty for what is true of the cluster as a whole
    why: str
    certificates: list[str]  # the SHA-256 fingerprints of those in question


class CAVerdict(Report):
    ok: bool
    missing: list[Missing]
    clusters: int  # how many were checked
    pools: int


async def verify_ca(
    survey: Survey, certificates: Sequence[Certificate], only_bundle: Input | None, now: datetime
) -> CAVerdict:
    """For the survey's clusters that name a bundle, or that one. Checking none proves nothing."""
    missing: list[Missing] = []
    checked: dict[Key, Bundles] = {}
    everything = [each.fingerprint for each in certificates]
    for raw in filter(survey.scope.includes, survey.all(HOSTED_CLUSTERS)):
        key, cluster = key_of(raw), parse_cluster(raw)
        if not isinstance(cluster, HostedCluster):
            missing.append(_missing(key, "", cluster.message, everything))
            continue
        bundles = await gather_bundles(survey.view, cluster)
        if bundles := {input_: named for input_, named in bundles.items() if only_bundle in (None, input_)}:
            checked[key] = bundles
            if doubt := verdicts.outside_pools(cluster):
                missing.append(_missing(key, "", f"the cluster {doubt}", everything))
    if hidden := survey.blind_spot:
        missing += (_missing(key, "", f"cannot tell: {hidden}", everything) for key in checked)
        return CAVerdict(ok=False, missing=missing, clusters=len(checked), pools=0)
    raws = [raw for raw in (*survey.all(NODE_POOLS), *deleted_pools(survey)) if cluster_key(raw) in checked]
    pools = await look_at(survey, raws, now)
    for pool in pools:
        missing += _of_pool(pool, checked[pool.cluster], certificates)
    missing.sort(key=lambda each: (each.namespace, each.cluster, each.pool))
    return CAVerdict(
        ok=bool(checked) and not missing, missing=missing, clusters=len(checked), pools=len(pools)
    )


def _of_pool(pool: PoolView, bundles: Bundles, certificates: Sequence[Certificate]) -> Iterator[Missing]:
    """One entry, however many certificates the pool lacks."""
    by_cause: dict[str, list[Certificate]] = defaultdict(list)
    for certificate in certificates:
        if why := _why(pool, bundles, certificate.short_fingerprint):
            by_cause[why].append(certificate)
    if by_cause:
        causes = (f"{_subjects(lacking)}: {why}" for why, lacking in by_cause.items())
        fingerprints = [each.fingerprint for lacking in by_cause.values() for each in lacking]
        yield _missing(pool.cluster, pool.key.name, "; ".join(causes), fingerprints)


def _why(pool: PoolView, bundles: Bundles, certificate: str) -> str:
    if isinstance(pool.snapshot, Unusable):
        return pool.snapshot.message
    holder = next(
        (input_ for input_, named in bundles.items() if certificate in as_set(named.certificates)), None
    )
    if holder is None:
        invalid = (str(named.verdict) for named in bundles.values() if isinstance(named.verdict, BundleError))
        names = " or ".join(dict.fromkeys(named.name for named in bundles.values()))
        return next(invalid, f"it is not in ConfigMap {names}")
    why = verdicts.why_not_trusted(pool, holder, frozenset([certificate]))
    if not why:
        return ""
    counted = verdicts.count_nodes(pool.knowledge, certificate) if pool.knowledge else ""
    waiting = pool.progress.wait.message if pool.progress.wait else ""
    details = "; ".join(filter(None, (counted, waiting)))
    return f"the pool {why}" + (f" ({details})" if details else "")


def _subjects(certificates: list[Certificate]) -> str:
    return some([each.subject or each.short_fingerprint for each in certificates], 1)


def _missing(cluster: Key, pool: str, why: str, certificates: list[str]) -> Missing:
    return Missing(
        namespace=cluster.namespace, cluster=cluster.name, pool=pool, why=why, certificates=certificates
    )
