"""What each cluster and pool is waiting for, and how far each bundle has come."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import Field

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.cli.errors import CommandError
from hcp_controller.cli.reports.base import Report
from hcp_controller.controlplane.components.plan import is_stale
from hcp_controller.controlplane.sources import COMPONENTS, CONTROL_PLANES
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import Key, Obj, dig, key_of, name_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.bundles import NamedBundle, gather_bundles
from hcp_controller.nodepool.findings import refused_guards
from hcp_controller.nodepool.fingerprint import Input, Unusable
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs import describe
from hcp_controller.nodepool.pacing.ledger import Ledger
from hcp_controller.nodepool.pacing.pace import Turn
from hcp_controller.nodepool.pacing.standing import standing_of
from hcp_controller.nodepool.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.state import State
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import Bundle

SOURCES = (*sources.SOURCES, CONTROL_PLANES, COMPONENTS)
UNKNOWN = "unknown"

Phase = Literal["Stuck", "Blocked", "Rolling", "Waiting", "Provisioning", "PossiblyStale", "Settled"]
_MOST_URGENT_FIRST = ("Stuck", "Blocked", "Rolling", "Waiting", "Provisioning", "PossiblyStale", "Settled")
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
    old_ca_may_go: bool = Field(serialization_alias="oldCAMayGo")  # every node has the present bundle


class FleetStatus(Report):
    clusters: list[ClusterStatus]
    bundles: list[BundleStatus]


@dataclass(frozen=True, slots=True)
class _Pool:
    raw: Obj
    snapshot: Snapshot | Unusable
    progress: Progress


async def fleet_status(survey: Survey, only: Key | None, now: datetime) -> FleetStatus:
    pools: dict[Key, list[_Pool]] = defaultdict(list)
    for pool in await _assess_pools(survey, now):
        pools[Key(key_of(pool.raw).namespace, dig(pool.raw, "spec", "clusterName"))].append(pool)
    clusters, named, shown = [], {}, set()
    versions: dict[Key, Counter[str]] = defaultdict(Counter)
    for raw in filter(survey.scope.includes, survey.all(HOSTED_CLUSTERS)):
        key, cluster = key_of(raw), parse_cluster(raw)
        bundles = await gather_bundles(survey.view, cluster) if isinstance(cluster, HostedCluster) else {}
        # A bundle is judged by all the clusters that name it, even when only one is asked about.
        for input_, bundle in bundles.items():
            place = Key(key.namespace, bundle.name)
            named[place] = bundle
            versions[place].update(filter(None, (_version_on_nodes(pool, input_) for pool in pools[key])))
            shown |= {place} if only in (None, key) else set()
        if only in (None, key):
            statuses = [_pool_status(pool, now) for pool in pools[key]]
            problems = [
                str(each.verdict) for each in bundles.values() if not isinstance(each.verdict, Bundle)
            ]
            problems.append(
                cluster.message
                if isinstance(cluster, Unusable)
                else _control_plane_wait(survey.view, cluster)
            )
            waiting = next(filter(None, problems), "") or _pools_wait(statuses)
            clusters.append(
                ClusterStatus(namespace=key.namespace, name=key.name, waiting_for=waiting, pools=statuses)
            )
    if only and not clusters:
        raise CommandError(f"there is no HostedCluster {only}")
    return FleetStatus(
        clusters=clusters, bundles=[_bundle_status(key, named[key], versions[key]) for key in sorted(shown)]
    )


async def _assess_pools(survey: Survey, now: datetime) -> list[_Pool]:
    """Twice: first to learn which waves are open, then to give each pool its turn."""
    raws = survey.pools()
    snapshots = await survey.snapshots(raws)
    ledger = Ledger(survey.options.max_concurrent_rollouts, lambda topic: None)
    for snapshot in snapshots:
        if isinstance(snapshot, Snapshot):
            progress = assess(
                snapshot, survey.mode_of(snapshot), lambda wave: Turn(slot_free=False), now
            ).decision.progress
            ledger.report(
                snapshot.pool.metadata.key, standing_of(snapshot, progress or Progress(None), now), 0
            )
    pools = []
    for raw, snapshot in zip(raws, snapshots, strict=True):
        progress = None
        if isinstance(snapshot, Snapshot):
            progress = assess(
                snapshot, survey.mode_of(snapshot), partial(ledger.turn, key_of(raw)), now
            ).decision.progress
        pools.append(_Pool(raw, snapshot, progress or Progress(None)))
    return pools


def _pool_status(pool: _Pool, now: datetime) -> PoolStatus:
    if isinstance(pool.snapshot, Unusable):
        return PoolStatus(name=name_of(pool.raw), phase="Blocked", waiting_for=pool.snapshot.message)
    phase, waiting = _phase(pool.snapshot, pool.progress, now)
    return PoolStatus(
        name=name_of(pool.raw), phase=phase, wave=pool.snapshot.policy.wave, waiting_for=waiting
    )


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


def _control_plane_wait(view: View, cluster: HostedCluster) -> str:
    namespace = cluster.control_plane_namespace
    for plane in view.find(CONTROL_PLANES, "namespace", namespace):
        infrastructure = find_condition(plane, "InfrastructureReady")
        if dig(infrastructure, "status") != "True":
            return f"infrastructure: {dig(infrastructure, 'message') or 'not reported yet'}"
        components = view.find(COMPONENTS, "namespace", namespace)
        complete = {name_of(each): find_condition(each, "RolloutComplete") for each in components}
        # One that merely waits for others is not the cause.
        for component in sorted(
            components, key=lambda each: dig(complete[name_of(each)], "reason") == "WaitingForDependencies"
        ):
            name = name_of(component)
            if is_stale(component, plane["metadata"]["generation"]):
                return f"component {name}: has not seen generation {plane['metadata']['generation']}"
            if dig(complete[name], "status") != "True":
                return f"component {name}: {dig(complete[name], 'message') or 'not rolled out'}"
    return ""


def _version_on_nodes(pool: _Pool, input_: Input) -> str | None:
    """The oldest version that any of the pool's nodes may have. None for a pool that has no nodes yet."""
    if isinstance(pool.snapshot, Unusable) or isinstance(pool.snapshot.state, Unusable):
        return UNKNOWN
    snapshot, progress = pool.snapshot, pool.progress
    state = snapshot.state if progress.started else progress.state
    if (
        not isinstance(state, State)
        or not state.target.hash
        or not (snapshot.owned.secrets or snapshot.owned.workload)
    ):
        return None
    # With no record of our own the token's guard is the only evidence, and none covers the proxy's CA.
    if input_ in state.stale or (
        progress.baseline and snapshot.state is None and input_ is Input.PROXY_TRUSTED_CA
    ):
        return UNKNOWN
    if state.rollout and state.rollout.previous and input_ in state.rollout.reasons:
        before = state.rollout.previous.inputs.get(input_, UNKNOWN)
        return UNKNOWN if before == state.target.inputs.get(input_) else before  # undone, or merely doubted
    return ((state.rollout and state.rollout.previous) or state.target).inputs.get(input_, UNKNOWN)


def _bundle_status(key: Key, named: NamedBundle, counts: Counter[str]) -> BundleStatus:
    bundle = named.verdict if isinstance(named.verdict, Bundle) else None
    current = bundle.fingerprint[:16] if bundle else None
    ordered = sorted(counts.items(), key=lambda item: (item[0] != current, item[0]))
    return BundleStatus(
        namespace=key.namespace,
        name=key.name,
        fingerprint=bundle.fingerprint if bundle else None,
        error=None if bundle else str(named.verdict),
        versions=[
            BundleVersion(fingerprint=version, current=version == current, pools=count)
            for version, count in ordered
        ],
        old_ca_may_go=bundle is not None and counts.keys() <= {current},
    )
