"""What a declared change is checked for before its first edit. `rollout start` asks the same."""

from collections.abc import Iterable, Iterator, Sequence

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.fleet.api.status import CertificateStatus
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.logins import without_logins
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool, Pools, Target
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError, NotFound
from hcp_controller.kube.objects import Obj, key_of, labels_of
from hcp_controller.release.model import minor_of, order_of
from hcp_controller.telemetry.wording import some
from hcp_controller.trust.subjects import Subjects

REFUSED = "EditRefused"

_TRIAL = "trying the patch"
_DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}
_LARGEST_RECORD = 930_000  # of the 1 MiB that a rollout is to stay under
_BYTES_FOR_A_POOL = 95  # in its line of the status, besides its name
_MOST_WARNINGS = 10


def cause_of(error: Exception) -> str:
    return without_logins(str(error).removeprefix(f"{_TRIAL}: "))


def objection(edit: Edit, pools: Sequence[Pool], version: str) -> Wait | None:
    """Given the selected pools, and the version of the release that the edit sets, if it is known."""
    if not pools:
        also = " whose cluster names a trust bundle" if isinstance(edit, BundleEdit) else ""
        return Wait("NothingSelected", f"the selectors match no NodePool{also} that the controller acts on")
    if sum(len(str(pool.key)) + _BYTES_FOR_A_POOL for pool in pools) > _LARGEST_RECORD:
        return Wait("TooManyPools", "the record of so many pools would not fit into one object; split it")
    if isinstance(edit, BundleEdit):
        emptied = (
            each for pool in pools for each in pool.bundles if each.certificates and not edit.staying(each)
        )
        return next((Wait("EmptyBundle", f"the edit would leave {each} empty") for each in emptied), None)
    for pool in pools if version else ():
        target, running = edit.targets(pool)[0], _running_version(edit, pool)
        if order_of(version) < order_of(running):
            return Wait("Downgrade", f"{version} would be a downgrade for {target}, which runs {running}")
    return None


def _running_version(edit: SpecEdit, pool: Pool) -> str:
    if edit.kind is NODE_POOL:
        return pool.nodes.version if pool.nodes else ""
    return pool.control_plane[0]


async def refusal(client: Client, edit: Edit, pools: Sequence[Pool]) -> Wait | None:
    """Tries a patch on every target, without effect. Raises what says nothing about the patch."""
    if not isinstance(edit, SpecEdit):
        return None
    targets = {each.key: each for pool in pools for each in edit.targets(pool) if not edit.stands(each)}
    for target in targets.values():
        try:
            await client.request(
                "PATCH", edit.kind.path(*target.key), {"spec": edit.patch}, query=_DRY_RUN, step=_TRIAL
            )
        except NotFound:
            continue
        except ApiError as error:
            if error.transient:
                raise
            reason = "Forbidden" if error.status == 403 and "cannot patch" in str(error) else REFUSED
            return Wait(reason, f"the API server refuses the patch of {target}: {cause_of(error)}")
    return None


def warnings(rollout: Rollout, policy: Policy, pools: Sequence[Pool], version: str = "") -> tuple[str, ...]:
    found = list(dict.fromkeys((*_bundle_warnings(rollout, policy, pools), *_skews(rollout, pools, version))))
    more = [f"and {len(found) - _MOST_WARNINGS} more"] if len(found) > _MOST_WARNINGS else []
    return (*found[:_MOST_WARNINGS], *more)


def _skews(rollout: Rollout, pools: Sequence[Pool], version: str) -> Iterator[str]:
    """A pool waits for a control plane of an older minor version. Within one, stock lets it go ahead."""
    for pool in pools if version and rollout.spec.change.node_pool else ():
        running = pool.control_plane[0]
        if minor_of(running) == minor_of(version) and order_of(running) < order_of(version):
            yield f"{pool.cluster} runs {running}, and HyperShift does not support a pool that is newer"


def _bundle_warnings(rollout: Rollout, policy: Policy, pools: Sequence[Pool]) -> Iterator[str]:
    edit = rollout.edit
    if not isinstance(edit, BundleEdit):
        return
    held = frozenset().union(*(each.certificates for pool in pools for each in pool.bundles))
    yield from (f"no selected bundle holds certificate {each}" for each in sorted(edit.remove - held))
    first_wave: dict[object, str] = {}
    for pool in sorted(pools, key=lambda pool: policy.rank(policy.wave_of(pool))):
        for target in pool.bundles:
            wave = first_wave.setdefault(target.id, policy.wave_of(pool))
            if wave != policy.wave_of(pool):
                yield (
                    f"{target} is edited in wave {wave}, and from then on new nodes of later waves get "
                    "the change; their running nodes still wait for their turn"
                )
            if not rollout.spec.cluster_selector.matches(pool.cluster_labels):
                yield f"{pool.cluster} is not selected, but names {target}, so its pools roll too"


def without_pools(rollout: Rollout, clusters: Iterable[Obj], pools: Pools) -> tuple[str, ...]:
    """A target is reached through its pools, so these clusters would miss the change unnoticed."""
    if rollout.edit is None or rollout.spec.change.node_pool:
        return ()
    reached = {pool.cluster.key for pool in pools.values()}
    selected = (key_of(each) for each in clusters if rollout.spec.cluster_selector.matches(labels_of(each)))
    missed = sorted(key for key in selected if key not in reached)
    cause = "no NodePool that this controller acts on"
    return (f"not edited, for having {cause}: HostedCluster {some(missed, 1)}",) if missed else ()


def certificates(
    rollout: Rollout, pools: Iterable[Pool], earlier: Iterable[Rollout] = (), seen: Subjects | None = None
) -> tuple[CertificateStatus, ...]:
    """For the record. Afterwards no bundle may show what a removed one was."""
    edit, observed = rollout.edit, rollout.spec.change.observed
    targets: dict[object, Target] = {each.id: each for pool in pools for each in pool.bundles}
    bundles = [each.bundle for each in targets.values()]
    if isinstance(edit, BundleEdit):
        changes, bundles = {"Added": sorted(edit.add), "Removed": sorted(edit.remove)}, [*bundles, edit.added]
    else:
        changes = {"Added": list(observed.added), "Removed": list(observed.removed)} if observed else {}
    subjects = seen or Subjects()
    for other in earlier:
        for recorded in other.record.certificates:
            subjects.add(recorded.fingerprint, recorded.subject)
    subjects.learn(bundles)
    return tuple(
        CertificateStatus(fingerprint=each, subject=subjects.of(each), change=change)
        for change, fingerprints in changes.items()
        for each in fingerprints[:64]
    )
