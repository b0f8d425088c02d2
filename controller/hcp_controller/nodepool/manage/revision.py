"""Builds the next revision from the usable inputs and, for the others, the last good values."""

from collections.abc import Collection

from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.capi.templates import template_of
from hcp_controller.nodepool.capi.workload import upgraded_to
from hcp_controller.nodepool.inputs.apiproxy import ApiProxy, render_api_proxy
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.inputs.machineconfig import API_PROXY_NAME, kept_configs, pack
from hcp_controller.nodepool.platforms.wanted import in_use_means_the_same
from hcp_controller.nodepool.rollout.progress import Payload
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable, fingerprint
from hcp_controller.nodepool.stored.state import Revision, TemplateRef
from hcp_controller.nodepool.wanted import Inputs


def next_revision(
    snapshot: Snapshot, inputs: Inputs, last: Revision | None, changed: Collection[str], *, canonical: bool
) -> Revision:
    """With no `last`, every input must be usable."""
    fingerprints = (last.inputs if last else {}) | dict(inputs.fingerprints)
    image = (
        inputs.proxy_image.for_nodes(canonical=canonical)
        if inputs.proxy_image
        else last.proxy_image
        if last
        else ""
    )
    if last and snapshot.pool.in_place and set(changed) <= {Input.MACHINE_TEMPLATE}:
        image = last.proxy_image  # a new template reboots nothing in place, so this is no rollout to join
    config = {
        key: value
        for key, value in fingerprints.items()
        if key not in (Input.VERSION, Input.MACHINE_TEMPLATE)
    }
    # The in-place upgrader takes a return to this hash for "done", whatever some nodes have got since.
    done = upgraded_to(snapshot.owned.workload) if snapshot.pool.in_place else None
    config_hash = _hash([config, image], unlike=(last and last.config_hash,))
    hash_ = _hash([config, image, fingerprints.get(Input.VERSION)], unlike=(last and last.hash, done))
    if last and image == last.proxy_image and set(changed) <= {Input.VERSION, Input.MACHINE_TEMPLATE}:
        config_hash = last.config_hash
        hash_ = hash_ if Input.VERSION in changed else last.hash
    proxy = snapshot.api_proxy
    return Revision(
        hash=hash_,
        config_hash=config_hash,
        release_version=inputs.release.version if inputs.release else last.release_version if last else "",
        inputs=fingerprints,
        certificates=bundle_certificates(snapshot.bundles, last.certificates if last else {}),
        template=_template(snapshot, inputs, last, changed),
        proxy_image=image,
        forward_proxy=bool(proxy.via) if isinstance(proxy, ApiProxy) else bool(last and last.forward_proxy),
    )


def _hash(meaning: object, unlike: Collection[object]) -> str:
    """A rollout that kept the name of its Secrets would never happen."""
    digest = fingerprint(meaning)
    return digest[8:] if digest[:8] in unlike else digest[:8]


def _template(
    snapshot: Snapshot, inputs: Inputs, last: Revision | None, changed: Collection[str]
) -> TemplateRef | None:
    if last and last.template and (inputs.template is None or Input.MACHINE_TEMPLATE not in changed):
        return last.template
    if inputs.template and in_use_means_the_same(snapshot, inputs.template):
        return template_of(snapshot)
    return inputs.template.ref if inputs.template else None


def build_payload(
    snapshot: Snapshot, inputs: Inputs, revision: Revision, last: Revision | None
) -> Payload | Unusable:
    """For a revision whose token is yet to be made. Unusable inputs are taken from the last token."""
    unusable = inputs.unusable
    token = snapshot.token(last.hash) if last else None
    kept = kept_configs(token) if unusable.keys() & {Input.MACHINE_CONFIG, Input.API_PROXY} else ()
    if kept is None:
        return unusable.get(Input.MACHINE_CONFIG) or unusable[Input.API_PROXY]
    if isinstance(snapshot.configs, Unusable):
        configs = [config for config in kept if config.name != API_PROXY_NAME]
    else:
        configs = list(snapshot.configs)
    if isinstance(snapshot.api_proxy, Unusable):
        configs += (config for config in kept if config.name == API_PROXY_NAME)
    elif inputs.proxy_image or (last and last.proxy_image and last.forward_proxy == revision.forward_proxy):
        configs.append(render_api_proxy(snapshot.api_proxy, revision.proxy_image))
    else:
        return unusable[Input.API_PROXY_IMAGE]
    current = inputs.release is not None and inputs.release.version == revision.release_version
    release_image = snapshot.pool.spec.release.image if current else secret_text(token, "release")
    if not release_image:
        return unusable.get(Input.VERSION) or Unusable(
            "the token is gone, and the pool names another release"
        )
    config = pack(frozenset(configs))
    return config if isinstance(config, Unusable) else Payload(release_image, config)
