"""A policy's budgets: how many pools and nodes may roll at once, in all or for each group."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from hcp_controller.fleet.api.policy import Budget
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Wait
from hcp_controller.kube.objects import Key


class _Account:
    """One limit, of pools or of nodes, for each of the groups that it puts pools in."""

    def __init__(self, amount: int | str, per: str | None, population: Sequence[Pool], *, of_nodes: bool):
        self._amount, self._per, self._of_nodes = amount, per, of_nodes
        self.is_common = per != "cluster"
        self._whole: Counter[Hashable] = Counter()
        for pool in population if isinstance(amount, str) else ():
            self._whole[self.group(pool)] += self.weight((pool,))
        self._pools: Counter[Hashable] = Counter()
        self._used: Counter[Hashable] = Counter()

    def group(self, pool: Pool) -> Hashable:
        if self._per is None:
            return None
        if self._per == "cluster":
            return pool.cluster.key
        if self._per == "platform":
            return pool.platform
        return pool.cluster_labels.get(self._per.removeprefix("label:"))

    def weight(self, pools: Sequence[Pool]) -> int:
        return sum([pool.size for pool in pools]) if self._of_nodes else len(pools)

    def _limit(self, group: Hashable) -> int:
        return amount_of(self._amount, self._whole.get(group, 0))

    def count(self, pool: Pool, times: int) -> None:
        group = self.group(pool)
        self._pools[group] += times
        self._used[group] += times * self.weight((pool,))

    def has_room(self, pools: Sequence[Pool], counted: int) -> bool:
        """For pools that start with `counted` others of their cluster. What is too large goes alone."""
        group = self.group(pools[0])
        if self._pools.get(group, 0) <= counted:
            return True
        return self._used[group] + self.weight(pools) <= self._limit(group)

    @property
    def is_full(self) -> bool:
        """For every pool. One of no nodes still fits into a budget of nodes."""
        is_of_all_pools = self._per is None and not self._of_nodes
        return is_of_all_pools and self._used[None] >= max(self._limit(None), 1)

    def queue(self, pools: Sequence[Pool]) -> tuple[Hashable, float]:
        group = self.group(pools[0])
        return (self, group), min(self.weight(pools) / max(self._limit(group), 1), 1)


class Budgets:
    """A percentage is one of `population`."""

    def __init__(self, budgets: Sequence[Budget], population: Sequence[Pool]) -> None:
        self._accounts = [
            _Account(amount, budget.per, population, of_nodes=of_nodes)
            for budget in budgets
            for amount, of_nodes in ((budget.pools, False), (budget.nodes, True))
            if amount
        ]
        self._common = [account for account in self._accounts if account.is_common]
        self._counted: dict[Key, Pool] = {}
        self.wait = no_room(budgets)

    def refusal(self, pools: Sequence[Pool]) -> Wait | None:
        return None if self._has_room(self._accounts, pools) else self.wait

    @property
    def is_full(self) -> bool:
        """Then only pools that count already can start."""
        return any(account.is_full for account in self._common)

    def has_common_room(self, pools: Sequence[Pool]) -> bool:
        """In all budgets but those of its own cluster."""
        return self._has_room(self._common, pools)

    def _has_room(self, accounts: Iterable[_Account], pools: Sequence[Pool]) -> bool:
        """A pool that counts already needs no more room."""
        if new := [pool for pool in pools if pool.key not in self._counted]:
            for account in accounts:
                if not account.has_room(new, len(pools) - len(new)):
                    return False
        return True

    def demand(self, pools: Sequence[Pool]) -> Hashable:
        """Equal for units of which all have common room or none has. None if a pool counts already."""
        if any(pool.key in self._counted for pool in pools):
            return None
        return tuple([(account.group(pools[0]), account.weight(pools)) for account in self._common])

    def cluster_queues(self, pools: Sequence[Pool]) -> Iterator[tuple[Hashable, float]]:
        """The budgets of its own cluster, each with its share of it."""
        return (account.queue(pools) for account in self._accounts if not account.is_common)

    def common_queue(self, pools: Sequence[Pool]) -> tuple[Hashable, float]:
        """Of the other budgets, the one that it strains most."""
        queues = (account.queue(pools) for account in self._common)
        return max(queues, key=lambda each: each[1], default=(None, 0.0))

    def take(self, pools: Iterable[Pool]) -> None:
        for pool in pools:
            if pool.key not in self._counted:
                self._counted[pool.key] = pool
                for account in self._accounts:
                    account.count(pool, 1)

    def release(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if pool := self._counted.pop(key, None):
                for account in self._accounts:
                    account.count(pool, -1)


def no_room(budgets: Sequence[Budget]) -> Wait:
    """It names them all. Which of them is full changes with every start, and waiting is to write nothing."""
    limits = ", ".join(map(describe, budgets))
    return Wait(WAITING_FOR_SLOT, f"waiting for room in the budget{'s' * (len(budgets) > 1)} of {limits}")


def describe(budget: Budget) -> str:
    limits = [(budget.pools, "pool"), (budget.nodes, "node")]
    words = [
        f"{amount} of {unit}s" if isinstance(amount, str) else f"{amount} {unit}{'s' * (amount != 1)}"
        for amount, unit in limits
        if amount
    ]
    return " and ".join(words) + (f" per {budget.per}" if budget.per else "")
