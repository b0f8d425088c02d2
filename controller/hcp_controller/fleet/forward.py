"""Runs the scheduler forward in simulated time, to show how rollouts would go if all went well.

Every pool succeeds and every check passes. What only a person can lift is noted, and then taken as lifted.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.api.status import CheckState, Member, Outcome, WavePhase
from hcp_controller.fleet.edits.changes import BundleEdit, SpecEdit
from hcp_controller.fleet.edits.receipts import EDITS, Receipt, with_receipt
from hcp_controller.fleet.estimate import Durations
from hcp_controller.fleet.pools import Claim, Nodes, Pool, Target
from hcp_controller.fleet.rollouts import CheckResult, Rollout
from hcp_controller.fleet.scheduling.following import UNFINISHED
from hcp_controller.fleet.scheduling.granting import ROLLOUT_PAUSED
from hcp_controller.fleet.scheduling.memo import Memo
from hcp_controller.fleet.scheduling.run import Start
from hcp_controller.fleet.scheduling.scheduler import Fleet, Schedule, schedule
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.scheduling.waves import WAITING_FOR_APPROVAL
from hcp_controller.fleet.table import Table
from hcp_controller.fleet.waits import Turn, Wait
from hcp_controller.kube.objects import Key, Obj

_HORIZON = timedelta(days=731)  # two windows that never meet would be tried for ever


@dataclass(frozen=True, slots=True)
class Passage:
    """One pool's way through a rollout."""

    pool: Key
    wave: str
    outcome: Outcome
    start: datetime | None
    end: datetime | None
    wave_waits: tuple[Wait, ...]  # what its whole wave waited for, between opening and this pool's start
    waits: tuple[Wait, ...]  # its own: the first of each reason


@dataclass(frozen=True, slots=True)
class Course:
    standing: Standing  # at the end, or where it gets no further
    passages: list[Passage]  # of the pools that had yet to finish


def forward(fleet: Fleet, names: Collection[str], durations: Durations, now: datetime) -> dict[str, Course]:
    """For the rollouts named. The fleet's others run beside them, as far as they get by themselves."""
    return _Simulation(fleet, names, durations, now).run()


