"""A revision's token and user-data Secrets, and the retirement of older ones.

The ignition server also writes to a token: it rotates the value and reports back. We therefore create
a token whole, and afterwards touch only its guards and our receipt, unless its payload has to be built anew.
"""

import base64
import json
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from hcp_controller.api.names import HYPERSHIFT, OWNED, POOL
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import Obj, annotations_of, format_time, parse_time, secret_data, secret_text
from hcp_controller.nodepool.capi.workload import boot_hash
from hcp_controller.nodepool.inputs import copies
from hcp_controller.nodepool.inputs.egress import node_proxy
from hcp_controller.nodepool.manage.handover import secret_label
from hcp_controller.nodepool.manage.prerequisites import ignition_problem
from hcp_controller.nodepool.rollout.progress import Payload
from hcp_controller.nodepool.rollout.recovery import receipt_for
from hcp_controller.nodepool.rollout.tokens import new_value, renewal
from hcp_controller.nodepool.rollout.witnesses import RESTORED
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.state import Revision, State
from hcp_controller.nodepool.wanted import os_stream
from hcp_controller.release.model import Release

# Long enough for a machine that has its user data to finish booting.
_GRACE = timedelta(hours=2)


def can_boot(snapshot: Snapshot, target: Revision, payload: Payload | None) -> bool:
    """Whether the target has its Secrets, or gets them in this pass."""
    has_token = bool(payload or snapshot.token(target.hash))
    return has_token and bool(snapshot.user_data(target.hash) or not ignition_problem(snapshot))


def secret_steps(
    snapshot: Snapshot, state: State, payload: Payload | None, now: datetime, *, renew: bool = False
) -> Iterator[Step]:
    target = state.target
    token = snapshot.token(target.hash)
    if token is None and payload is None:
        return
    receipt = receipt_for(state, target.hash)
    annotations: Obj = {names.TOKEN_EXPIRY: None, names.RECEIPT: receipt and receipt.dump()}
    if RESTORED in snapshot.cluster.metadata.annotations:
        annotations[names.IGNITION_REACHED] = "True"
    values = snapshot.copies.guards(snapshot.bundles, snapshot.pull_secret)
    if token is None and payload is not None:
        values = _first_values(snapshot, state, payload) | values
        annotations |= {
            names.MINTED: "true",
            HYPERSHIFT + "ignition-config": "true",
            HYPERSHIFT + "node-pool-upgrade-type": snapshot.pool.spec.management.upgrade_type,
            names.TOKEN_GENERATED: format_time(now),
        }
    elif isinstance(snapshot.release, Release) and snapshot.release.version == target.release_version:
        values["release"] = snapshot.pool.spec.release.image  # the same release, perhaps at a new address
    name = snapshot.pool.metadata.name
    data: Obj = secret_data(values)
    bearer = secret_text(token, "token") if token else values["token"]
    if token and renew:
        new_data, new_annotations = renewal(snapshot, token, now)
        data, annotations, bearer = data | new_data, annotations | new_annotations, new_value(snapshot, token)
    yield _ensure(snapshot, names.token_name(name, target.hash), data, annotations)
    if not ignition_problem(snapshot):
        user_data = {"disableTemplating": "dHJ1ZQ==", "value": _user_data(snapshot, target.hash, bearer)}
        yield _ensure(snapshot, names.user_data_name(name, target.hash), secret_data(user_data), {})


def _first_values(snapshot: Snapshot, state: State, payload: Payload) -> dict[str, str]:
    """The guards here stand only where a copy is invalid or absent, and then name the last good input."""
    bundle, secret = snapshot.bundles.get(Input.ADDITIONAL_TRUST_BUNDLE), snapshot.pull_secret
    return {
        "token": snapshot.spare_token,
        "release": payload.release_image,
        "release-version": state.target.release_version,
        "config": payload.config,
        "os-stream": _os_stream(snapshot),
        copies.BUNDLE_GUARD: (bundle and bundle.guard) or _last_guard(snapshot, copies.BUNDLE_GUARD),
        copies.PULL_SECRET_GUARD: (secret and secret.guard)
        or _last_guard(snapshot, copies.PULL_SECRET_GUARD),
        copies.CONFIGURATION_GUARD: copies.predicted_configuration_guard(snapshot.cluster),
        copies.CLOUD_CONFIG_GUARD: "",
    }


def _os_stream(snapshot: Snapshot) -> str:
    stream = os_stream(snapshot)
    return (
        stream if isinstance(stream, str) else secret_text(_stored_token(snapshot), "os-stream") or "rhel-9"
    )


def _stored_token(snapshot: Snapshot) -> Obj | None:
    """The target's token as this pass found it, before any new rollout."""
    return snapshot.token(snapshot.state.target.hash) if isinstance(snapshot.state, State) else None


