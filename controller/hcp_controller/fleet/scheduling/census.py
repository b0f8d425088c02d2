"""Which policy governs which pools. It holds for as long as no pool changes its `shape`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from hcp_controller.fleet.policies import Policy, governing
from hcp_controller.fleet.pools import Pool, Pools
from hcp_controller.kube.objects import Key


class Census:
    def __init__(self, pools: Pools, policies: Sequence[Policy]) -> None:
        self.pools = pools  # as they are now
        self.policy_of: dict[Key, str] = {}  # empty for the implicit one
        self.governed: dict[str, set[Key]] = defaultdict(set)
        for key, pool in pools.items():
            policy = governing(policies, pool)
            self.policy_of[key] = name = policy.name if policy else ""
            self.governed[name].add(key)
        self.windows = list({window for pool in pools.values() if (window := pool.restraints.window)})
        self._ahead: dict[tuple[str, str], Set[Key]] = {}

    def ahead_of(self, policy: Policy, wave: str) -> Set[Key]:
        """The pools that the policy selects for earlier waves."""
        if (policy.name, wave) not in self._ahead:
            rank = policy.rank(wave)
            self._ahead[policy.name, wave] = {
                key
                for key, pool in self.pools.items()
                if policy.governs(pool) and policy.rank(policy.wave_of(pool)) < rank
            }
        return self._ahead[policy.name, wave]

    def claiming(self, keys: Iterable[Key]) -> dict[str, list[Pool]]:
        """Those of these pools that have a shared change, by their RolloutPolicy."""
        found = defaultdict(list)
        for key in keys:
            if (name := self.policy_of.get(key)) and ((pool := self.pools[key]).claim or pool.unpaced):
                found[name].append(pool)
        return {name: sorted(pools, key=lambda pool: pool.key) for name, pools in found.items()}


def shape(pool: Pool, *, with_rollouts: bool) -> object:
    """All that decides a pool's policy, rollouts, wave, budgets and place in the order of starts."""
    for_all = pool.cluster_labels, pool.restraints.wave, pool.restraints.window
    if not with_rollouts:
        return for_all
    bundles = [each.key for each in pool.bundles]
    return for_all, pool.labels, pool.cluster.key, pool.platform, pool.size, bundles, pool.nodes is None