class _Simulation:
    def __init__(self, fleet: Fleet, names: Collection[str], durations: Durations, now: datetime) -> None:
        self._fleet, self._names, self._durations = fleet, names, durations
        self._now, self._horizon = now, now + _HORIZON
        self._pools = Table(fleet.pools)
        self._memo = Memo()
        self._turns: Table[Turn] = Table()
        self._asking: set[Key] = set()  # the pools that have changed since the last run
        self._noted: dict[str, Table[Wait]] = defaultdict(Table)  # by rollout, as of the last run
        self._common: dict[tuple[str, str], Wait | None] = {}  # the same, by rollout and wave
        self._rollouts = {each.name: each for each in fleet.rollouts if not each.is_undoing}
        self._waits: dict[tuple[str, Key], dict[str, Wait]] = defaultdict(dict)
        self._wave_waits: dict[tuple[str, Key], dict[Wait, None]] = defaultdict(dict)
        self._naming: dict[object, list[Key]] = defaultdict(list)
        self._ends: dict[Key, datetime] = {}  # of the pools whose machines are being replaced
        self._arriving: dict[Key, Rollout] = {}  # the edit of a spec that they are replaced for
        for key, pool in fleet.pools.items():
            for target in pool.bundles:
                self._naming[target.id].append(key)
            if pool.nodes and (pool.nodes.replacing or pool.has_slot) and not pool.nodes.fault:
                self._ends[key] = now + durations.of(pool)
        for rollout in self._rollouts.values():
            self._take_over(rollout)

    def _take_over(self, rollout: Rollout) -> None:
        for key, member in rollout.record.members.items():
            if member.outcome is Outcome.ROLLING and member.start and key in self._ends:
                self._ends[key] = max(self._now, member.start + self._durations.of(self._pools[key]))
                self._arriving[key] = rollout

    def run(self) -> dict[str, Course]:
        earlier = {name: self._rollouts[name].record.members for name in self._names}
        standings: dict[str, Standing] = {}
        while True:
            rollouts = list(self._rollouts.values())
            fleet = replace(self._fleet, pools=self._pools, rollouts=rollouts)
            result = schedule(fleet, self._now, self._memo)
            standings |= {name: each for name, each in result.rollouts.items() if name in self._names}
            open_ = [each for each in standings.values() if not each.phase.is_final]
            for standing in open_:
                self._note_waits(standing)
            if not open_ or not (self._act(result) or self._pass_time(result) or self._make_way(open_)):
                break
        courses = {}
        for name, standing in standings.items():
            finished = {key for key, member in earlier[name].items() if member.outcome not in UNFINISHED}
            members = (each for key, each in standing.rollout.record.members.items() if key not in finished)
            courses[name] = Course(standing, [self._passage(name, each) for each in members])
        return courses

    def _passage(self, name: str, member: Member) -> Passage:
        waits = tuple(self._wave_waits[name, member.pool]), tuple(self._waits[name, member.pool].values())
        return Passage(member.pool, member.wave, member.outcome, member.start, member.end, *waits)

    def _note_waits(self, standing: Standing) -> None:
        name, waits = standing.rollout.name, Table.of(standing.waits)
        for key in waits.differences(self._noted[name]):
            if wait := waits.get(key):
                self._waits[name, key].setdefault(wait.reason, wait)
        self._noted[name] = waits
        for stage in (each for each in standing.stages if each.phase is WavePhase.OPEN):
            common = ROLLOUT_PAUSED if standing.rollout.spec.paused else stage.wait
            earlier, self._common[name, stage.wave.name] = self._common.get((name, stage.wave.name)), common
            if common and common != earlier:
                for member in stage.members:
                    if member.outcome is Outcome.PENDING:
                        self._wave_waits[name, member.pool].setdefault(common)

    # What the controller would do. Each returns whether anything has changed.

    def _act(self, result: Schedule) -> bool:
        has_acted = False
        for name, standing in result.rollouts.items():
            self._rollouts[name] = self._answered(standing)
            has_acted |= self._rollouts[name] is not standing.rollout
        earlier, self._turns = self._turns, result.turns
        asking, self._asking = self._asking, set()
        for key in sorted(result.turns.differences(earlier) | asking):
            turn, claim = result.turns.get(key), self._pools[key].claim
            if turn and claim and not claim.obstacle and not turn.waits:
                self._roll(key)
                has_acted = True
        for name, standing in result.rollouts.items():
            for start in standing.starts:
                if not start.undo:
                    self._edit(self._rollouts[name], start)
                    has_acted = True
        return has_acted

    def _answered(self, standing: Standing) -> Rollout:
        """With its status stored and its checks passed, and if it is one of ours, let go ahead."""
        rollout, record = standing.rollout, standing.rollout.record
        if rollout.edit is None and rollout.stored != record.members.keys():
            return replace(rollout, stored=frozenset(record.members))
        passing = CheckResult(CheckState.PASSING, at=self._horizon)
        if due := {
            (stage.wave.name, check.name): passing for stage in standing.stages for check in stage.due
        }:
            return replace(rollout, record=replace(record, checks={**record.checks, **due}))
        if rollout.name not in self._names:
            return rollout
        if rollout.spec.paused:
            return replace(rollout, spec=rollout.spec.model_copy(update={"paused": False}))
        for stage in standing.stages:
            if stage.wait and stage.wait.reason == WAITING_FOR_APPROVAL:
                approved = (*rollout.spec.approved, stage.wave.name)
                return replace(rollout, spec=rollout.spec.model_copy(update={"approved": approved}))
        return rollout

    def _edit(self, rollout: Rollout, start: Start) -> None:
        members = Table.of(rollout.record.members)
        members = members.updated(
            {key: replace(members[key], outcome=Outcome.ROLLING, start=self._now) for key in start.pools}
        )
        self._rollouts[rollout.name] = replace(rollout, record=replace(rollout.record, members=members))
        for target in start.targets:
            marked = replace(target, receipts=_receipts(target, rollout, self._now))
            if isinstance(rollout.edit, BundleEdit):
                edited = replace(marked, certificates=rollout.edit.staying(target))
                for key in self._naming[target.id]:
                    self._put(_with_bundle(self._pools[key], target, edited))
            elif rollout.edit:
                edited = replace(marked, spec=_patched(target.spec, rollout.edit.patch))
                for key in start.pools:
                    pool, is_cluster = self._pools[key], target.kind is HOSTED_CLUSTER
                    self._put(replace(pool, cluster=edited) if is_cluster else replace(pool, own=edited))
                    self._arriving[key] = rollout
                    self._roll(key)

    def _put(self, pool: Pool) -> None:
        self._pools = self._pools.updated({pool.key: pool})
        self._asking.add(pool.key)

    # What the machines would do.

    def _roll(self, key: Key) -> None:
        pool = self._pools[key]
        nodes = replace(pool.nodes or Nodes(), replacing=True, unsettled="its machines are being replaced")
        if pool.claim:
            held = frozenset().union(*(each.certificates for each in pool.bundles))
            nodes = replace(nodes, inputs=pool.claim.after, certificates=held)
        self._put(replace(pool, nodes=nodes, claim=None, has_slot=pool.claim is not None))
        self._ends[key] = self._now + self._durations.of(pool)

    def _pass_time(self, result: Schedule) -> bool:
        moment = min(filter(None, (result.again, *self._ends.values())), default=None)
        if moment is None or moment >= self._horizon:
            return False
        self._now = moment
        for key in [key for key, end in self._ends.items() if end <= moment]:
            del self._ends[key]
            self._put(_arrived(self._pools[key], self._arriving.pop(key, None)))
        return True

    # What people would have to do.

    def _make_way(self, standings: Collection[Standing]) -> bool:
        """Mends the pools that hold our rollouts up; failing that, takes away the other rollouts."""
        before = self._pools, len(self._rollouts)
        for standing in standings:
            for key, wait in standing.waits.items():
                self._mend(key, wait, standing.rollout)
        if self._pools == before[0]:
            self._rollouts = {name: self._rollouts[name] for name in self._names}
            self._pools = Table({key: replace(pool, has_slot=False) for key, pool in self._pools.items()})
        return (self._pools, len(self._rollouts)) != before

    def _mend(self, key: Key, wait: Wait, rollout: Rollout) -> None:
        pool = self._pools[key]
        if wait.reason == "WaitingForControlPlane":
            pool = replace(pool, control_plane=(rollout.record.version, pool.control_plane[1]))
        mended = replace(
            pool,
            restraints=replace(pool.restraints, hold=False, mistake=""),
            paused=False,
            claim=pool.claim and replace(pool.claim, obstacle=None),
            nodes=_at_rest(pool.nodes or Nodes()),
        )
        self._put(mended)


