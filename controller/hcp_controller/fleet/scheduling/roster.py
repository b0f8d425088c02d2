"""A rollout's members, filed by all that a run asks about them. Only those with news are filed again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.pools import Pool, Pools
from hcp_controller.fleet.scheduling import bearing
from hcp_controller.fleet.scheduling.following import UNFINISHED, Follower
from hcp_controller.fleet.scheduling.index import Index, keep_if
from hcp_controller.fleet.scheduling.line import Line
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.objects import Key

_TRIED = (Outcome.DONE, Outcome.FAILED, Outcome.UNCHANGED)


class Roster:
    """It has the same pools, in the same waves, for as long as it lasts."""

    def __init__(self, members: Mapping[Key, Member]) -> None:
        self.members = Table({key: members[key] for key in sorted(members)})
        self.by_wave: dict[str, list[Key]] = defaultdict(list)
        for key, member in self.members.items():
            self.by_wave[member.wave].append(key)
        self.outcomes: Index[Outcome] = Index()
        self.unfinished: Index[str] = Index()  # by wave
        self._looks: dict[Key, datetime] = {}  # when time alone would change a member
        self._last_ends: dict[str, datetime | None] = {}  # by wave
        self._moved: set[Key] = set()  # by the last run
        # As `bearing` has them.
        self.busy: set[Key] = set()
        self.occupied: Index[object] = Index()
        self.sharing: Index[object] = Index()
        self.explained: set[Key] = set()
        self.put_back: set[Key] = set()
        # What the pending ones wait for.
        self.gates: dict[str, Wait | None] = {}  # by wave
        self.waits: Table[Wait] = Table()  # of single pools whose wave is open
        self.blocked: dict[Key, Wait] = {}  # those of them that are for more than room
        self.line = Line()
        self.ranks: dict[str, Mapping[Key, int]] = {}  # in the order of starts, by wave
        self.naming: dict[Key, list[Key]] = {}  # by the bundle's ConfigMap

    def resume(self, members: Mapping[Key, Member]) -> set[Key] | None:
        """Those that have changed since they were followed. None if that may move one to another wave."""
        earlier, self.members = self.members, Table.of(members)
        amended = self.members.differences(earlier)
        for key in amended | self._moved:
            old, new = earlier.get(key), self.members.get(key)
            if old is None or new is None or new.wave != old.wave or new.outcome is Outcome.PENDING:
                return None
            self._last_ends.pop(new.wave, None)
        return amended | self._moved

    def due(self, now: datetime) -> set[Key]:
        """Those to look at even without news."""
        return {key for key, moment in self._looks.items() if moment <= now} | self.outcomes[Outcome.STARTING]

    def follow(self, follower: Follower, pools: Pools, keys: Iterable[Key]) -> None:
        moved = {}
        for key in keys:
            if member := self.members.get(key):
                pool = pools.get(key)
                if (followed := follower.follow(member, pool)) is not member:
                    moved[key] = followed
                    self._last_ends.pop(member.wave, None)
                self._file(follower, followed, pool)
        self.members, self._moved = self.members.updated(moved), set(moved)

    def _file(self, follower: Follower, member: Member, pool: Pool | None) -> None:
        key, rollout = member.pool, follower.rollout
        self.outcomes.put(key, (member.outcome,))
        self.unfinished.put(key, (member.wave,) if member.outcome in UNFINISHED else ())
        if pool is None:
            return
        self._looks.pop(key, None)
        if moment := follower.next_look(member, pool):
            self._looks[key] = moment
        keep_if(self.busy, key, bearing.is_busy(rollout, member, pool))
        self.occupied.put(key, bearing.occupied(rollout, member, pool))
        self.sharing.put(key, bearing.shared(rollout, member, pool))
        keep_if(self.explained, key, bearing.explains(rollout, member, pool))
        keep_if(self.put_back, key, bearing.put_back(rollout, pool))

    def last_end(self, wave: str) -> datetime | None:
        """Of the pools that the wave has tried."""
        if wave not in self._last_ends:
            members = map(self.members.__getitem__, self.by_wave[wave])
            ends = (member.end for member in members if member.end and member.outcome in _TRIED)
            self._last_ends[wave] = max(ends, default=None)
        return self._last_ends[wave]

    def next_look(self, now: datetime) -> datetime | None:
        times = (*self._looks.values(), *(wait.until for wait in self.blocked.values()))
        return min((time for time in times if time and time > now), default=None)
