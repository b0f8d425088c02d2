"""A pool's pacing annotations. Its own beat its HostedCluster's."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from hcp_controller.api.names import OURS
from hcp_controller.fleet.api.window import Window
from hcp_controller.fleet.waits import DEFAULT_WAVE, HOLD, Restraints
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.names import ACKNOWLEDGE, MANAGED, NAMED_TEMPLATE, ROLL_NOW, STATE

WAVE = OURS + "wave"
WINDOW = OURS + "window"
# Only the pool's own spec can change these, so they are never paced. The template must not wait.
OWN_INPUTS = (Input.VERSION, Input.OS_STREAM, Input.MACHINE_TEMPLATE)

_KNOWN = (HOLD, WAVE, WINDOW, ROLL_NOW, ACKNOWLEDGE, STATE, NAMED_TEMPLATE, MANAGED)


def read_policy(pool: Mapping[str, str], cluster: Mapping[str, str]) -> Restraints:
    """From the annotations of a NodePool and of its HostedCluster."""
    merged = {**cluster, **pool}
    return _parse(tuple((key, value) for key, value in merged.items() if key != STATE and _meant_for_us(key)))


def with_misplaced(policy: Restraints, misplaced: Iterable[tuple[str, str]]) -> Restraints:
    """Given keys found where they have no effect, each with where: pacing ones among them are mistakes."""
    mistakes = [
        f"{key} {place} has no effect; make it an annotation of the NodePool or its HostedCluster"
        for key, place in misplaced
        if _is_for_pacing(key)
    ]
    if not mistakes:
        return policy
    return replace(policy, mistake="; ".join(filter(None, (policy.mistake, *dict.fromkeys(mistakes)))))


@lru_cache(maxsize=1024)
def _is_for_pacing(key: str) -> bool:
    return bool(difflib.get_close_matches(key, (HOLD, WAVE, WINDOW), cutoff=0.9))


@lru_cache(maxsize=1024)
def _meant_for_us(key: str) -> bool:
    """A slip in the prefix, as in `hcp-controler/hold`, would otherwise restrain nothing and say nothing."""
    return key.startswith(OURS) or _is_for_pacing(key)


@lru_cache(maxsize=256)
def _parse(annotations: tuple[tuple[str, str], ...]) -> Restraints:
    values, mistakes = dict(annotations), []
    for key in values:
        if key not in _KNOWN:
            similar = difflib.get_close_matches(key, _KNOWN, n=1, cutoff=0.8)
            mistakes.append(f"{key} is unknown" + (f"; did you mean {similar[0]}?" if similar else ""))
    hold = values.get(HOLD, "false")
    if hold not in ("true", "false"):
        mistakes.append(f'{HOLD} must be "true" or "false"')
    wave = values.get(WAVE, str(DEFAULT_WAVE)).strip()
    if not (wave.isascii() and wave.isdecimal() and len(wave) < 10):
        mistakes.append(f"{WAVE} must be a whole number, 0 or more")
        wave = str(DEFAULT_WAVE)
    window = None
    try:
        window = Window.parse(values[WINDOW]) if WINDOW in values else None
    except ValueError as error:
        mistakes.append(f"{WINDOW}: {error}")
    return Restraints(hold == "true", int(wave), window, "; ".join(mistakes))
