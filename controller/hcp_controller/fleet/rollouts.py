"""A FleetRollout as the scheduler uses it: what is asked for, and the record of what has happened."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.fleet.api.rollout import RolloutSpec
from hcp_controller.fleet.api.status import (
    CertificateStatus,
    CheckState,
    Controls,
    LogEntry,
    Member,
    Outcome,
    Phase,
    Status,
)
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, edit_of
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key, Obj, dig, name_of
from hcp_controller.trust.bundle import BundleError

INVALID_CHANGE = "InvalidChange"


@dataclass(frozen=True, slots=True)
class CheckResult:
    state: CheckState
    message: str = ""
    at: datetime | None = None  # when it was asked; None for one from before a restart


@dataclass(frozen=True, slots=True)
class Record:
    """It runs ahead of the stored status by a moment. What a kill loses, the pools and targets tell again."""

    members: Mapping[Key, Member] = field(default_factory=dict)
    passed: Mapping[str, datetime] = field(default_factory=dict)  # by wave
    checks: Mapping[tuple[str, str], CheckResult] = field(default_factory=dict)  # by wave and name
    accepted: datetime | None = None
    finished: datetime | None = None
    policy: str = ""
    version: str = ""
    certificates: tuple[CertificateStatus, ...] = ()
    warnings: tuple[str, ...] = ()
    controls: Controls = field(default_factory=Controls)
    log: tuple[LogEntry, ...] = ()
    halted: bool = False  # and the log says so
    generation: int = 0  # of the spec that it speaks of

    @classmethod
    def of(cls, status: Status) -> Self:
        messages = {(each.pool, each.reason): each.message for each in status.problems}
        members = {}
        for wave, member in status.members():
            if member.outcome is Outcome.STARTING:  # if its edit was made, the target shows it
                member = Member(member.pool)
            message = messages.get((str(member.pool), member.reason), "")
            members[member.pool] = replace(member, wave=wave, message=message)
        return cls(
            members=members,
            passed={wave.name: wave.passed for wave in status.waves if wave.passed},
            checks={
                (wave.name, check.name): CheckResult(check.state, check.message)
                for wave in status.waves
                for check in wave.checks
            },
            accepted=status.accepted,
            finished=status.finished,
            policy=status.policy,
            version=status.version,
            certificates=status.certificates,
            warnings=status.warnings,
            controls=status.controls,
            log=status.log,
            halted=status.phase is Phase.HALTED,
            generation=status.observed_generation,
        )


@dataclass(frozen=True, slots=True)
class Rollout:
    name: str
    spec: RolloutSpec
    uid: str = ""  # empty for an observed change that has no object yet
    created: str = "9"  # as the server spells it; one that has no object yet is the newest
    generation: int = 1
    edit: Edit | None = None  # None for an observed change
    record: Record = field(default_factory=Record)
    stored: frozenset[Key] = frozenset()  # the pools that the stored status lists
    objection: Wait | None = None  # why it has not been accepted

    @property
    def is_undoing(self) -> bool:
        return self.spec.undo or self.record.controls.undo

    @property
    def is_over(self) -> bool:
        """An edit of its spec, such as an undo, has it looked at again."""
        return self.record.finished is not None and self.generation == self.record.generation


def read_rollout(obj: Obj) -> Rollout | Wait:
    """Without its record. A Wait says what is wrong with the spec."""
    try:
        spec = RolloutSpec.model_validate(obj.get("spec") or {})
        edit = edit_of(spec.change)
    except ValidationError as error:
        return Wait(INVALID_CHANGE, f"spec.{explain(error)}")
    except BundleError as error:
        return Wait(INVALID_CHANGE, f"spec.change.trustBundle.add: {error}")
    if isinstance(edit, BundleEdit) and edit.add & edit.remove:
        return Wait(INVALID_CHANGE, "spec.change.trustBundle adds and removes the same certificate")
    uid, created = (dig(obj, "metadata", each, default="") for each in ("uid", "creationTimestamp"))
    return Rollout(name_of(obj), spec, uid, created, dig(obj, "metadata", "generation", default=1), edit)


def read_status(obj: Obj) -> Status | None:
    """None for one that is damaged, or comes from a newer release."""
    try:
        return Status.model_validate(obj.get("status") or {})
    except ValidationError:
        return None
