"""Asks of a new rollout what the controller will ask, as far as the user's rights reach."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.cli.errors import CommandError, UsageError
from hcp_controller.cli.rollout.objects import Rollouts
from hcp_controller.fleet import acceptance
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Nodes, Pool, Target
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.membership import selected
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Forbidden
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, Obj, dig, is_deleting, key_of
from hcp_controller.release.directory import read_release
from hcp_controller.release.model import ReleaseError
from hcp_controller.report.selection import bundles_named_by
from hcp_controller.trust.bundle import BundleError, read_config_map

_TAGGED_VERSION = re.compile(r":v?([0-9]+\.[0-9]+\.[0-9]+)[^/:@]*(?:@[^/]*)?$")


@dataclass(slots=True)
class Findings:
    pools: list[Pool] | None = None  # None if the user may not list them
    policy: Policy | None = None  # None if the user may not read it
    warnings: list[str] = field(default_factory=list)

    def leave(self, cause: str, what: str) -> None:
        self.warnings.append(f"{cause}, so the controller will check {what}")


async def examine(rollouts: Rollouts, rollout: Rollout, edit: Edit, release_dir: Path | None) -> Findings:
    """Raises CommandError for what the controller would refuse."""
    client, found = rollouts.client, Findings()
    if isinstance(edit, SpecEdit):
        found.warnings += [
            f"{path} has no value, so it is removed from each {edit.kind.name}"
            for path in _removed(edit.patch, "spec")
        ]
    try:
        found.policy = await rollouts.policy_of(rollout)
    except Forbidden:
        found.leave("you may not read RolloutPolicies", "the policy")
    if found.policy and found.policy.mistake:
        raise CommandError(found.policy.mistake)
    try:
        pools = selected(rollout.spec, edit, await _pools(client))
    except Forbidden:
        found.leave("you may not list HostedClusters and NodePools", "the selectors and the change")
        return found
    are_bundles_known = True
    if isinstance(edit, BundleEdit):
        try:
            pools = await _with_bundles(client, pools, found)
        except Forbidden:
            are_bundles_known = False
            found.leave("you may not read the bundles' ConfigMaps", "that none is left empty")
    version = ""
    if isinstance(edit, SpecEdit) and edit.release:
        version = version_of_release(edit.release, release_dir)
        if not version:
            found.leave("neither --release-dir nor its tag gives the release's version", "for a downgrade")
    wait = acceptance.objection(edit, pools, version) or await acceptance.refusal(client, edit, pools)
    if wait and wait.reason == "Forbidden":
        found.leave("you may not patch what it edits", "that the API server takes the patch")
    elif wait:
        raise CommandError(wait.message)
    if found.policy and are_bundles_known:
        found.warnings += acceptance.warnings(rollout, found.policy, pools, version)
    found.pools = pools
    return found


def _removed(patch: Obj, path: str) -> Iterator[str]:
    """In YAML a key that has lost its lines is null, which a merge patch takes for a removal."""
    for key, value in patch.items():
        if value is None:
            yield f"{path}.{key}"
        elif isinstance(value, dict):
            yield from _removed(value, f"{path}.{key}")


def version_of_release(image: str, release_dir: Path | None) -> str:
    """Empty if only a registry could tell. That takes a pull secret, and may not answer."""
    try:
        release = read_release(release_dir, image) if release_dir else None
    except ReleaseError as error:
        raise UsageError(str(error)) from error
    if release:
        return release.version
    tagged = _TAGGED_VERSION.search(image)
    return tagged[1] if tagged else ""


async def _pools(client: Client) -> list[Pool]:
    clusters = {key_of(each): each for each in await client.list(HOSTED_CLUSTER)}
    pools = []
    for obj in await client.list(NODE_POOL):
        cluster = clusters.get(Key(key_of(obj).namespace, dig(obj, "spec", "clusterName", default="")))
        if cluster and not is_deleting(obj):
            nodes = Nodes(version=dig(obj, "status", "version", default=""))
            pools.append(replace(Pool.of(obj, cluster), nodes=nodes, bundles=_named_bundles(cluster)))
    return pools


def _named_bundles(cluster: Obj) -> tuple[Target, ...]:
    return tuple(Target(CONFIG_MAP, key) for key in dict.fromkeys(bundles_named_by(cluster)))


async def _with_bundles(client: Client, pools: list[Pool], found: Findings) -> list[Pool]:
    targets = {target.key: target for pool in pools for target in pool.bundles}
    for key, target in targets.items():
        bundle = read_config_map(await client.get(CONFIG_MAP, *key), *key)
        if isinstance(bundle, BundleError):
            found.warnings.append(f"a bundle is not usable: {bundle}")
            continue
        held = frozenset(each.short_fingerprint for each in bundle.certificates)
        targets[key] = replace(target, certificates=held, bundle=bundle)
    return [replace(pool, bundles=tuple(targets[each.key] for each in pool.bundles)) for pool in pools]
