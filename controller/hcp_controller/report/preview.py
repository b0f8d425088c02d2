"""Which pools would roll if some manifests were applied, in which order, and what cannot be foreseen."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from hcp_controller.api.scope import Mode
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.policies import Policy, read_policy
from hcp_controller.fleet.waits import WAITING_FOR_WAVE
from hcp_controller.kube.objects import Key, Obj, dig, key_of, name_of
from hcp_controller.nodepool.assist.marker import is_listed, marker_step
from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.nodepool.rollout.rotation import difference
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.report.forecast import Forecast, forecast, has_revision, under_policies
from hcp_controller.report.overlay import overlay
from hcp_controller.report.planning.basis import add_basis, with_secrets_presumed, without_wait_for_secrets
from hcp_controller.report.planning.bundles import added_by, judge_bundles, named_bundles, only_in, valid
from hcp_controller.report.planning.model import NewObject, Plan, PlannedRollout, Remarks
from hcp_controller.report.planning.objects import (
    cluster_namespaces,
    namespace_warnings,
    new_object,
    out_of_scope,
)
from hcp_controller.report.planning.order import affected
from hcp_controller.report.planning.remarks import PoolEdit, errors_of, notes_of, warnings_of
from hcp_controller.report.planning.unpaced import unpaced
from hcp_controller.report.rollout_plan import plan_rollouts
from hcp_controller.report.schedules import fleet_from, listed
from hcp_controller.runtime.survey import NOT_VISIBLE, Survey
from hcp_controller.trust.certificate import Certificate
from hcp_controller.trust.subjects import Subjects

__all__ = ["Plan", "PlannedRollout", "preview"]

_Pools = dict[Key, Snapshot | Unusable]


async def preview(
    survey: Survey, manifests: list[Obj], now: datetime, namespaces: Collection[str] = ()
) -> Plan:
    """FleetRollouts are planned for the fleet as the other manifests leave it.

    `namespaces` are those that are applied along with the manifests.
    """
    fleet_kinds = (ROLLOUT_POLICY, FLEET_ROLLOUT)
    policies, rollouts = ([each for each in manifests if each["kind"] == kind.name] for kind in fleet_kinds)
    edits = [each for each in manifests if each not in (*policies, *rollouts)]
    stored = {kind: await listed(survey, kind) for kind in (fleet_kinds if rollouts else (ROLLOUT_POLICY,))}
    all_policies = [*(stored[ROLLOUT_POLICY] or ()), *policies]
    shard = str(dig(rollouts[0], "spec", "shard", default="")) if rollouts else ""
    fleet = fleet_from(survey, (), all_policies, stored.get(FLEET_ROLLOUT) or (), shard)
    subjects = Subjects((*added_by(rollouts), *valid(await named_bundles(survey))))
    plan = Plan(rollouts=[], held=[], nodes=0, warnings=[], errors=[])
    if edits:
        plan = await _preview_edits(survey, edits, namespaces, fleet.policies, now)
        subjects.learn(valid(await named_bundles(survey)))
    for kind, objects in stored.items():
        if objects is None:
            plan.warnings.append(
                f"you may not list {kind.resource}, so those in the cluster are left out of this plan"
            )
        else:
            new = {name_of(each) for each in manifests if each["kind"] == kind.name} - {
                *map(name_of, objects)
            }
            plan.creates.extend(NewObject(kind=kind.name, name=name) for name in sorted(new))
    plan.errors.extend(filter(None, (read_policy(each).mistake for each in policies)))
    plans = await plan_rollouts(survey, fleet, rollouts, now) if rollouts else []
    for each in plans:
        plan.warnings.extend(f"FleetRollout {each.name}: {text}" for text in each.warnings)
        plan.errors.extend(f"FleetRollout {each.name}: {text}" for text in each.errors)
    plan.fleet_rollouts.extend(plans)
    add_basis(plan, survey, now)
    return plan.model_copy(
        update={
            "nodes": plan.nodes + sum(each.nodes for each in plans),
            "warnings": list(map(subjects.put_into, plan.warnings)),
            "errors": list(map(subjects.put_into, plan.errors)),
        }
    )


async def _preview_edits(
    survey: Survey,
    manifests: list[Obj],
    namespaces: Collection[str],
    policies: Sequence[Policy],
    now: datetime,
) -> Plan:
    before, old_bundles, in_use = (
        await _pools(survey),
        await named_bundles(survey),
        cluster_namespaces(survey),
    )
    created = list(map(new_object, await overlay(survey, manifests)))
    await overlay(survey, await _markers_to_come(survey, manifests))
    new_bundles = await named_bundles(survey)
    bundles = (*valid(old_bundles), *valid(new_bundles))
    known = {each.short_fingerprint: each for bundle in bundles for each in bundle.certificates}
    errors, warnings = judge_bundles(manifests, old_bundles, new_bundles)
    warnings += await namespace_warnings(survey, created, in_use, namespaces)
    if outside := summarise(list(out_of_scope(survey, manifests))):
        warnings.append(f"{outside}: not looked at, for --cluster-selector selects no such HostedCluster")
    plan = _compare(survey, before, await _pools(survey), policies, known, now)
    return plan.model_copy(
        update={"creates": created, "errors": errors + plan.errors, "warnings": warnings + plan.warnings}
    )


def _compare(
    survey: Survey,
    before: _Pools,
    after: _Pools,
    policies: Sequence[Policy],
    known: Mapping[str, Certificate],
    now: datetime,
) -> Plan:
    forecasts, anyway, may_roll = [], [], []
    errors, warnings, notes = Remarks(), Remarks(), Remarks()
    for key, new in after.items():
        old = before.get(key)
        if isinstance(new, Unusable) and new.reason == NOT_VISIBLE:
            errors.add(key, [f"cannot tell what would roll: {new.message}"])
        elif isinstance(new, Unusable):
            (warnings if new == old else errors).add(key, [new.message])
        elif isinstance(old, Snapshot) and has_revision(old):
            mode = survey.mode_of(old)
            edit = PoolEdit.of(
                old, new, mode, without_wait_for_secrets(survey, forecast(old, new, mode, now))
            )
            errors.add(key, errors_of(edit))
            warnings.add(key, warnings_of(edit))
            notes.add(key, notes_of(edit))
            forecasts.append(edit.found)
            anyway.append(without_wait_for_secrets(survey, forecast(old, old, mode, now)))
            if edit.may_roll:
                may_roll.append(str(key))
        elif isinstance(old, Unusable):
            warnings.add(key, [f"may roll, since this no longer applies: {old.message}"])
            may_roll.append(str(key))
    without, with_edit = (
        [under_policies(each, policies, now) for each in group if each] for group in (anyway, forecasts)
    )
    caused = affected(without, with_edit, now)
    rollouts = [_planned(each, known) for each in caused if not each.is_held]
    pacing_warnings, pacing_notes = unpaced(caused)
    return Plan(
        rollouts=rollouts,
        held=[_planned(each, known) for each in caused if each.is_held],
        nodes=sum(each.nodes for each in rollouts),
        may_roll=may_roll,
        notes=notes.lines() + pacing_notes,
        warnings=warnings.lines() + pacing_warnings,
        errors=errors.lines(),
    )


async def _pools(survey: Survey) -> _Pools:
    pools = survey.pools()
    return {
        key_of(pool): with_secrets_presumed(survey, each) if isinstance(each, Snapshot) else each
        for pool, each in zip(pools, await survey.snapshots(pools), strict=True)
    }


async def _markers_to_come(survey: Survey, manifests: list[Obj]) -> list[Obj]:
    """`assist` creates the marker that a pool lists."""
    pools = (survey.view.get(NODE_POOLS, *key_of(each)) for each in manifests if each["kind"] == "NodePool")
    return [
        marker_step(each, "new").wanted
        for each in await survey.snapshots(filter(None, pools))
        if isinstance(each, Snapshot)
        and is_listed(each.pool)
        and each.marker is None
        and survey.mode_of(each) is Mode.ASSIST
    ]


def _planned(found: Forecast, known: Mapping[str, Certificate]) -> PlannedRollout:
    snapshot, pool, wait = found.snapshot, found.snapshot.pool, found.wait
    on_nodes, wanted = found.state.target.certificates, found.certificates
    return PlannedRollout(
        namespace=pool.metadata.namespace,
        name=pool.metadata.name,
        cluster=snapshot.cluster.metadata.name,
        nodes=snapshot.owned.workload.wanted_replicas if snapshot.owned.workload else pool.spec.replicas,
        reasons=list(found.reasons),
        wave=found.wave if wait else None,
        waits_for=wait.message if wait and wait.reason != WAITING_FOR_WAVE else "",
        certificates=difference(on_nodes, wanted),
        certificates_added=only_in(wanted, on_nodes, known),
        certificates_removed=only_in(on_nodes, wanted, known),
        policy=found.policy.name if found.policy and wait else "",
        wave_name=found.wave_name if wait else "",
    )
