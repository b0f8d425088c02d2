"""A pool's status, worked out in one place from what was decided."""

from collections.abc import Iterator
from datetime import datetime

from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.fleet.waits import INVALID_ANNOTATION, Wait
from hcp_controller.kube.conditions import AS_EXPECTED, Condition, is_true
from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.nodepool.inputs.versions import skew_problem
from hcp_controller.nodepool.manage.health import health_conditions
from hcp_controller.nodepool.manage.ignored import ignored_fields
from hcp_controller.nodepool.manage.prerequisites import arch_problem, ignition_problem, management_problem
from hcp_controller.nodepool.platforms import aws
from hcp_controller.nodepool.platforms.boot_images import WAITING_FOR_RELEASE
from hcp_controller.nodepool.rollout.gate import WRITE_REFUSED
from hcp_controller.nodepool.rollout.phase import position_of
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.rollout.rotation import explain_doubts
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import Inputs, describe, input_warnings
from hcp_controller.release.model import ReleaseError
from hcp_controller.trust.bundle import Bundle, BundleError

# These are present only while they have something to say.
TRANSIENT = ("IgnitionEndpointAvailable", "RolloutPending", "RolloutStuck", "PossiblyStale")
# Stock would leave these as they are for ever.
UNKNOWN_TO_STOCK = ("ValidTrustBundle", "SupportedSpec", "RolloutPending", "RolloutStuck", "PossiblyStale")

_IN_PLACE_FAILURE = HYPERSHIFT + "nodePoolUpgradeInProgressFalse"


def pool_conditions(
    snapshot: Snapshot, inputs: Inputs, progress: Progress, now: datetime
) -> Iterator[Condition]:
    pool, unusable = snapshot.pool, inputs.unusable
    yield _reconciliation(snapshot, now)
    yield _autoscaling(snapshot)
    yield valid("UpdateManagementEnabled", management_problem(pool))
    yield valid("ValidArchPlatform", arch_problem(snapshot))
    if problem := ignition_problem(snapshot):
        yield valid("IgnitionEndpointAvailable", problem)
    yield from _release(snapshot, inputs, progress)
    config_inputs = (Input.MACHINE_CONFIG, Input.OS_STREAM, Input.API_PROXY, Input.PULL_SECRET)
    problem = next((unusable[i] for i in config_inputs if i in unusable), None)
    remarks = "; ".join(message for _, message in input_warnings(snapshot))
    yield valid("ValidMachineConfig", problem or _pull_secret_copy_problem(snapshot), remarks)
    yield _trust(snapshot, inputs, now)
    yield valid("ValidTuningConfig", snapshot.tuning if isinstance(snapshot.tuning, Unusable) else None)
    yield from _platform(snapshot, inputs)
    yield from _updating(snapshot, progress)
    yield from health_conditions(snapshot, progress)
    yield from _rollout(snapshot, progress, now)


def _rollout(snapshot: Snapshot, progress: Progress, now: datetime) -> Iterator[Condition]:
    if wait := progress.wait:
        what = f"a change of {describe(snapshot, progress.changed)} is pending: " if progress.changed else ""
        yield Condition("RolloutPending", True, wait.reason, what + _wait_message(progress, wait))
    elif snapshot.policy.mistake:
        yield Condition(
            "RolloutPending", False, INVALID_ANNOTATION, f"the next will be held: {snapshot.policy.mistake}"
        )
    if position_of(snapshot, progress, now).stuck:
        yield Condition(
            "RolloutStuck", True, "DeadlineExceeded", "the rollout is stuck past --rollout-deadline"
        )
    if progress.doubts:
        yield Condition(
            "PossiblyStale", True, "EditedBeforeAdoption", explain_doubts(snapshot, progress.doubts)
        )


def _wait_message(progress: Progress, wait: Wait) -> str:
    refusal = progress.state.refusal if progress.state else ""
    if wait.reason == WRITE_REFUSED:
        return refusal or wait.message  # the stored one, since a refusal's text may never repeat
    return f"{wait.message}; when it last tried, {refusal}" if refusal else wait.message


def valid(type_: str, problem: Unusable | None, message: str = "") -> Condition:
    return (
        Condition(type_, False, problem.reason, problem.message)
        if problem
        else Condition(type_, True, message=message)
    )


def _reconciliation(snapshot: Snapshot, now: datetime) -> Condition:
    spec, type_ = snapshot.pool.spec, "ReconciliationActive"
    if spec.is_paused(now):
        until = f"until {spec.paused_until}" if spec.pause_end else "until spec.pausedUntil is removed"
        return Condition(type_, False, "ReconciliationPaused", f"paused {until}")
    if spec.paused_until not in (None, "", "false") and spec.pause_end is None:
        return Condition(
            type_, True, "InvalidPausedUntilValue", 'spec.pausedUntil is neither "true" nor an RFC 3339 time'
        )
    return Condition(type_, True, type_)


def _autoscaling(snapshot: Snapshot) -> Condition:
    spec, type_ = snapshot.pool.spec, "AutoscalingEnabled"
    if spec.auto_scaling is None:
        return Condition(type_, False)
    if spec.auto_scaling.min == 0 and spec.platform.type not in ("AWS", "Azure"):
        return valid(
            type_, Unusable(f"platform {spec.platform.type} cannot scale from zero; the minimum counts as 1")
        )
    return Condition(
        type_, True, message=f"between {max(spec.auto_scaling.min, 1)} and {spec.auto_scaling.max} nodes"
    )


