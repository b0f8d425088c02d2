"""What one run of the scheduler leaves for the next, so that it need look only at the pools with news.

It never changes an answer. It holds while pools merely make progress, and is forgotten at anything else.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.annotated import Annotated
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.census import Census, shape
from hcp_controller.fleet.scheduling.roster import Roster
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Turn
from hcp_controller.kube.objects import Key


class Memo:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.census = Census({}, ())
        self.rosters: dict[str, Roster] = {}  # by rollout
        self.budgets: dict[str, Budgets] = {}  # by policy
        self.annotated = Annotated()
        self.rollouts_turns: dict[Key, Turn] = {}
        self.turns: Table[Turn] = Table()
        self.unsettled: set[Key] = set()  # pools whose answer held for the last run only
        self.looked_at = 0  # how many pools the last run did
        self._ended: tuple[datetime, object] | None = None  # when the last run did, and on what terms

    def begin(self, pools: Table[Pool], policies: Sequence[Policy]) -> list[Key]:
        """Afresh, so all pools have news."""
        self.forget()
        self.census = Census(pools, policies)
        return list(pools)

    def resume(
        self, pools: Table[Pool], live: Sequence[Rollout], terms: object, now: datetime
    ) -> set[Key] | None:
        """The pools with news since the last run. None if more has changed, and all must be worked out."""
        ended, self._ended = self._ended, None
        if ended is None or now < ended[0] or ended[1] != (terms, self._openings(now)):
            return None
        if {each.name for each in live} != self.rosters.keys() or any(each.is_undoing for each in live):
            return None
        earlier = Table.of(self.census.pools)
        news = pools.differences(earlier)
        if not all(self._is_alike(earlier.get(key), pools.get(key)) for key in news):
            return None
        for rollout in live:
            if (moved := self.rosters[rollout.name].resume(rollout.record.members)) is None:
                return None
            news |= moved
        self.census.pools = pools
        return news

    def end(self, terms: object, now: datetime) -> None:
        self._ended = now, (terms, self._openings(now))

    def _openings(self, now: datetime) -> object:
        return [window.opens_at(now) for window in self.census.windows]

    def _is_alike(self, old: Pool | None, new: Pool | None) -> bool:
        if old is None or new is None:
            return False
        return shape(old, with_rollouts=bool(self.rosters)) == shape(new, with_rollouts=bool(self.rosters))


def terms_of(rollouts: Iterable[Rollout]) -> dict[str, object]:
    """All that a memo takes for granted of each rollout. Of two with one name, the later counts."""
    terms: dict[str, object] = {}
    for each in rollouts:
        record = each.record
        asked = each.uid, each.created, each.spec, record.controls
        accepted = record.accepted, record.policy, record.version
        terms[each.name] = asked, accepted, each.stored, each.is_over, record.finished, set(record.passed)
    return terms
