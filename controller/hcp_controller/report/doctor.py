"""The verdict of `doctor`: a fleet's problems, without those that only say that work is under way."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from hcp_controller.report.base import Report
from hcp_controller.report.certificates import CertificateInfo
from hcp_controller.report.fleet import FleetStatus
from hcp_controller.report.problems import waits
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.rotation import BundleStatus
from hcp_controller.report.summary import Summary
from hcp_controller.runtime.survey import NOT_VISIBLE
from hcp_controller.telemetry.wording import counted

_UNDER_WAY = waits.PASSING | {
    "ClusterDeleting",
    "ComponentRollingOut",
    "Deleting",
    "Draining",
    "FleetRolloutPending",
    "FleetRolloutProgressing",
    "HostedClusterDeleted",
    "NodeJoining",
    "NodeStarting",
    "Rolling",
    "Provisioning",
}


class ClusterHealth(Report):
    namespace: str
    name: str
    severity: Severity | None  # of its worst finding
    findings: int
    pools: int


class Authority(CertificateInfo):
    bundles: list[str]  # the ConfigMaps that hold it, as NAMESPACE/NAME


class Diagnosis(Report):
    generated: datetime
    ok: bool  # no finding is as severe as `fail_on`
    fail_on: Severity
    verdict: str
    complete: bool  # the user could read all that the checks need
    summary: Summary
    findings: list[Problem]  # the worst first
    clusters: list[ClusterHealth]
    certificates: list[Authority]  # the first to expire first


def diagnose(status: FleetStatus, fail_on: Severity, now: datetime) -> Diagnosis:
    findings = [each for each in status.problems if not _is_progress(each)]
    counts = Counter((each.namespace, each.cluster) for each in findings)
    worst = {(each.namespace, each.cluster): each.severity for each in reversed(findings)}
    clusters = [
        ClusterHealth(
            namespace=each.namespace,
            name=each.name,
            severity=worst.get((each.namespace, each.name)),
            findings=counts[each.namespace, each.name],
            pools=len(each.pools),
        )
        for each in status.clusters
    ]
    is_complete = all(each.code != NOT_VISIBLE for each in findings)
    return Diagnosis(
        generated=now.replace(microsecond=0),
        ok=not any(each.severity.is_at_least(fail_on) for each in findings),
        fail_on=fail_on,
        verdict=_verdict(findings, clusters) + ("" if is_complete else " Not everything could be read."),
        complete=is_complete,
        summary=status.summary,
        findings=findings,
        clusters=clusters,
        certificates=_authorities(status.bundles),
    )


def by_kind(findings: Iterable[Problem]) -> list[list[Problem]]:
    """Those of one severity and code together: the worst first, and among equals the most frequent."""
    kinds: dict[tuple[Severity, str], list[Problem]] = {}
    for each in findings:
        kinds.setdefault((each.severity, each.code), []).append(each)
    return sorted(kinds.values(), key=lambda kind: (list(Severity).index(kind[0].severity), -len(kind)))


def reach(findings: Sequence[Problem]) -> str:
    """Such as "26 pools in 12 clusters"."""
    clusters = {(each.namespace, each.cluster) for each in findings if each.cluster}
    pools = {(each.namespace, each.pool) for each in findings if each.pool}
    if pools:
        return f"{counted(len(pools), 'pool')} in {counted(len(clusters), 'cluster')}"
    return counted(len(clusters), "cluster") if clusters else "the whole fleet"


def _is_progress(problem: Problem) -> bool:
    return problem.severity is Severity.INFO and problem.code in _UNDER_WAY


def _verdict(findings: Sequence[Problem], clusters: Sequence[ClusterHealth]) -> str:
    leads = {
        Severity.CRITICAL: ("Action is needed", "critical finding"),
        Severity.WARNING: ("Nothing is critical", "warning"),
    }
    for severity, (lead, noun) in leads.items():
        if count := sum(each.severity is severity for each in findings):
            affected = sum(each.severity is severity for each in clusters)
            where = f", in {affected} of {counted(len(clusters), 'cluster')}" if affected else ""
            return f"{lead}: {counted(count, noun)}{where}."
    if not clusters:
        return "There are no HostedClusters."
    return f"No risk was found in {counted(len(clusters), 'cluster')}."


def _authorities(bundles: Iterable[BundleStatus]) -> list[Authority]:
    found: dict[str, Authority] = {}
    for bundle in bundles:
        for each in bundle.certificates:
            new = Authority(
                subject=each.subject, fingerprint=each.fingerprint, not_after=each.not_after, bundles=[]
            )
            found.setdefault(each.fingerprint, new).bundles.append(f"{bundle.namespace}/{bundle.name}")
    return sorted(found.values(), key=lambda each: (each.not_after, each.subject))