def _receipts(target: Target, rollout: Rollout, now: datetime) -> str:
    obj = {"metadata": {"annotations": {EDITS: target.receipts}}}
    return with_receipt(obj, rollout.uid, Receipt(rollout=rollout.name, at=now))[EDITS]


def _patched(spec: object, patch: Obj) -> Obj:
    result = dict(spec) if isinstance(spec, dict) else {}
    for field, value in patch.items():
        result[field] = _patched(result.get(field), value) if isinstance(value, dict) else value
    return {field: value for field, value in result.items() if value is not None}


def _with_bundle(pool: Pool, old: Target, new: Target) -> Pool:
    """The pool asks for a turn, as it does for any edit of its bundle."""
    inputs = pool.nodes.inputs if pool.nodes else ""
    claim = pool.claim or Claim((), inputs, inputs)
    added, removed = new.certificates - old.certificates, old.certificates - new.certificates
    claim = replace(claim, added=claim.added | added, removed=claim.removed | removed)
    bundles = tuple(new if each.id == new.id else each for each in pool.bundles)
    return replace(pool, bundles=bundles, claim=replace(claim, after=f"{claim.before}+{claim.id}"))


def _at_rest(nodes: Nodes) -> Nodes:
    return replace(nodes, replacing=False, unsettled="", unhealthy="", growing=False, fault=None)


def _arrived(pool: Pool, rollout: Rollout | None) -> Pool:
    nodes = _at_rest(pool.nodes or Nodes())
    nodes = replace(nodes, revision=f"{nodes.revision}+", in_doubt=False, trusted=nodes.certificates)
    if rollout and isinstance(rollout.edit, SpecEdit) and rollout.edit.release:
        if rollout.edit.kind is HOSTED_CLUSTER:
            pool = replace(pool, control_plane=(rollout.record.version, rollout.edit.release))
        else:
            nodes = replace(nodes, version=rollout.record.version)
    return replace(pool, nodes=nodes, unpaced=None, has_slot=False, unfinished=pool.claim is not None)
