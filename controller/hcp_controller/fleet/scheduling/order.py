"""The order in which a wave's pools start: first those behind which the most work is queued.

A pool is taken to need time in proportion to its nodes. Within any one queue that puts large pools first,
which leaves the small ones to fill gaps. But a cluster with many pools, or a platform with a tight budget,
begins early enough not to be the last at work.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from hcp_controller.fleet.scheduling.budgets import Budgets
from hcp_controller.fleet.scheduling.line import Unit
from hcp_controller.kube.objects import Key


def ranks(units: Iterable[Unit], budgets: Budgets) -> dict[Key, int]:
    """For each pool, its unit's place."""
    queued: dict[Hashable, float] = defaultdict(float)  # how long each queue needs for the units so far
    urgent = []
    largest_first = sorted(units, key=lambda unit: -sum(pool.size for pool in unit))
    for unit in reversed(largest_first):
        urgency = takes = float(max(pool.size for pool in unit))
        for queue, share in budgets.queues(unit):
            queued[queue] += takes * share
            urgency = max(urgency, queued[queue])
        urgent.append((urgency, unit))
    urgent.sort(key=lambda each: each[0])
    return {pool.key: rank for rank, (_, unit) in enumerate(reversed(urgent)) for pool in unit}
