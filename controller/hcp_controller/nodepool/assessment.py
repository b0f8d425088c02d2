"""Gather and decide for one pool, as a given mode would.

The reconciler, `plan` and `status` all come through here, so a preview cannot disagree with what happens.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.fleet.pools import Pool, Trouble
from hcp_controller.fleet.waits import Restraints, Turn, Wait
from hcp_controller.kube.objects import Obj, annotations_of, dig, is_deleting, key_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.assist import decide as assist
from hcp_controller.nodepool.capi.workload import has_nodes
from hcp_controller.nodepool.facts import bare_facts, bundle_targets, facts_of
from hcp_controller.nodepool.gather import gather, parse_cluster, workload_of
from hcp_controller.nodepool.inputs.bundles import Bundles, bundle_fingerprints, gather_bundles
from hcp_controller.nodepool.manage import decide as manage
from hcp_controller.nodepool.manage.handover import labelling
from hcp_controller.nodepool.pacing.entry import Entry
from hcp_controller.nodepool.pacing.pace import ASKING
from hcp_controller.nodepool.pacing.policy import OWN_INPUTS, read_policy
from hcp_controller.nodepool.rollout.phase import entry_of, stored_entry
from hcp_controller.nodepool.rollout.progress import Decision
from hcp_controller.nodepool.snapshot import PoolSettings, Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State, read_state
from hcp_controller.nodepool.wanted import read_inputs
from hcp_controller.release.catalog import Catalog

_OBSERVING = Wait("Observing", "nothing is written")
_ASKING = Turn(is_final=True, wait=ASKING)


@dataclass(frozen=True, slots=True)
class Assessment:
    snapshot: Snapshot
    decision: Decision


def cluster_of(view: View, pool: Obj) -> Obj | None:
    return view.get(HOSTED_CLUSTERS, key_of(pool).namespace, dig(pool, "spec", "clusterName", default=""))


def policy_of(view: View, pool: Obj) -> Restraints:
    return read_policy(annotations_of(pool), annotations_of(cluster_of(view, pool)))


def parse_pool(raw: Obj) -> NodePool | Unusable:
    try:
        return NodePool.model_validate(raw)
    except ValidationError as error:
        return Unusable(f"cannot read the pool: {explain(error)}")


async def take_snapshot(
    view: View, raw: Obj, settings: PoolSettings, catalog: Catalog, *, whole: bool = True
) -> Snapshot | Unusable:
    """See `gather` for `whole`."""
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
        else await gather(view, raw, pool, cluster, settings, catalog, whole=whole)
    )


def assess(snapshot: Snapshot, mode: Mode, turn: Callable[[int], Turn], now: datetime) -> Assessment:
    """For `manage` or `assist`. `turn` is given the pool's wave."""
    snapshot = replace(snapshot, turn=turn(snapshot.policy.wave))
    if mode is not Mode.MANAGE:
        return Assessment(snapshot, assist.decide(snapshot, now))
    decision = manage.decide(snapshot, now)
    if (
        decision.progress and not snapshot.veto
    ):  # so the finalizer, which says that there are labels to take off, comes first
        labels = labelling(snapshot.owned.secrets.values(), decision.steps, handed_over=snapshot.handed_over)
        decision = replace(decision, chores=(*labels, *decision.chores))
    return Assessment(snapshot, decision)


def asking(wave: int) -> Turn:
    """For `assess`: a shared change goes no further than to become a claim."""
    return _ASKING


def observe(snapshot: Snapshot, remembered: State | None, now: datetime) -> Assessment:
    """What `assist` would see if it were never let through. An observer keeps its evidence in memory."""
    watched = snapshot.state is None and remembered is not None
    snapshot = replace(snapshot, state=snapshot.state or remembered, watched=watched, veto=_OBSERVING)
    decision = assist.decide(snapshot, now)
    return Assessment(snapshot, Decision(decision.progress, (), again=decision.again))


def facts(assessment: Assessment, now: datetime) -> Pool:
    """What the scheduler is to hear."""
    return facts_of(assessment.snapshot, assessment.decision, _entry(assessment, now), now)


def _entry(assessment: Assessment, now: datetime) -> Entry:
    snapshot, progress = assessment.snapshot, assessment.decision.progress
    if progress:
        return entry_of(snapshot, progress, now)
    # Its release is being read. That holds up later waves only if the pool has a change to make.
    entry = stored_entry(snapshot.raw, snapshot.policy, snapshot.owned.workload)
    changed = _differs(snapshot.state, read_inputs(snapshot).fingerprints)
    return replace(entry, unfinished=entry.unfinished or changed)


def unseen_facts(view: View, raw: Obj) -> Pool | None:
    """None if its cluster is gone."""
    cluster = cluster_of(view, raw)
    return bare_facts(raw, cluster, policy_of(view, raw), _unseen_entry(view, raw)) if cluster else None


def _unseen_entry(view: View, raw: Obj) -> Entry:
    return stored_entry(raw, policy_of(view, raw), workload_of(view, raw))


async def unreadable_facts(view: View, raw: Obj) -> Pool | None:
    """Its machines go on being replaced, so it keeps any slot. None if its cluster is gone or going."""
    raw_cluster = cluster_of(view, raw)
    if raw_cluster is None or is_deleting(raw_cluster):
        return None
    entry, cluster = _unseen_entry(view, raw), view.derive(HOSTED_CLUSTERS, raw_cluster, parse_cluster)
    if isinstance(cluster, Unusable):
        bundles: Bundles = {}
        may_have_change = has_nodes(workload_of(view, raw))
    else:
        bundles = await gather_bundles(view, cluster)
        may_have_change = _differs(read_state(raw), bundle_fingerprints(bundles))
    entry = replace(entry, unfinished=entry.unfinished or may_have_change, trouble=Trouble.UNREADABLE)
    pool = bare_facts(raw, raw_cluster, policy_of(view, raw), entry)
    return replace(pool, bundles=bundle_targets(pool.key.namespace, bundles))


def _differs(state: State | Unusable | None, fingerprints: Mapping[str, str]) -> bool:
    """Whether a shared input is not what the pool was last rolled to."""
    recorded = state.target.inputs if isinstance(state, State) else {}
    shared = (item for item in fingerprints.items() if item[0] not in OWN_INPUTS)
    return any(recorded.get(input_, value) != value for input_, value in shared)
