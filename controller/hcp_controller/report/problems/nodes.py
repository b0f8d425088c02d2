"""How a pool's nodes stand: rolling, short or well, and what keeps them so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import parse_time
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.report.nodes import NodeCounts, count_nodes
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.booting import booting_causes
from hcp_controller.report.problems.causes import WAIT, Cause, said
from hcp_controller.report.problems.machines import (
    GOING,
    JOINING,
    READ_HOST_LOGS,
    machine_causes,
    time_to_join,
)

ROLLING = "Rolling"
NODES_UNKNOWN = "NodesUnknown"
DELETING = "Deleting"

_HEALTH = ("Ready", "AllMachinesReady", "AllNodesHealthy")
_TIME_TO_BEGIN_DELETING = timedelta(minutes=5)
_UNPAUSE = "Remove spec.pausedUntil from the NodePool when it may go on."


def node_causes(pool: PoolView, snapshot: Snapshot, now: datetime) -> list[Cause]:
    """Each chain starts with how the pool stands, unless that is as it should be."""
    nodes = count_nodes(snapshot)
    booting = list(
        booting_causes(snapshot, pool.progress.state, is_tended=pool.is_tended, is_new=is_new(snapshot, now))
    )
    found = [*_with_reasons(list(machine_causes(snapshot, now)), booting), *_of_upgrader(snapshot)]
    faults = [each for each in found if each.severity is not Severity.INFO]
    if pool.position.is_replacing:
        return _rolling(pool, snapshot, nodes, faults, found, now)
    if not nodes.is_short:
        return found or list(_unexplained(snapshot, nodes, now))
    head = f"{nodes.ready} of {nodes.wanted} nodes are ready"
    if found:
        told = faults or list(_repaired_in_vain(snapshot, found, now)) or found[:1]
        return [replace(each, chain=(head, *each.chain)) for each in told]
    return [_short(snapshot, nodes, head, now)]


def deletion_causes(snapshot: Snapshot, now: datetime) -> list[Cause]:
    """Of a pool that is being deleted and still has Machines."""
    head, since = "the pool is being deleted", parse_time(snapshot.raw["metadata"].get("deletionTimestamp"))
    going = [each for each in machine_causes(snapshot, now) if each.code in GOING]
    if going and going[0].severity is not Severity.INFO:
        return [replace(going[0], chain=(head, *going[0].chain))]
    if going or since is None or now - since < _TIME_TO_BEGIN_DELETING:
        return [Cause(Severity.INFO, DELETING, (head, *(going[0].chain if going else ())), WAIT, since)]
    chain = (head, "nothing has begun to remove its Machines")
    return [Cause(Severity.WARNING, "DeletionStuck", chain, _check_operators(snapshot), since)]


def is_new(snapshot: Snapshot, now: datetime) -> bool:
    """Whether it is too early to expect nodes of it."""
    created = parse_time(snapshot.raw["metadata"].get("creationTimestamp"))
    return created is not None and now - created < time_to_join(snapshot) and not snapshot.pool.status.version


def _with_reasons(machines: list[Cause], booting: list[Cause]) -> list[Cause]:
    """A Machine that gets no configuration is a consequence, not a fault of its own."""
    joining = next((each for each in machines if each.code in JOINING), None)
    if joining is None or not booting:
        return [*machines, *booting]
    explained = replace(booting[0], chain=(joining.chain[0], *booting[0].chain))
    return [*(each for each in machines if each is not joining), explained, *booting[1:]]


def _repaired_in_vain(snapshot: Snapshot, found: Sequence[Cause], now: datetime) -> Iterator[Cause]:
    """The health check replaces a Machine just when it is late, so that none is ever seen to be."""
    if not snapshot.pool.spec.management.auto_repair or all(each.code not in JOINING for each in found):
        return
    ready = find_condition(snapshot.raw, "Ready") or {}
    since = parse_time(ready.get("lastTransitionTime"))
    if ready.get("status") == "False" and since and now - since >= 2 * time_to_join(snapshot):
        chain = (
            "its Machines are new, but it has long been short: autoRepair may be replacing them in vain",
        )
        yield Cause(Severity.WARNING, "NodeNotJoining", chain, READ_HOST_LOGS, since)


def _of_upgrader(snapshot: Snapshot) -> Iterator[Cause]:
    conditions = (find_condition(snapshot.raw, type_) for type_ in ("UpdatingConfig", "UpdatingVersion"))
    if failed := next(
        (each for each in conditions if each and each.get("reason") == "InplaceUpgradeFailed"), None
    ):
        yield Cause(
            Severity.CRITICAL,
            "InPlaceUpgradeFailed",
            (f"the upgrade in place has failed: {said(failed)}",),
            "In the hosted cluster, read the log of the node's machine-config-daemon pod.",
        )


def _rolling(
    pool: PoolView,
    snapshot: Snapshot,
    nodes: NodeCounts,
    faults: Sequence[Cause],
    found: Sequence[Cause],
    now: datetime,
) -> list[Cause]:
    rollout = pool.progress.state.rollout if pool.progress.state else None
    since = rollout.since if rollout else _updating_since(snapshot)
    reasons = f" for {', '.join(rollout.reasons)}" if rollout and rollout.reasons else ""
    deadline = snapshot.settings.pacing.deadline
    is_late = pool.position.stuck or bool(since and deadline and now - since >= deadline)
    head = f"rolling{reasons}{' past its deadline' if is_late else ''}"
    if nodes.updated is not None:
        head += f", {nodes.updated} of {nodes.wanted} nodes done"
    if faults:
        advice = "If the change is at fault, revert it. Otherwise: "
        return [
            replace(each, chain=(head, *each.chain), remedy=advice + each.remedy, since=since)
            for each in faults
        ]
    chain = (head, *found[0].chain) if found else (head,)
    if snapshot.pool.spec.is_paused(now):
        return [Cause(Severity.WARNING, "RolloutPaused", (head, "spec.pausedUntil is set"), _UNPAUSE, since)]
    if is_late:
        return [Cause(Severity.CRITICAL, "RolloutStuck", chain, _check_operators(snapshot), since)]
    return [Cause(Severity.INFO, ROLLING, chain, WAIT, since)]


def _updating_since(snapshot: Snapshot) -> datetime | None:
    """Of a rollout that stock began."""
    conditions = (find_condition(snapshot.raw, type_) for type_ in ("UpdatingConfig", "UpdatingVersion"))
    times = (each.get("lastTransitionTime") for each in conditions if each and each.get("status") == "True")
    return min(filter(None, map(parse_time, times)), default=None)


def _short(snapshot: Snapshot, nodes: NodeCounts, head: str, now: datetime) -> Cause:
    """No Machine says why."""
    if is_new(snapshot, now):
        return Cause(Severity.INFO, "Provisioning", (head, "the pool is new"), WAIT)
    severity = Severity.WARNING if nodes.ready else Severity.CRITICAL
    complaint, since = _complaint(snapshot)
    remedy = _check_operators(snapshot)
    if snapshot.pool.spec.is_paused(now):
        complaint, remedy = "spec.pausedUntil is set", _UNPAUSE
    return Cause(severity, "NodesMissing", (head, complaint or "no Machine says why"), remedy, since)


def _unexplained(snapshot: Snapshot, nodes: NodeCounts, now: datetime) -> Iterator[Cause]:
    if not snapshot.pool.has_machines or not nodes.wanted:
        return
    remedy = _check_operators(snapshot)
    complaint, since = _complaint(snapshot)
    if nodes.ready is None:
        severity = Severity.INFO if is_new(snapshot, now) else Severity.WARNING
        yield Cause(severity, NODES_UNKNOWN, ("nothing has reported on its nodes",), remedy)
    elif complaint:
        yield Cause(Severity.WARNING, "NotReady", (complaint,), remedy, since)


def _complaint(snapshot: Snapshot) -> tuple[str, datetime | None]:
    """What the NodePool's own conditions say. Those that sum up no Machines say nothing."""
    for type_ in _HEALTH:
        condition = find_condition(snapshot.raw, type_)
        if condition and condition.get("status") != "True" and condition.get("reason") != "NotFound":
            text = f"its condition {type_} is {condition.get('status')}: {said(condition)}"
            return text, parse_time(condition.get("lastTransitionTime"))
    return "", None


def _check_operators(snapshot: Snapshot) -> str:
    look = f"kubectl -n {snapshot.pool.control_plane_namespace} get machinesets.cluster.x-k8s.io -o wide"
    return f"Check that HyperShift's operator and Cluster API run, and look at: {look}"
