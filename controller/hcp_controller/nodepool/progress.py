"""What deciding on a pool comes to, in every mode."""

from dataclasses import dataclass
from datetime import datetime

from hcp_controller.kube.apply import Step
from hcp_controller.kube.conditions import Condition
from hcp_controller.nodepool.pacing.pace import Wait
from hcp_controller.nodepool.revision import Payload
from hcp_controller.nodepool.state import State


@dataclass(frozen=True, slots=True)
class Progress:
    state: State | None  # as it should be stored; None until the pool has a first revision
    baseline: bool = False  # the state records a first sight
    changed: tuple[str, ...] = ()  # the inputs that call for a rollout, begun in this pass or waiting
    wait: Wait | None = None
    own: bool = False  # all that waits is an edit of this one pool
    payload: Payload | None = None  # if the target's token has to be made

    @property
    def started(self) -> bool:
        return bool(self.changed) and self.wait is None


@dataclass(frozen=True, slots=True)
class Decision:
    progress: Progress | None  # None while a release is being read, and nothing is decided
    steps: tuple[Step, ...]
    chores: tuple[Step, ...] = ()  # after the steps; one that fails keeps no other from being done
    conditions: tuple[Condition, ...] = ()
    again: datetime | None = None
