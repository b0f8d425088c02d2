"""What each cluster and pool is waiting for."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.controlplane.components.decide import WAITING_FOR_DEPENDENCIES
from hcp_controller.controlplane.components.plan import lags
from hcp_controller.controlplane.components.workload import ROLLOUT_COMPLETE
from hcp_controller.controlplane.infrastructure import INFRASTRUCTURE_READY
from hcp_controller.controlplane.sources import COMPONENTS, CONTROL_PLANES
from hcp_controller.fleet.api.kinds import SOURCES as FLEET_SOURCES
from hcp_controller.fleet.scheduling.scheduler import schedule
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import Key, Obj, dig, key_of, name_of, secret_text
from hcp_controller.kube.view import View
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.assessment import asking, assess, facts, unreadable_facts
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import gather_bundles
from hcp_controller.nodepool.rollout.phase import Phase, Position, position_of
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.model import ReleaseError
from hcp_controller.report.base import Report
from hcp_controller.report.errors import CommandError
from hcp_controller.report.pools import PoolView, as_it_stands, cluster_key, deleted_pools, look_at
from hcp_controller.report.rotation import BundleStatus, bundle_statuses
from hcp_controller.report.schedules import fleet_of
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import Bundle

SOURCES = (*sources.SOURCES, *FLEET_SOURCES, CONTROL_PLANES, COMPONENTS)

_MOST_URGENT_FIRST = list(Phase)
_REGISTRY_PATIENCE = 5.0  # a release says little about what a pool is waiting for


class PoolStatus(Report):
    name: str
    phase: Phase
    wave: int | None = None
    waiting_for: str = ""


class ClusterStatus(Report):
    namespace: str
    name: str
    waiting_for: str  # empty if nothing
    pools: list[PoolStatus]


class FleetStatus(Report):
    clusters: list[ClusterStatus]
    bundles: list[BundleStatus]


async def fleet_status(survey: Survey, only: Key | None, now: datetime) -> FleetStatus:
    everyone = survey.all(HOSTED_CLUSTERS)
    shown = {
        key_of(raw): raw for raw in everyone if survey.scope.includes(raw) and only in (None, key_of(raw))
    }
    if only and not shown:
        among = " that --cluster-selector matches" if only in map(key_of, everyone) else ""
        raise CommandError(f"there is no HostedCluster {only}{among}")
    # Clusters outside the selector can share a bundle with those inside it.
    namespaces = {key.namespace for key in shown}
    ours = set(map(key_of, survey.pools()))
    raws = [
        raw for raw in survey.all(NODE_POOLS) if key_of(raw) in ours or key_of(raw).namespace in namespaces
    ]
    await survey.snapshots([raw for raw in raws if cluster_key(raw) in shown], _REGISTRY_PATIENCE)
    pools = await look_at(survey, [*raws, *deleted_pools(survey)], now)
    is_needed = any(pool.progress.changed for pool in pools)
    turns = await _turns(survey, [pool for pool in pools if pool.key in ours], now) if is_needed else {}
    by_cluster: dict[Key, list[PoolView]] = defaultdict(list)
    for pool in pools:
        by_cluster[pool.cluster].append(pool)
    clusters = []
    for key, raw in shown.items():
        statuses = [
            _pool_status(survey, turns.get(pool.key, Turn()), pool, now)
            for pool in by_cluster[key]
            if pool.key in ours
        ]
        waiting = await _cluster_wait(survey.view, raw) or _pools_wait(statuses)
        clusters.append(
            ClusterStatus(namespace=key.namespace, name=key.name, waiting_for=waiting, pools=statuses)
        )
    return FleetStatus(
        clusters=clusters, bundles=await bundle_statuses(survey.view, everyone, by_cluster, set(shown))
    )


async def _turns(survey: Survey, pools: list[PoolView], now: datetime) -> Mapping[Key, Turn]:
    """What the scheduler would answer each pool now."""
    found = []
    for pool in pools:
        if isinstance(pool.snapshot, Unusable):
            found.append(await unreadable_facts(survey.view, pool.raw))
        else:
            found.append(facts(assess(pool.snapshot, survey.mode_of(pool.snapshot), asking, now), now))
    return schedule(fleet_of(survey, filter(None, found)), now).turns


def _pool_status(survey: Survey, turn: Turn, pool: PoolView, now: datetime) -> PoolStatus:
    snapshot, progress, name = pool.snapshot, pool.progress, pool.key.name
    position = pool.position
    if isinstance(snapshot, Unusable) or isinstance(snapshot.state, Unusable):
        return PoolStatus(name=name, phase=position.phase, waiting_for=position.waiting_for)
    if progress.changed:
        progress = as_it_stands(survey, snapshot, lambda wave: turn, now)
        position = position_of(snapshot, progress, now)
    if position.phase is Phase.SETTLED and (error := _unread_new_release(snapshot)):
        position = Position(Phase.WAITING, f"a new release, which cannot be read: {error}")
    waiting_for = position.waiting_for
    if position.phase is Phase.WAITING and progress.state and not progress.state.assist:
        # The controller knows its own flags, so its word goes first.
        waiting_for = dig(find_condition(snapshot.raw, "RolloutPending"), "message") or waiting_for
    return PoolStatus(name=name, phase=position.phase, wave=snapshot.policy.wave, waiting_for=waiting_for)


def _unread_new_release(snapshot: Snapshot) -> ReleaseError | None:
    """Without the release nothing shows that the pool has a change ahead, except the name of its image."""
    running = secret_text(snapshot.token(running_hash(snapshot) or ""), "release")
    is_new = running not in ("", snapshot.pool.spec.release.image)
    return snapshot.release if is_new and isinstance(snapshot.release, ReleaseError) else None


def _pools_wait(pools: list[PoolStatus]) -> str:
    first = min(pools, key=lambda pool: _MOST_URGENT_FIRST.index(pool.phase), default=None)
    return f"NodePool {first.name}: {first.waiting_for}" if first and first.waiting_for else ""


async def _cluster_wait(view: View, raw: Obj) -> str:
    cluster = parse_cluster(raw)
    if isinstance(cluster, Unusable):
        return cluster.message
    verdicts = (named.verdict for named in (await gather_bundles(view, cluster)).values())
    invalid = next((str(verdict) for verdict in verdicts if not isinstance(verdict, Bundle)), "")
    return invalid or _control_plane_wait(view, cluster)


def _control_plane_wait(view: View, cluster: HostedCluster) -> str:
    namespace = cluster.control_plane_namespace
    for plane in view.find(CONTROL_PLANES, "namespace", namespace):
        infrastructure = find_condition(plane, INFRASTRUCTURE_READY)
        if dig(infrastructure, "status") != "True":
            return f"infrastructure: {dig(infrastructure, 'message') or 'not reported yet'}"
        components = view.find(COMPONENTS, "namespace", namespace)
        complete = {name_of(each): find_condition(each, ROLLOUT_COMPLETE) for each in components}
        # One that merely waits for others is not the cause.
        for component in sorted(
            components, key=lambda each: dig(complete[name_of(each)], "reason") == WAITING_FOR_DEPENDENCIES
        ):
            name = name_of(component)
            if lags(component, plane["metadata"]["generation"]):
                return f"component {name}: has not seen generation {plane['metadata']['generation']}"
            if dig(complete[name], "status") != "True":
                return f"component {name}: {dig(complete[name], 'message') or 'not rolled out'}"
    return ""
