"""Accepts a new FleetRollout, or notes the objection to it. Nothing is edited before that."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from hcp_controller.api.sources import HOSTED_CLUSTERS, SECRETS
from hcp_controller.fleet import acceptance
from hcp_controller.fleet.api.kinds import ROLLOUT_POLICY
from hcp_controller.fleet.api.rollout import DEFAULT_POLICY
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.edits.changes import Edit, SpecEdit
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Pool
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.standing import Standing
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import dig, secret_value
from hcp_controller.kube.reconciler import Pass
from hcp_controller.release.catalog import Catalog
from hcp_controller.release.model import Release

NO_EDITS = Wait("EditsDisabled", "this controller may not edit clusters; set the chart's fleet.edits=true")

_BETWEEN_TRIALS = timedelta(seconds=15)
_MOST_PULL_SECRETS = 3


class Examiner:
    def __init__(
        self, client: Client, cache: Cache, board: Board, catalog: Catalog, *, may_edit: bool
    ) -> None:
        self._client, self._cache, self._board, self._catalog = client, cache, board, catalog
        self._may_edit = may_edit
        self._refusals: dict[str, tuple[Wait, datetime]] = {}  # by UID, with when to try again

    def forget(self, uids: Collection[str]) -> None:
        """All rollouts but these."""
        self._refusals = {uid: each for uid, each in self._refusals.items() if uid in uids}

    async def accept(self, this: Pass, standing: Standing) -> datetime | None:
        rollout, policy = standing.rollout, standing.policy
        pools = [pool for key in rollout.record.members if (pool := self._board.pools.get(key))]
        verdict = await self._examine(this, rollout, rollout.edit, policy, pools) if rollout.edit else ""
        if verdict is None or policy.mistake:
            return None
        if isinstance(verdict, Wait):
            if verdict != rollout.objection:
                self._board.amend(rollout.name, lambda each: replace(each, objection=verdict))
            return this.now + _BETWEEN_TRIALS
        clusters = self._cache.stores[HOSTED_CLUSTERS]
        left_out = acceptance.without_pools(
            rollout, filter(None, map(clusters.get, clusters)), self._board.pools
        )
        warnings = (*acceptance.warnings(rollout, policy, pools, verdict), *left_out)
        certificates = acceptance.certificates(
            rollout, self._board.pools.values(), self._board.rollouts.values(), self._board.subjects
        )

        def accepted(each: Rollout) -> Rollout:
            record = replace(each.record, accepted=this.now, policy=policy.name, version=verdict)
            return replace(
                each, record=replace(record, warnings=warnings, certificates=certificates), objection=None
            )

        self._board.amend(rollout.name, accepted)
        return None

    async def _examine(
        self, this: Pass, rollout: Rollout, edit: Edit, policy: Policy, pools: Sequence[Pool]
    ) -> Wait | str | None:
        """An objection, or else the version of its release, if any. None while that is being read."""
        if not self._may_edit:
            return NO_EDITS
        if not policy.name and await self._has_default_policy():
            return None  # our watch has yet to show it
        version = await self._version(this, edit.release, pools) if isinstance(edit, SpecEdit) else ""
        if not isinstance(version, str):
            return version
        if objection := acceptance.objection(edit, pools, version):
            return objection
        refusal, until = self._refusals.get(rollout.uid, (None, this.now))
        if this.now >= until and (refusal := await acceptance.refusal(self._client, edit, pools)):
            self._refusals[rollout.uid] = refusal, this.now + _BETWEEN_TRIALS
        return refusal or version

    async def _has_default_policy(self) -> bool:
        found = await self._client.get(ROLLOUT_POLICY, "", DEFAULT_POLICY)
        return found is not None and self._board.shard.uses(found)

    async def _version(self, this: Pass, image: str, pools: Sequence[Pool]) -> Wait | str | None:
        if not image or not pools:
            return ""
        secrets = {
            (pool.key.namespace, dig(pool.cluster.spec, "pullSecret", "name", default="")) for pool in pools
        }
        answers = []
        for key in sorted(secrets)[:_MOST_PULL_SECRETS]:
            login = secret_value(await this.view.load(SECRETS, *key), ".dockerconfigjson")
            if isinstance(answer := self._catalog.lookup(this.view, image, login), Release):
                return answer.version
            answers.append(answer)
        return (
            None if None in answers else Wait("UnreadableRelease", f"cannot read the release: {answers[0]}")
        )
