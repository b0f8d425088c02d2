"""The order in which a wave's pools start: first those behind which the most work is queued.

A pool is taken to need time in proportion to its nodes. Within any one queue that puts large pools first,
which leaves the small ones to fill gaps. But a cluster with many pools, or a platform with a tight budget,
begins early enough not to be the last at work. And the queues of the common budgets are spread evenly over
the whole wave, so that pools which strain one of them run beside those which strain another.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.line import Unit
from hcp_controller.kube.objects import Key


def ranks(units: Iterable[Unit], budgets: Budgets) -> dict[Key, int]:
    """For each pool, its unit's place."""
    largest_first = sorted(units, key=lambda unit: -sum(pool.size for pool in unit))
    smallest_first = largest_first[::-1]
    urgency = map(max, _in_clusters(smallest_first, budgets), _in_common(smallest_first, budgets))
    urgent = sorted(zip(urgency, smallest_first, strict=True), key=lambda each: each[0])
    return {pool.key: rank for rank, (_, unit) in enumerate(reversed(urgent)) for pool in unit}


def _takes(unit: Unit) -> float:
    return max(pool.size for pool in unit)


def _in_clusters(units: Iterable[Unit], budgets: Budgets) -> Iterator[float]:
    """For each unit, how long its cluster needs for it and those before it here."""
    queued: dict[Hashable, float] = defaultdict(float)
    for unit in units:
        longest = takes = _takes(unit)
        for queue, share in budgets.cluster_queues(unit):
            queued[queue] += takes * share
            longest = max(longest, queued[queue])
        yield longest


def _in_common(units: Iterable[Unit], budgets: Budgets) -> list[float]:
    """For each unit, the middle of its place in its queue, with all queues stretched to the longest."""
    queued: dict[Hashable, float] = defaultdict(float)
    places = []
    for unit in units:
        queue, share = budgets.common_queue(unit)
        work = _takes(unit) * share
        places.append((queue, queued[queue] + work / 2))
        queued[queue] += work
    longest = max(queued.values(), default=0.0)
    return [place and place * longest / queued[queue] for queue, place in places]
