"""The trust bundles before an edit and after it, and the names of their certificates."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.kube.objects import Key, Obj, dig, key_of
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import NamedBundle, gather_bundles
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.report.certificates import CertificateInfo, certificate_infos
from hcp_controller.runtime.survey import Survey
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, parse_bundle, read_config_map

_BARE_FINGERPRINT = re.compile(r"(?<![\w(/-])[0-9a-f]{16}(?![\w/-])")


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


class Subjects:
    """The controller knows certificates by fingerprint, and people by subject."""

    def __init__(self, rollouts: Iterable[Obj]) -> None:
        self._known = {
            each.short_fingerprint: each for bundle in _added_by(rollouts) for each in bundle.certificates
        }

    def learn(self, bundles: Iterable[NamedBundle]) -> None:
        for named in bundles:
            if isinstance(named.verdict, Bundle):
                self._known |= {each.short_fingerprint: each for each in named.verdict.certificates}

    def only_in(self, these: Mapping[str, str], others: Mapping[str, str]) -> list[CertificateInfo]:
        """Each argument gives every bundle's certificates, as a Revision does."""
        found = {each for name in these for each in as_set(these[name]) - as_set(others.get(name, ""))}
        return certificate_infos(self._known[each] for each in found & self._known.keys())

    def put_into(self, texts: Iterable[str]) -> list[str]:
        known = certificate_infos(self._known.values())
        return [with_subjects(text, known) for text in texts]


def with_subjects(text: str, certificates: Sequence[CertificateInfo]) -> str:
    """The fingerprints stay, since a renewed CA often keeps its subject."""

    def titled(match: re.Match[str]) -> str:
        subjects = (each.subject for each in certificates if each.fingerprint.startswith(match[0]))
        return next((f"{subject} ({match[0]})" for subject in subjects), match[0])

    return _BARE_FINGERPRINT.sub(titled, text)


def _added_by(rollouts: Iterable[Obj]) -> Iterator[Bundle]:
    for rollout in rollouts:
        try:
            yield parse_bundle(str(dig(rollout, "spec", "change", "trustBundle", "add")).encode())
        except BundleError:  # it adds none, or its own plan says what is wrong
            continue
