"""What each cluster and pool is waiting for."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Literal, get_args

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.controlplane.components.decide import WAITING_FOR_DEPENDENCIES
from hcp_controller.controlplane.components.plan import is_stale
from hcp_controller.controlplane.components.workload import ROLLOUT_COMPLETE
from hcp_controller.controlplane.infrastructure import INFRASTRUCTURE_READY
from hcp_controller.controlplane.sources import COMPONENTS, CONTROL_PLANES
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import Key, Obj, dig, key_of, name_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.findings import refused_guards
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import gather_bundles
from hcp_controller.nodepool.pacing.ledger import Ledger
from hcp_controller.nodepool.pacing.pace import Turn
from hcp_controller.nodepool.rollout.phase import standing_of
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import describe
from hcp_controller.report.base import Report
from hcp_controller.report.errors import CommandError
from hcp_controller.report.rotation import BundleStatus, bundle_statuses, is_replacing_nodes
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import Bundle

SOURCES = (*sources.SOURCES, CONTROL_PLANES, COMPONENTS)

Phase = Literal["Stuck", "Blocked", "Rolling", "Waiting", "Provisioning", "PossiblyStale", "Settled"]
_MOST_URGENT_FIRST = get_args(Phase)
# In `manage` a pool's conditions tell of inputs that the controller could not use.
_BLOCKERS = ("ValidMachineConfig", "ValidReleaseImage", "ValidPlatformConfig", "UpdateManagementEnabled")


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
    snapshots = dict(zip(map(key_of, raws), await survey.snapshots(raws), strict=True))
    pools: dict[Key, dict[Key, Snapshot | Unusable]] = defaultdict(dict)
    for key, raw in zip(snapshots, raws, strict=True):
        pools[Key(key.namespace, dig(raw, "spec", "clusterName"))][key] = snapshots[key]
    ledger = _ledger(survey, [snapshots[key] for key in ours], now)
    clusters = []
    for key, raw in shown.items():
        statuses = [_pool_status(survey, ledger, *pool, now) for pool in pools[key].items()]
        waiting = await _cluster_wait(survey.view, raw) or _pools_wait(statuses)
        clusters.append(
            ClusterStatus(namespace=key.namespace, name=key.name, waiting_for=waiting, pools=statuses)
        )
    return FleetStatus(
        clusters=clusters, bundles=await bundle_statuses(survey.view, everyone, pools, set(shown))
    )


def _progress(survey: Survey, snapshot: Snapshot, turn: Callable[[int], Turn], now: datetime) -> Progress:
    return assess(snapshot, survey.mode_of(snapshot), turn, now).decision.progress or Progress(None)


def _ledger(survey: Survey, snapshots: list[Snapshot | Unusable], now: datetime) -> Ledger:
    """Which waves are open and which slots are taken, with no further pool let through."""
    ledger = Ledger(survey.options.max_concurrent_rollouts, lambda topic: None)
    for snapshot in snapshots:
        if isinstance(snapshot, Snapshot):
            progress = _progress(survey, snapshot, lambda wave: Turn(slot_free=False), now)
            ledger.report(snapshot.pool.metadata.key, standing_of(snapshot, progress, now), 0)
    return ledger


def _pool_status(
    survey: Survey, ledger: Ledger, key: Key, snapshot: Snapshot | Unusable, now: datetime
) -> PoolStatus:
    if isinstance(snapshot, Unusable):
        return PoolStatus(name=key.name, phase="Blocked", waiting_for=snapshot.message)
    if isinstance(snapshot.state, Unusable):
        return PoolStatus(name=key.name, phase="Blocked", waiting_for=snapshot.state.message)
    phase, waiting = _phase(snapshot, _progress(survey, snapshot, partial(ledger.turn, key), now), now)
    return PoolStatus(name=key.name, phase=phase, wave=snapshot.policy.wave, waiting_for=waiting)


def _phase(snapshot: Snapshot, progress: Progress, now: datetime) -> tuple[Phase, str]:
    # A rollout that we would start has not begun until the controller has stored it.
    state = snapshot.state if progress.started and isinstance(snapshot.state, State) else progress.state
    rollout = state and state.rollout
    if rollout and snapshot.settings.pacing.is_stuck(rollout, now):
        return "Stuck", f"its nodes, past the deadline, to take up {rollout.summary}"
    for type_ in _BLOCKERS:
        if (condition := find_condition(snapshot.raw, type_)) and condition["status"] == "False":
            return "Blocked", condition.get("message") or type_
    if rollout and rollout.reasons:
        return "Rolling", f"its nodes to take up {rollout.summary}"
    if progress.changed:
        # The controller knows its own flags, so its word goes first.
        said = (
            dig(find_condition(snapshot.raw, "RolloutPending"), "message")
            if state and not state.assist
            else None
        )
        wait = progress.wait.message if progress.wait else "waiting for its turn, or for a controller to run"
        return "Waiting", said or f"a change of {describe(snapshot, progress.changed)} is pending: {wait}"
    if state and state.target.hash and is_replacing_nodes(snapshot, state):
        return "Rolling", "its nodes to be replaced"
    if state is None or rollout or not state.target.hash:
        return "Provisioning", progress.wait.message if progress.wait else "its nodes to come up"
    if refused := refused_guards(snapshot, state):
        return (
            "Blocked",
            f"new nodes cannot boot: the token's {refused[0]} does not match the control plane's copy",
        )
    if state.stale:
        return (
            "PossiblyStale",
            f"somebody to decide on roll-now: {describe(snapshot, state.stale)} was edited earlier",
        )
    return "Settled", ""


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
            if is_stale(component, plane["metadata"]["generation"]):
                return f"component {name}: has not seen generation {plane['metadata']['generation']}"
            if dig(complete[name], "status") != "True":
                return f"component {name}: {dig(complete[name], 'message') or 'not rolled out'}"
    return ""
