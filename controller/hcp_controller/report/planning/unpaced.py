"""Says which rollouts no hold, wave, window or limit applies to, and how to pace them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.report.forecast import Forecast

_START = "`hcp-controller rollout start NAME"


def unpaced(forecasts: Iterable[Forecast]) -> tuple[list[str], list[str]]:
    """Warnings and notes. It is a warning if the rollouts would go past a restraint that somebody set."""
    at_once = [each for each in forecasts if each.wait is None]
    if not at_once:
        return [], []
    pools = summarise([f"NodePool {each.snapshot.pool.metadata.key}" for each in at_once])
    who = "stock HyperShift would start" if all(each.by_stock for each in at_once) else "would start"
    text = f"{pools}: {who} to roll at once; holds, waves, windows and limits do not apply"
    remedy = f"For a paced rollout, make the change with {_command(at_once)}"
    if passed := list(_restraints(at_once)):
        return [f"{text}. That goes past {', '.join(passed)}. {remedy}"], []
    return [], [f"{text}. {remedy}"]


def _restraints(at_once: Sequence[Forecast]) -> Iterator[str]:
    own = [each.snapshot.policy for each in at_once]
    if held := sum(bool(each.hold or each.mistake) for each in own):
        yield f"the hold on {held} of them"
    if windows := sum(each.window is not None for each in own):
        yield f"the maintenance window of {windows} of them"
    for name in sorted({each.policy.name for each in at_once if each.policy}):
        yield f"RolloutPolicy {name}"
    under_flags = [each for each in at_once if each.policy is None]
    if len({each.wave for each in under_flags}) > 1:
        yield "the order of their waves"
    for limit, pools in Counter(each.snapshot.settings.pacing.limit for each in under_flags).items():
        if 0 < limit < pools:
            yield f"the limit of {limit} at a time"


def _command(at_once: Sequence[Forecast]) -> str:
    if all(Input.VERSION in each.reasons for each in at_once):
        images = {each.snapshot.pool.spec.release.image for each in at_once}
        return f"{_START} --release {images.pop() if len(images) == 1 else 'IMAGE'}`"
    return f"{_START}` and --pool-patch or --cluster-patch"
