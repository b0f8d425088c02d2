"""Turns for the pools that no RolloutPolicy governs: all their changes count as one, with no record."""

from collections.abc import Sequence
from datetime import datetime

from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.floor import Floor
from hcp_controller.fleet.waits import Turn, restraint
from hcp_controller.kube.objects import Key

_NO_SLOT = Turn(slot_free=False)
_GO = Turn()


def grant_by_annotations(
    pools: Sequence[Pool], policy: Policy, floor: Floor, now: datetime
) -> datetime | None:
    """Returns when a quiet period next ends, or a window opens."""
    unfinished = _first_wave([pool for pool in pools if pool.unfinished])
    unseen = _first_wave([pool for pool in pools if pool.key in floor.unseen])
    troubled = min((pool for pool in pools if pool.unfinished and pool.trouble), key=_order, default=None)
    budgets, times = floor.budgets[policy.name], []
    for pool in sorted((pool for pool in pools if pool.claim), key=_order):
        claim, wave = pool.claim, pool.restraints.wave
        if pool.key in floor.vetoes:
            turn = floor.vetoes[pool.key]
        elif troubled and troubled.restraints.wave < wave:
            turn = Turn(True, f"{troubled.key} of an earlier wave is {troubled.trouble}")
        elif unfinished < wave:
            turn = Turn(earlier_wave_open=True)
        elif wait := restraint(
            pool.restraints, claim.since if claim else None, policy.spec.quiet_period, now
        ):
            turn = _NO_SLOT  # the pool words this one itself
            times.append(wait.until)
        elif budgets.refusal([pool]):
            turn = _NO_SLOT
        elif claim and claim.obstacle:
            turn = _GO  # as far as the obstacle. Once that is gone its claim is another, and it asks again.
        else:
            budgets.take([pool])
            # A pool that is yet to be looked at may have a change of its own to make.
            turn = Turn(earlier_wave_open=True, is_provisional=True) if unseen < wave else _GO
        floor.turns[pool.key] = turn
    return min(filter(None, times), default=None)


def _first_wave(pools: Sequence[Pool]) -> float:
    return min((pool.restraints.wave for pool in pools), default=float("inf"))


def _order(pool: Pool) -> tuple[int, Key]:
    return pool.restraints.wave, pool.key
