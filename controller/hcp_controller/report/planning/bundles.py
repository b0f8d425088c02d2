"""The trust bundles before an edit and after it, and the certificates in which they differ."""

from collections.abc import Iterable, Iterator, Mapping

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import NamedBundle, gather_bundles
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.report.certificates import CertificateInfo, certificate_infos
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, parse_bundle, read_config_map
from hcp_controller.trust.certificate import Certificate


async def named_bundles(survey: Survey) -> dict[Key, NamedBundle]:
    found = {}
    for raw in survey.all(HOSTED_CLUSTERS):
        if survey.scope.includes(raw) and isinstance(cluster := parse_cluster(raw), HostedCluster):
            for named in (await gather_bundles(survey.view, cluster)).values():
                found[Key(cluster.metadata.namespace, named.name)] = named
    return found


def judge_bundles(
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


def valid(named: Mapping[Key, NamedBundle]) -> list[Bundle]:
    return [each.verdict for each in named.values() if isinstance(each.verdict, Bundle)]


def only_in(
    these: Mapping[str, str], others: Mapping[str, str], known: Mapping[str, Certificate]
) -> list[CertificateInfo]:
    """The first two give every bundle's certificates, as a Revision does. `known` is by short fingerprint."""
    found = {each for name in these for each in as_set(these[name]) - as_set(others.get(name, ""))}
    return certificate_infos(known[each] for each in found & known.keys())


def added_by(rollouts: Iterable[Obj]) -> Iterator[Bundle]:
    for rollout in rollouts:
        try:
            yield parse_bundle(str(dig(rollout, "spec", "change", "trustBundle", "add")).encode())
        except BundleError:  # it adds none, or its own plan says what is wrong
            continue
