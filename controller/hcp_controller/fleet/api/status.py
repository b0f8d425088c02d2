"""The status of a FleetRollout. It is the record, and all that `rollout status` and `history` read."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema
from pydantic.alias_generators import to_camel

from hcp_controller.api.times import ClockTime
from hcp_controller.fleet.api.values import Duration
from hcp_controller.kube.objects import Key, format_time, parse_time


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    WAITING = "Waiting"
    PAUSED = "Paused"
    HALTED = "Halted"
    COMPLETE = "Complete"
    UNDOING = "Undoing"
    UNDONE = "Undone"

    @property
    def is_final(self) -> bool:
        return self in (Phase.COMPLETE, Phase.UNDONE)


class WavePhase(StrEnum):
    PENDING = "Pending"  # an earlier wave has not passed
    OPEN = "Open"
    SOAKING = "Soaking"
    PASSED = "Passed"
    STOPPED = "Stopped"  # the rollout is being undone, or has been


class Outcome(StrEnum):
    PENDING = "Pending"
    STARTING = "Starting"  # its edit is on its way
    ROLLING = "Rolling"
    DONE = "Done"
    FAILED = "Failed"
    SKIPPED = "Skipped"
    UNCHANGED = "Unchanged"  # it had the change already
    WITHDRAWN = "Withdrawn"  # the observed edit was taken back, or overtaken by another
    GONE = "Gone"
    UNDOING = "Undoing"
    UNDONE = "Undone"
    NOT_UNDONE = "NotUndone"


class CheckState(StrEnum):
    PASSING = "Passing"
    FAILED = "Failed"
    ERROR = "Error"


_TIMES = ("start", "end", "undone")
_WORDS = ("reason", "before")


@dataclass(frozen=True, slots=True)
class Member:
    """One pool's part in a rollout. It is stored as one line, so that thousands fit into an object."""

    pool: Key
    wave: str = ""  # not in the line, which stands under its wave
    outcome: Outcome = Outcome.PENDING
    start: datetime | None = None
    end: datetime | None = None
    undone: datetime | None = None
    reason: str = ""  # of a failure
    message: str = ""  # not in the line: `Status.problems` has the first few
    before: str = ""  # for an observed change, the digest of the pool's inputs without it

    def line(self) -> str:
        """Such as `clusters/a Done 2030-01-01T10:00:00Z 2030-01-01T10:20:00Z`: start, end and undo."""
        times = [format_time(moment) if (moment := getattr(self, name)) else "-" for name in _TIMES]
        while times and times[-1] == "-":
            times.pop()
        words = (f"{name}={word}" for name in _WORDS if (word := getattr(self, name)))
        return " ".join((str(self.pool), self.outcome, *times, *words))

    @classmethod
    def parse(cls, line: object) -> Self:
        if isinstance(line, cls):
            return line
        pool, outcome, *rest = str(line).split()
        words = dict(word.split("=", 1) for word in rest if "=" in word)
        start, end, undone, *_ = [*(parse_time(word) for word in rest if "=" not in word), None, None, None]
        namespace, _slash, name = pool.partition("/")
        if not namespace or not name:
            raise ValueError("expected a pool as NAMESPACE/NAME")
        reason, before = words.get("reason", ""), words.get("before", "")
        return cls(Key(namespace, name), "", Outcome(outcome), start, end, undone, reason, before=before)


Time = Annotated[
    ClockTime, PlainSerializer(format_time), WithJsonSchema({"type": "string", "format": "date-time"})
]
MemberLine = Annotated[
    Member, PlainValidator(Member.parse), PlainSerializer(Member.line), WithJsonSchema({"type": "string"})
]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


class Counts(_Part):
    total: int = Field(0, description="All pools, but for those that are gone or no longer have the change.")
    done: int = Field(0, description="Those that have the change and were healthy with it.")
    rolling: int = Field(
        0, description="Those whose machines are being replaced, for the change or its undo."
    )
    failed: int = Field(0, description="Those that failed, or cannot be undone.")
    skipped: int = Field(0, description="Those that are left out.")
    undone: int = Field(0, description="Those that have their earlier value again.")


class CheckStatus(_Part):
    name: str = Field(description="As in the policy.")
    state: CheckState = Field(description="What its last run showed.")
    message: str = Field("", description="Why it does not pass.")


class WaveStatus(_Part):
    name: str = Field(description="As in the policy.")
    phase: WavePhase = Field(description="How far the wave has come.")
    pools: Counts = Field(description="How its pools stand.")
    waiting_for: str = Field("", description="What keeps its pools from starting, or the wave from passing.")
    passed: Time | None = Field(None, description="When its pools, its soak and its checks were all done.")
    checks: tuple[CheckStatus, ...] = Field((), description="Those that have run.")
    members: tuple[MemberLine, ...] = Field(
        (), description="For each pool: its outcome, start, end and undo."
    )


class Problem(_Part):
    pool: str = Field(description="NAMESPACE/NAME.")
    reason: str = Field("", description="One word for the cause.")
    message: str = Field("", description="The cause.")


class Estimate(_Part):
    remaining: Duration = Field(description="As of the last change of this status, without waits for people.")
    end: Time | None = Field(None, description="Absent while it waits for a person.")
    guess: bool = Field(description="True if no earlier rollout shows how long a pool takes.")


class LogEntry(_Part):
    time: Time = Field(description="When the controller saw it.")
    event: str = Field(description="Such as Paused, Resumed, Approved, Skipped, Retried, Halted or Undo.")
    detail: str = Field("", description="The wave, the pool or the cause.")


class CertificateStatus(_Part):
    fingerprint: str = Field(description="The start of its SHA-256 fingerprint.")
    subject: str = Field("", description="Empty if no bundle showed it.")
    change: str = Field(description="Added or Removed.")


class Controls(_Part):
    paused: bool = Field(False, description="As spec.paused.")
    undo: bool = Field(False, description="Whether it is being undone, on request or after a failure.")
    approved: tuple[str, ...] = Field((), description="As spec.approved.")
    retry: int = Field(0, description="As spec.retry.")


class Status(_Part):
    observed_generation: int = Field(0, description="The generation of the spec that this speaks of.")
    phase: Phase | None = Field(None, description="How the rollout stands.")
    reason: str = Field("", description="One word for what it waits for.")
    waiting_for: str = Field("", description="What it waits for.")
    pools: Counts = Field(default_factory=Counts, description="How its pools stand.")
    estimate: Estimate | None = Field(None, description="About how long it will take.")
    accepted: Time | None = Field(
        None, description="When the change passed the checks before the first edit."
    )
    finished: Time | None = Field(None, description="When it became Complete or Undone.")
    policy: str = Field("", description="The RolloutPolicy that it was accepted under. Empty for the flags.")
    version: str = Field("", description="The version of the release that it rolls out.")
    certificates: tuple[CertificateStatus, ...] = Field((), description="Those that it adds and removes.")
    warnings: tuple[str, ...] = Field((), description="What may not go as expected.")
    problems: tuple[Problem, ...] = Field(
        (), description="The first few pools that failed, or that block it."
    )
    waves: tuple[WaveStatus, ...] = Field((), description="In order, without those that have no pool.")
    log: tuple[LogEntry, ...] = Field((), description="Each pause, approval, halt and undo.")
    controls: Controls = Field(default_factory=Controls, description="What the controller has acted on.")
    conditions: tuple[dict[str, Any], ...] = Field((), description="Ready, Reconciling and Stalled.")

    def members(self) -> Iterator[tuple[str, Member]]:
        """Each with the name of its wave."""
        return ((wave.name, member) for wave in self.waves for member in wave.members)
