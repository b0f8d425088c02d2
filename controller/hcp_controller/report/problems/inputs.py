"""What is wrong with the things that a pool's nodes are made from."""

from collections.abc import Iterator
from datetime import datetime

from hcp_controller.fleet.waits import INVALID_ANNOTATION
from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.assist.advance import delisted
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.findings import has_overridden_image
from hcp_controller.nodepool.rollout.gate import WRITE_REFUSED
from hcp_controller.nodepool.rollout.phase import invalid_input
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.wanted import input_warnings
from hcp_controller.release.model import ReleaseError
from hcp_controller.report.pools import PoolView
from hcp_controller.report.problems import waits
from hcp_controller.report.problems.base import Severity
from hcp_controller.report.problems.causes import Cause, quoted
from hcp_controller.report.problems.nodes import is_new

INVALID_INPUT = "InvalidInput"
RELEASE_UNREADABLE = "ReleaseUnreadable"
_IMAGE_OVERRIDDEN = "ProxyImageOverridden"
RISKS = (
    _IMAGE_OVERRIDDEN,
    INVALID_ANNOTATION,
    "ProxyCredentialsUnused",
)  # for which a pool waits for nothing


def input_causes(pool: PoolView, snapshot: Snapshot, now: datetime) -> Iterator[Cause]:
    """Without what the pool's pending change is already said to wait for."""
    state, wait = pool.progress.state, pool.progress.wait
    told = wait.reason if wait and pool.progress.changed else ""
    if why := invalid_input(snapshot):
        severity = Severity.INFO if is_new(snapshot, now) else Severity.CRITICAL
        remedy = "Mend that input. Until then no change reaches the pool."
        yield Cause(severity, INVALID_INPUT, (f"an input cannot be used: {quoted(why)}",), remedy)
    if error := unread_new_release(snapshot):
        remedy = "Check the image's name, the cluster's pull secret and the registry."
        yield Cause(
            Severity.WARNING, RELEASE_UNREADABLE, (f"a new release, which cannot be read: {error}",), remedy
        )
    if snapshot.policy.mistake and told != INVALID_ANNOTATION:
        held = f"shared changes are held for a mistake in an annotation: {snapshot.policy.mistake}"
        yield Cause(Severity.WARNING, INVALID_ANNOTATION, (held,), "Correct the annotation.")
    for reason, message in input_warnings(snapshot):
        seen, _, advice = message.partition("; ")
        yield Cause(Severity.WARNING, reason, (seen,), f"{advice[:1].upper()}{advice[1:]}.")
    if state is None:
        return
    if (removed := delisted(snapshot, state)) and told != removed.reason:
        yield Cause(
            Severity.CRITICAL, removed.reason, (removed.message,), waits.remedy_for(removed, snapshot)
        )
    if state.refusal and not told:
        yield Cause(Severity.CRITICAL, WRITE_REFUSED, (state.refusal,), waits.REFUSAL_REMEDY)
    if has_overridden_image(snapshot, state):
        yield Cause(
            Severity.WARNING,
            _IMAGE_OVERRIDDEN,
            ("its nodes pull their API-server proxy from a registry meant for the management cluster",),
            "Check that new nodes can pull from there. Or set the NodePool's annotation "
            "hypershift.openshift.io/canonical-data-plane-images to true, "
            "which rolls the pool and helps unless it is behind an httpsProxy.",
        )


def unread_new_release(snapshot: Snapshot) -> ReleaseError | None:
    """Without the release nothing shows that the pool has a change ahead, except the name of its image."""
    running = secret_text(snapshot.token(running_hash(snapshot) or ""), "release")
    is_another = running not in ("", snapshot.pool.spec.release.image)
    return snapshot.release if is_another and isinstance(snapshot.release, ReleaseError) else None
