"""What a pool reports to the fleet's scheduler."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from hcp_controller.fleet.pools import Certificates, Claim, Pool, Target
from hcp_controller.fleet.waits import Restraints
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, Obj, dig
from hcp_controller.nodepool.inputs.bundles import Bundles
from hcp_controller.nodepool.inputs.machineconfig import API_PROXY_NAME, unpack
from hcp_controller.nodepool.pacing.entry import Entry
from hcp_controller.nodepool.pacing.pace import ASKING, digest_of
from hcp_controller.nodepool.rollout.health import nodes_of, shared_set
from hcp_controller.nodepool.rollout.progress import Decision, Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable, fingerprint
from hcp_controller.nodepool.stored.state import Revision
from hcp_controller.trust.bundle import Bundle


def bare_facts(raw: Obj, cluster: Obj, policy: Restraints, entry: Entry) -> Pool:
    """For a pool whose nodes have not been read."""
    pool = Pool.of(raw, cluster)
    return replace(
        pool, restraints=policy, unfinished=entry.unfinished, has_slot=entry.has_slot, trouble=entry.trouble
    )


def facts_of(snapshot: Snapshot, decision: Decision, entry: Entry, now: datetime) -> Pool:
    pool = bare_facts(snapshot.raw, snapshot.raw_cluster, snapshot.policy, entry)
    progress, workload = decision.progress, snapshot.owned.workload
    return replace(
        pool,
        size=workload.wanted_replicas if workload else pool.size,
        paused=snapshot.pool.spec.is_paused(now),
        managed=bool(progress and progress.state and not progress.state.assist),
        bundles=bundle_targets(pool.key.namespace, snapshot.bundles),
        nodes=None if isinstance(snapshot.state, Unusable) else nodes_of(snapshot, decision, now),
        claim=_claim(snapshot, progress, now) if progress else None,
        unpaced=_unpaced(progress) if progress else None,
    )


def bundle_targets(namespace: str, bundles: Bundles) -> tuple[Target, ...]:
    found = {
        named.name: Target(
            CONFIG_MAP,
            Key(namespace, named.name),
            named.receipts,
            certificates=shared_set(named.certificates),
            bundle=named.verdict if isinstance(named.verdict, Bundle) else None,
        )
        for named in bundles.values()
    }
    return tuple(found.values())


def _claim(snapshot: Snapshot, progress: Progress, now: datetime) -> Claim | None:
    state, wait = progress.state, progress.wait
    if state is None or wait is None:
        return None
    rollout = state.rollout
    if progress.wanted:
        last, wanted, since = state.target, progress.wanted, state.pending.since if state.pending else now
    elif progress.stalled and rollout and rollout.previous and rollout.shared and not rollout.unpaced:
        last, wanted, since = rollout.previous, state.target, None  # its start was refused, and it asks again
    else:
        return None
    others = frozenset(each for input_ in progress.changed for each in _edits(snapshot, input_, last, wanted))
    claim = _between(progress.changed, last, wanted)
    return replace(claim, others=others, since=since, obstacle=None if wait is ASKING else wait)


def _unpaced(progress: Progress) -> Claim | None:
    """Only certificates: they are all that can be told of an edit once it is under way."""
    state = progress.state
    if state is None or state.rollout is None or state.rollout.previous is None or not state.rollout.unpaced:
        return None
    bundles = tuple(each for each in state.rollout.reasons if each in BUNDLES)
    claim = _between(bundles, state.rollout.previous, state.target)
    return claim if bundles and (claim.added or claim.removed) else None


def _between(inputs: tuple[str, ...], last: Revision, wanted: Revision) -> Claim:
    pairs = [(_held(last.certificates, each), _held(wanted.certificates, each)) for each in BUNDLES]
    return Claim(
        inputs=inputs,
        before=digest_of(last.inputs),
        after=digest_of(wanted.inputs),
        added=frozenset(each for old, new in pairs for each in new - old),
        removed=frozenset(each for old, new in pairs for each in old - new),
        earlier_bundles=frozenset(old for old, new in pairs if old and old != new),
    )


def _held(certificates: Mapping[str, str], input_: str) -> Certificates:
    return shared_set(certificates.get(input_, ""))


def _edits(snapshot: Snapshot, input_: str, last: Revision, wanted: Revision) -> Iterator[str]:
    """Most fingerprints hold something of their cluster, so equal edits would not come out equal."""
    if input_ in BUNDLES:
        return
    yield input_
    if input_ == Input.MACHINE_CONFIG and not isinstance(snapshot.configs, Unusable):
        running = unpack(snapshot.token(last.hash)) or ()
        old = {config.fingerprint for config in running if config.name != API_PROXY_NAME}
        new = {config.fingerprint for config in snapshot.configs}
        yield from (*(f"+{each}" for each in new - old), *(f"-{each}" for each in old - new))
    elif input_ == Input.PROXY:
        proxy = dig(snapshot.cluster.spec.configuration, "proxy", default={})
        yield fingerprint([proxy.get(field) for field in ("httpProxy", "httpsProxy", "noProxy")])
    elif input_ in (Input.IMAGE_CONFIG, Input.TLS_PROFILE, Input.PULL_SECRET):
        yield wanted.inputs.get(input_, "")
