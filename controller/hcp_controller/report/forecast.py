"""Whether one pool would roll: the controller's own decision, before an edit and after it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from hcp_controller.api.scope import Mode
from hcp_controller.fleet.policies import Policy, governing
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.waves import WAITING_FOR_APPROVAL, entry_wait
from hcp_controller.fleet.waits import PAUSED, WAITING_FOR_WAVE, Turn, Wait, restraint
from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.inputs.copies import Copies
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input
from hcp_controller.nodepool.stored.names import CANONICAL_IMAGES
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import Inputs, read_inputs
from hcp_controller.report.planning.platforms import Effect, platform_edits

# Waits that end in the ordinary course of a rollout. Any other needs somebody to step in.
_PASSING = ("QuietPeriod", "OutsideWindow", "Frozen", WAITING_FOR_APPROVAL, WAITING_FOR_WAVE)
_REWRITTEN_BY_STOCK = {"MachineConfig", "KubeletConfig", "ContainerRuntimeConfig"}  # before it hashes them


@dataclass(frozen=True, slots=True)
class Forecast:
    snapshot: Snapshot  # after the edit
    state: State  # before it
    progress: Progress
    reasons: tuple[str, ...]  # none if it would not roll
    wait: Wait | None  # None for a rollout that waits for no other
    edited: bool = False  # one of its inputs is
    policy: Policy | None = None  # the RolloutPolicy that governs it
    wave_name: str = ""  # in that policy
    by_stock: bool = False  # stock starts it, and asks nobody

    @property
    def certificates(self) -> dict[str, str]:
        """Those of each bundle after the edit."""
        return bundle_certificates(self.snapshot.bundles, self.state.target.certificates)

    @property
    def wave(self) -> int:
        return self.policy.rank(self.wave_name) if self.policy else self.snapshot.policy.wave

    @property
    def is_held(self) -> bool:
        return self.wait is not None and self.wait.reason not in _PASSING


def forecast(before: Snapshot, after: Snapshot, mode: Mode, now: datetime) -> Forecast | None:
    """None for a pool with no revision to roll from."""
    unmoved = replace(before, veto=Wait("Preview", "nothing is written"))
    first = assess(unmoved, mode, lambda wave: Turn(), now).decision.progress or Progress(None)
    state = first.state if first.baseline else before.state
    if isinstance(state, State) and first.state:  # only the real copies can give the evidence
        state = replace(state, evidence=first.state.evidence)
    if not isinstance(state, State) or not has_revision(before):
        return None
    new = _decide(replace(after, state=state), mode, now)
    was, will_be = read_inputs(before), read_inputs(after)
    edited = {i for i, value in will_be.fingerprints.items() if was.fingerprints.get(i) != value}
    by_stock: set[str] = set()
    if mode is Mode.ASSIST:
        by_stock = set(_rolled_by_stock(_as_spelled(before, was), _as_spelled(after, will_be), edited))
        if Effect.REPLACES in platform_edits(before, after, mode).values():
            by_stock.add(Input.MACHINE_TEMPLATE)
    # In place, a template is only for machines yet to be made.
    causes = {*by_stock, *new.changed} - ({Input.MACHINE_TEMPLATE} if after.pool.in_place else set())
    by_stock &= causes
    reasons = tuple(input_.value for input_ in Input if input_ in causes)
    wait = PAUSED if after.pool.spec.is_paused(now) else None if by_stock else new.wait
    return Forecast(
        after, state, new, reasons, wait, edited=bool(edited or by_stock), by_stock=bool(by_stock)
    )


def under_policies(found: Forecast, policies: Iterable[Policy], now: datetime) -> Forecast:
    """A RolloutPolicy takes the place of the pacing flags and the `wave` annotation."""
    pool = Pool.of(found.snapshot.raw, found.snapshot.raw_cluster)
    if (policy := governing(policies, pool)) is None:
        return found
    wave, wait = policy.wave(policy.wave_of(pool)), found.wait
    if wait and policy.mistake:
        wait = Wait("InvalidPolicy", policy.mistake)
    elif wait and not found.is_held:
        wait = (
            entry_wait(policy, wave, (), now)
            or restraint(found.snapshot.policy, now, policy.spec.quiet_period, now)
            or Wait(WAITING_FOR_WAVE, f"waiting for wave {wave.name} to open")
        )
    return replace(found, wait=wait, policy=policy, wave_name=wave.name)


def has_revision(snapshot: Snapshot) -> bool:
    return bool(snapshot.owned.secrets or snapshot.owned.workload)


def _decide(snapshot: Snapshot, mode: Mode, now: datetime) -> Progress:
    """As it will be once the control plane's copies have caught up."""
    # With an earlier wave open, a paced rollout waits and any other starts, which tells the two apart.
    turn = Turn(earlier_wave_open=True)
    decision = assess(
        replace(snapshot, copies=Copies(are_foreseen=True)), mode, lambda wave: turn, now
    ).decision
    return decision.progress or Progress(None)


def _rolled_by_stock(old: dict[Input, Any], new: dict[Input, Any], edited: set[str]) -> Iterator[str]:
    yield from (input_ for input_ in edited if input_ not in BUNDLES)
    yield from (input_ for input_ in new if old[input_] != new[input_])


def _as_spelled(snapshot: Snapshot, inputs: Inputs) -> dict[Input, Any]:
    """Stock goes by a bundle's name and not its content, and by the spelling of these settings."""
    configuration, bundles = snapshot.cluster.spec.configuration, snapshot.bundles
    proxy = dig(configuration, "proxy", default={})
    image = inputs.proxy_image
    canonical = snapshot.pool.metadata.annotations.get(CANONICAL_IMAGES) == "true"
    return {
        Input.MACHINE_CONFIG: sorted(
            user.text for user in snapshot.user_configs if not set(user.kinds) & _REWRITTEN_BY_STOCK
        ),
        Input.API_PROXY_IMAGE: bool(image and image.overridden != image.canonical) and canonical,
        Input.PROXY: {field: value for field, value in proxy.items() if value and field != "trustedCA"},
        Input.IMAGE_CONFIG: dig(configuration, "image") or None,
        **{input_: bundles[input_].name if input_ in bundles else None for input_ in BUNDLES},
    }
