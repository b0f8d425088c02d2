"""Tells people what happens to a pool: metrics, log lines and Events."""

from collections.abc import Iterator
from datetime import datetime

import structlog

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key, format_time
from hcp_controller.kube.reconciler import Pass
from hcp_controller.nodepool import findings as found
from hcp_controller.nodepool.assist.advance import delisted
from hcp_controller.nodepool.pacing.pace import INVALID_ANNOTATION
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.rollout.rotation import difference, risks
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.names import ROLL_NOW
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import describe
from hcp_controller.telemetry.gauges import Sample
from hcp_controller.telemetry.metrics import Metrics

log = structlog.get_logger()

_WARNINGS = {
    found.STALE: "the pool's nodes may predate an input",
    found.TOKEN_REFUSED: "the ignition server would refuse the pool's token",
    found.IMAGE_OVERRIDDEN: "the pool's API-server proxy has an overridden image",
    found.STUCK: "the pool's rollout is stuck",
}


class Reporter:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._logged: dict[Key, frozenset[found.Finding]] = {}
        metrics.declare_rollout_reasons(input_.value for input_ in Input)

    def forget(self, key: Key) -> None:
        self._logged.pop(key, None)

    def samples(self, this: Pass, snapshot: Snapshot, progress: Progress, *, acting: bool) -> list[Sample]:
        """Also logs each finding as it appears. A pool that we act on is not worth a warning for a wait."""
        present = frozenset(found.findings(snapshot, progress, this.now))
        if not acting:
            present = frozenset(finding for finding in present if finding.gauge is not found.PENDING)
        for finding in present - self._logged.pop(this.key, frozenset()):
            fields = dict(zip(finding.gauge.labels[2:], finding.detail, strict=True))
            if finding.gauge is found.PENDING:
                log.info("rollout waits", **fields)
            elif finding.gauge in _WARNINGS:
                (log.info if acting and finding.gauge is not found.STUCK else log.warning)(
                    _WARNINGS[finding.gauge], **fields
                )
        if present:
            self._logged[this.key] = present
        return [finding.gauge.sample(1, *this.key, *finding.detail) for finding in present]

    def lasting(self, this: Pass, snapshot: Snapshot, progress: Progress) -> None:
        for reason, message in _troubles(snapshot, progress.state, this.now):
            this.record(Event(NODE_POOL, snapshot.raw, reason, message, warning=True, occurrence=""))

    def stored(self, this: Pass, snapshot: Snapshot, progress: Progress) -> None:
        """Tell of what the state that was just stored has set in motion."""
        state, before = progress.state, snapshot.state
        if state is None:
            return
        if progress.baseline or not isinstance(before, State):
            log.info("baseline recorded", revision=state.target.hash, stale=list(state.stale))
            return
        certificates = state.pending.certificates if state.pending else state.target.certificates
        cluster = {"metadata": snapshot.cluster.metadata.model_dump(include={"namespace", "name", "uid"})}
        for reason, message in risks(before, certificates):
            this.record(Event(HOSTED_CLUSTER, cluster, reason, message, warning=True, occurrence=""))
        if progress.started:
            log.info("rollout started", reasons=list(progress.changed), revision=state.target.hash)
            for reason in progress.changed:
                self._metrics.rollout(reason)
            cause = f"Rolling for a change of {describe(snapshot, progress.changed)}"
            message = "; ".join(filter(None, (cause, difference(before.target.certificates, certificates))))
            this.record(Event(NODE_POOL, snapshot.raw, "RolloutStarted", message))
        elif (
            before.rollout
            and before.rollout.reasons
            and not state.rollout
            and before.target.inputs == state.target.inputs
        ):
            log.info("rollout finished", revision=state.target.hash)
            this.record(
                Event(
                    NODE_POOL,
                    snapshot.raw,
                    "RolloutFinished",
                    f"Every node runs revision {state.target.hash}",
                )
            )


def _troubles(snapshot: Snapshot, state: State | None, now: datetime) -> Iterator[tuple[str, str]]:
    if snapshot.policy.mistake:
        yield INVALID_ANNOTATION, f"Rollouts for shared inputs are held: {snapshot.policy.mistake}"
    if state is None:
        return
    if state.rollout and snapshot.settings.pacing.is_stuck(state.rollout, now):
        yield (
            "RolloutStuck",
            f"The rollout that began at {format_time(state.rollout.since)} is stuck past its deadline",
        )
    if wait := delisted(snapshot, state):
        yield wait.reason, wait.message
    if state.assist and state.stale:  # `manage` has a condition for this
        cause = f"{describe(snapshot, state.stale)} may have changed unseen by this controller"
        yield (
            "PossiblyStale",
            f"{cause}, so the nodes are possibly stale; to roll them, give {ROLL_NOW} a new value",
        )
