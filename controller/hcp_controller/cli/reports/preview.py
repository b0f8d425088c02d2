"""Which pools would roll if some manifests were applied: the controller's own decision, before and after."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.cli.reports.base import Report
from hcp_controller.cli.reports.overlay import overlay
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.nodepool.assessment import assess
from hcp_controller.nodepool.bundles import bundle_certificates, gather_bundles
from hcp_controller.nodepool.copies import Copies
from hcp_controller.nodepool.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs import read_inputs
from hcp_controller.nodepool.pacing.pace import Turn
from hcp_controller.nodepool.progress import Progress
from hcp_controller.nodepool.rotation import difference, risks
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import KEY, BundleError, read_config_map

# Waits that end by themselves. Any other needs somebody to act, so the pool would not roll.
_PASSING = ("QuietPeriod", "OutsideWindow", "WaitingForWave")


class PlannedRollout(Report):
    namespace: str
    name: str
    cluster: str
    nodes: int
    reasons: list[str]
    wave: int | None  # None for a rollout that waits for no other
    waits_for: str = ""
    certificates: str = ""  # those added and removed


class Plan(Report):
    rollouts: list[PlannedRollout]  # in the order in which they would start
    held: list[PlannedRollout]
    nodes: int
    warnings: list[str]
    errors: list[str]


async def preview(survey: Survey, manifests: list[Obj], now: datetime) -> Plan:
    pools = survey.pools()
    before = dict(zip(map(key_of, pools), await survey.snapshots(pools), strict=True))
    known_errors = await _bundle_errors(survey)
    await overlay(survey, manifests)
    in_file = {key_of(manifest) for manifest in manifests if manifest["kind"] == "ConfigMap"}
    errors = [
        text
        for key, text in (await _bundle_errors(survey)).items()
        if key in in_file or key not in known_errors
    ]
    errors += _unnamed_bundle_errors(manifests)
    rollouts: list[PlannedRollout] = []
    held: list[PlannedRollout] = []
    warnings = []
    pools = survey.pools()
    for key, after in zip(map(key_of, pools), await survey.snapshots(pools), strict=True):
        old = before.get(key)
        errors += (f"NodePool {key}: {text}" for text in sorted(set(_problems(after)) - set(_problems(old))))
        if isinstance(old, Snapshot) and isinstance(after, Snapshot):
            planned, passing, risky = _compare(old, after, survey.mode_of(old), now)
            if planned:
                (rollouts if passing else held).append(planned)
            warnings += risky
    rollouts.sort(key=lambda each: (-1 if each.wave is None else each.wave, each.namespace, each.name))
    nodes = sum(each.nodes for each in rollouts)
    return Plan(rollouts=rollouts, held=held, nodes=nodes, warnings=_unique(warnings), errors=_unique(errors))


def _unique(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))


async def _bundle_errors(survey: Survey) -> dict[Key, str]:
    errors = {}
    for raw in survey.all(HOSTED_CLUSTERS):
        if survey.scope.includes(raw) and isinstance(cluster := parse_cluster(raw), HostedCluster):
            for named in (await gather_bundles(survey.view, cluster)).values():
                if isinstance(named.verdict, BundleError):
                    errors[Key(cluster.metadata.namespace, named.name)] = str(named.verdict)
    return errors


def _unnamed_bundle_errors(manifests: list[Obj]) -> Iterator[str]:
    """A bundle that no cluster names yet is best refused before one does."""
    for manifest in manifests:
        if any(KEY in dig(manifest, field, default={}) for field in ("data", "binaryData")):
            verdict = read_config_map(manifest, *key_of(manifest))
            yield from [str(verdict)] if isinstance(verdict, BundleError) else []


def _problems(snapshot: Snapshot | Unusable | None) -> list[str]:
    if isinstance(snapshot, Unusable):
        return [snapshot.message]
    if snapshot is None or not (snapshot.owned.secrets or snapshot.owned.workload):
        return []  # a pool without nodes may well be waiting for its control plane
    return [
        problem.message for input_, problem in read_inputs(snapshot).unusable.items() if input_ not in BUNDLES
    ]


def _decide(snapshot: Snapshot, mode: Mode, now: datetime, turn: Turn) -> Progress:
    """As it will be once the control plane's copies have caught up."""
    decision = assess(replace(snapshot, copies=Copies()), mode, lambda wave: turn, now).decision
    return decision.progress or Progress(None)


def _compare(
    before: Snapshot, after: Snapshot, mode: Mode, now: datetime
) -> tuple[PlannedRollout | None, bool, list[str]]:
    """The rollout if there is one, whether it would start unaided, and warnings."""
    # With an earlier wave open, a paced rollout waits and any other starts, which tells the two apart.
    turn = Turn(earlier_wave_open=True)
    old = _decide(before, mode, now, turn)
    state = old.state if old.baseline else before.state
    if old.state is None or isinstance(state, Unusable) or state is None or not before.owned.secrets:
        return None, False, []
    new = _decide(replace(after, state=state), mode, now, turn)
    was, will_be = read_inputs(before).fingerprints, read_inputs(after).fingerprints
    edited = [input_ for input_, value in will_be.items() if was.get(input_, value) != value]
    by_stock = _rolled_by_stock(before, after, edited) if mode is Mode.ASSIST else []
    if not by_stock and (
        not new.changed or not (edited or (new.changed, new.wait) != (old.changed, old.wait))
    ):
        return None, False, []
    wait = None if by_stock and not after.pool.spec.is_paused(now) else new.wait
    certificates = bundle_certificates(after.bundles, state.target.certificates)
    workload, scaled = after.owned.workload, after.pool.spec.auto_scaling is not None
    planned = PlannedRollout(
        namespace=after.pool.metadata.namespace,
        name=after.pool.metadata.name,
        cluster=after.cluster.metadata.name,
        nodes=dig(workload, "spec", "replicas", default=0) if scaled else after.pool.spec.replicas,
        reasons=[input_.value for input_ in Input if input_ in (*by_stock, *new.changed)],
        wave=after.policy.wave if wait else None,
        waits_for=wait.message if wait and wait.reason != "WaitingForWave" else "",
        certificates=difference(state.target.certificates, certificates),
    )
    cluster = after.cluster.metadata.key
    warnings = [f"HostedCluster {cluster}, {message}" for _, message in risks(state, certificates)]
    passing = not after.pool.spec.is_paused(now) and (wait is None or wait.reason in _PASSING)
    return planned, passing, warnings


def _rolled_by_stock(before: Snapshot, after: Snapshot, edited: list[str]) -> list[str]:
    """Stock rolls at once for every input but the bundles, and for those when their name changes."""
    names = (
        {input_: named.name for input_, named in snapshot.bundles.items()} for snapshot in (before, after)
    )
    old, new = names
    return [
        *(input_ for input_ in edited if input_ not in BUNDLES),
        *(i for i in BUNDLES if old.get(i) != new.get(i)),
    ]
