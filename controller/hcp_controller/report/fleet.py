"""How the fleet stands: what is wrong, and what each cluster and pool is waiting for."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import filterfalse

from hcp_controller.api.sources import CONFIG_MAPS, HOSTED_CLUSTERS
from hcp_controller.fleet.api.kinds import SOURCES as FLEET_SOURCES
from hcp_controller.kube.objects import Key, Obj, key_of, parse_time
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.report.base import Report
from hcp_controller.report.outlook import Outlook, look_ahead
from hcp_controller.report.pool_status import PoolStatus, pool_status
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems import planes
from hcp_controller.report.problems.base import Problem, Severity, worst_first
from hcp_controller.report.problems.bundles import bundle_problems
from hcp_controller.report.problems.causes import WAIT
from hcp_controller.report.problems.controller import controller_problems
from hcp_controller.report.problems.pools import PoolProblems
from hcp_controller.report.problems.rollouts import rollout_problems
from hcp_controller.report.rotation import BundleStatus, bundle_statuses
from hcp_controller.report.selection import EVERYTHING, select
from hcp_controller.report.summary import Summary, summarize
from hcp_controller.runtime.survey import Survey

SOURCES = (*sources.SOURCES, *FLEET_SOURCES, *planes.SOURCES)

_INVALID_BUNDLE = "InvalidTrustBundle"
_USUAL_DELETION = timedelta(hours=1)
_UNREAD = "other clusters name it too, and were not asked about"


class ClusterStatus(Report):
    namespace: str
    name: str
    waiting_for: str  # empty if nothing
    pools: list[PoolStatus]
    reason: str = ""  # the code of what it waits for
    since: datetime | None = None
    severity: Severity | None = None  # of its worst problem, or its pools'


class FleetStatus(Report):
    summary: Summary = Summary()
    problems: list[Problem] = []  # the worst first
    clusters: list[ClusterStatus]
    bundles: list[BundleStatus]


async def fleet_status(survey: Survey, only: Key | None, now: datetime) -> FleetStatus:
    """`only` names a cluster or a pool, as for `select`."""
    selection = await select(survey, only or EVERYTHING)
    outlook = await look_ahead(survey, selection, now)
    checker = PoolProblems(outlook.pools, outlook.queue, now)
    shown = [pool for pool in outlook.pools.values() if pool.key in outlook.selected]
    of_pools = {pool.key: checker.of(pool) for pool in shown}
    statuses: dict[Key, list[PoolStatus]] = defaultdict(list)
    for pool in shown:
        statuses[pool.cluster].append(pool_status(pool, of_pools[pool.key], checker))
    is_narrowed = only not in (None, EVERYTHING) or bool(survey.scope.selector)
    problems = [
        *controller_problems(survey, list(selection.clusters.values()), now),
        *rollout_problems(survey, outlook.selected if is_narrowed else None),
        *(problem for found in of_pools.values() for problem in found),
        *(_deletion(raw, now) for raw in selection.leaving.values()),
    ]
    clusters = []
    for key, raw in selection.clusters.items():
        stopping, risks = await _cluster_problems(survey, raw, now)
        clusters.append(_cluster_status(key, stopping, risks, statuses[key]))
        problems += (*stopping, *risks)
    pools = [pool for each in statuses.values() for pool in each]
    return FleetStatus(
        summary=summarize(survey, selection.clusters.values(), pools, problems),
        problems=worst_first(problems),
        clusters=clusters,
        bundles=await _bundles(survey, outlook, set(selection.clusters)),
    )


async def _bundles(survey: Survey, outlook: Outlook, shown: set[Key]) -> list[BundleStatus]:
    if CONFIG_MAPS in survey.unseen:
        return []
    by_cluster: dict[Key, list[PoolView]] = defaultdict(list)
    for pool in outlook.pools.values():
        by_cluster[pool.cluster].append(pool)
    everyone = survey.all(HOSTED_CLUSTERS)
    unknown = {key: survey.blind_spot if survey.has_read(key) else _UNREAD for key in map(key_of, everyone)}
    return await bundle_statuses(survey.view, everyone, by_cluster, shown, unknown)


async def _cluster_problems(survey: Survey, raw: Obj, now: datetime) -> tuple[list[Problem], list[Problem]]:
    """Those that the cluster waits for, and those that are only risks."""
    cluster = survey.view.derive(HOSTED_CLUSTERS, raw, parse_cluster)
    if isinstance(cluster, Unusable):
        namespace, name = key_of(raw)
        unreadable = Problem(
            severity=Severity.CRITICAL,
            code=cluster.reason,
            namespace=namespace,
            cluster=name,
            message=cluster.message,
            remedy="Mend that field of the HostedCluster.",
        )
        return [unreadable], []
    of_bundles = [] if CONFIG_MAPS in survey.unseen else await bundle_problems(survey, cluster, now)
    invalid = [each for each in of_bundles if each.code == _INVALID_BUNDLE]
    risks = [each for each in of_bundles if each.code != _INVALID_BUNDLE]
    of_plane = await planes.plane_problems(survey, cluster, now)
    return [*invalid, *filter(planes.is_wait, of_plane)], [*risks, *filterfalse(planes.is_wait, of_plane)]


def _deletion(cluster: Obj, now: datetime) -> Problem:
    namespace, name = key_of(cluster)
    since = parse_time(cluster["metadata"]["deletionTimestamp"])
    is_late = since is None or now - since >= _USUAL_DELETION
    describe = f"kubectl -n {namespace} describe hostedcluster {name}"
    return Problem(
        severity=Severity.WARNING if is_late else Severity.INFO,
        code="ClusterDeleting",
        namespace=namespace,
        cluster=name,
        message="the cluster does not finish being deleted" if is_late else "the cluster is being deleted",
        remedy=f"Look at its conditions and finalizers: {describe}" if is_late else WAIT,
        since=since,
    )


def _cluster_status(
    key: Key, stopping: Sequence[Problem], risks: Sequence[Problem], pools: list[PoolStatus]
) -> ClusterStatus:
    severities = [each.severity for each in (*stopping, *risks)] + [pool.severity for pool in pools]
    worst = next((each for each in Severity if each in severities), None)
    status = ClusterStatus(
        namespace=key.namespace, name=key.name, waiting_for="", pools=pools, severity=worst
    )
    if stopping:
        first = stopping[0]
        return status.model_copy(
            update={"waiting_for": first.message, "reason": first.code, "since": first.since}
        )
    pool = min((each for each in pools if each.waiting_for), key=PoolStatus.urgency, default=None)
    if pool is None:
        return status
    waiting_for = f"NodePool {pool.name}: {pool.waiting_for}"
    return status.model_copy(update={"waiting_for": waiting_for, "reason": pool.reason, "since": pool.since})
