"""First sight of a pool that already has nodes: record what they run, and roll nothing.

The token shows some of what the nodes were given. Where that differs from today's inputs, the pool is
reported as possibly stale. It cannot be more than "possibly": stock's hashes change with every
cosmetic edit, and machines made since may have the new value anyway.
"""

import json
from collections.abc import Collection
from datetime import datetime

from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.objects import annotations_of, dig, secret_text
from hcp_controller.nodepool.capi.workload import running_hash, template_of
from hcp_controller.nodepool.inputs.apiproxy import running_proxy
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.inputs.egress import node_proxy
from hcp_controller.nodepool.inputs.machineconfig import API_PROXY_NAME, set_fingerprint, unpack
from hcp_controller.nodepool.platforms.wanted import in_use_means_the_same
from hcp_controller.nodepool.rollout.witnesses import predates_bundle
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable, fingerprint
from hcp_controller.nodepool.stored.state import Revision, Rollout, State
from hcp_controller.nodepool.wanted import Inputs

_STOCKS_MARK = HYPERSHIFT + "desired-state-hash"  # on each template that stock makes


def was_moved_by_another(snapshot: Snapshot, state: State) -> bool:
    """Whether stock has rolled the pool since we last had it. Undoing that would roll it again."""
    running = running_hash(snapshot)
    previous = state.rollout and state.rollout.previous
    if running == state.target.hash:
        in_use = template_of(snapshot.owned.workload)
        if in_use is None or in_use in (state.target.template, previous and previous.template):
            return False
        return _STOCKS_MARK in annotations_of(snapshot.owned.templates.get(in_use.name))
    if running is None or (previous and running == previous.hash):
        return False
    token = snapshot.token(running)
    return token is not None and names.MINTED not in annotations_of(token)


def adopt(snapshot: Snapshot, inputs: Inputs, hash_: str, now: datetime) -> State:
    stored, seen = snapshot.state, _as_found(snapshot, inputs, hash_, now)
    if not isinstance(stored, State):
        return seen  # its empty `roll_now` leaves a request that was waiting for us to be carried out
    if stored.target.hash != hash_:
        # Stock overlooks the proxy's CA, and nothing shows whether an edit came before its rollout.
        ca = Input.PROXY_TRUSTED_CA.value
        edited = ca in seen.target.inputs and seen.target.inputs[ca] != stored.target.inputs.get(ca)
        stale = (*seen.stale, ca) if edited else seen.stale
        return seen.but(roll_now=stored.roll_now, stale=stale)
    # Stock replaced only the template. The rest of our record holds, and knows of edits that stock missed.
    key = Input.MACHINE_TEMPLATE.value
    fingerprints = stored.target.inputs | {k: value for k, value in seen.target.inputs.items() if k == key}
    target = stored.target.but(template=seen.target.template, inputs=fingerprints)
    stale = (*(k for k in stored.stale if k != key), *(k for k in seen.stale if k == key))
    return stored.but(target=target, rollout=seen.rollout, stale=stale)


def _as_found(snapshot: Snapshot, inputs: Inputs, hash_: str, now: datetime) -> State:
    pool, workload, token = snapshot.pool, snapshot.owned.workload, snapshot.token(hash_)
    annotations = pool.metadata.annotations
    version = (
        secret_text(token, "release-version")
        or dig(workload, "spec", "template", "spec", "version")
        or pool.status.version
    )
    image, forward_proxy = running_proxy(token)
    template = template_of(workload) or (inputs.template.ref if inputs.template else None)
    same_secrets = annotations.get(names.CURRENT_HASH) == hash_
    finished = same_secrets and (template is None or annotations.get(names.CURRENT_TEMPLATE) == template.name)
    # A release that differs from the token's is no doubt but a request, and it is carried out.
    fingerprints = dict(inputs.fingerprints) | (
        {Input.VERSION.value: fingerprint(version)} if version else {}
    )
    open_to_doubt = set(fingerprints)
    wanted = inputs.template
    if wanted and wanted.spec is None and not in_use_means_the_same(snapshot, wanted):
        fingerprints[Input.MACHINE_TEMPLATE.value] = fingerprint(None)  # and so is naming another template
        open_to_doubt.remove(Input.MACHINE_TEMPLATE)
    target = Revision(
        hash=hash_,
        config_hash=(same_secrets and annotations.get(names.CURRENT_CONFIG_HASH)) or hash_,
        release_version=version,
        inputs=fingerprints,
        certificates=bundle_certificates(snapshot.bundles, {}),
        template=template,
        proxy_image=image,
        forward_proxy=forward_proxy,
    )
    return State(
        version=1,
        target=target,
        rollout=None if finished else Rollout(since=now),
        selections=inputs.selections,
        stale=doubts(snapshot, inputs, hash_, open_to_doubt),
        canonical=annotations.get(names.CANONICAL_IMAGES) == "true",
    )


def doubts(snapshot: Snapshot, inputs: Inputs, hash_: str, among: Collection[str]) -> tuple[str, ...]:
    """Those of the inputs `among` which the running Secrets and template do not match."""
    token, found = snapshot.token(hash_), []
    if predates_bundle(token, snapshot.bundles):
        found.append(Input.ADDITIONAL_TRUST_BUNDLE)
    if (configs := unpack(token)) and not isinstance(snapshot.configs, Unusable):
        running = (config for config in configs if config.name != API_PROXY_NAME)
        if set_fingerprint(running) != set_fingerprint(snapshot.configs):
            found.append(Input.MACHINE_CONFIG)
    try:
        proxy = dig(json.loads(secret_text(snapshot.user_data(hash_), "value")), "ignition", "proxy") or None
        if proxy != node_proxy(snapshot.cluster.spec):
            found.append(Input.PROXY)
    except ValueError:
        pass  # no user data, so no evidence
    if secret_text(token, "os-stream") not in ("", snapshot.pool.os_stream):
        found.append(Input.OS_STREAM)
    # Only a named image can be compared: stock's overrides need not have been ours.
    if named := snapshot.pool.metadata.annotations.get(names.HAPROXY_IMAGE):
        image, forward_proxy = running_proxy(token)
        found += [] if forward_proxy or image in ("", named) else [Input.API_PROXY_IMAGE]
    template = inputs.template
    if template and (snapshot.owned.workload if template.spec is None else snapshot.owned.templates):
        found += [] if in_use_means_the_same(snapshot, template) else [Input.MACHINE_TEMPLATE]
    return tuple(input_.value for input_ in found if input_ in among)