def _last_guard(snapshot: Snapshot, key: str) -> str:
    tokens = (_stored_token(snapshot), *snapshot.owned.secrets.values())
    return next(filter(None, (secret_text(token, key) for token in tokens)), "")


def _ensure(snapshot: Snapshot, name: str, data: Obj, annotations: Obj) -> Ensure:
    pool, current = snapshot.pool, snapshot.owned.secrets.get(name)
    metadata = {
        "labels": {OWNED: "true"} | secret_label(handed_over=snapshot.handed_over),
        "annotations": {POOL: str(pool.metadata.key)} | annotations,
    }
    fixed = {} if current else {"type": "Opaque", "immutable": False}
    return Ensure(
        SECRET,
        SECRET.new(pool.control_plane_namespace, name, metadata, data=data, **fixed),
        current,
    )


def _user_data(snapshot: Snapshot, hash_: str, token: str) -> str:
    headers = {
        "Authorization": "Bearer " + base64.b64encode(token.encode()).decode(),
        "NodePool": str(snapshot.pool.metadata.key),
        "TargetConfigVersionHash": hash_,
    }
    source = {
        "source": f"https://{snapshot.cluster.status.ignition_endpoint}/ignition",
        "httpHeaders": [{"name": name, "value": value} for name, value in headers.items()],
    }
    authority = {"source": "data:text/plain;base64," + base64.b64encode(snapshot.ignition_ca).decode()}
    ignition: Obj = {
        "version": "3.2.0",
        "config": {"merge": [source]},
        "security": {"tls": {"certificateAuthorities": [authority]}},
    }
    if proxy := node_proxy(snapshot.cluster.spec):
        ignition["proxy"] = proxy
    return json.dumps({"ignition": ignition}, sort_keys=True, separators=(",", ":"))


def retirement_steps(snapshot: Snapshot, state: State, now: datetime) -> Iterator[Step]:
    """To follow the step that points the workload at the target."""
    name = snapshot.pool.metadata.name
    # A Machine may have yet to boot, and a KubeVirt VM mounts its user data whenever it starts.
    named = {boot_hash(name, machine.spec) for machine in snapshot.owned.machines}
    for hash_ in _older_hashes(snapshot, state):
        token, user_data = snapshot.token(hash_), snapshot.user_data(hash_)
        expiry = _expiry(token)
        expired = token is None or (expiry is not None and expiry <= now)
        # Cluster API's AWS provider reads the user data again to delete a machine.
        if user_data and hash_ not in named and (expired or snapshot.pool.spec.platform.type != "AWS"):
            yield Remove(SECRET, user_data)
        if token and expired:
            yield Remove(SECRET, token)
        elif token and expiry is None:
            # Nodes may still be booting from it, and the guards cost no write of their own here.
            guards = snapshot.copies.guards(snapshot.bundles, snapshot.pull_secret)
            annotations = {names.TOKEN_EXPIRY: format_time(now + _GRACE)}
            yield _ensure(snapshot, names.token_name(name, hash_), secret_data(guards), annotations)


def grace_steps(snapshot: Snapshot, state: State, changed: Collection[str], now: datetime) -> Iterator[Step]:
    """Carry an edit that rolls nothing to the superseded tokens, from which a host may still boot.

    An edit that rolls is not carried, or each rollout would cost a write for every one before it. The
    target's stale guards are the only sign of the edit, so these steps must precede the target's own.
    """
    guards = snapshot.copies.guards(snapshot.bundles, snapshot.pull_secret)
    current = _stored_token(snapshot)
    stale = {key for key, value in guards.items() if current and secret_text(current, key) != value}
    if not stale - copies.guards_moved_by(changed):
        return
    for hash_ in _older_hashes(snapshot, state):
        if (expiry := _expiry(snapshot.token(hash_))) and expiry > now:
            yield _ensure(
                snapshot, names.token_name(snapshot.pool.metadata.name, hash_), secret_data(guards), {}
            )


def _expiry(token: Obj | None) -> datetime | None:
    return parse_time(annotations_of(token).get(names.TOKEN_EXPIRY))


def next_expiry(snapshot: Snapshot, now: datetime) -> datetime | None:
    times = map(_expiry, snapshot.owned.secrets.values())
    return min((moment for moment in times if moment and moment > now), default=None)


def _older_hashes(snapshot: Snapshot, state: State) -> list[str]:
    pool = snapshot.pool.metadata.name
    prefixes = (names.token_name(pool, ""), names.user_data_name(pool, ""))
    found = {
        name.removeprefix(prefix)
        for name in snapshot.owned.secrets
        for prefix in prefixes
        if name.startswith(prefix)
    }
    return sorted(found - {state.target.hash})
