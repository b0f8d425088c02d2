"""A policy's budgets: how many pools and nodes may roll at once, in all or for each group."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hcp_controller.fleet.api.policy import Budget
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Wait
from hcp_controller.kube.objects import Key


class _Tally:
    """Pools and their nodes, by the group that one budget puts them in."""

    def __init__(self, budget: Budget, pools: Iterable[Pool] = ()) -> None:
        self._per = budget.per
        self.pools: Counter[object] = Counter()
        self.nodes: Counter[object] = Counter()
        for pool in pools:
            self.add(pool)

    def group(self, pool: Pool) -> object:
        if self._per is None:
            return None
        if self._per == "cluster":
            return pool.cluster.key
        if self._per == "platform":
            return pool.platform
        return pool.cluster_labels.get(self._per.removeprefix("label:"))

    def add(self, pool: Pool) -> None:
        group = self.group(pool)
        self.pools[group] += 1
        self.nodes[group] += pool.size


class _Account:
    def __init__(self, budget: Budget, population: Sequence[Pool]) -> None:
        self._budget = budget
        has_percentage = isinstance(budget.pools, str) or isinstance(budget.nodes, str)
        self._whole = _Tally(budget, population if has_percentage else ())
        self.used = _Tally(budget)
        self.wait = Wait(WAITING_FOR_SLOT, f"waiting for room in the budget of {describe(budget)}")

    def has_room(self, pools: Sequence[Pool], counted: int) -> bool:
        """For pools that start with `counted` others of their cluster. What is too large goes alone."""
        budget, used, whole = self._budget, self.used, self._whole
        group = used.group(pools[0])
        if used.pools[group] <= counted:
            return True
        if budget.pools and used.pools[group] + len(pools) > amount_of(budget.pools, whole.pools[group]):
            return False
        nodes = used.nodes[group] + sum(pool.size for pool in pools)
        return not budget.nodes or nodes <= amount_of(budget.nodes, whole.nodes[group])


class Budgets:
    """Filled anew by each run of the scheduler. A percentage is one of `population`."""

    def __init__(self, budgets: Iterable[Budget], population: Sequence[Pool]) -> None:
        self._accounts = [_Account(budget, population) for budget in budgets]
        self._counted: set[Key] = set()

    def refusal(self, pools: Sequence[Pool]) -> Wait | None:
        """A pool that counts already needs no more room."""
        if new := [pool for pool in pools if pool.key not in self._counted]:
            for account in self._accounts:
                if not account.has_room(new, len(pools) - len(new)):
                    return account.wait
        return None

    def take(self, pools: Iterable[Pool]) -> None:
        for pool in pools:
            if pool.key not in self._counted:
                self._counted.add(pool.key)
                for account in self._accounts:
                    account.used.add(pool)


def describe(budget: Budget) -> str:
    limits = [(budget.pools, "pool"), (budget.nodes, "node")]
    words = [
        f"{amount} of {unit}s" if isinstance(amount, str) else f"{amount} {unit}{'s' * (amount != 1)}"
        for amount, unit in limits
        if amount
    ]
    return " and ".join(words) + (f" per {budget.per}" if budget.per else "")
