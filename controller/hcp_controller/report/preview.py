"""Which pools would roll if some manifests were applied, in which order, and what cannot be foreseen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.policies import Policy, read_policy
from hcp_controller.fleet.pools import Trouble
from hcp_controller.fleet.waits import WAITING_FOR_WAVE, Wait
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.nodepool.assessment import cluster_of
from hcp_controller.nodepool.assist.marker import is_listed, marker_step
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import (
    NamedBundle,
    bundle_certificates,
    gather_bundles,
    layout_warnings,
    summarise,
)
from hcp_controller.nodepool.manage.ignored import ignored_fields
from hcp_controller.nodepool.rollout.gate import NO_PLACE_FOR_MARKER
from hcp_controller.nodepool.rollout.phase import entry_of
from hcp_controller.nodepool.rollout.rotation import difference, risks
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.wanted import input_warnings, read_inputs
from hcp_controller.release.model import ReleaseError
from hcp_controller.report.base import Report
from hcp_controller.report.forecast import Forecast, forecast, has_revision, under_policies
from hcp_controller.report.overlay import overlay
from hcp_controller.report.rollout_plan import RolloutPlan, plan_rollouts
from hcp_controller.report.schedules import fleet_from, listed
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import KEY, BundleError, read_config_map

# Other operators turn these into machine configs, which do not exist until the edit is applied.
_INDIRECT_IN_CLUSTER = ("sshKey", "imageContentSources")
_INDIRECT_IN_POOL = ("tuningConfig",)


class PlannedRollout(Report):
    namespace: str
    name: str
    cluster: str
    nodes: int
    reasons: list[str]
    wave: int | None  # None for a rollout that waits for no other
    waits_for: str = ""
    certificates: str = ""  # those added and removed
    policy: str = ""  # the RolloutPolicy that governs it; `wave` then counts its waves from 0
    wave_name: str = ""


class Plan(Report):
    rollouts: list[PlannedRollout]  # in the order in which they would start
    held: list[PlannedRollout]
    nodes: int
    warnings: list[str]
    errors: list[str]
    fleet_rollouts: list[RolloutPlan] = []  # one for each FleetRollout among the manifests


class _Remarks(dict[str, list[str]]):
    """The pools that each remark is about, so that a fleet with one fault gets one line."""

    def add(self, pool: Key, texts: Iterable[str]) -> None:
        for text in dict.fromkeys(texts):
            self.setdefault(text, []).append(f"NodePool {pool}")

    def lines(self) -> list[str]:
        return [f"{summarise(pools)}: {text}" for text, pools in self.items()]


async def preview(survey: Survey, manifests: list[Obj], now: datetime) -> Plan:
    """FleetRollouts are planned for the fleet as the other manifests leave it."""
    fleet_kinds = (ROLLOUT_POLICY, FLEET_ROLLOUT)
    policies, rollouts = ([each for each in manifests if each["kind"] == kind.name] for kind in fleet_kinds)
    edits = [each for each in manifests if each not in (*policies, *rollouts)]
    stored = {kind: await listed(survey, kind) for kind in (fleet_kinds if rollouts else (ROLLOUT_POLICY,))}
    all_policies = [*(stored[ROLLOUT_POLICY] or ()), *policies]
    fleet = fleet_from(survey, (), all_policies, stored.get(FLEET_ROLLOUT) or ())
    plan = Plan(rollouts=[], held=[], nodes=0, warnings=[], errors=[])
    if edits:
        plan = await _preview_edits(survey, edits, fleet.policies, now)
    plan.warnings.extend(
        f"you may not list {kind.resource}, so those in the cluster are left out of this plan"
        for kind, objects in stored.items()
        if objects is None
    )
    plan.errors.extend(filter(None, (read_policy(each).mistake for each in policies)))
    if not rollouts:
        return plan
    plans = await plan_rollouts(survey, fleet, rollouts, now)
    for each in plans:
        plan.warnings.extend(f"FleetRollout {each.name}: {text}" for text in each.warnings)
        plan.errors.extend(f"FleetRollout {each.name}: {text}" for text in each.errors)
    nodes = plan.nodes + sum(each.nodes for each in plans)
    return plan.model_copy(update={"fleet_rollouts": plans, "nodes": nodes})


async def _preview_edits(
    survey: Survey, manifests: list[Obj], policies: Sequence[Policy], now: datetime
) -> Plan:
    before, old_bundles = await _pools(survey), await _named_bundles(survey)
    await overlay(survey, manifests)
    await overlay(survey, await _markers_to_come(survey, manifests))
    bundle_errors, bundle_warnings = _judge_bundles(manifests, old_bundles, await _named_bundles(survey))
    forecasts, anyway, errors, warnings = [], [], _Remarks(), _Remarks()
    for key, (new, new_cluster) in (await _pools(survey)).items():
        old, old_cluster = before.get(key, (None, None))
        if isinstance(new, Unusable):
            (warnings if new == old else errors).add(key, [new.message])
        elif isinstance(old, Snapshot) and has_revision(old):
            indirect = _edited(old_cluster, new_cluster, _INDIRECT_IN_CLUSTER)
            indirect += _edited(old.raw, new.raw, _INDIRECT_IN_POOL)
            if survey.mode_of(old) is Mode.ASSIST:
                indirect += _edited_for_stock_alone(old, new)
            found = forecast(old, new, survey.mode_of(old), now)
            errors.add(key, _errors(old, new, found, indirect))
            warnings.add(key, _warnings(old, new, found, indirect))
            forecasts.append(found)
            anyway.append(forecast(old, old, survey.mode_of(old), now))
        elif isinstance(old, Unusable):
            warnings.add(key, [f"may roll, since this no longer applies: {old.message}"])
    without, with_edit = (
        [under_policies(each, policies, now) for each in group if each] for group in (anyway, forecasts)
    )
    affected = _affected(without, with_edit, now)
    rollouts = [_planned(each) for each in affected if not each.is_held]
    return Plan(
        rollouts=rollouts,
        held=[_planned(each) for each in affected if each.is_held],
        nodes=sum(each.nodes for each in rollouts),
        warnings=bundle_warnings + warnings.lines(),
        errors=bundle_errors + errors.lines(),
    )


async def _pools(survey: Survey) -> dict[Key, tuple[Snapshot | Unusable, Obj | None]]:
    """Each pool's snapshot, and its HostedCluster with the fields that our model leaves out."""
    pools = survey.pools()
    return {
        key_of(pool): (snapshot, cluster_of(survey.view, pool))
        for pool, snapshot in zip(pools, await survey.snapshots(pools), strict=True)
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


async def _named_bundles(survey: Survey) -> dict[Key, NamedBundle]:
    found = {}
    for raw in survey.all(HOSTED_CLUSTERS):
        if survey.scope.includes(raw) and isinstance(cluster := parse_cluster(raw), HostedCluster):
            for named in (await gather_bundles(survey.view, cluster)).values():
                found[Key(cluster.metadata.namespace, named.name)] = named
    return found


def _judge_bundles(
    manifests: list[Obj], before: dict[Key, NamedBundle], after: dict[Key, NamedBundle]
) -> tuple[list[str], list[str]]:
    """Errors and warnings. A bundle that was broken already fails only the file that holds it."""
    errors: list[str] = []
    warnings: list[str] = []
    in_file = {key_of(manifest): manifest for manifest in manifests if manifest["kind"] == "ConfigMap"}
    for key, named in after.items():
        if isinstance(named.verdict, BundleError):
            (errors if key in in_file or key not in before else warnings).append(str(named.verdict))
    for key, manifest in in_file.items():
        if key not in after and any(KEY in (manifest.get(field) or {}) for field in ("data", "binaryData")):
            warnings.append(f"no HostedCluster names ConfigMap {key} as a trust bundle")
            if isinstance(verdict := read_config_map(manifest, *key), BundleError):
                errors.append(str(verdict))
    return errors, warnings


def _edited(old: Obj | None, new: Obj | None, fields: tuple[str, ...]) -> list[str]:
    return [name for name in fields if (dig(old, "spec", name) or None) != (dig(new, "spec", name) or None)]


def _edited_for_stock_alone(old: Snapshot, new: Snapshot) -> list[str]:
    """Fields of the platform that stock puts into its templates, and we do not."""
    ignored = {field for each in (old, new) for field in ignored_fields(each.raw, each.pool)}
    paths = (field.split(".") for field in sorted(ignored) if field.startswith("spec.platform."))
    return [".".join(path[1:]) for path in paths if dig(old.raw, *path) != dig(new.raw, *path)]


def _unread_release(snapshot: Snapshot) -> str:
    failures = (each for each in (snapshot.release, snapshot.proxy_release) if isinstance(each, ReleaseError))
    return next((f"cannot read its release (try --release-dir): {each}" for each in failures), "")


def _errors(old: Snapshot, new: Snapshot, found: Forecast | None, indirect: list[str]) -> Iterator[str]:
    if unread := _unread_release(old) or _unread_release(new):
        # The controller may well be able to read what we cannot, and then decide otherwise.
        starved = found and found.reasons and found.wait and found.wait.reason == "WaitingForInputs"
        if starved or (old.pool.spec, old.cluster.spec) != (new.pool.spec, new.cluster.spec):
            yield f"cannot tell what would roll: {unread}"
            return
    if isinstance(new.tuning, Unusable) and new.tuning != old.tuning:
        yield new.tuning.message
    known = read_inputs(old).unusable
    for input_, problem in read_inputs(new).unusable.items():
        still_to_come = input_ is Input.MACHINE_CONFIG and "imageContentSources" in indirect
        if input_ not in BUNDLES and problem != known.get(input_) and not still_to_come:
            yield problem.message


def _warnings(old: Snapshot, new: Snapshot, found: Forecast | None, indirect: list[str]) -> Iterator[str]:
    if unread := _unread_release(new):
        yield unread
    if new.policy.mistake:
        yield new.policy.mistake
    yield from layout_warnings(new.bundles)
    yield from (message for _, message in input_warnings(new))
    unknown_platform = read_inputs(new).template is None and new.pool.has_machines
    for field in indirect + (_edited(old.raw, new.raw, ("platform",)) if unknown_platform else []):
        yield f"may roll for the change of spec.{field}, which another operator acts on"
    if isinstance(old.state, Unusable):
        yield old.state.message
    if found and found.reasons:
        yield from (
            message for _, message in risks(found.state, _certificates(found), found.progress.knowledge)
        )
        if old.state is None and found.progress.changed:
            yield (
                "no controller has recorded a baseline yet; start one before you apply this "
                "(--mode assist beside stock HyperShift), or new certificates will reach no existing node"
            )


def _affected(without: list[Forecast], with_edit: list[Forecast], now: datetime) -> list[Forecast]:
    """In order, and without the rollouts that are pending anyway and that the edit leaves as they are."""
    pending = {
        key_of(each.snapshot.raw): (each.reasons, each.wait) for each in _behind_obstacles(without, now)
    }
    affected = (
        each
        for each in _behind_obstacles(with_edit, now)
        if each.reasons
        and (each.edited or (each.reasons, each.wait) != pending.get(key_of(each.snapshot.raw)))
    )
    return sorted(affected, key=_order)


def _behind_obstacles(forecasts: list[Forecast], now: datetime) -> Iterator[Forecast]:
    """A wave does not start while an earlier one has a pool that is held or stuck."""
    entries = [(each, entry_of(each.snapshot, each.progress, now)) for each in forecasts]
    obstacles = [
        each for each, it in entries if it.unfinished and (it.trouble is Trouble.STUCK or each.is_held)
    ]
    firsts: dict[object, Forecast] = {}
    for each in sorted(obstacles, key=lambda each: each.wave):
        firsts.setdefault(_rollout_of(each), each)
    for each in forecasts:
        first = firsts.get(_rollout_of(each))
        if first and each.wait and not each.is_held and each.wave > first.wave:
            state = _obstacle(first)
            message = f"{first.snapshot.pool.metadata.key} of an earlier wave is {state}"
            yield replace(each, wait=Wait("EarlierWaveStopped", message))
        else:
            yield each


def _rollout_of(found: Forecast) -> object:
    """Under a policy, waves order the pools that have the same change. Elsewhere all changes count as one."""
    if found.policy is None:
        return None
    return found.policy.name, found.reasons, difference(found.state.target.certificates, _certificates(found))


def _obstacle(found: Forecast) -> str:
    if found.wait and found.wait.reason in NO_PLACE_FOR_MARKER:
        return Trouble.BLOCKED
    return "held" if found.is_held else Trouble.STUCK


def _order(found: Forecast) -> tuple[int, Key]:
    return found.wave if found.wait else -1, found.snapshot.pool.metadata.key


def _certificates(found: Forecast) -> dict[str, str]:
    return bundle_certificates(found.snapshot.bundles, found.state.target.certificates)


def _planned(found: Forecast) -> PlannedRollout:
    snapshot, pool, wait = found.snapshot, found.snapshot.pool, found.wait
    return PlannedRollout(
        namespace=pool.metadata.namespace,
        name=pool.metadata.name,
        cluster=snapshot.cluster.metadata.name,
        nodes=snapshot.owned.workload.wanted_replicas if snapshot.owned.workload else pool.spec.replicas,
        reasons=list(found.reasons),
        wave=found.wave if wait else None,
        waits_for=wait.message if wait and wait.reason != WAITING_FOR_WAVE else "",
        certificates=difference(found.state.target.certificates, _certificates(found)),
        policy=found.policy.name if found.policy and wait else "",
        wave_name=found.wave_name if wait else "",
    )
