"""Tells people what happens to a pool: metrics, log lines and Events."""

from collections.abc import Iterator
from datetime import datetime

import structlog

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.waits import INVALID_ANNOTATION
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key, format_time
from hcp_controller.kube.reconciler import Pass
from hcp_controller.nodepool import findings as found
from hcp_controller.nodepool.assist.advance import delisted
from hcp_controller.nodepool.rollout.gate import NO_PLACE_FOR_MARKER
from hcp_controller.nodepool.rollout.phase import Phase, Transition, position_of, stored_phase, transition_of
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.rollout.rotation import difference, explain_doubts, readable_bundles, risks
from hcp_controller.nodepool.snapshot import Snapshot, is_new_request
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import describe, input_warnings
from hcp_controller.telemetry.gauges import Sample
from hcp_controller.telemetry.metrics import Metrics
from hcp_controller.trust.subjects import Subjects

log = structlog.get_logger()

_WARNINGS = {
    found.STALE: "the pool's nodes may predate an input",
    found.TOKEN_REFUSED: "the ignition server would refuse the pool's token",
    found.IMAGE_OVERRIDDEN: "the pool's API-server proxy has an overridden image",
    found.STUCK: "the pool's rollout is stuck",
}


class Reporter:
    def __init__(self, metrics: Metrics, subjects: Subjects | None = None) -> None:
        self._subjects = subjects or Subjects()
        self._metrics = metrics
        self._logged: dict[Key, frozenset[found.Finding]] = {}
        metrics.declare_rollout_reasons(input_.value for input_ in Input)

    def forget(self, key: Key) -> None:
        self._logged.pop(key, None)

    def samples(self, this: Pass, snapshot: Snapshot, progress: Progress, *, acting: bool) -> list[Sample]:
        """Also logs each finding as it appears. A pool that we act on is not worth a warning for a wait."""
        self._subjects.learn(readable_bundles(snapshot))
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
        for reason, message in _troubles(snapshot, progress, this.now):
            this.record(Event(NODE_POOL, snapshot.raw, reason, message, warning=True, occurrence=""))

    def stored(self, this: Pass, snapshot: Snapshot, progress: Progress) -> None:
        """Tell of what the state that was just stored has set in motion."""
        state, before = progress.state, snapshot.state
        if state is None:
            return
        if progress.baseline or not isinstance(before, State):
            log.info("baseline recorded", revision=state.target.hash, stale=list(progress.doubts))
            if progress.started:
                self._started(this, snapshot, progress, state, state)
            return
        certificates = state.pending.certificates if state.pending else state.target.certificates
        cluster = {"metadata": snapshot.cluster.metadata.model_dump(include={"namespace", "name", "uid"})}
        for reason, message in risks(before, certificates, progress.knowledge, self._subjects):
            this.record(Event(HOSTED_CLUSTER, cluster, reason, message, warning=True, occurrence=""))
        for hash_ in progress.renewed:
            log.info("gave a token a new value, so that its payload is built anew", revision=hash_)
        if is_new_request(state.acknowledged, before.acknowledged):
            message = f"Somebody vouches that every node has what revision {state.target.hash} is to carry"
            this.record(Event(NODE_POOL, snapshot.raw, "Acknowledged", message))
        transition = transition_of(before, progress)
        if transition:
            log.debug("phase changed", transition=transition.value, phase=stored_phase(state).value)
        if transition is Transition.START:
            self._started(this, snapshot, progress, before, state)
        elif transition is Transition.FINISH and stored_phase(before) is Phase.ROLLING:
            log.info("rollout finished", revision=state.target.hash)
            message = f"Every node runs revision {state.target.hash}"
            this.record(Event(NODE_POOL, snapshot.raw, "RolloutFinished", message))

    def _started(
        self, this: Pass, snapshot: Snapshot, progress: Progress, before: State, state: State
    ) -> None:
        log.info("rollout started", reasons=list(progress.changed), revision=state.target.hash)
        for reason in progress.changed:
            self._metrics.rollout(reason)
        cause = f"Rolling for a change of {describe(snapshot, progress.changed)}"
        certificates = difference(before.target.certificates, state.target.certificates, self._subjects)
        this.record(
            Event(NODE_POOL, snapshot.raw, "RolloutStarted", "; ".join(filter(None, (cause, certificates))))
        )


def _troubles(snapshot: Snapshot, progress: Progress, now: datetime) -> Iterator[tuple[str, str]]:
    state = progress.state
    yield from input_warnings(snapshot)
    if snapshot.policy.mistake:
        yield INVALID_ANNOTATION, f"Rollouts for shared inputs are held: {snapshot.policy.mistake}"
    if state is None:
        return
    if state.rollout and position_of(snapshot, progress, now).stuck:
        began = format_time(state.rollout.since)
        yield "RolloutStuck", f"The rollout that began at {began} is stuck past its deadline"
    # A rollout that starts in this pass lists the marker in it.
    if not progress.started and (wait := delisted(snapshot, state)):
        yield wait.reason, wait.message
    if progress.wait and progress.wait.reason in NO_PLACE_FOR_MARKER:
        yield progress.wait.reason, progress.wait.message
    if state.assist and progress.doubts and not state.rollout:  # `manage` has a condition for this
        yield "PossiblyStale", explain_doubts(snapshot, progress.doubts)
