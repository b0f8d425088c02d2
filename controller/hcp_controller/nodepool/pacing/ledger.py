"""The fleet's rollouts at a glance: who holds a slot, and which waves are finished.

It lives in memory, and starts each term of leadership from the pools' stored state. Asking for a turn
and reporting the decision happen with no `await` between them, which is what keeps the limit exact
across workers. A pool that has been woken but not yet looked at may have a change of its own to make,
so until it has reported it counts as unfinished. Otherwise a canary that was merely further back in the
queue would be overtaken.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace

from hcp_controller.kube.cache import Topic
from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.pacing.pace import WAITING_FOR_SLOT, WAITING_FOR_WAVE, Turn


@dataclass(frozen=True, slots=True)
class Standing:
    wave: int
    unfinished: bool = False  # a shared change has yet to reach all of its nodes
    has_slot: bool = False
    stuck: bool = False
    waits_for: str = ""  # a Wait's reason


class _ByWave(dict[int, set[Key]]):
    """Pools by wave, with no empty waves."""

    def put(self, wave: int, key: Key, *, member: bool) -> None:
        if member:
            self.setdefault(wave, set()).add(key)
        elif wave in self:
            self[wave].discard(key)
            if not self[wave]:
                del self[wave]


def turn_topic(key: Key) -> Topic:
    return "turn", key


class Ledger:
    def __init__(self, limit: int, announce: Callable[[Topic], None]) -> None:
        self._limit = limit
        self._announce = announce
        self._standings: dict[Key, Standing] = {}
        self._unseen: dict[Key, int] = {}  # pools woken since their last report, and how often
        self._slots: set[Key] = set()
        self._called: set[Key] = set()  # told of a free slot, and yet to report
        self._unfinished = _ByWave()
        self._open = _ByWave()  # the unfinished and the unseen
        self._stuck = _ByWave()
        self._waiting = {WAITING_FOR_WAVE: _ByWave(), WAITING_FOR_SLOT: _ByWave()}

    def __contains__(self, key: Key) -> bool:
        return key in self._standings

    def enter(self, key: Key, standing: Standing) -> None:
        """A pool that we have not looked at yet, as its stored state has it."""
        self._unseen[key] = 1
        self._set(key, standing)

    def wake(self, key: Key, wave: int) -> None:
        """Something that the pool reads has changed."""
        self._unseen[key] = self._unseen.get(key, 0) + 1
        if self._unseen[key] == 1 or wave != self._standings[key].wave:
            self._set(key, replace(self._standings[key], wave=wave))

    def wakings(self, key: Key) -> int:
        """To be read before a pass gathers, and handed back to `report`."""
        return self._unseen.get(key, 0)

    def turn(self, key: Key, wave: int) -> Turn:
        stuck = min((earlier for earlier in self._stuck if earlier < wave), default=None)
        slot_free = not self._limit or key in self._slots or len(self._slots) < self._limit
        # With no slot to give away, a canary that was merely woken must not rewrite the waiters' status.
        ahead = self._open if slot_free else self._unfinished
        return Turn(
            earlier_wave_open=any(earlier < wave and pools != {key} for earlier, pools in ahead.items()),
            stuck_earlier="" if stuck is None else str(min(self._stuck[stuck])),
            slot_free=slot_free,
        )

    def report(self, key: Key, standing: Standing | None, wakings: int) -> None:
        """None for a pool that is gone, or is not ours to roll."""
        if standing is None or self._unseen.get(key) == wakings:
            self._unseen.pop(key, None)
        elif key in self._unseen:  # woken during the pass, perhaps as a canary, so the pass's wave may be old
            standing = replace(standing, wave=self._standings[key].wave)
        self._called.discard(key)
        was_stuck = key in self._standings and self._standings[key].stuck
        self._set(key, standing)
        if was_stuck != bool(standing and standing.stuck):  # those behind it have a new story to tell
            self._call([key for group in self._waiting.values() for pools in group.values() for key in pools])
        self._call_next()

    def give_back(self, key: Key) -> None:
        """The slot that its last report claimed. The pool stays unfinished."""
        self._set(key, replace(self._standings[key], has_slot=False))
        self._call_next()

    def _call_next(self) -> None:
        """Wake only those who can go, so that a finished rollout does not stir the whole fleet."""
        if not self._open:
            return
        wave = min(self._open)
        self._call(list(self._waiting[WAITING_FOR_WAVE].get(wave, ())))
        if (free := self._limit - len(self._slots) - len(self._called)) > 0:
            chosen = heapq.nsmallest(free, self._waiting[WAITING_FOR_SLOT].get(wave, ()))
            self._called.update(chosen)
            self._call(chosen)

    def _call(self, keys: list[Key]) -> None:
        for key in sorted(keys):
            self._set(key, replace(self._standings[key], waits_for=""))
            self._announce(turn_topic(key))

    def _set(self, key: Key, standing: Standing | None) -> None:
        if old := self._standings.pop(key, None):
            for group in (self._unfinished, self._open, self._stuck, *self._waiting.values()):
                group.put(old.wave, key, member=False)
            self._slots.discard(key)
        if standing is None:
            return
        self._standings[key] = standing
        self._unfinished.put(standing.wave, key, member=standing.unfinished)
        self._open.put(standing.wave, key, member=standing.unfinished or key in self._unseen)
        self._stuck.put(standing.wave, key, member=standing.stuck and standing.unfinished)
        if standing.waits_for in self._waiting:
            self._waiting[standing.waits_for].put(standing.wave, key, member=True)
        if standing.has_slot:
            self._slots.add(key)
