"""The pools that wait for nothing but room, in their order. Finding the next takes no walk past all."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush

from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.kube.objects import Key

Unit = Sequence[Pool]  # they start together
_Place = tuple[int, Key]  # a unit's rank, and its first pool


class Line:
    def __init__(self) -> None:
        self._units: dict[Key, tuple[_Place, Hashable, Unit]] = {}
        self._by_demand: dict[Hashable, list[_Place]] = {}  # each in order
        # Still in those lists. Most come straight back, and closing a gap in a long list takes long.
        self._left: set[tuple[_Place, Hashable]] = set()

    def join(self, ranked: Iterable[tuple[int, Unit]], budgets: Budgets) -> None:
        for rank, unit in sorted(ranked, key=lambda each: (each[0], each[1][0].key)):
            place, demand = (rank, unit[0].key), budgets.demand(unit)
            self._units[unit[0].key] = place, demand, unit
            if (place, demand) in self._left:
                self._left.remove((place, demand))
            else:
                insort(self._by_demand.setdefault(demand, []), place)

    def leave(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if found := self._units.pop(key, None):
                self._left.add(found[:2])

    def _close_gaps(self) -> None:
        while self._left:
            place, demand = self._left.pop()
            places = self._by_demand[demand]
            del places[bisect_left(places, place)]
            if not places:
                del self._by_demand[demand]

    def admitted(self, budgets: Budgets) -> Iterator[Unit]:
        """Each that has room once those before it have taken theirs. They stay in the line."""
        self._close_gaps()
        counting = self._by_demand.get(None, [])
        queues = [counting] if budgets.is_full else self._by_demand.values()
        heads = [(places[0], 0, places) for places in queues if places]
        heapify(heads)
        while heads:
            (_, key), position, places = heappop(heads)
            unit = self._units[key][2]
            if not budgets.refusal(unit):
                yield unit
                if budgets.is_full:
                    heads = [head for head in heads if head[2] is counting]
            elif places is not counting and not budgets.has_common_room(unit):
                continue  # nor has any other with the same demand
            if position + 1 < len(places):
                heappush(heads, (places[position + 1], position + 1, places))
