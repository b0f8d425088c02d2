"""Which of the forecasts an edit is the cause of, and in which order they would start."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from hcp_controller.fleet.pools import Trouble
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key, key_of
from hcp_controller.nodepool.rollout.gate import NO_PLACE_FOR_MARKER
from hcp_controller.nodepool.rollout.phase import entry_of
from hcp_controller.nodepool.rollout.rotation import difference
from hcp_controller.report.forecast import Forecast


def affected(without: list[Forecast], with_edit: list[Forecast], now: datetime) -> list[Forecast]:
    """In order, and without the rollouts that are pending anyway and that the edit leaves as they are."""
    pending = {
        key_of(each.snapshot.raw): (each.reasons, each.wait) for each in _behind_obstacles(without, now)
    }
    caused = (
        each
        for each in _behind_obstacles(with_edit, now)
        if each.reasons
        and (each.edited or (each.reasons, each.wait) != pending.get(key_of(each.snapshot.raw)))
    )
    return sorted(caused, key=_order)


def _behind_obstacles(forecasts: list[Forecast], now: datetime) -> Iterator[Forecast]:
    """A wave does not start while an earlier one has a pool that is held or stuck."""
    entries = [(each, entry_of(each.snapshot, each.progress, now)) for each in forecasts]
    obstacles = [
        each for each, it in entries if it.unfinished and (it.trouble is Trouble.STUCK or each.is_held)
    ]
    firsts: dict[object, Forecast] = {}
    for each in sorted(obstacles, key=lambda each: each.wave):
        firsts.setdefault(_rollout_of(each), each)
    for each in forecasts:
        first = firsts.get(_rollout_of(each))
        if first and each.wait and not each.is_held and each.wave > first.wave:
            state = _obstacle(first)
            message = f"{first.snapshot.pool.metadata.key} of an earlier wave is {state}"
            yield replace(each, wait=Wait("EarlierWaveStopped", message))
        else:
            yield each


def _rollout_of(found: Forecast) -> object:
    """Under a policy, waves order the pools that have the same change. Elsewhere all changes count as one."""
    if found.policy is None:
        return None
    return found.policy.name, found.reasons, difference(found.state.target.certificates, found.certificates)


def _obstacle(found: Forecast) -> str:
    if found.wait and found.wait.reason in NO_PLACE_FOR_MARKER:
        return Trouble.BLOCKED
    return "held" if found.is_held else Trouble.STUCK


def _order(found: Forecast) -> tuple[int, Key]:
    return found.wave if found.wait else -1, found.snapshot.pool.metadata.key
