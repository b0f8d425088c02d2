"""The pure heart of the NodePool reconciler: from a snapshot and the time to what should be written.

The process can die between any two writes, so their order carries the guarantees. What a revision
needs exists before the state names it, and the state names it before the workload does. The state is
written with a lock, which makes it the one moment at which a rollout is decided.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.apply import Ensure, EnsureStatus, Step
from hcp_controller.kube.conditions import Condition, merge_conditions
from hcp_controller.kube.objects import Obj, key_of
from hcp_controller.nodepool.inputs.bundles import next_change_of_warnings
from hcp_controller.nodepool.manage.advance import advance
from hcp_controller.nodepool.manage.handover import finalizers_for
from hcp_controller.nodepool.manage.health import health_check_steps
from hcp_controller.nodepool.manage.machines import machine_steps, pause_step, workload_steps
from hcp_controller.nodepool.manage.mirrors import mirror_steps
from hcp_controller.nodepool.manage.secrets import (
    can_boot,
    grace_steps,
    next_expiry,
    retirement_steps,
    secret_steps,
)
from hcp_controller.nodepool.manage.status import TRANSIENT, pool_conditions
from hcp_controller.nodepool.platforms.wanted import template_chores, template_steps
from hcp_controller.nodepool.rollout.progress import Decision, Progress, next_look
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import Inputs, read_inputs


def decide(snapshot: Snapshot, now: datetime) -> Decision:
    pool, inputs = snapshot.pool, read_inputs(snapshot)
    paused = pool.spec.is_paused(now)
    if snapshot.release is None or snapshot.proxy_release is None:
        # Rolling for one change now could mean rolling again for the release in a moment.
        steps = pause_step(snapshot.owned.workload) if paused else workload_steps(snapshot, None)
        return Decision(None, tuple(steps))
    progress = advance(snapshot, inputs, now)
    conditions = tuple(pool_conditions(snapshot, inputs, progress, now))
    metadata = _metadata_step(snapshot, progress.state)
    work = (
        (metadata, *pause_step(snapshot.owned.workload))
        if paused
        else _work(snapshot, inputs, progress, metadata, now)
    )
    status = status_step(snapshot.raw, conditions, now, _status_fields(snapshot, progress.state))
    chores = () if paused else tuple(_chores(snapshot, progress))
    again = next_look(
        snapshot, progress, now, next_expiry(snapshot, now), next_change_of_warnings(snapshot.bundles, now)
    )
    return Decision(progress, (*work, status), chores, conditions, again)


def _work(
    snapshot: Snapshot, inputs: Inputs, progress: Progress, metadata: Step, now: datetime
) -> Iterator[Step]:
    state = progress.state
    if state is None or isinstance(snapshot.state, Unusable) or snapshot.veto or progress.stalled:
        yield metadata
        yield from workload_steps(snapshot, None)
        return
    # Without a rollout to decide, the finalizer and a new baseline must be safe before all else.
    relies_on_secrets = progress.started or bool(progress.renewed)
    if not relies_on_secrets:
        yield metadata
    yield from grace_steps(snapshot, state, progress.changed, now)
    yield from secret_steps(snapshot, state, progress.payload, now, renew=bool(progress.renewed))
    yield from template_steps(snapshot, inputs.template, state.target)
    if relies_on_secrets:
        yield metadata
    ready = can_boot(snapshot, state.target, progress.payload)
    yield from workload_steps(snapshot, state if ready else None)
    if ready:
        yield from retirement_steps(snapshot, state, now)


def _chores(snapshot: Snapshot, progress: Progress) -> Iterator[Step]:
    yield from mirror_steps(snapshot)
    yield from health_check_steps(snapshot, progress)
    yield from machine_steps(snapshot)
    if progress.state:
        yield from template_chores(snapshot, progress.state.target)


def _metadata_step(snapshot: Snapshot, state: State | None) -> Step:
    """All of the pool's metadata in one patch: each write to a NodePool is dear to the API server."""
    metadata, cluster = snapshot.pool.metadata, snapshot.cluster.metadata
    wanted: Obj = {"finalizers": finalizers_for(metadata.finalizers, handed_over=snapshot.handed_over)}
    if not any(owner.get("uid") == cluster.uid for owner in metadata.owner_references):
        others = [owner for owner in metadata.owner_references if owner.get("kind") != HOSTED_CLUSTER.name]
        owner = HOSTED_CLUSTER.reference({"metadata": {"name": cluster.name, "uid": cluster.uid}})
        wanted["ownerReferences"] = [*others, owner]
    if state is not None and not isinstance(snapshot.state, Unusable):
        wanted["annotations"] = dict(_annotations(snapshot, state))
    return Ensure(NODE_POOL, NODE_POOL.new(*metadata.key, wanted), snapshot.raw, locked=True)


def _annotations(snapshot: Snapshot, state: State) -> Iterator[tuple[str, str]]:
    if state != snapshot.state:
        yield names.STATE, state.dump()
    if state.canonical:
        yield names.CANONICAL_IMAGES, "true"
    if state.rollout is None:
        yield names.CURRENT_HASH, state.target.hash
        yield names.CURRENT_CONFIG_HASH, state.target.config_hash
        if state.target.template:
            yield names.CURRENT_TEMPLATE, state.target.template.name


def _status_fields(snapshot: Snapshot, state: State | None) -> Obj:
    fields: Obj = {}
    if snapshot.pool.has_machines:
        workload = snapshot.owned.workload
        fields["replicas"] = workload.available_replicas if workload else 0
    if state and state.rollout is None and state.target.release_version:
        fields["version"] = state.target.release_version
    return fields


def status_step(raw: Obj, conditions: Iterable[Condition], now: datetime, fields: Obj | None = None) -> Step:
    merged = merge_conditions(
        raw, conditions, now, generation=raw["metadata"].get("generation"), drop=TRANSIENT
    )
    return EnsureStatus(NODE_POOL, key_of(raw), {"conditions": merged} | (fields or {}), raw)
