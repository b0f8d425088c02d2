"""Logs what is wrong with a control plane once as it appears and once as it clears, not on every pass."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import structlog

from hcp_controller.kube.objects import Key

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Finding:
    problem: str
    subject: str  # the name of the object that has it
    detail: str = field(compare=False)  # may change while the problem lasts; never quotes a host


class FindingLog:
    """Lasts for one term, so a new leader logs again what is still wrong."""

    def __init__(self) -> None:
        self._open: dict[Key, tuple[Finding, ...]] = {}

    def update(self, key: Key, findings: Iterable[Finding]) -> None:
        before, present = self._open.pop(key, ()), tuple(findings)
        for each in before:
            if each not in present:
                log.info("control plane problem cleared", problem=each.problem, subject=each.subject)
        for each in present:
            if each not in before:
                log.warning(
                    "control plane problem", problem=each.problem, subject=each.subject, detail=each.detail
                )
        if present:
            self._open[key] = present

    def forget(self, key: Key) -> None:
        """For a control plane that we no longer observe, and so cannot call mended."""
        self._open.pop(key, None)
