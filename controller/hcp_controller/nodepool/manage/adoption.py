"""First sight of a pool that already has nodes: record what they run, and roll nothing.

The token shows some of what the nodes were given. Where that differs from today's inputs, the pool is
reported as possibly stale. For the bundles, the evidence speaks.
"""

import json
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.kube.objects import annotations_of, dig, parse_time, secret_text
from hcp_controller.nodepool.capi.templates import template_of
from hcp_controller.nodepool.capi.workload import running_hash
from hcp_controller.nodepool.inputs.apiproxy import running_proxy
from hcp_controller.nodepool.inputs.bundles import bundle_certificates
from hcp_controller.nodepool.inputs.egress import node_proxy
from hcp_controller.nodepool.inputs.machineconfig import fingerprint_in, set_fingerprint
from hcp_controller.nodepool.platforms.wanted import in_use_means_the_same
from hcp_controller.nodepool.rollout import phase
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.recovery import unrecorded_rollout
from hcp_controller.nodepool.rollout.witnesses import created_at
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable, fingerprint
from hcp_controller.nodepool.stored.state import Revision, Rollout, State, read_receipt
from hcp_controller.nodepool.wanted import Inputs

_STOCKS_MARK = HYPERSHIFT + "desired-state-hash"  # on each template that stock makes


def was_moved_by_another(snapshot: Snapshot, state: State) -> bool:
    """Whether stock has rolled the pool since we last had it. Undoing that would roll it again."""
    running = running_hash(snapshot)
    previous = state.rollout and state.rollout.previous
    if running == state.target.hash:
        in_use = template_of(snapshot)
        if in_use is None or in_use in (state.target.template, previous and previous.template):
            return False
        return _STOCKS_MARK in annotations_of(snapshot.owned.templates.get(in_use.name))
    if running is None or (previous and running == previous.hash):
        return False
    token = snapshot.token(running)
    return token is not None and names.MINTED not in annotations_of(token)


def can_be_believed(snapshot: Snapshot, state: State, running: str) -> bool:
    """Whether the stored state is our record of the Secrets in use."""
    if state.assist:
        return False
    if not running:
        return snapshot.token(state.target.hash) is not None
    return not _is_outdated(snapshot, state, running) and not was_moved_by_another(snapshot, state)


def _is_outdated(snapshot: Snapshot, state: State, running: str) -> bool:
    """Whether we have rolled the pool since this state was written, and somebody has put it back."""
    token, rollout = snapshot.token(running), state.rollout
    receipt = read_receipt(token)
    if receipt and receipt.state and receipt.state.serial > state.serial:
        return True
    if running == state.target.hash or names.MINTED not in annotations_of(token):
        return False
    made = parse_time(created_at(token))
    is_previous = rollout is not None and rollout.previous is not None and rollout.previous.hash == running
    return rollout is None or (not is_previous and made is not None and made > rollout.since)


def take_over(knowledge: Knowledge, inputs: Inputs, running: str, now: datetime) -> State:
    """The state of a pool that has nodes, but none that can be believed."""
    snapshot, delivery = knowledge.snapshot, knowledge.evidence.delivery(running)
    stored = snapshot.state if isinstance(snapshot.state, State) else None
    state = _from_receipt(snapshot, stored, running, now) or adopt(snapshot, inputs, running, now)
    if delivery:  # a bundle that the token is known to lack is no baseline, but a change
        others = {input_: value for input_, value in state.target.inputs.items() if input_ not in BUNDLES}
        target = replace(state.target, inputs=others | delivery.inputs, certificates=delivery.certificates)
        state = replace(state, target=target)
    if state.rollout:  # it keeps its slot, its wave and its deadline
        recorded = stored.rollout if stored and stored.assist and stored.rollout else None
        state = phase.following(
            state, recorded or unrecorded_rollout(knowledge, running, now) or state.rollout
        )
    if stored is None:
        return state  # its empty `roll_now` leaves a request that was waiting for us to be carried out
    serial = max(state.serial, stored.serial)
    return replace(state, roll_now=stored.roll_now, acknowledged=stored.acknowledged, serial=serial)


def _from_receipt(snapshot: Snapshot, stored: State | None, running: str, now: datetime) -> State | None:
    token = snapshot.token(running)
    receipt = read_receipt(token)
    if receipt is None or receipt.state is None or receipt.state.target.hash != running:
        return None
    state = receipt.state
    stock_went_back = stored and stored.serial >= state.serial and names.MINTED not in annotations_of(token)
    if stock_went_back or was_moved_by_another(snapshot, state):
        return None
    return phase.following(state, Rollout(since=now))  # which ends at once if the machines are there


def adopt(snapshot: Snapshot, inputs: Inputs, hash_: str, now: datetime) -> State:
    stored, seen = snapshot.state, _as_found(snapshot, inputs, hash_, now)
    if not isinstance(stored, State) or stored.assist or stored.target.hash != hash_:
        return seen
    # Stock replaced only the template. The rest of our record holds, and knows of edits that stock missed.
    key = Input.MACHINE_TEMPLATE.value
    fingerprints = stored.target.inputs | {k: value for k, value in seen.target.inputs.items() if k == key}
    target = replace(stored.target, template=seen.target.template, inputs=fingerprints)
    doubted = (*(k for k in stored.doubts if k != key), *(k for k in seen.doubts if k == key))
    return replace(stored, target=target, rollout=seen.rollout, doubts=doubted)


def _as_found(snapshot: Snapshot, inputs: Inputs, hash_: str, now: datetime) -> State:
    pool, workload, token = snapshot.pool, snapshot.owned.workload, snapshot.token(hash_)
    annotations = pool.metadata.annotations
    version = (
        secret_text(token, "release-version")
        or (workload.machine_spec.version if workload else "")
        or pool.status.version
    )
    image, forward_proxy = running_proxy(token)
    template = template_of(snapshot) or (inputs.template.ref if inputs.template else None)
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
        doubts=doubts(snapshot, inputs, hash_, open_to_doubt),
        canonical=annotations.get(names.CANONICAL_IMAGES) == "true",
    )


def doubts(snapshot: Snapshot, inputs: Inputs, hash_: str, among: Collection[str]) -> tuple[str, ...]:
    """Those of the inputs `among` which the running Secrets and template do not match, bundles aside."""
    token, found = snapshot.token(hash_), []
    configs = snapshot.configs
    if not isinstance(configs, Unusable) and fingerprint_in(token) not in (None, set_fingerprint(configs)):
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
