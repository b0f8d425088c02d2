"""Gather and decide for one pool, as a given mode would.

The reconciler, `plan` and `status` all come through here, so a preview cannot disagree with what happens.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Obj, annotations_of, dig, is_deleting, key_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.assist import decide as assist
from hcp_controller.nodepool.gather import gather, parse_cluster
from hcp_controller.nodepool.manage import decide as manage
from hcp_controller.nodepool.manage.handover import labelling
from hcp_controller.nodepool.pacing.pace import Turn, Wait
from hcp_controller.nodepool.pacing.policy import Policy, read_policy
from hcp_controller.nodepool.rollout.progress import Decision, Progress
from hcp_controller.nodepool.snapshot import PoolSettings, Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.release.catalog import Catalog


@dataclass(frozen=True, slots=True)
class Assessment:
    snapshot: Snapshot
    decision: Decision


def cluster_of(view: View, pool: Obj) -> Obj | None:
    return view.get(HOSTED_CLUSTERS, key_of(pool).namespace, dig(pool, "spec", "clusterName", default=""))


def policy_of(view: View, pool: Obj) -> Policy:
    return read_policy(annotations_of(pool), annotations_of(cluster_of(view, pool)))


def parse_pool(raw: Obj) -> NodePool | Unusable:
    try:
        return NodePool.model_validate(raw)
    except ValidationError as error:
        return Unusable(f"cannot read the pool: {explain(error)}")


async def take_snapshot(
    view: View, raw: Obj, settings: PoolSettings, catalog: Catalog
) -> Snapshot | Unusable:
    pool, raw_cluster = parse_pool(raw), cluster_of(view, raw)
    if isinstance(pool, Unusable):
        return pool
    if raw_cluster is None:
        return Unusable(f"HostedCluster {pool.spec.cluster_name} does not exist", "HostedClusterNotFound")
    if is_deleting(raw_cluster):  # its inputs vanish one by one, and that must roll nothing
        return Unusable(f"HostedCluster {pool.spec.cluster_name} is being deleted", "HostedClusterDeleted")
    cluster = view.derive(HOSTED_CLUSTERS, raw_cluster, parse_cluster)
    return (
        cluster
        if isinstance(cluster, Unusable)
        else await gather(view, raw, pool, cluster, settings, catalog)
    )


def assess(snapshot: Snapshot, mode: Mode, turn: Callable[[int], Turn], now: datetime) -> Assessment:
    """For `manage` or `assist`. `turn` is given the pool's wave."""
    snapshot = replace(snapshot, turn=turn(snapshot.policy.wave))
    if mode is not Mode.MANAGE:
        return Assessment(snapshot, assist.decide(snapshot, now))
    decision = manage.decide(snapshot, now)
    if decision.progress:  # so the finalizer, which says that there are labels to take off, comes first
        labels = labelling(snapshot.owned.secrets.values(), decision.steps, handed_over=snapshot.handed_over)
        decision = replace(decision, chores=(*labels, *decision.chores))
    return Assessment(snapshot, decision)


def observe(snapshot: Snapshot, remembered: State | None, now: datetime) -> Assessment:
    """What `assist` would see if it were never let through. An observer keeps its baseline in memory."""
    snapshot = replace(snapshot, state=snapshot.state or remembered, turn=Turn(slot_free=False))
    decision = assist.decide(snapshot, now)
    progress = decision.progress
    if progress and progress.started and isinstance(snapshot.state, State):  # roll-now waits for nobody
        progress = Progress(
            snapshot.state, changed=progress.changed, wait=Wait("Observing", "nothing is written")
        )
    return Assessment(snapshot, Decision(progress, (), again=decision.again))
