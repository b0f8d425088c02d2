"""What should be on a pool's nodes now: a fingerprint for each usable input, a reason for each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.objects import dig
from hcp_controller.nodepool.inputs.apiproxy import ApiProxy
from hcp_controller.nodepool.inputs.bundles import FIELDS, bundle_fingerprints
from hcp_controller.nodepool.inputs.egress import node_proxy
from hcp_controller.nodepool.inputs.machineconfig import set_fingerprint
from hcp_controller.nodepool.inputs.versions import RUNC_ON_RHEL_10, stream_problem, version_problem
from hcp_controller.nodepool.platforms.wanted import Template, wanted_template
from hcp_controller.nodepool.snapshot import Lookup, Snapshot
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable, fingerprint, without_empties
from hcp_controller.nodepool.stored.names import HAPROXY_IMAGE
from hcp_controller.nodepool.stored.state import State
from hcp_controller.release.model import Release, ReleaseError, minor_of
from hcp_controller.trust.bundle import BundleError

_OPERATOR_IMAGE = HYPERSHIFT + "control-plane-operator-image"
_FIRST_MINOR_WITH_TLS_PROFILE = 23
_ORDERED_LIST = "containerRuntimeSearchRegistries"  # the other registry lists are sets
_BOOT_FROM_STREAM = ("AWS", "Azure")  # their templates name the stream's boot image


@dataclass(frozen=True, slots=True)
class ProxyImage:
    """`--registry-overrides` is for the management cluster; nodes do their own mirroring.

    Only the canonical reference is fingerprinted, so changing the overrides rolls nothing.
    """

    canonical: str
    overridden: str  # what stock gave to pools that lack the canonical-images annotation

    def for_nodes(self, *, canonical: bool) -> str:
        return self.canonical if canonical else self.overridden


@dataclass(frozen=True, slots=True)
class Inputs:
    fingerprints: Mapping[str, str]
    unusable: Mapping[Input, Unusable]
    selections: dict[str, str]  # see State
    release: Release | None
    proxy_image: ProxyImage | None
    template: Template | None


def read_inputs(snapshot: Snapshot) -> Inputs:
    pool, spec = snapshot.pool, snapshot.cluster.spec
    release = _release(snapshot)
    proxy, configs, pull_secret = snapshot.api_proxy, snapshot.configs, snapshot.pull_secret
    image = _proxy_image(snapshot, release) if isinstance(proxy, ApiProxy) else proxy
    template = wanted_template(snapshot, release if isinstance(release, Release) else None)
    stream = os_stream(snapshot)
    if isinstance(stream, Unusable) and pool.spec.platform.type in _BOOT_FROM_STREAM:
        template = stream
    values: dict[Input, str | Unusable] = {
        Input.VERSION: release if isinstance(release, Unusable) else fingerprint(release.version),
        Input.MACHINE_CONFIG: configs if isinstance(configs, Unusable) else set_fingerprint(configs),
        Input.PULL_SECRET: fingerprint(spec.pull_secret.name)
        if pull_secret and pull_secret.guard
        else Unusable(
            f"Secret {spec.pull_secret.name} is missing, or its .dockerconfigjson is not a JSON object"
        ),
        Input.PROXY: fingerprint(node_proxy(spec)),
        Input.IMAGE_CONFIG: fingerprint(_image_config(dig(spec.configuration, "image", default={}))),
        Input.TLS_PROFILE: release
        if isinstance(release, Unusable)
        else fingerprint(_tls_profile(snapshot, release)),
        Input.OS_STREAM: stream if isinstance(stream, Unusable) else fingerprint(stream),
        Input.API_PROXY: proxy if isinstance(proxy, Unusable) else fingerprint(proxy.meaning),
        Input.API_PROXY_IMAGE: image if isinstance(image, Unusable) else fingerprint(image.canonical),
    }
    if template is not None:
        values[Input.MACHINE_TEMPLATE] = template if isinstance(template, Unusable) else template.fingerprint
    for input_, named in snapshot.bundles.items():
        if isinstance(named.verdict, BundleError):
            values[input_] = Unusable(str(named.verdict), named.verdict.reason)
    selected = {
        Input.MACHINE_CONFIG: sorted({entry.name for entry in pool.spec.config}),
        Input.API_PROXY_IMAGE: [pool.metadata.annotations.get(HAPROXY_IMAGE), pool.spec.release.image],
        Input.MACHINE_TEMPLATE: dig(snapshot.raw, "spec", "platform"),
    }
    return Inputs(
        fingerprints={input_.value: value for input_, value in values.items() if isinstance(value, str)}
        | bundle_fingerprints(snapshot.bundles),
        unusable={input_: value for input_, value in values.items() if isinstance(value, Unusable)},
        selections={input_.value: fingerprint(value)[:8] for input_, value in selected.items()},
        release=release if isinstance(release, Release) else None,
        proxy_image=image if isinstance(image, ProxyImage) else None,
        template=template if isinstance(template, Template) else None,
    )


def os_stream(snapshot: Snapshot) -> str | Unusable:
    pool, release = snapshot.pool, _release(snapshot)
    if snapshot.configs is RUNC_ON_RHEL_10:
        return RUNC_ON_RHEL_10
    version = release.version if isinstance(release, Release) else _running_version(snapshot)
    problem = stream_problem(pool.spec.os_image_stream.name, version)
    return Unusable(problem) if problem else pool.os_stream


def _running_version(snapshot: Snapshot) -> str:
    state = snapshot.state
    return state.target.release_version if isinstance(state, State) else snapshot.pool.status.version


def input_warnings(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """A reason and a message for what is rolled out as it is, though nodes cannot use all of it."""
    if isinstance(snapshot.api_proxy, ApiProxy) and snapshot.api_proxy.lacks_login:
        yield (
            "ProxyCredentialsUnused",
            "the HostedCluster's httpsProxy holds credentials (a user and password), which the nodes' API "
            "proxy cannot use; let nodes reach the API server without them, or add it to noProxy",
        )


def describe(snapshot: Snapshot, changed: tuple[str, ...]) -> str:
    """The changed inputs, each with where a person would look for it."""
    places: dict[str, str] = {
        input_: f"{field}, trust bundle {snapshot.bundles[input_].name}"
        if input_ in snapshot.bundles
        else f"{field}, trust bundle removed"
        for input_, field in FIELDS.items()
    }
    if names := ", ".join(entry.name for entry in snapshot.pool.spec.config):
        places[Input.MACHINE_CONFIG] = f"a core config, or one of spec.config: {names}"
    return ", ".join(f"{input_} ({places[input_]})" if input_ in places else input_ for input_ in changed)


def _looked_up(lookup: Lookup, whose: str) -> Release | Unusable:
    if isinstance(lookup, Release):
        return lookup
    return Unusable(
        f"cannot read {whose} release image: {lookup}" if lookup else f"reading {whose} release image"
    )


def _release(snapshot: Snapshot) -> Release | Unusable:
    release = _looked_up(snapshot.release, "the pool's")
    if isinstance(release, Unusable):
        return release
    problem = version_problem(release.version, snapshot.pool.status.version, snapshot.cluster)
    return Unusable(problem) if problem else release


def wanted_proxy_image(snapshot: Snapshot) -> ProxyImage | None:
    """Also from a snapshot that is not whole."""
    image = _proxy_image(snapshot, _looked_up(snapshot.release, "the pool's"))
    return image if isinstance(image, ProxyImage) else None


def _proxy_image(snapshot: Snapshot, pools_release: Release | Unusable) -> ProxyImage | Unusable:
    if isinstance(snapshot.api_proxy, ApiProxy) and snapshot.api_proxy.via:
        named = snapshot.cluster.metadata.annotations.get(_OPERATOR_IMAGE)
        release, component = _looked_up(snapshot.proxy_release, "the HostedCluster's"), "hypershift"
    else:
        shared = snapshot.settings.shared_ingress_image if snapshot.topology.shared_ingress else None
        named = snapshot.pool.metadata.annotations.get(HAPROXY_IMAGE) or shared
        release, component = pools_release, "haproxy-router"
    if named:
        return ProxyImage(named, named)
    if isinstance(release, Unusable):
        return release
    try:
        image = release.image(component)
    except ReleaseError as error:
        return Unusable(str(error))
    return ProxyImage(image, snapshot.settings.overrides.apply(image))


def _image_config(image: dict[str, Any]) -> Any:
    sources = {
        field: value
        if field == _ORDERED_LIST or not isinstance(value, list)
        else sorted(set(map(str, value)))
        for field, value in dig(image, "registrySources", default={}).items()
    }
    return without_empties(image | {"registrySources": sources})


def _tls_profile(snapshot: Snapshot, release: Release) -> Any:
    if (minor_of(release.version) or 0) < _FIRST_MINOR_WITH_TLS_PROFILE:
        return None
    return (
        without_empties(dig(snapshot.cluster.spec.configuration, "apiServer", "tlsSecurityProfile")) or None
    )
