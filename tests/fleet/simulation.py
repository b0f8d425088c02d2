"""A fleet of plain objects and simulated machines, with the real scheduler and edits and no API server.

`World` is what a kill leaves standing, and `Controller` what it loses. The rules are in `test_simulations`.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.status import Outcome, Status
from hcp_controller.fleet.edits.receipts import Receipt, receipts_in, receipts_text, with_receipt
from hcp_controller.fleet.edits.texts import blocks_of
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Claim, Fault, Nodes, Pool, Target
from hcp_controller.fleet.reporting import status_of
from hcp_controller.fleet.rollouts import Record, read_rollout
from hcp_controller.fleet.scheduling.memo import Memo
from hcp_controller.fleet.scheduling.scheduler import Fleet, schedule
from hcp_controller.fleet.table import Table
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, dig, format_time, key_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.trust.bundle import KEY

START = datetime(2030, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
IMPLICIT = Policy.implicit(timedelta(0), 0, timedelta(hours=2))


@cache
def certificates_in(text):
    return frozenset(each for each, _ in blocks_of(text))


@dataclass
class Machines:
    """A pool's. What they are made from is a set of values: of its labels, its cluster's key, its CAs."""

    key: Key
    cluster: Key
    bundle: Key
    takes: timedelta
    target: frozenset = frozenset()
    running: frozenset = frozenset()  # what all of them had when they were last at rest
    until: datetime | None = None  # while they are being replaced
    since: datetime = START
    breaks_with: frozenset = frozenset()
    had_turn: bool = False
    earlier: frozenset = frozenset()  # the target before this one
    claimed: datetime | None = None
    arrivals: dict = field(default_factory=dict)  # when each value first reached all of them

    @property
    def is_broken(self):
        return bool(self.target & self.breaks_with)


def _certificates(values):
    return frozenset(each for each in values if "=" not in each)


def _digest(values):
    return "+".join(sorted(_certificates(values)))


class World:
    def __init__(self, policy, on_roll):
        self.now, self.policy, self._on_roll = START, policy, on_roll
        self.objects, self.machines = {}, {}
        self.rollouts, self.statuses = {}, {}
        self.edits = Counter()  # by rollout, target and direction

    def add(self, kind, obj):
        self.objects[kind.name, key_of(obj)] = obj

    def get(self, kind, key):
        return self.objects[kind.name, key]

    def text(self, key):
        return self.get(CONFIG_MAP, key)["data"][KEY]

    def create(self, name, spec):
        metadata = {"name": name, "uid": name, "generation": 1, "creationTimestamp": format_time(self.now)}
        self.rollouts[name] = {"metadata": metadata, "spec": spec}

    def amend(self, name, **fields):
        self.rollouts[name]["spec"] |= fields
        self.rollouts[name]["metadata"]["generation"] += 1

    def wanted(self, machines):
        labels = self.get(NODE_POOL, machines.key)["spec"].get("nodeLabels", {})
        key = dig(self.get(HOSTED_CLUSTER, machines.cluster), "spec", "sshKey", "name")
        values = {f"{name}={value}" for name, value in labels.items()} | {f"key={key}"}
        return certificates_in(self.text(machines.bundle)) | values

    def move(self):
        """As stock does: it rolls at once for a spec, and never for what a bundle holds."""
        for each in self.machines.values():
            if each.until and each.until <= self.now and not each.is_broken:
                each.running, each.until = each.target, None
                each.arrivals = dict.fromkeys(each.target, self.now) | each.arrivals
        self.roll(
            [
                each
                for each in self.machines.values()
                if any("=" in value for value in self.wanted(each) ^ each.target)
            ],
            had_turn=False,
        )

    def roll(self, pools, *, had_turn):
        """Every machine that boots gets the bundle as it stands."""
        if pools:
            self._on_roll(pools, had_turn)
        for each in pools:
            each.earlier, each.target = each.target, self.wanted(each)
            each.since, each.until, each.had_turn = self.now, self.now + each.takes, had_turn

    def facts(self, machines):
        pool = Pool.of(self.get(NODE_POOL, machines.key), self.get(HOSTED_CLUSTER, machines.cluster))
        held, rolled = certificates_in(self.text(machines.bundle)), _certificates(machines.target)
        receipts = receipts_text(self.get(CONFIG_MAP, machines.bundle))
        is_rolling = machines.until is not None
        machines.claimed = None if held == rolled else machines.claimed or self.now
        carried = _claim(_certificates(machines.earlier), rolled, None)
        return replace(
            pool,
            bundles=(Target(CONFIG_MAP, machines.bundle, receipts, certificates=held),),
            claim=_claim(rolled, held, machines.claimed),
            unpaced=carried if is_rolling and not machines.had_turn else None,
            has_slot=is_rolling and machines.had_turn,
            nodes=Nodes(
                revision=" ".join(sorted(machines.target)),
                inputs=_digest(rolled),
                replacing=is_rolling,
                unsettled="its machines are being replaced" if is_rolling else "",
                unhealthy="no payload" if machines.is_broken else "",
                fault=Fault("InvalidPayload", "no payload", machines.since) if machines.is_broken else None,
                certificates=rolled,
                trusted=_certificates(machines.running & machines.target),
            ),
        )


def _claim(old, new, since):
    if old == new:
        return None
    inputs, earlier = ("additionalTrustBundle",), frozenset([old])
    return Claim(inputs, _digest(old), _digest(new), new - old, old - new, frozenset(), earlier, since)


def _told(pool):
    return pool, pool and pool.claim and pool.claim.since


class Killed(Exception):
    pass


class Controller:
    """One term of leadership. Like the real one, it runs the scheduler only on news or at its request."""

    def __init__(self, world, is_killed):
        self._world, self._is_killed = world, is_killed
        self.rollouts, self.standings = {}, {}
        self._seen, self._again, self._next_write = None, None, {}
        self._pools, self._memo = Table(), Memo()

    def work(self):
        for _ in range(100):
            if not self._step():
                return self._store()
        raise AssertionError("the scheduler does not come to rest")

    def _step(self):
        world = self._world
        self._read_objects()
        pools = {key: world.facts(each) for key, each in world.machines.items()}
        if (pools, self.rollouts) == self._seen and not (self._again and self._again <= world.now):
            return False
        fleet = Fleet(self._as_reported(pools), IMPLICIT, [world.policy], list(self.rollouts.values()))
        result = schedule(fleet, world.now, self._memo)
        assert result == schedule(fleet, world.now), "the memo has changed an answer"
        self.standings |= result.rollouts
        self.rollouts |= {name: each.rollout for name, each in result.rollouts.items()}
        self._seen, self._again = (pools, dict(self.rollouts)), result.again
        for key, turn in result.turns.items():
            if not turn.waits:
                world.roll([world.machines[key]], had_turn=True)
                self._may_die()
        for name, standing in result.rollouts.items():
            if standing.rollout.record.accepted is None:
                self._note(name, accepted=world.now, policy=standing.policy.name)
            for start in standing.starts:
                self._make(name, start, pools)
        return True

    def _as_reported(self, pools):
        """Only a pool with news reports."""
        self._pools = self._pools.updated(
            {key: pool for key, pool in pools.items() if _told(pool) != _told(self._pools.get(key))}
        )
        return self._pools

    def _read_objects(self):
        for name, obj in self._world.rollouts.items():
            known = self.rollouts.get(name)
            if known and (known.uid, known.generation) == (name, obj["metadata"]["generation"]):
                continue
            if known:
                record, stored = known.record, known.stored
            else:
                record = Record.of(Status.model_validate_json(self._world.statuses.get(name, "{}")))
                stored = frozenset(record.members)
            self.rollouts[name] = replace(read_rollout(obj), record=record, stored=stored)

    def _note(self, name, **fields):
        rollout = self.rollouts[name]
        self.rollouts[name] = replace(rollout, record=replace(rollout.record, **fields))

    def _make(self, name, start, pools):
        world, rollout = self._world, self.rollouts[name]
        members, edit = rollout.record.members, rollout.edit
        taken = (
            {"outcome": Outcome.UNDOING} if start.undo else {"outcome": Outcome.STARTING, "start": world.now}
        )
        self._note(
            name, members=members.updated({key: replace(members[key], **taken) for key in start.pools})
        )
        revisions = {key.name: pools[key].nodes.revision for key in start.pools}
        for target in start.targets:
            self._may_die()
            obj = world.objects[target.id]
            if start.undo:
                receipt = receipts_in(receipts_text(obj))[name]
                patch = edit.undone(obj, receipt)
                receipt = receipt.model_copy(update={"undone": world.now, "revisions": revisions})
            elif edit.is_made(obj):
                continue
            else:
                patch, receipt = edit.made(obj, Receipt(rollout=name, at=world.now, revisions=revisions))
            metadata = {"annotations": with_receipt(obj, name, receipt)}
            world.objects[target.id] = merged(obj, patch | {"metadata": metadata})
            world.edits[name, target.id, start.undo] += 1
            world.move()
            self._may_die()

    def _store(self):
        world = self._world
        for name, standing in list(self.standings.items()):
            if name not in world.rollouts:
                world.create(name, standing.rollout.spec.model_dump(by_alias=True, exclude_defaults=True))
            elif world.now >= self._next_write.get(name, world.now):
                world.statuses[name] = status_of(self.standings.pop(name)).model_dump_json(by_alias=True)
                self._next_write[name] = world.now + 2 * SECOND
                stored = frozenset(standing.rollout.record.members)
                self.rollouts[name] = replace(self.rollouts[name], stored=stored)

    def _may_die(self):
        if self._is_killed():
            raise Killed
