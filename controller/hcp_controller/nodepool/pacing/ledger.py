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
from enum import StrEnum
from typing import Self

from hcp_controller.kube.cache import Topic
from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.pacing.pace import WAITING_FOR_SLOT, WAITING_FOR_WAVE, Turn


class Trouble(StrEnum):
    """Why a pool will not finish by itself. The pools that wait for it say so."""

    STUCK = "stuck"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    FAILING = "failing"


@dataclass(frozen=True, slots=True)
class Entry:
    """What the ledger knows of one pool."""

    wave: int
    unfinished: bool = False  # a shared change has yet to reach all of its nodes, or may have
    has_slot: bool = False
    trouble: Trouble | None = None
    waits_for: str = ""  # a Wait's reason

    @property
    def stops_later_waves(self) -> Trouble | None:
        return self.trouble if self.unfinished else None


class Visit:
    """One pass over a pool, from before it gathers. However it ends, the ledger hears of it."""

    def __init__(self, ledger: "Ledger", key: Key) -> None:
        self._ledger = ledger
        self._key = key
        self._times_woken = ledger.times_woken(key)
        self._has_reported = False

    def report(self, entry: Entry | None) -> None:
        times_woken = 0 if self._has_reported else self._times_woken
        self._has_reported = True
        self._ledger.report(self._key, entry, times_woken)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._has_reported and (last := self._ledger.entry(self._key)):
            # It broke off, so the pool may have a change that we do not know of.
            self.report(replace(last, unfinished=True, trouble=Trouble.FAILING, waits_for=""))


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
        self._entries: dict[Key, Entry] = {}
        self._unseen: dict[Key, int] = {}  # pools woken since their last report, and how often
        self._slots: set[Key] = set()
        self._called: set[Key] = set()  # told of a free slot, and yet to report
        self._unfinished = _ByWave()
        self._open = _ByWave()  # the unfinished and the unseen
        self._troubled = _ByWave()
        self._waiting = {WAITING_FOR_WAVE: _ByWave(), WAITING_FOR_SLOT: _ByWave()}

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def enter(self, key: Key, entry: Entry) -> None:
        """A pool that we have not looked at yet, as its stored state has it."""
        self._unseen[key] = 1
        self._set(key, entry)

    def wake(self, key: Key, wave: int) -> None:
        """Something that the pool reads has changed."""
        self._unseen[key] = self._unseen.get(key, 0) + 1
        if self._unseen[key] == 1 or wave != self._entries[key].wave:
            self._set(key, replace(self._entries[key], wave=wave))

    def entry(self, key: Key) -> Entry | None:
        return self._entries.get(key)

    def times_woken(self, key: Key) -> int:
        """Since its last report. To be read before a pass gathers, and handed back to `report`."""
        return self._unseen.get(key, 0)

    def visit(self, key: Key) -> Visit:
        return Visit(self, key)

    def turn(self, key: Key, wave: int) -> Turn:
        slot_free = not self._limit or key in self._slots or len(self._slots) < self._limit
        # With no slot to give away, a canary that was merely woken must not rewrite the waiters' status.
        ahead = self._open if slot_free else self._unfinished
        return Turn(
            earlier_wave_open=any(earlier < wave and pools != {key} for earlier, pools in ahead.items()),
            stopped_by=self._obstacle_before(key, wave),
            slot_free=slot_free,
        )

    def _obstacle_before(self, key: Key, wave: int) -> str:
        earlier = sorted(each for each, pools in self._troubled.items() if each < wave and pools != {key})
        if not earlier:
            return ""
        first = min(self._troubled[earlier[0]] - {key})
        return f"{first} of an earlier wave is {self._entries[first].trouble}"

    def report(self, key: Key, entry: Entry | None, times_woken: int) -> None:
        """None for a pool that is gone, or is not ours to roll."""
        if entry is None or self._unseen.get(key) == times_woken:
            self._unseen.pop(key, None)
        elif key in self._unseen:  # woken during the pass, perhaps as a canary, so the pass's wave may be old
            entry = replace(entry, wave=self._entries[key].wave)
        self._called.discard(key)
        last = self._entries.get(key)
        self._set(key, entry)
        if (last and last.stops_later_waves) != (entry and entry.stops_later_waves):
            self._call_after(min(each.wave for each in (last, entry) if each))
        self._call_next()

    def _call_after(self, wave: int) -> None:
        """The pools of later waves have a new story to tell."""
        groups = (pools for group in self._waiting.values() for later, pools in group.items() if later > wave)
        self._call([key for pools in groups for key in pools])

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
            self._set(key, replace(self._entries[key], waits_for=""))
            self._announce(turn_topic(key))

    def _set(self, key: Key, entry: Entry | None) -> None:
        if old := self._entries.pop(key, None):
            for group in (self._unfinished, self._open, self._troubled, *self._waiting.values()):
                group.put(old.wave, key, member=False)
            self._slots.discard(key)
        if entry is None:
            return
        self._entries[key] = entry
        self._unfinished.put(entry.wave, key, member=entry.unfinished)
        self._open.put(entry.wave, key, member=entry.unfinished or key in self._unseen)
        self._troubled.put(entry.wave, key, member=entry.stops_later_waves is not None)
        if entry.waits_for in self._waiting:
            self._waiting[entry.waits_for].put(entry.wave, key, member=True)
        if entry.has_slot:
            self._slots.add(key)
