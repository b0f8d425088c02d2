"""Keeps count of each pool's rollouts and of their causes, from the objects alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from hcp_controller.api.kinds import HOSTED_CLUSTER, MACHINE_DEPLOYMENT, MACHINE_SET, NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, name_of
from hcp_controller.sandbox.stock import fingerprints, names
from hcp_controller.trust.bundle import KEY
from soak.journal import Journal
from soak.site import NAMESPACE, Site

BROKEN = "# broken on purpose\n"  # begins a bundle whose certificates do not count


@dataclass
class Round:
    """All that is forgotten at a rest."""

    rolled: Counter[str] = field(default_factory=Counter)
    causes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unpaced: set[str] = field(default_factory=set)  # pools that may roll without a slot
    edited: set[str] = field(default_factory=set)  # pools with a change of their spec or their cluster's
    has_lost_a_rollout: bool = False  # the pools that it has edited no longer count
    earlier: dict[str, list[frozenset[str]]] = field(default_factory=lambda: defaultdict(list))  # by bundle
    joined: set[str] = field(default_factory=set)  # certificates


class Ledger:
    def __init__(self, site: Site, journal: Journal) -> None:
        self._site, self._journal = site, journal
        self.round = Round()
        self.held: dict[str, frozenset[str]] = {}  # by each bundle, when it was last usable
        self.targets: dict[str, list[str]] = {}  # each hash that a pool was sent to
        self.fleeting: set[str] = set()  # certificates that came and went in one round, and so may linger
        stores = site.mirror.stores
        stores[CONFIG_MAP].subscribe(self._config_map_changed)
        stores[NODE_POOL].subscribe(self._pool_changed)
        stores[HOSTED_CLUSTER].subscribe(self._cluster_changed)
        stores[MACHINE_DEPLOYMENT].subscribe(self._workload_changed)
        stores[MACHINE_SET].subscribe(self._workload_changed)

    def wanted(self, pool: Obj) -> frozenset[str]:
        return frozenset(each for name in self._site.bundles_of(pool) for each in self.held.get(name, ()))

    def is_rolling(self, pool: Obj) -> bool:
        return any(node.hash != self.targets[name_of(pool)][-1] for node in self._site.nodes(pool))

    def is_paced(self, pool: Obj) -> bool:
        name, now = name_of(pool), self.round
        return name not in now.unpaced and not (now.has_lost_a_rollout and name in now.edited)

    def may_roll_at_once(self, pool: str, cause: str) -> None:
        self.round.causes[pool].append(cause)
        self.round.unpaced.add(pool)

    def may_linger(self) -> set[str]:
        """A documented limit: a node may keep a certificate that was briefly in the copy."""
        return self.fleeting | self.round.joined

    def close_round(self) -> None:
        self.fleeting |= self.round.joined - {each for held in self.held.values() for each in held}
        self.round = Round()

    def _config_map_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None or key_of(new).namespace != NAMESPACE:
            return
        name, text = name_of(new), dig(new, "data", KEY)
        if text and not text.startswith(BROKEN):
            self._bundle_changed(name, fingerprints(text))
        if old and dig(old, "data", "config") != dig(new, "data", "config"):
            for pool in self._site.mirror.all(NODE_POOL):
                if {"name": name} in pool["spec"]["config"]:
                    self.may_roll_at_once(name_of(pool), f"edit of {name}")

    def _bundle_changed(self, name: str, held: frozenset[str]) -> None:
        before, self.held[name] = self.held.get(name, held), held
        if before == held:
            return
        self._journal.note(f"  {name} holds {self._site.spell(held)}")
        now = self.round
        now.joined |= held - before
        now.earlier[name].append(before)
        for pool in self._site.mirror.all(NODE_POOL):
            if name in self._site.bundles_of(pool):
                now.causes[name_of(pool)].append(f"certificates of {name}")
                if held in now.earlier[name]:  # an undo waits for no slot
                    now.unpaced.add(name_of(pool))

    def _pool_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None:
            return
        name = name_of(new)
        if old is None:  # its first nodes may get the certificates from before any edit not yet copied
            self.round.causes[name] += ["an earlier edit"] * self._bundle_edits(new)
            return
        for key in ("config", "release"):
            if old["spec"][key] != new["spec"][key]:
                self._spec_changed(name, f"spec.{key}")

    def _cluster_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and new and old["spec"] != new["spec"]:
            for pool in self._site.mirror.all(NODE_POOL):
                if pool["spec"]["clusterName"] == name_of(new):
                    self._spec_changed(name_of(pool), "HostedCluster spec")

    def _spec_changed(self, pool: str, cause: str) -> None:
        """Only fleet rollouts make such edits, so they keep to the budget."""
        self._journal.note(f"  {pool} has a new {cause}")
        self.round.causes[pool].append(cause)
        self.round.edited.add(pool)

    def _workload_changed(self, old: Obj | None, new: Obj | None) -> None:
        if new is None:
            return
        name, target = name_of(new), _target(new)
        if old is None:
            self.targets[name] = [target]
        elif _target(old) != target:
            self._journal.count("seen", "rollout of a pool", f"{name} from {_target(old)} to {target}")
            self.round.rolled[name] += 1
            pool = self._site.mirror.get(NODE_POOL, NAMESPACE, name)
            if pool and target in self.targets[name] and self._bundle_edits(pool):
                self.round.causes[name].append("an old token, which may undo an edit")
            self.targets[name].append(target)

    def _bundle_edits(self, pool: Obj) -> int:
        return sum(len(self.round.earlier[name]) for name in self._site.bundles_of(pool))


def _target(workload: Obj) -> str:
    """The hash that a MachineDeployment or MachineSet brings its nodes to."""
    secret = dig(workload, "spec", "template", "spec", "bootstrap", "dataSecretName")
    return str(annotations_of(workload).get(names.TARGET_HASH) or secret.rpartition("-")[2])
