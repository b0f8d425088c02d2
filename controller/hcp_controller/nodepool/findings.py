"""What is amiss with a pool, or keeps it waiting. Every mode exports this; `observe` does nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.nodepool.inputs.apiproxy import names_image, running_proxy
from hcp_controller.nodepool.rollout.guards import refused_guards
from hcp_controller.nodepool.rollout.phase import position_of
from hcp_controller.nodepool.rollout.progress import Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import BUNDLES
from hcp_controller.nodepool.stored.state import State
from hcp_controller.nodepool.wanted import wanted_proxy_image
from hcp_controller.telemetry.gauges import Gauge

_POOL = ("namespace", "name")
STALE = Gauge("hcp_nodepool_stale", "1 for a pool whose nodes predate an input, or may.", (*_POOL, "input"))
TOKEN_REFUSED = Gauge(
    "hcp_nodepool_token_refused",
    "1 for a pool whose token the ignition server would refuse.",
    (*_POOL, "guard"),
)
IMAGE_OVERRIDDEN = Gauge(
    "hcp_nodepool_proxy_image_overridden",
    "1 for a pool whose API-server proxy has an overridden image.",
    _POOL,
)
PENDING = Gauge("hcp_nodepool_rollout_pending", "1 for a pool whose rollout is waiting.", (*_POOL, "reason"))
ROLLING = Gauge("hcp_nodepool_rolling", "1 for a pool that is rolling.", _POOL)
STUCK = Gauge("hcp_nodepool_rollout_stuck", "1 for a pool whose rollout is past its deadline.", _POOL)


@dataclass(frozen=True, slots=True)
class Finding:
    gauge: Gauge
    detail: tuple[str, ...] = ()  # the values of its labels after the pool's


def findings(snapshot: Snapshot, progress: Progress, now: datetime) -> Iterator[Finding]:
    if progress.wait:
        yield Finding(PENDING, (progress.wait.reason,))
    state = progress.state
    if state is None:
        return
    behind = (input_ for input_ in progress.changed if progress.wait and input_ in BUNDLES)
    yield from (Finding(STALE, (input_,)) for input_ in dict.fromkeys((*progress.doubts, *behind)))
    yield from (Finding(TOKEN_REFUSED, (guard,)) for guard in refused_guards(snapshot, state))
    if has_overridden_image(snapshot, state):
        yield Finding(IMAGE_OVERRIDDEN)
    position = position_of(snapshot, progress, now)
    if position.rolling:
        yield Finding(ROLLING)
    if position.stuck:
        yield Finding(STUCK)


def has_overridden_image(snapshot: Snapshot, state: State) -> bool:
    if state.assist is None and state.canonical and not state.target.forward_proxy:
        return False  # the usual case, decided without unpacking anything
    wanted, token = wanted_proxy_image(snapshot), snapshot.token(state.target.hash)
    if wanted and not state.target.proxy_image and names_image(token, wanted.canonical):
        return False  # the usual case beside stock, decided without parsing anything
    image = state.target.proxy_image or running_proxy(token)[0]
    if not image or (wanted and image == wanted.canonical):
        return False
    # An override changes where an image comes from and keeps its digest; an upgrade does the reverse.
    same_content = (
        wanted is not None and "@" in image and image.partition("@")[2] == wanted.canonical.partition("@")[2]
    )
    return same_content or any(image.startswith(mirror) for _, mirror in snapshot.settings.overrides.pairs)
