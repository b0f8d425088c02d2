"""Whether the ignition server would build a payload for a pool's token."""

from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import secret_text
from hcp_controller.nodepool.inputs.copies import BUNDLE_GUARD
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.state import State


def refused_guards(snapshot: Snapshot, state: State) -> list[str]:
    token, copies = snapshot.token(state.target.hash), snapshot.copies
    expected = copies.guards(snapshot.bundles, snapshot.pull_secret)
    if copies.bundle and not copies.bundle.guard and secret_text(token, BUNDLE_GUARD) != fnv(b""):
        expected[BUNDLE_GUARD] = "an invalid copy matches nothing"
    return [guard for guard, value in expected.items() if secret_text(token, guard) not in ("", value)]
