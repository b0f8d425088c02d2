"""Notices a write that keeps being undone, and says how long to leave it.

A write of a field repeats the one before if it brings the same value, or finds the field as that one
found it. Any other write starts the count afresh, so a user who goes back and forth never trips this.

A patch is sent whole or not at all, since its fields may only make sense together. One that also has
something new to say, such as a replica count, therefore goes out at once, contested fields and all.
"""

import re
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.fields import Path, leaves
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, dig

_FREE_WRITES = 5
_FIRST_PAUSE = 5.0
_LONGEST_PAUSE = 300.0
_SETTLED_AFTER = 120.0  # a write that nobody has had to repeat for this long, beyond its pause, has stuck
_MOST_FIELDS = 20_000
_TRANSITION_TIME = re.compile(rb'"lastTransitionTime":[^,}]*,?')
_encode = msgspec.json.Encoder(order="sorted").encode


class Change(NamedTuple):
    """Digests, so that no value is kept."""

    found: int
    wanted: int


@dataclass(frozen=True, slots=True)
class Write:
    kind: Kind
    key: Key
    uid: str  # empty for a creation or deletion, whose quarrel is about the name
    changes: Mapping[Path, Change]

    @classmethod
    def of_patch(cls, kind: Kind, key: Key, current: Obj, patch: Obj) -> "Write":
        changes = {path: Change(_digest(dig(current, *path)), _digest(new)) for path, new in leaves(patch)}
        return cls(kind, key, current["metadata"].get("uid", ""), changes)

    @classmethod
    def of_object(cls, kind: Kind, key: Key, *, exists: bool) -> "Write":
        return cls(kind, key, "", {(): Change(not exists, exists)})


@dataclass(frozen=True, slots=True)
class Hold:
    """Why a write is not to be made now."""

    paths: tuple[Path, ...]
    seconds: float
    rewritten: bool  # the reply to the last write already lacked what it asked for


@dataclass(slots=True)
class _Streak:
    change: Change
    written_at: float
    writes: int = 1
    rewritten: bool = False

    @property
    def paused_until(self) -> float:
        if self.writes < _FREE_WRITES:
            return self.written_at
        doublings = min(self.writes - _FREE_WRITES, 16)
        return self.written_at + min(_FIRST_PAUSE * 2.0**doublings, _LONGEST_PAUSE)

    def is_settled(self, now: float) -> bool:
        return now > self.paused_until + _SETTLED_AFTER

    def goes_on_with(self, change: Change, now: float) -> bool:
        repeats = change.wanted == self.change.wanted or change.found == self.change.found
        return repeats and not self.is_settled(now)


@dataclass(slots=True)
class _History:
    streaks: dict[Path, _Streak] = field(default_factory=dict)
    # Patches in a row that broke a pause to say something new. A random token is new every time.
    exceptions: int = 0
    culprit: str = ""  # looked up once a pause


class Fights:
    """The recent writes of one reconciler, apart for each object that it reconciles: the `owner`.

    Two owners that want different things of one field thus each see their own write undone.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._histories: OrderedDict[Hashable, _History] = OrderedDict()  # the longest unused first
        self._fields = 0

    def __len__(self) -> int:
        """How many fields are remembered."""
        return self._fields

    def hold(self, owner: Hashable, write: Write) -> Hold | None:
        """None if the write may be made now."""
        history, now = self._histories.get(_subject(owner, write)), self._clock()
        if history is None or not (paused := _paused(history, write, now)):
            return None
        self._histories.move_to_end(_subject(owner, write))
        if not _has_news(history, write, paused):
            history.exceptions = 0
        elif history.exceptions < _FREE_WRITES:
            return None
        streaks = [history.streaks[path] for path in paused]
        return Hold(
            tuple(sorted(paused)),
            min(streak.paused_until for streak in streaks) - now,
            any(streak.rewritten for streak in streaks),
        )

    def wrote(self, owner: Hashable, write: Write, unmet: Obj | None = None) -> None:
        """After the server took the write. `unmet` is the part of the patch that its reply lacks."""
        subject, now = _subject(owner, write), self._clock()
        history = self._histories.pop(subject, None) or _History()
        self._fields -= len(history.streaks)
        paused, rewritten = _paused(history, write, now), dict(leaves(unmet or {}))
        history.exceptions = history.exceptions + 1 if paused else 0
        streaks = _unaffected(history.streaks, write)
        for path, change in write.changes.items():
            streak = history.streaks.get(path)
            if streak is None or not streak.goes_on_with(change, now):
                streak = _Streak(change, now)
            elif path not in paused:  # going along with news does not lengthen a pause
                streak = _Streak(change, now, streak.writes + 1)
            streak.change, streak.rewritten = change, path in rewritten
            streaks[path] = streak
        history.streaks, history.culprit = streaks, ""
        self._histories[subject] = history
        self._fields += len(streaks)
        self._forget_oldest(now)

    def culprit(self, owner: Hashable, write: Write) -> str:
        history = self._histories.get(_subject(owner, write))
        return history.culprit if history else ""

    def blame(self, owner: Hashable, write: Write, culprit: str) -> None:
        if history := self._histories.get(_subject(owner, write)):
            history.culprit = culprit

    def _forget_oldest(self, now: float) -> None:
        while len(self._histories) > 1:
            streaks = next(iter(self._histories.values())).streaks
            if self._fields <= _MOST_FIELDS and not all(each.is_settled(now) for each in streaks.values()):
                return
            self._histories.popitem(last=False)
            self._fields -= len(streaks)


def unmet_by(reply: Obj, patch: Obj) -> Obj:
    """What a patch asked for in vain, leaving aside the version that it was conditional on."""
    unmet = merge_patch(reply, patch)
    unmet.get("metadata", {}).pop("resourceVersion", None)
    return unmet


def _subject(owner: Hashable, write: Write) -> Hashable:
    return owner, write.kind, write.key, write.uid


def _paused(history: _History, write: Write, now: float) -> set[Path]:
    return {
        path
        for path, change in write.changes.items()
        if (streak := history.streaks.get(path))
        and streak.paused_until > now
        and streak.goes_on_with(change, now)
    }


def _has_news(history: _History, write: Write, paused: set[Path]) -> bool:
    return any(
        path not in paused or change.wanted != history.streaks[path].change.wanted
        for path, change in write.changes.items()
    )


def _unaffected(streaks: dict[Path, _Streak], write: Write) -> dict[Path, _Streak]:
    """Removing a map ends the streaks of the fields in it, and filling it ends that of its removal."""
    maps = {path[:depth] for path in write.changes for depth in range(1, len(path))}
    return {
        path: streak
        for path, streak in streaks.items()
        if path not in maps and not any(path[:depth] in write.changes for depth in range(1, len(path)))
    }


def _digest(value: Any) -> int:
    """Two writers that flip a condition stamp it anew each time, so its time does not count."""
    return hash(_TRANSITION_TIME.sub(b"", _encode(value)))
