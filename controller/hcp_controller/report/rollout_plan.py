"""How a FleetRollout would go: its batches by wave, what each waits for, and about how long it takes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from hcp_controller.api.sources import SECRETS
from hcp_controller.fleet import acceptance
from hcp_controller.fleet.api.status import Outcome
from hcp_controller.fleet.edits.changes import SpecEdit
from hcp_controller.fleet.estimate import GUESS_FOR_A_NODE, Durations
from hcp_controller.fleet.forward import Course, Passage, forward
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.pools import Pool, Pools
from hcp_controller.fleet.rollouts import Rollout, read_rollout
from hcp_controller.fleet.scheduling.membership import selected
from hcp_controller.fleet.scheduling.run import unknown_wave
from hcp_controller.fleet.scheduling.scheduler import Fleet
from hcp_controller.fleet.scheduling.waves import Stage
from hcp_controller.fleet.waits import WAITING_FOR_SLOT, Wait
from hcp_controller.kube.objects import Obj, dig, format_time, name_of, secret_value
from hcp_controller.nodepool.assessment import asking, assess, facts, unreadable_facts
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.release.model import Release
from hcp_controller.report.base import Report
from hcp_controller.runtime.survey import Survey
from hcp_controller.telemetry.wording import some

_MOST_PULL_SECRETS = 3
_ENDING_BY_THEMSELVES = (WAITING_FOR_SLOT, "WaitingForRollout", "Busy")  # besides those that say until when


class PlannedWait(Report):
    reason: str
    message: str


class Batch(Report):
    pools: list[str]  # they start together
    nodes: int
    start_seconds: int  # from now
    seconds: int  # until the last of them is done
    waits: list[PlannedWait]


class WavePlan(Report):
    name: str
    batches: list[Batch]
    held: list[str]  # pools that would not start
    soak_seconds: int
    checks: list[str]


class RolloutPlan(Report):
    name: str
    policy: str = ""  # empty for the pacing flags
    waves: list[WavePlan] = []
    nodes: int = 0
    unchanged: list[str] = []  # pools that have the change already
    skipped: list[str] = []
    seconds: int | None = None  # without waits for people; None if it would not get to its end
    stops_at: str = ""  # why not
    needs_people: bool = False
    guess: str = ""  # why the times are a guess; empty if earlier rollouts show them
    warnings: list[str] = []
    errors: list[str] = []


class _Refused(Exception):
    """Why the controller would not accept a rollout."""


async def plan_rollouts(
    survey: Survey, fleet: Fleet, manifests: Sequence[Obj], now: datetime
) -> list[RolloutPlan]:
    """`fleet` has the policies and the stored rollouts. Those in `manifests` share budgets with these."""
    fleet = replace(fleet, pools=await _pools(survey, now))
    plans, accepted = {}, {}
    for name, manifest in {name_of(each): each for each in manifests}.items():
        try:
            accepted[name] = await _accepted(survey, fleet, _as_applied(fleet, manifest, now), now)
        except _Refused as error:
            plans[name] = RolloutPlan(name=name, errors=[without_logins(str(error), manifest)])
    return [*plans.values(), *plans_of(fleet, list(accepted.values()), now)]


def plans_of(fleet: Fleet, accepted: Sequence[Rollout], now: datetime) -> list[RolloutPlan]:
    names = [each.name for each in accepted]
    others = [each for each in fleet.rollouts if each.name not in names]
    durations = Durations(fleet.rollouts, fleet.pools)
    courses = forward(replace(fleet, rollouts=[*others, *accepted]), names, durations, now)
    return [_plan(courses[name], fleet, durations, now) for name in names]


async def _pools(survey: Survey, now: datetime) -> Pools:
    raws, found = survey.pools(), []
    for raw, snapshot in zip(raws, await survey.snapshots(raws), strict=True):
        if isinstance(snapshot, Unusable):
            found.append(await unreadable_facts(survey.view, raw))
        else:
            found.append(facts(assess(snapshot, survey.mode_of(snapshot), asking, now), now))
    return {pool.key: pool for pool in found if pool}


# Whether the controller would accept it.


def _as_applied(fleet: Fleet, manifest: Obj, now: datetime) -> Rollout:
    """One that exists already goes on from where it is."""
    name = name_of(manifest)
    metadata = {"name": name, "uid": name, "creationTimestamp": format_time(now)}
    rollout = read_rollout({"metadata": metadata, "spec": manifest.get("spec")})
    if isinstance(rollout, Wait):
        raise _Refused(rollout.message)
    if rollout.edit is None:
        raise _Refused("only the controller writes spec.change.observed; plan the edit itself")
    if stored := next((each for each in fleet.rollouts if each.name == name), None):
        if stored.spec.change != rollout.spec.change:
            raise _Refused("it exists with another change, which cannot be edited; give this one a new name")
        rollout = replace(stored, spec=rollout.spec, generation=stored.generation + 1)
    if rollout.is_undoing:
        raise _Refused("an undo cannot be planned: it follows no waves, and waits only for the budgets")
    return rollout


async def _accepted(survey: Survey, fleet: Fleet, rollout: Rollout, now: datetime) -> Rollout:
    policy, edit = fleet.policy_of(rollout), rollout.edit
    if policy.mistake:
        raise _Refused(policy.mistake)
    if mistake := unknown_wave(rollout.spec.approved, policy):
        raise _Refused(mistake.message)
    if rollout.record.accepted or edit is None:
        return rollout
    pools = selected(rollout.spec, edit, fleet.pools.values())
    image = edit.release if isinstance(edit, SpecEdit) else ""
    version = await _version(survey, image, pools) if image and pools else ""
    if objection := acceptance.objection(edit, pools, version):
        raise _Refused(objection.message)
    warnings = acceptance.warnings(rollout, policy, pools)
    record = replace(rollout.record, accepted=now, policy=policy.name, version=version, warnings=warnings)
    return replace(rollout, record=record)


async def _version(survey: Survey, image: str, pools: Sequence[Pool]) -> str:
    secrets = {
        (pool.key.namespace, dig(pool.cluster.spec, "pullSecret", "name", default="")) for pool in pools
    }
    why = ""
    for key in sorted(secrets)[:_MOST_PULL_SECRETS]:
        login = secret_value(await survey.view.load(SECRETS, *key), ".dockerconfigjson")
        if isinstance(answer := await survey.release(image, login), Release):
            return answer.version
        why = str(answer)
    raise _Refused(f"cannot read the release (try --release-dir): {why}")


# How it would go.


def _plan(course: Course, fleet: Fleet, durations: Durations, now: datetime) -> RolloutPlan:
    standing, rollout = course.standing, course.standing.rollout
    waves = [_wave(stage, course.passages, fleet.pools, now) for stage in standing.stages]
    finished, waits = (
        rollout.record.finished,
        (wait for each in course.passages for wait in (*each.wave_waits, *each.waits)),
    )
    return RolloutPlan(
        name=rollout.name,
        policy=standing.policy.name,
        waves=[wave for wave in waves if wave.batches or wave.held],
        nodes=sum(batch.nodes for wave in waves for batch in wave.batches),
        unchanged=_with_outcome(course.passages, Outcome.UNCHANGED),
        skipped=_with_outcome(course.passages, Outcome.SKIPPED),
        seconds=_seconds(finished - now) if finished else None,
        stops_at="" if finished else _stop(course),
        needs_people=any(not (wait.until or wait.reason in _ENDING_BY_THEMSELVES) for wait in waits),
        guess=_guess(rollout, durations),
        warnings=[*rollout.record.warnings, *_warnings(course, fleet)],
    )


def _wave(stage: Stage, passages: Sequence[Passage], pools: Pools, now: datetime) -> WavePlan:
    own = [each for each in passages if each.wave == stage.wave.name]
    by_start = defaultdict(list)
    for each in own:
        if each.start:
            by_start[max(each.start, now)].append(each)
    batches: list[Batch] = []
    said: set[Wait] = set()
    for start, together in sorted(by_start.items()):
        batches.append(
            Batch(
                pools=[str(each.pool) for each in together],
                nodes=sum(pools[each.pool].size for each in together if each.pool in pools),
                start_seconds=_seconds(start - now),
                seconds=_seconds(max(each.end or start for each in together) - start),
                waits=list(dict.fromkeys(_waits(together, said))),
            )
        )
        said.update(wait for each in together for wait in each.wave_waits)
    return WavePlan(
        name=stage.wave.name,
        batches=batches,
        held=_with_outcome(own, Outcome.PENDING),
        soak_seconds=_seconds(stage.wave.soak),
        checks=[check.name for check in stage.wave.checks],
    )


def _waits(together: Sequence[Passage], said: set[Wait]) -> Iterator[PlannedWait]:
    """What a whole wave waits for is said of the first batch that comes after it."""
    for wait in (wait for each in together for wait in each.wave_waits if wait not in said):
        yield PlannedWait(reason=wait.reason, message=wait.message)
    for each in together:
        for wait in each.waits:
            whose = "" if wait.reason == WAITING_FOR_SLOT else f"{each.pool}: "
            yield PlannedWait(reason=wait.reason, message=without_logins(whose + wait.message))


def _with_outcome(passages: Sequence[Passage], outcome: Outcome) -> list[str]:
    return [str(each.pool) for each in passages if each.outcome is outcome]


def _seconds(duration: timedelta) -> int:
    return max(round(duration.total_seconds()), 0)


def _stop(course: Course) -> str:
    wait = course.standing.wait
    return without_logins(wait.message) if wait else "a pool that is under way does not finish"


def _guess(rollout: Rollout, durations: Durations) -> str:
    if isinstance(rollout.edit, SpecEdit) and rollout.edit.moves_control_plane:
        return "a control plane is taken to need as long as its slowest pool"
    if not durations.is_guess:
        return ""
    minutes = GUESS_FOR_A_NODE // timedelta(minutes=1)
    return f"no earlier rollout shows how long a pool takes, so each node counts {minutes} minutes"


def _warnings(course: Course, fleet: Fleet) -> Iterator[str]:
    rollout, policy = course.standing.rollout, course.standing.policy
    if late := [each.pool for each in course.passages if each.outcome is Outcome.FAILED]:
        yield f"{some(late, 1)} would fail: {rollout.record.members[late[0]].message}"
    for name in sorted({*rollout.spec.skip} - {*map(str, rollout.record.members)}):
        yield f"spec.skip names {name}, which is not one of its pools"
    for other in fleet.rollouts:
        if other.name != rollout.name and not other.is_over and fleet.policy_of(other).name == policy.name:
            yield f"FleetRollout {other.name} is not over, and shares its budgets"
