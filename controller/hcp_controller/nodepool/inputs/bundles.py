"""The two trust bundles that a HostedCluster can name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.names import OURS, fnv
from hcp_controller.api.sources import CONFIG_MAPS
from hcp_controller.fleet.edits.receipts import receipts_text
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, labels_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs.written import Written, last_written
from hcp_controller.nodepool.stored.fingerprint import Input, fingerprint
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, read_config_map
from hcp_controller.trust.expiry import NOTICE

NO_BUNDLE = fingerprint(None)
FIELDS = {
    Input.ADDITIONAL_TRUST_BUNDLE: "spec.additionalTrustBundle",
    Input.PROXY_TRUSTED_CA: "spec.configuration.proxy.trustedCA",
}


@dataclass(frozen=True, slots=True)
class NamedBundle:
    name: str
    verdict: Bundle | BundleError
    guard: str = ""  # the hash of its bytes, as the ignition server takes it
    certificates: str = ""  # their short fingerprints, sorted and joined by spaces
    resource_version: str = ""
    written: Written | None = None
    our_keys: tuple[str, ...] = ()  # of its labels and annotations
    receipts: str = ""  # of the FleetRollouts that have edited it

    @property
    def fingerprint(self) -> str | None:
        return self.verdict.fingerprint[:16] if isinstance(self.verdict, Bundle) else None

    @property
    def is_misreadable(self) -> bool:
        return isinstance(self.verdict, Bundle) and self.verdict.is_misreadable


Bundles = Mapping[Input, NamedBundle]  # only those that the cluster names


def short_fingerprints(bundle: Bundle) -> str:
    return " ".join(sorted(certificate.short_fingerprint for certificate in bundle.certificates))


def read_bundle(config_map: Obj) -> NamedBundle:
    key = key_of(config_map)
    verdict = read_config_map(config_map, *key)
    version = config_map["metadata"].get("resourceVersion", "")
    named = NamedBundle(
        key.name,
        verdict,
        "",
        "",
        version,
        last_written(config_map),
        our_keys(config_map),
        receipts_text(config_map),
    )
    if isinstance(verdict, BundleError):
        return named
    return replace(named, guard=fnv(dig(config_map, "data", KEY)), certificates=short_fingerprints(verdict))


def our_keys(config_map: Obj) -> tuple[str, ...]:
    return tuple(key for key in (*labels_of(config_map), *annotations_of(config_map)) if key.startswith(OURS))


async def gather_bundles(view: View, cluster: HostedCluster, *, fresh: bool = False) -> Bundles:
    names = {
        Input.ADDITIONAL_TRUST_BUNDLE: cluster.spec.additional_trust_bundle.name,
        Input.PROXY_TRUSTED_CA: cluster.spec.proxy.trusted_ca.name,
    }
    namespace, bundles = cluster.metadata.namespace, {}
    for input_, name in names.items():
        if not name:
            continue
        if config_map := await view.load(CONFIG_MAPS, namespace, name, fresh=fresh):
            bundles[input_] = await view.parse(CONFIG_MAPS, config_map, read_bundle)
        else:
            bundles[input_] = NamedBundle(name, read_config_map(None, namespace, name))
    return _as_joined(bundles)


def _as_joined(bundles: Bundles) -> Bundles:
    first, second = (bundles.get(input_) for input_ in FIELDS)
    if not (first and second and isinstance(first.verdict, Bundle) and isinstance(second.verdict, Bundle)):
        return bundles
    joined = replace(first, verdict=first.verdict.followed_by(second.verdict))
    return {input_: joined if named.name == first.name else named for input_, named in bundles.items()}


def layout_warnings(bundles: Bundles) -> Iterator[str]:
    """One for each ConfigMap that nodes may misread."""
    for named in {named.name: named for named in bundles.values()}.values():
        if isinstance(named.verdict, Bundle) and (flaws := named.verdict.layout.flaws):
            more = f" (and {len(flaws) - 1} more)" if len(flaws) > 1 else ""
            yield f"ConfigMap {named.name}, {flaws[0]}{more}; `hcp-controller check-bundle --fix` mends it"


def bundle_fingerprints(bundles: Bundles) -> dict[str, str]:
    """For each usable bundle. Naming none is a value too."""
    found = {input_: bundles[input_].fingerprint if input_ in bundles else NO_BUNDLE for input_ in FIELDS}
    return {input_.value: value for input_, value in found.items() if value}


def bundle_certificates(bundles: Bundles, last_good: Mapping[str, str]) -> dict[str, str]:
    found = {
        input_.value: named.certificates or last_good.get(input_, "") for input_, named in bundles.items()
    }
    return {input_: certificates for input_, certificates in found.items() if certificates}


def next_warning(bundles: Bundles, now: datetime) -> datetime | None:
    """When a certificate next expires, which no watch would tell us."""
    expiries = (
        certificate.not_after
        for named in bundles.values()
        if isinstance(named.verdict, Bundle)
        for certificate in named.verdict.certificates
    )
    return min((expiry for expiry in expiries if now <= expiry < now + timedelta(days=3650)), default=None)


def next_change_of_warnings(bundles: Bundles, now: datetime) -> datetime | None:
    """When a certificate next expires, or comes within the notice."""
    expiry, beyond_notice = next_warning(bundles, now), next_warning(bundles, now + NOTICE)
    return min(filter(None, (expiry, beyond_notice and beyond_notice - NOTICE)), default=None)


def summarise(warnings: list[str], most: int = 3) -> str:
    more = f"; and {len(warnings) - most} more" if len(warnings) > most else ""
    return "; ".join(warnings[:most]) + more
