"""How far each bundle has come, and whether its old CA may go. Any doubt counts against that."""

from collections import Counter, defaultdict

from pydantic import Field

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.kube.objects import Key, Obj, key_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.gather import parse_cluster
from hcp_controller.nodepool.inputs.bundles import NamedBundle, gather_bundles
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.fingerprint import Input, Unusable
from hcp_controller.nodepool.stored.state import State
from hcp_controller.report.base import Report
from hcp_controller.report.forecast import has_revision
from hcp_controller.trust.bundle import Bundle

UNKNOWN = "unknown"
ONE_CERTIFICATE = "the bundle holds only one certificate"

_OnNodes = tuple[str, str]  # the oldest version that a pool's nodes may have, and any doubt about it


class BundleVersion(Report):
    fingerprint: str  # its first 16 digits, or "unknown"
    current: bool
    pools: int


class BundleStatus(Report):
    namespace: str
    name: str
    fingerprint: str | None
    error: str | None
    versions: list[BundleVersion]
    old_ca_may_go: bool = Field(serialization_alias="oldCAMayGo")
    why_not: str


async def bundle_statuses(
    view: View, clusters: list[Obj], pools: dict[Key, dict[Key, Snapshot | Unusable]], shown: set[Key]
) -> list[BundleStatus]:
    """The bundles of the clusters `shown`, each judged by every cluster that names it."""
    named, wanted, unreadable = {}, set(), {}
    on_nodes: dict[Key, dict[Key, _OnNodes]] = defaultdict(dict)
    for raw in clusters:
        key, cluster = key_of(raw), parse_cluster(raw)
        if not isinstance(cluster, HostedCluster):
            unreadable[key.namespace] = cluster.message  # it may name any bundle there
            continue
        for input_, bundle in (await gather_bundles(view, cluster)).items():
            place = Key(key.namespace, bundle.name)
            named[place] = bundle
            if key in shown:
                wanted.add(place)
            for pool, snapshot in pools.get(key, {}).items():
                # One ConfigMap can be both of a cluster's bundles. The pool counts once, at its worst.
                if not on_nodes[place].get(pool, ("", ""))[1] and (
                    found := _on_nodes(snapshot, input_, bundle)
                ):
                    on_nodes[place][pool] = found
    return [_status(key, named[key], on_nodes[key], unreadable.get(key.namespace)) for key in sorted(wanted)]


def is_replacing_nodes(snapshot: Snapshot, state: State) -> bool:
    """Also true of a rollout that stock began, of which we keep no record."""
    return snapshot.pool.metadata.annotations.get(names.CURRENT_HASH) not in (None, state.target.hash)


def _on_nodes(snapshot: Snapshot | Unusable, input_: Input, bundle: NamedBundle) -> _OnNodes | None:
    """From what a controller has stored, never from what it would do. None for a pool without nodes."""
    if isinstance(snapshot, Unusable):
        return UNKNOWN, "cannot be read"
    state = snapshot.state
    if state is None and not has_revision(snapshot):
        return None
    if not isinstance(state, State):
        return UNKNOWN, "has no record of what its nodes trust"
    if not snapshot.pool.has_machines:
        return UNKNOWN, "has nodes that no rollout replaces"
    if input_ in state.stale or input_ not in state.target.inputs:
        return UNKNOWN, "is possibly stale"
    version = state.target.inputs[input_]
    if state.rollout and state.rollout.previous:
        before = state.rollout.previous.inputs.get(input_, UNKNOWN)
        undone_or_doubted = before == version and input_ in state.rollout.reasons
        return UNKNOWN if undone_or_doubted else before, "is still rolling"
    if is_replacing_nodes(snapshot, state):
        return UNKNOWN, "is still rolling"
    return version, "" if version == _current(bundle) else "has yet to roll"


def _current(named: NamedBundle) -> str | None:
    return named.verdict.fingerprint[:16] if isinstance(named.verdict, Bundle) else None


def _status(key: Key, named: NamedBundle, pools: dict[Key, _OnNodes], unreadable: str | None) -> BundleStatus:
    bundle, current = named.verdict if isinstance(named.verdict, Bundle) else None, _current(named)
    counts = Counter(version for version, _ in pools.values())
    doubts = (f"NodePool {pool.name} {doubt}" for pool, (_, doubt) in sorted(pools.items()) if doubt)
    if bundle is None:
        why_not = "the bundle is invalid"
    else:
        why_not = unreadable or next(doubts, ONE_CERTIFICATE if len(bundle.certificates) == 1 else "")
    return BundleStatus(
        namespace=key.namespace,
        name=key.name,
        fingerprint=bundle.fingerprint if bundle else None,
        error=None if bundle else str(named.verdict),
        versions=[
            BundleVersion(fingerprint=version, current=version == current, pools=counts[version])
            for version in sorted(counts, key=lambda version: (version != current, version))
        ],
        old_ca_may_go=not why_not,
        why_not=why_not,
    )
