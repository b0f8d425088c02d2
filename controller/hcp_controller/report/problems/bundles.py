"""What is wrong with the trust bundles that a cluster names."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.inputs.bundles import FIELDS, gather_bundles, summarise
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, Reason
from hcp_controller.trust.expiry import NOTICE, Expiry, expiries

_LAST_CALL = timedelta(days=7)
# So many certificates are a copy of the public roots, of which a few are always running out.
_PUBLIC_SIZE = 50


async def bundle_problems(survey: Survey, cluster: HostedCluster, now: datetime) -> list[Problem]:
    """No message names the cluster, so those that share a bundle have the same ones."""
    namespace, name = cluster.metadata.key
    bundles = await gather_bundles(survey.view, cluster)
    found: list[Problem] = []
    for named, input_ in {each.name: input_ for input_, each in bundles.items()}.items():
        place, verdict = Key(namespace, named), bundles[input_].verdict
        if isinstance(verdict, BundleError):
            found.append(_invalid(place, FIELDS[input_], verdict))
        else:
            found += [*_misreadable(place, verdict), *_expiring(place, verdict, now)]
    return [each.model_copy(update={"namespace": namespace, "cluster": name}) for each in found]


def _get(place: Key) -> str:
    return f"kubectl get configmap -n {place.namespace} {place.name} -o yaml"


def _invalid(place: Key, field: str, error: BundleError) -> Problem:
    remedy = f"Mend the ConfigMap, and check it with `{_get(place)} | hcp-controller check-bundle -`."
    if error.reason == Reason.CONFIG_MAP_NOT_FOUND:
        create = f"kubectl create configmap -n {place.namespace} {place.name} --from-file={KEY}=FILE"
        remedy = f"Run `{create}`, or correct the HostedCluster's {field}."
    return Problem(severity=Severity.CRITICAL, code="InvalidTrustBundle", message=str(error), remedy=remedy)


def _misreadable(place: Key, bundle: Bundle) -> Iterator[Problem]:
    if flaws := bundle.layout.flaws:
        more = f" (and {len(flaws) - 1} more)" if len(flaws) > 1 else ""
        yield Problem(
            severity=Severity.WARNING,
            code="MisreadableBundle",
            message=f"ConfigMap {place}, {flaws[0]}{more}",
            remedy=f"Replace {KEY} with what `{_get(place)} | hcp-controller check-bundle --fix -` prints. "
            "The controller starts no rollout onto the bundle until then.",
        )


@lru_cache(maxsize=32)  # hundreds of clusters can share one bundle
def _expiring(place: Key, bundle: Bundle, now: datetime) -> tuple[Problem, ...]:
    """Certificates that are in the same position make one problem."""
    is_public = len(bundle.certificates) >= _PUBLIC_SIZE
    groups: dict[tuple[Severity, bool, str], list[Expiry]] = defaultdict(list)
    for each in expiries(bundle.certificates, now):
        groups[_severity(each, is_public, now), each.is_past, _remedy(each, is_public)].append(each)
    return tuple(
        Problem(
            severity=severity,
            code="CAExpired" if is_past else "CAExpiring",
            message=f"ConfigMap {place}: {summarise([_described(each) for each in group])}",
            remedy=remedy,
            since=group[0].certificate.not_after if is_past else None,
        )
        for (severity, is_past, remedy), group in groups.items()
    )


def _described(expiry: Expiry) -> str:
    return (
        f"{expiry}, and {expiry.successor.name} looks like its successor" if expiry.successor else str(expiry)
    )


def _severity(expiry: Expiry, is_public: bool, now: datetime) -> Severity:
    """Nothing shows which CAs are in use, so only one that nothing can have replaced is critical."""
    left = expiry.certificate.not_after - now
    if expiry.successor:
        return Severity.INFO if expiry.is_past else Severity.WARNING
    if is_public:
        return Severity.INFO if left < -NOTICE else Severity.WARNING
    if expiry.has_newer or left > _LAST_CALL:
        return Severity.WARNING
    return Severity.CRITICAL


def _remedy(expiry: Expiry, is_public: bool) -> str:
    if expiry.successor and expiry.is_past:
        return "Remove it with the bundle's next change, since any removal rolls the pools."
    if expiry.successor:
        return (
            "Before that date, check that every node has the successor (`hcp-controller verify-ca`), "
            "and move the servers to it."
        )
    if is_public:
        return "If it is a CA of your own, add its successor. Otherwise refresh the bundle's public roots."
    return (
        "Add its successor to the bundle (`hcp-controller plan -f FILE` shows what would roll), "
        "or remove it if no server uses it."
    )