def _release(snapshot: Snapshot, inputs: Inputs, progress: Progress) -> Iterator[Condition]:
    problem = inputs.unusable.get(Input.VERSION)
    if Input.API_PROXY not in inputs.unusable:
        problem = problem or inputs.unusable.get(Input.API_PROXY_IMAGE)
    # A registry that is down says nothing against a release that the pool already runs.
    token = snapshot.token(progress.state.target.hash) if progress.state else None
    outage = ReleaseError in (type(snapshot.release), type(snapshot.proxy_release))
    running = secret_text(token, "release") == snapshot.pool.spec.release.image and progress.wait is None
    selections = progress.state.selections if progress.state else {}
    unedited = selections.get(Input.MACHINE_TEMPLATE) == inputs.selections[Input.MACHINE_TEMPLATE]
    if not (outage and running and unedited and is_true(snapshot.raw, "ValidReleaseImage")):
        yield valid("ValidReleaseImage", problem)
    version = (
        inputs.release.version if inputs.release else progress.state and progress.state.target.release_version
    )
    skew = skew_problem(version or "", snapshot.cluster)
    yield valid("SupportedVersionSkew", Unusable(skew, "UnsupportedSkew") if skew else None)


def _platform(snapshot: Snapshot, inputs: Inputs) -> Iterator[Condition]:
    problem = inputs.unusable.get(Input.MACHINE_TEMPLATE)
    if problem is not WAITING_FOR_RELEASE:  # ValidReleaseImage speaks of that
        yield valid("ValidPlatformConfig", problem)
    if snapshot.pool.spec.platform.type == "AWS":
        yield from aws.conditions(snapshot, inputs.release)
    ignored = ", ".join(ignored_fields(snapshot.raw, snapshot.pool))
    yield valid(
        "SupportedSpec", Unusable(f"not acted on: {ignored}", "UnsupportedFields") if ignored else None
    )


def _invalid_copy(snapshot: Snapshot, name: str) -> Unusable:
    place = f"{snapshot.pool.control_plane_namespace}/{name}"
    return Unusable(f"new nodes wait until the control plane's copy, {place}, is valid", "InvalidCopy")


def _pull_secret_copy_problem(snapshot: Snapshot) -> Unusable | None:
    copy = snapshot.copies.pull_secret
    return _invalid_copy(snapshot, "pull-secret") if copy and not copy.guard else None


def _trust(snapshot: Snapshot, inputs: Inputs, now: datetime) -> Condition:
    problems = list(dict.fromkeys(inputs.unusable[input_] for input_ in BUNDLES if input_ in inputs.unusable))
    copy = snapshot.copies.bundle
    if copy and isinstance(copy.verdict, BundleError) and Input.ADDITIONAL_TRUST_BUNDLE in snapshot.bundles:
        problems.append(_invalid_copy(snapshot, copy.name))
    if problems:
        return Condition(
            "ValidTrustBundle", False, problems[0].reason, "; ".join(p.message for p in problems)
        )
    warnings = [
        f"ConfigMap {named.name}, {warning}"
        for named in {named.name: named for named in snapshot.bundles.values()}.values()
        if isinstance(named.verdict, Bundle)
        for warning in named.verdict.warnings(now, in_full=True)
    ]
    return Condition("ValidTrustBundle", True, message=summarise(warnings))


def _updating(snapshot: Snapshot, progress: Progress) -> Iterator[Condition]:
    pool, state = snapshot.pool, progress.state
    config, version, template = (
        _in_flight(snapshot, state) if state and not progress.stalled else (False, False, False)
    )
    rollout = state and state.rollout
    why = f"rolling for a change of {rollout.summary}" if rollout and rollout.summary else "bringing up nodes"
    workload = snapshot.owned.workload
    failure = workload.annotations.get(_IN_PLACE_FAILURE) if workload and pool.in_place else None
    to_version = f"{why}, to version {state.target.release_version}" if state else ""
    for type_, updating, message in (
        ("UpdatingConfig", config, why),
        ("UpdatingVersion", version, to_version),
    ):
        if updating and failure is not None:
            yield Condition(type_, False, "InplaceUpgradeFailed", failure)
        elif updating:
            yield Condition(type_, True, message=message)
        elif progress.wait and progress.changed and type_ == "UpdatingConfig":
            yield Condition(type_, False, progress.wait.reason, _wait_message(progress, progress.wait))
        else:
            yield Condition(type_, False)
    yield Condition("UpdatingPlatformMachineTemplate", template, AS_EXPECTED, why if template else "")


def _in_flight(snapshot: Snapshot, state: State) -> tuple[bool, bool, bool]:
    """Whether the config, the version and the template are on their way to the nodes."""
    if state.rollout is None:
        return False, False, False
    target, reasons, recorded = state.target, set(state.rollout.reasons), snapshot.pool.metadata.annotations
    return (
        recorded.get(names.CURRENT_CONFIG_HASH) != target.config_hash
        or bool(reasons - {Input.VERSION, Input.MACHINE_TEMPLATE}),
        snapshot.pool.status.version != target.release_version or Input.VERSION in reasons,
        bool(target.template and recorded.get(names.CURRENT_TEMPLATE) != target.template.name)
        or Input.MACHINE_TEMPLATE in reasons,
    )
