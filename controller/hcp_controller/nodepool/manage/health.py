"""How a pool's machines are doing, and the health check that repairs them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from hcp_controller.api.capi.dialects import Repair
from hcp_controller.api.kinds import MACHINE_HEALTH_CHECK
from hcp_controller.api.names import HYPERSHIFT, POOL
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.conditions import AS_EXPECTED, Condition, is_true
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.objects import Obj, annotations_of, dig, secret_text
from hcp_controller.nodepool.manage.machines import selector_label
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import IGNITION_REACHED

_OVERRIDE = HYPERSHIFT + "machine-health-check-"
_AMOUNT = re.compile(r"[0-9]{1,6}%?")
_MOST_MACHINES_NAMED = 5


def _token(snapshot: Snapshot, progress: Progress) -> Obj | None:
    return snapshot.token(progress.state.target.hash) if progress.state else None


def _reached_ignition(snapshot: Snapshot, progress: Progress) -> bool:
    # An in-place upgrade boots nothing, so its new token is never fetched.
    stays = snapshot.pool.in_place and is_true(snapshot.raw, "ReachedIgnitionEndpoint")
    return stays or IGNITION_REACHED in annotations_of(_token(snapshot, progress))


def _repairs(snapshot: Snapshot, progress: Progress) -> bool:
    """Replacing machines that cannot reach ignition in the first place would only churn them."""
    wanted = snapshot.pool.spec.management.auto_repair and snapshot.pool.has_machines
    return wanted and (snapshot.owned.health_check is not None or _reached_ignition(snapshot, progress))


def health_check_steps(snapshot: Snapshot, progress: Progress) -> Iterator[Step]:
    pool, current = snapshot.pool, snapshot.owned.health_check
    if not _repairs(snapshot, progress):
        yield from [Remove(current.kind, current.raw)] if current else []
        return
    # Bare metal takes its time to reboot.
    timeout = _duration(snapshot, "timeout", minutes=16 if pool.spec.platform.type == "Agent" else 8)
    limit = next(filter(_AMOUNT.fullmatch, _overrides(snapshot, "max-unhealthy")), "2")
    repair = Repair(
        startup_timeout=startup_timeout(snapshot),
        not_ready_timeout=timeout,
        most_unhealthy=limit if limit.endswith("%") else int(limit),
    )
    dialect = snapshot.owned.health_check_dialect
    spec = {
        "clusterName": snapshot.cluster.spec.infra_id,
        "selector": {"matchLabels": selector_label(snapshot)},
        **dialect.repair(repair),
    }
    kind, metadata = (
        MACHINE_HEALTH_CHECK.at(dialect.api_version),
        {"annotations": {POOL: str(pool.metadata.key)}},
    )
    wanted = kind.new(pool.control_plane_namespace, pool.metadata.name, metadata, spec=spec)
    yield Ensure(kind, wanted, current.raw if current else None)


def _overrides(snapshot: Snapshot, setting: str) -> list[str]:
    found = (
        owner.metadata.annotations.get(_OVERRIDE + setting) for owner in (snapshot.pool, snapshot.cluster)
    )
    return [value for value in found if value is not None]


def startup_timeout(snapshot: Snapshot) -> timedelta:
    """How long a Machine may take to get a node."""
    return _duration(snapshot, "node-startup-timeout", minutes=20)


def _duration(snapshot: Snapshot, setting: str, *, minutes: int) -> timedelta:
    for text in _overrides(snapshot, setting):
        with suppress(ValueError):
            return parse_duration(text)
    return timedelta(minutes=minutes)


def _unreadable_overrides(snapshot: Snapshot) -> Iterator[str]:
    if not all(map(_AMOUNT.fullmatch, _overrides(snapshot, "max-unhealthy"))):
        yield f"{_OVERRIDE}max-unhealthy is ignored: not a count or a percentage"
    for setting in ("timeout", "node-startup-timeout"):
        try:
            for text in _overrides(snapshot, setting):
                parse_duration(text)
        except ValueError as error:
            yield f"{_OVERRIDE}{setting} is ignored: {error}"


def health_conditions(snapshot: Snapshot, progress: Progress) -> Iterator[Condition]:
    yield Condition(
        "AutorepairEnabled", _repairs(snapshot, progress), message="; ".join(_unreadable_overrides(snapshot))
    )
    token = _token(snapshot, progress)
    if reason := secret_text(token, "reason"):
        yield Condition(
            "ValidGeneratedPayload", reason == AS_EXPECTED, reason[:1024], secret_text(token, "message")
        )
    elif token or progress.payload:
        yield Condition(
            "ValidGeneratedPayload", None, "WaitingForIgnitionServer", "no payload has been built yet"
        )
    else:
        yield Condition("ValidGeneratedPayload", False, "NotFound", "the pool has no token")
    if _reached_ignition(snapshot, progress):
        yield Condition("ReachedIgnitionEndpoint", True)
    else:
        yield Condition("ReachedIgnitionEndpoint", False, "ignitionNotReached")
    yield _summary(snapshot, "AllMachinesReady", "Ready")
    yield _summary(snapshot, "AllNodesHealthy", "NodeHealthy")
    if snapshot.pool.has_machines:
        yield _ready(snapshot)


def _summary(snapshot: Snapshot, type_: str, of: str) -> Condition:
    machines, spec = snapshot.owned.machines, snapshot.pool.spec
    if not machines:
        wanted = spec.replicas > 0 or spec.auto_scaling is not None
        return Condition(type_, False, "NotFound" if wanted else AS_EXPECTED, "there are no Machines")
    reasons = {
        machine.name: dig(machine.condition(of), "reason") or "Unknown"
        for machine in machines
        if not machine.is_true(of)
    }
    if not reasons:
        return Condition(type_, True)
    named = ", ".join(f"{name} ({reason})" for name, reason in list(reasons.items())[:_MOST_MACHINES_NAMED])
    message = f"{len(reasons)} of {len(machines)} Machines are not {of}: {named}"
    return Condition(type_, False, ",".join(sorted(set(reasons.values())))[:1024], message)


def _ready(snapshot: Snapshot) -> Condition:
    check, workload = snapshot.owned.health_check, snapshot.owned.workload
    source = check.condition("RemediationAllowed") if check else None
    if dig(source, "status") != "False":
        source = workload.readiness if workload else None
    if source is None:
        return Condition("Ready", False, "WaitingForMachines", "Cluster API has not reported yet")
    status = {"True": True, "False": False}.get(source.get("status", ""))
    return Condition("Ready", status, source.get("reason") or AS_EXPECTED, source.get("message", ""))
