"""Whether a namespace's gate closes, stays or opens. In doubt it is open: that costs one restart at most."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.controlplane.stock_gate.record import Record, closing, opening
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.apply import Ensure
from hcp_controller.kube.conditions import is_true
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig, format_time, is_deleting, parse_time

_NEW_FOR = timedelta(hours=1)
_SECOND = timedelta(seconds=1)


class Change(StrEnum):
    """The values are the reasons of the Events."""

    CLOSED = "RouterGateClosed"
    OPENED = "RouterGateOpened"
    TIMED_OUT = "RouterGateTimedOut"
    BYPASSED = "RouterGateBypassed"


@dataclass(frozen=True, slots=True)
class Subject:
    """The HostedControlPlane or, until stock has made that, the HostedCluster that it is copied from."""

    kind: Kind
    stored: Obj
    plane: HostedControlPlane
    switches: Switches
    uids: frozenset[str]  # of both
    unserved: Mapping[str, str]  # the expected Routes that stock's file does not serve, and why
    router_exists: bool
    router_has_run: bool  # though its Deployment may be gone


@dataclass(frozen=True, slots=True)
class GateDecision:
    step: Ensure | None = None
    change: Change | None = None
    event: Event | None = None  # posted once the step has succeeded
    look_again: datetime | None = None


def decide_gate(namespace: Obj, subject: Subject | None, timeout: timedelta, now: datetime) -> GateDecision:
    record = Record.of(namespace)
    # Rounded up, since it is stored in whole seconds.
    latest = (now + timeout).replace(microsecond=0) + _SECOND
    if not record.closed:
        return _close_if_new(namespace, subject, latest, now) if subject else GateDecision()
    if subject is None or record.subject not in ("", *subject.uids):  # what it was closed for is gone
        return GateDecision(opening(namespace), Change.OPENED)
    if subject.router_exists:
        message = "The router was created past its closed gate: too early, or with no admission policy"
        return _change(opening(namespace), subject, Change.BYPASSED, message)
    if why := _why_not_hold(namespace, subject):
        return _change(opening(namespace), subject, Change.OPENED, f"Stock may create the router: {why}")
    if record.deadline is None or record.deadline > latest or not record.subject:
        # Closed by hand, or under a longer timeout, or by a clock that was ahead.
        deadline = min(record.deadline or latest, latest)
        return GateDecision(closing(namespace, subject.plane.metadata.uid, deadline), look_again=deadline)
    if now < record.deadline:
        return GateDecision(look_again=record.deadline)
    faults = ", ".join(f"{name} ({why[:100]})" for name, why in sorted(subject.unserved.items()))
    message = f"The router may start without these Routes, and will restart when they come: {faults}"
    return _change(opening(namespace), subject, Change.TIMED_OUT, message)


def decide_foreign_gate(namespace: Obj, now: datetime) -> GateDecision:
    """A cluster may leave the selector with its gate closed, so every shard enforces every deadline."""
    record = Record.of(namespace)
    if not record.closed or record.deadline is None:
        return GateDecision()
    if now < record.deadline:
        return GateDecision(look_again=record.deadline)
    return GateDecision(opening(namespace), Change.TIMED_OUT)


def _close_if_new(namespace: Obj, subject: Subject, deadline: datetime, now: datetime) -> GateDecision:
    if Record.of(namespace).rules_out_closing(subject.uids):
        return GateDecision()
    if not _is_new(subject, now) or _why_not_hold(namespace, subject):
        return GateDecision()
    if subject.plane.spec.is_paused(now):  # stock makes nothing, and the time would run out
        return GateDecision(look_again=subject.plane.spec.pause_end)
    message = f"The router is held back until it has every Route, or until {format_time(deadline)}"
    step = closing(namespace, subject.plane.metadata.uid, deadline)
    return _change(step, subject, Change.CLOSED, message, deadline)


def _is_new(subject: Subject, now: datetime) -> bool:
    """One that has served must get a deleted router back at once."""
    stored = subject.stored
    if subject.router_exists or subject.router_has_run or is_true(stored, "Available"):
        return False
    for field in ("version", "versionStatus", "controlPlaneVersion"):
        if any(dig(each, "state") == "Completed" for each in dig(stored, "status", field, "history") or ()):
            return False
    born = parse_time(stored["metadata"].get("creationTimestamp"))
    return born is not None and now - born < _NEW_FOR


def _why_not_hold(namespace: Obj, subject: Subject) -> str:
    if is_deleting(namespace) or is_deleting(subject.stored):
        return "the control plane is being deleted"
    # Whatever the switches say: they may rest on a --managed-service that was forgotten.
    if subject.plane.spec.secret_encryption.kms.azure.key_vault_access == "Private":
        return "the API server needs it to reach its key vault"
    if not subject.switches.router_used:
        return "the spec no longer calls for one"
    if not subject.switches.ignition:
        return "it starts none while the ignition server is disabled"
    if not subject.unserved:
        return "its haproxy.cfg serves every expected Route"
    return ""


def _change(
    step: Ensure, subject: Subject, change: Change, message: str, look_again: datetime | None = None
) -> GateDecision:
    warning = change in (Change.TIMED_OUT, Change.BYPASSED)
    event = Event(subject.kind, subject.stored, change.value, message, warning=warning)
    return GateDecision(step, change, event, look_again)
