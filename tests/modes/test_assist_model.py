"""`assist`'s decisions against a model of stock and of each machine, over hundreds of short stories.

No API server takes part, which is what makes so many affordable.
"""

import random
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import cache

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.names import fnv
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Scope
from hcp_controller.nodepool.assist.advance import advance
from hcp_controller.nodepool.assist.marker import marker_config
from hcp_controller.nodepool.inputs.bundles import read_bundle
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD, Copies
from hcp_controller.nodepool.inputs.machineconfig import pack
from hcp_controller.nodepool.pacing.pace import Turn
from hcp_controller.nodepool.pacing.policy import Policy
from hcp_controller.nodepool.snapshot import Owned, PoolSettings, Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.release.overrides import Overrides
from hcp_controller.sandbox import objects
from tests.trust.certificates import pem

GUEST = objects.ClusterBuilder("clusters", "one")
CLUSTER = HostedCluster.model_validate(GUEST.hosted_cluster())
SETTINGS = PoolSettings(Scope(), Overrides())


@cache
def bundle(name, ca):
    return read_bundle(objects.bundle("clusters", name, pem(str(ca))))


def blank(kind, **given):
    return kind(**dict.fromkeys(field.name for field in fields(kind)) | given)


class World:
    def __init__(self, upgrade_type="Replace"):
        self.upgrade_type, self.listed, self.sick, self.writes = upgrade_type, False, False, 0
        self.cas, self.named = {"first": 0, "second": 0}, "first"  # two ConfigMaps, and the one in use
        self.config, self.held, self.marks = 0, False, []
        self.state, self.now = None, datetime(2030, 1, 1, tzinfo=UTC)
        self.tokens, self.machines = {}, []
        self.stock()
        self.machines = [(self.hash, self.ca)] * 2
        self.controller()

    @property
    def ca(self):
        return self.cas[self.named]

    @property
    def replaced(self):
        return sum(hash_ == self.hash for hash_, _ in self.machines)

    def new_ca(self):
        self.cas[self.named] = max(self.cas.values()) + 1

    def rename(self):
        self.named = "second" if self.named == "first" else "first"

    def edit(self):
        self.config = (self.config + 1) % 3

    def undo(self):
        self.config = (self.config - 1) % 3

    def hold(self):
        self.held = not self.held

    def relist(self):
        """Somebody takes the marker out of `spec.config`, or puts it back."""
        self.listed = bool(self.marks) and not self.listed

    def flap(self):
        self.sick = not self.sick

    def stock(self):
        marks = self.marks[-1:] if self.listed else []
        self.hash = fnv(repr((self.config, self.named, marks)))
        configs = pack(frozenset(map(marker_config, marks)))
        self.tokens.setdefault(
            self.hash, {BUNDLE_GUARD: bundle(self.named, self.ca).guard, "config": configs}
        )
        if self.replaced == len(self.machines):
            self.recorded = self.hash

    def machine(self):
        old = [number for number, (hash_, _) in enumerate(self.machines) if hash_ != self.hash]
        if old:
            self.machines[old[0]] = self.hash, self.ca

    def controller(self):
        self.now += timedelta(seconds=1)
        progress = advance(self._snapshot(), self.now)
        self.writes += progress.state != self.state
        self.state, self.listed = progress.state, self.listed or progress.started
        if self.state.assist.mark and self.state.assist.mark not in self.marks:
            self.marks.append(self.state.assist.mark)
        self.tokens[self.hash][BUNDLE_GUARD] = bundle(self.named, self.ca).guard

    def _snapshot(self):
        raw = GUEST.node_pool(
            "pool", config=[names.marker_name("pool")] if self.listed else [], upgrade_type=self.upgrade_type
        )
        raw = objects.annotated(raw, {names.CURRENT_HASH: self.recorded})
        machine = {"bootstrap": {"dataSecretName": names.user_data_name("pool", self.hash)}}
        counts = {"replicas": 2, "availableReplicas": 2 - self.sick, "updatedReplicas": self.replaced}
        workload = {
            "metadata": {"annotations": {names.CURRENT_HASH: self.recorded}},
            "spec": {"replicas": 2, "template": {"spec": machine}},
            "status": counts | {"observedGeneration": 1},
        }
        secrets = {
            names.token_name("pool", hash_): objects.secret("", "", data)
            | {"metadata": {"creationTimestamp": f"{age:04}"}}
            for age, (hash_, data) in enumerate(self.tokens.items())
        }
        return blank(
            Snapshot,
            settings=SETTINGS,
            pool=NodePool.model_validate(raw),
            cluster=CLUSTER,
            state=self.state,
            bundles={Input.ADDITIONAL_TRUST_BUNDLE: bundle(self.named, self.ca)},
            copies=Copies(),
            owned=blank(Owned, secrets=secrets, workload=workload),
            policy=Policy(hold=self.held),
            turn=Turn(),
        )


def play(story):
    """The controller and stock see every event, in either order. Then all holds end and all machines roll."""
    world = World()
    for event, stock_first in story:
        getattr(world, event)()
        if not stock_first:
            world.controller()
        world.stock()
        world.controller()
    world.held, world.sick, world.listed = False, False, bool(world.marks)
    for _ in range(3):
        for event in ("controller", "stock", "controller", "machine", "machine", "stock", "controller"):
            getattr(world, event)()
    return world


def stories(*events, count):
    rng = random.Random(0)
    for _ in range(count):
        yield [(rng.choice(events), rng.random() < 0.5) for _ in range(rng.randrange(1, 9))]


def test_every_machine_gets_the_last_ca_whatever_is_edited_and_undone_meanwhile():
    for story in stories("new_ca", "rename", "edit", "undo", "hold", "machine", count=600):
        world = play(story)
        assert [ca for _, ca in world.machines] == [world.ca] * 2, story
        assert (world.state.rollout, world.state.pending, world.state.stale) == (None, None, ()), story
        assert len(world.marks) <= sum(event == "new_ca" for event, _ in story), story


def test_no_rollout_stays_open_and_no_ca_is_lost_when_the_marker_leaves_and_returns():
    for story in stories("new_ca", "new_ca", "relist", "edit", "undo", "machine", "flap", count=400):
        world = play(story)
        assert [ca for _, ca in world.machines] == [world.ca] * 2, story
        assert (world.state.rollout, world.state.pending) == (None, None), story


def test_nodes_that_come_and_go_cost_no_write():
    assert play([("flap", True)] * 6).writes == 1


def test_a_pool_that_never_rests_keeps_a_small_state():
    world = World()
    for world.config in range(1, 30):
        world.stock()
        world.controller()
    assert len(world.state.assist.in_use) == 8


def test_an_undone_rename_leaves_an_in_place_pool_in_doubt():
    world = World("InPlace")
    world.cas["second"] = 7
    for event in ("rename", "machine", "rename"):
        getattr(world, event)()
        world.stock()
        world.controller()
    assert world.state.stale == ("additionalTrustBundle",)


def test_an_edit_that_carries_a_held_change_to_its_end_needs_no_marker():
    for stock_first in (True, False):
        world = play([(event, stock_first) for event in ("hold", "new_ca", "edit", "machine", "machine")])
        assert (world.marks, [ca for _, ca in world.machines]) == ([], [1, 1])
