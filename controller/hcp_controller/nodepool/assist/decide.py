"""What `assist` writes for one pool: its marker, the reference to it, our state, and two guards."""

from collections.abc import Iterator
from datetime import datetime

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.apply import Ensure, Step
from hcp_controller.kube.kinds import SECRET
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of, secret_data, secret_text
from hcp_controller.nodepool.assist.advance import advance
from hcp_controller.nodepool.assist.marker import is_listed, marker_step
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD, PULL_SECRET_GUARD
from hcp_controller.nodepool.rollout.progress import Decision, Progress, next_look
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input
from hcp_controller.nodepool.stored.state import State


def decide(snapshot: Snapshot, now: datetime) -> Decision:
    progress = advance(snapshot, now)
    steps = tuple(_steps(snapshot, progress, progress.state)) if progress.state else ()
    chores = () if snapshot.pool.spec.is_paused(now) else tuple(_guard_steps(snapshot, progress.state))
    return Decision(progress, steps, chores, again=next_look(snapshot, progress, now))


def _steps(snapshot: Snapshot, progress: Progress, state: State) -> Iterator[Step]:
    """The write that makes stock roll never comes before the state that accounts for it."""
    pool, mark = snapshot.pool.metadata, state.assist.mark if state.assist else ""
    wanted = NODE_POOL.new(
        *pool.key, {"annotations": {names.STATE: state.dump()}} if state != snapshot.state else {}
    )
    listed = is_listed(snapshot.pool)
    if progress.started and not listed:
        yield marker_step(snapshot, mark)  # a reference to nothing would stop stock
        wanted["spec"] = {
            "config": [
                *dig(snapshot.raw, "spec", "config", default=[]),
                {"name": names.marker_name(pool.name)},
            ]
        }
    yield Ensure(NODE_POOL, wanted, snapshot.raw, locked=True)
    if listed and mark:
        yield marker_step(snapshot, mark)


def _live_tokens(snapshot: Snapshot) -> list[Obj]:
    prefix = names.token_name(snapshot.pool.metadata.name, "")
    return [
        secret
        for name, secret in snapshot.owned.secrets.items()
        if name.startswith(prefix) and names.TOKEN_EXPIRY not in annotations_of(secret)
    ]


def _guard_steps(snapshot: Snapshot, state: State | None) -> Iterator[Step]:
    """Stock writes these two when it makes a token, and never again."""
    pool, copies = snapshot.pool.metadata, snapshot.copies
    settled = snapshot.token(pool.annotations.get(names.CURRENT_HASH, ""))
    guards = {
        BUNDLE_GUARD: copies.bundle.guard if copies.bundle else "",
        PULL_SECRET_GUARD: copies.pull_secret.guard if copies.pull_secret else "",
    }
    for token in _live_tokens(snapshot):
        rolling = token is not settled or bool(state and state.rollout)
        ahead = set(_ahead_of_copies(snapshot, token)) if rolling else set()
        values = {key: value for key, value in guards.items() if value and key not in ahead}
        if values:
            yield Ensure(SECRET, SECRET.new(*key_of(token), data=secret_data(values)), token)


def _ahead_of_copies(snapshot: Snapshot, token: Obj) -> Iterator[str]:
    """Stock takes a new token's guards from the originals, which keeps the server waiting for the copies.

    Setting them back would let it build a payload from the old value, and it would keep that payload.
    """
    bundle, copy = snapshot.bundles.get(Input.ADDITIONAL_TRUST_BUNDLE), snapshot.copies.bundle
    behind = bundle and copy and copy.certificates != bundle.certificates
    if bundle and behind and secret_text(token, BUNDLE_GUARD) == bundle.guard:
        yield BUNDLE_GUARD
    if snapshot.pull_secret and secret_text(token, PULL_SECRET_GUARD) == snapshot.pull_secret.guard:
        yield PULL_SECRET_GUARD
