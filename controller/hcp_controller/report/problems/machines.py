"""Why a pool's Machines do not come up, are not well, or do not go."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from hcp_controller.api.capi.objects import Machine
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.objects import Obj, annotations_of, dig, is_deleting, parse_time
from hcp_controller.nodepool.capi.workload import boot_hash
from hcp_controller.nodepool.manage.health import startup_timeout
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import IGNITION_REACHED, user_data_name
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.causes import WAIT, Cause, quoted, said

# Guesses, except that the first is what HyperShift's health check allows by default.
_TIME_TO_JOIN = timedelta(minutes=20)
_TIME_TO_DRAIN = timedelta(minutes=15)
_TIME_TO_START = timedelta(minutes=5)

JOINING = (
    "NodeJoining",
    "NodeNotJoining",
    "IgnitionNotReached",
)  # the codes that a lack of a payload explains
GOING = ("Draining", "DrainStuck", "DeletionStuck")
READ_HOST_LOGS = (
    "Read the host's console and kubelet logs, and look for pending CertificateSigningRequests in the "
    "hosted cluster."
)


def time_to_join(snapshot: Snapshot) -> timedelta:
    """Those with slow hosts, such as bare metal, have told the health check so."""
    return max(startup_timeout(snapshot), _TIME_TO_JOIN)


def machine_causes(snapshot: Snapshot, now: datetime) -> Iterator[Cause]:
    """One for each kind of trouble, told by the Machine that has had it longest."""
    going, failed, unwell, joining = [], [], [], []
    for machine in snapshot.owned.machines:
        if is_deleting(machine.raw):
            going.append(machine)
        elif machine.failure:
            failed.append(machine)
        elif not machine.has_joined:
            joining.append(machine)
        elif _complaint(machine):
            unwell.append(machine)
    if failed:
        yield _failed(snapshot, failed)
    if going:
        yield _going(snapshot, sorted(going, key=lambda each: _time(each, "deletionTimestamp") or now), now)
    if unwell:
        yield _unwell(snapshot, unwell, now)
    if joining:
        yield _joining(
            snapshot, sorted(joining, key=lambda each: _time(each, "creationTimestamp") or now), now
        )


def _failed(snapshot: Snapshot, machines: Sequence[Machine]) -> Cause:
    first = machines[0]
    return Cause(
        Severity.CRITICAL,
        "MachineFailed",
        (f"{_named(machines)} has failed: {quoted(first.failure)}",),
        f"Remove that cause, then have the Machine replaced: {_kubectl(snapshot, 'delete', first)}",
        _since(first.condition("Ready")),
    )


def _going(snapshot: Snapshot, machines: Sequence[Machine], now: datetime) -> Cause:
    first = machines[0]
    since = _time(first, "deletionTimestamp")
    obstacle = next(iter(first.obstacles), None)
    details = (f"Machine {first.name} reports {obstacle['type']}: {said(obstacle)}",) if obstacle else ()
    if not _has_lasted(since, _drain_timeout(snapshot) + _TIME_TO_DRAIN, now):
        removal = f"{_named(machines)} is being removed"
        return Cause(Severity.INFO, "Draining", (removal, *details), WAIT, since)
    seen = f"{_named(machines)} does not finish being removed"
    if obstacle and "Drain" in f"{obstacle['type']}{obstacle.get('reason')}" and "Hook" not in said(obstacle):
        remedy = (
            "In the hosted cluster, let the pods that are named go: loosen their PodDisruptionBudget, or "
            "scale them up. Or set spec.nodeDrainTimeout on the NodePool, after which they are killed."
        )
        chain = (seen, f"the node of Machine {first.name} does not drain: {said(obstacle)}")
        return Cause(Severity.CRITICAL, "DrainStuck", chain, remedy, since)
    remedy = f"Look at its conditions, finalizers and hooks: {_kubectl(snapshot, 'describe', first)}"
    return Cause(Severity.CRITICAL, "DeletionStuck", (seen, *details), remedy, since)


def _drain_timeout(snapshot: Snapshot) -> timedelta:
    """A drain ends by itself after that. Zero if it never does."""
    try:
        return parse_duration(snapshot.pool.spec.node_drain_timeout or "0")
    except ValueError:
        return timedelta(0)


def _is_starting(snapshot: Snapshot, machine: Machine, now: datetime) -> bool:
    """A node registers before it is ready, and an upgrade in place reboots it."""
    is_young = not _has_lasted(_time(machine, "creationTimestamp"), time_to_join(snapshot), now)
    is_recent = not _has_lasted(_since(_complaint(machine)), _TIME_TO_START, now)
    return is_recent and (is_young or snapshot.pool.in_place)


def _complaint(machine: Machine) -> Obj | None:
    conditions = filter(None, map(machine.condition, ("NodeHealthy", "Ready")))
    return next((each for each in conditions if each.get("status") != "True"), None)


def _unwell(snapshot: Snapshot, machines: Sequence[Machine], now: datetime) -> Cause:
    first = min(
        machines, key=lambda each: (_is_starting(snapshot, each, now), _since(_complaint(each)) or now)
    )
    complaint = _complaint(first) or {}
    named = _named([first, *(each for each in machines if each is not first)])
    if _is_starting(snapshot, first, now):
        chain = (f"the node of {named} is not ready yet: {said(complaint)}",)
        return Cause(Severity.INFO, "NodeStarting", chain, WAIT, _since(complaint))
    return Cause(
        Severity.WARNING,
        "NodeUnhealthy",
        (f"the node of {named} is not healthy: {said(complaint)}",),
        f"Look at the node in the hosted cluster, or have it replaced: {_kubectl(snapshot, 'delete', first)}",
        _since(complaint),
    )


def _joining(snapshot: Snapshot, machines: Sequence[Machine], now: datetime) -> Cause:
    first, name = machines[0], snapshot.pool.metadata.name
    since, seen = _time(first, "creationTimestamp"), f"{_named(machines)} has no node"
    is_late = _has_lasted(since, time_to_join(snapshot), now)
    infrastructure = next((each for each in first.obstacles if each["type"] == "InfrastructureReady"), None)
    if infrastructure and (is_late or infrastructure.get("severity") == "Error"):
        chain = (seen, f"the platform has not provided a host for {first.name}: {said(infrastructure)}")
        describe = _kubectl(snapshot, "describe", first)
        remedy = f"Give the platform what it lacks, such as quota or hosts: {describe}"
        return Cause(Severity.CRITICAL, "HostNotProvided", chain, remedy, since)
    if not is_late:
        return Cause(Severity.INFO, "NodeJoining", (f"{seen} yet",), WAIT, since)
    hash_ = boot_hash(name, first.spec)
    token, reached = snapshot.token(hash_), find_condition(snapshot.raw, "ReachedIgnitionEndpoint")
    if snapshot.tokens and token is None:
        chain = (seen, f"{first.name} boots from {user_data_name(name, hash_)}, whose token is gone")
        remedy = f"Have it replaced by one with the present token: {_kubectl(snapshot, 'delete', first)}"
        return Cause(Severity.CRITICAL, "TokenGone", chain, remedy, since)
    if IGNITION_REACHED not in annotations_of(token) and (token or dig(reached, "status") == "False"):
        chain = (seen, "no host of this revision has reached the ignition server")
        remedy = "Read the host's console log, and check that it can resolve and reach the ignition endpoint."
        return Cause(Severity.CRITICAL, "IgnitionNotReached", chain, remedy, since)
    return Cause(Severity.CRITICAL, "NodeNotJoining", (seen,), READ_HOST_LOGS, since)


def _named(machines: Sequence[Machine]) -> str:
    others = f" (and {len(machines) - 1} more)" if len(machines) > 1 else ""
    return f"Machine {machines[0].name}{others}"


def _kubectl(snapshot: Snapshot, verb: str, machine: Machine) -> str:
    return (
        f"kubectl -n {snapshot.pool.control_plane_namespace} {verb} machines.cluster.x-k8s.io {machine.name}"
    )


def _time(machine: Machine, field: str) -> datetime | None:
    return parse_time(machine.raw["metadata"].get(field))


def _since(condition: Obj | None) -> datetime | None:
    return parse_time(dig(condition, "lastTransitionTime"))


def _has_lasted(since: datetime | None, limit: timedelta, now: datetime) -> bool:
    return since is None or now - since >= limit
