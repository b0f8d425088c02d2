"""Makes the edits that the scheduler has granted. Each is one locked write, together with its receipt."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

import structlog

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.acceptance import REFUSED, cause_of
from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.edits.changes import Edit, SpecEdit, Unfit
from hcp_controller.fleet.edits.receipts import Receipt, receipts_in, receipts_text, with_receipt
from hcp_controller.fleet.pools import Target
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.fleet.scheduling.following import REVERTED
from hcp_controller.fleet.scheduling.run import Start
from hcp_controller.fleet.table import Table
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import ApiError, KubeError
from hcp_controller.kube.fields import last_writer
from hcp_controller.kube.objects import Key

log = structlog.get_logger()

_UNNAMED = "was reverted"


class Editor:
    def __init__(self, client: Client, cache: Cache, board: Board) -> None:
        self._client, self._cache, self._board = client, cache, board
        # By rollout and retry. A target that has lost our edit along with its receipt is not edited again.
        self._written: dict[tuple[str, int], set[object]] = {}

    def forget(self, uids: Collection[str]) -> None:
        """All rollouts but these."""
        self._written = {key: each for key, each in self._written.items() if key[0] in uids}

    def take(self, rollout: Rollout, start: Start, now: datetime) -> None:
        """Before any `await`, so that no other run of the scheduler gives the same room away."""

        def taken(member: Member) -> Member:
            if start.undo:
                return replace(member, outcome=Outcome.UNDOING)
            is_new = member.outcome is not Outcome.STARTING
            return replace(member, outcome=Outcome.STARTING, start=now) if is_new else member

        self._amend(rollout, start.pools, taken)

    async def make(self, rollout: Rollout, edit: Edit, start: Start, now: datetime) -> None:
        """Raises what is worth another try. The pools keep their room until then: the write may yet land."""
        for target in start.targets:
            try:
                await self._write(rollout, edit, start, target, now)
            except Unfit as error:
                return self._fail(
                    rollout, start, target, REFUSED, f"cannot edit {target}: {cause_of(error)}", now
                )
            except ApiError as error:
                if error.transient:
                    raise
                return self._fail(
                    rollout, start, target, REFUSED, f"cannot edit {target}: {cause_of(error)}", now
                )
        return None

    async def _write(self, rollout: Rollout, edit: Edit, start: Start, target: Target, now: datetime) -> None:
        obj = await self._client.get(target.kind, *target.key)
        if obj is None:
            return None  # its pools are about to say so
        written = self._written.setdefault((rollout.uid, rollout.spec.retry), set())
        receipt = receipts_in(receipts_text(obj)).get(rollout.uid)
        if start.undo:
            if receipt is None or receipt.undone:
                return None
            patch = edit.undone(obj, receipt)
            receipt = receipt.model_copy(update={"undone": now, "revisions": self._revisions(edit, start)})
        elif edit.is_made(obj):
            return None
        elif target.id in written:
            return self._fail(rollout, start, target, REVERTED, f"our edit of {target} {_UNNAMED}", now)
        else:
            patch, receipt = edit.made(obj, self._receipt(rollout, edit, start, now))
        version = obj["metadata"]["resourceVersion"]
        metadata = {"resourceVersion": version, "annotations": with_receipt(obj, rollout.uid, receipt)}
        reply = await self._client.patch(
            target.kind, *target.key, patch | {"metadata": metadata}, strict=True
        )
        written.add(target.id)
        self._cache.wrote(target.kind, reply)
        log.info(
            "undid an edit" if start.undo else "made an edit", kind=target.kind.name, target=str(target.key)
        )
        return None

    def _receipt(self, rollout: Rollout, edit: Edit, start: Start, now: datetime) -> Receipt:
        pool = self._board.pools.get(start.pools[0])
        version = (
            pool.nodes.version if pool and pool.nodes and isinstance(edit, SpecEdit) and edit.release else ""
        )
        return Receipt(rollout=rollout.name, at=now, version=version, revisions=self._revisions(edit, start))

    def _revisions(self, edit: Edit, start: Start) -> dict[str, str]:
        if not isinstance(edit, SpecEdit) or edit.kind is not HOSTED_CLUSTER:
            return {}
        pools = filter(None, map(self._board.pools.get, start.pools))
        return {pool.key.name: pool.nodes.revision for pool in pools if pool.nodes}

    def _fail(
        self, rollout: Rollout, start: Start, target: Target, reason: str, why: str, now: datetime
    ) -> None:
        outcome = Outcome.NOT_UNDONE if start.undo else Outcome.FAILED
        naming = [
            key
            for key, pool in self._board.pools.items()
            if any(each.id == target.id for each in pool.bundles)
        ]

        def failed(member: Member) -> Member:
            return replace(member, outcome=outcome, end=member.end or now, reason=reason, message=why)

        self._amend(rollout, start.pools or naming, failed)

    async def name_reverters(self, rollout: Rollout, edit: Edit) -> None:
        """The stores drop the record of who wrote what, so it is fetched once it matters."""
        for member in [each for each in rollout.record.members.values() if each.reason == REVERTED]:
            pool = self._board.pools.get(member.pool)
            if pool is None or not member.message.endswith(_UNNAMED):
                continue
            target = next((each for each in edit.targets(pool) if not edit.stands(each)), None)
            obj = None
            with suppress(KubeError):
                obj = await self._client.get(target.kind, *target.key) if target else None
            section, fields = ("spec", edit.patch) if isinstance(edit, SpecEdit) else ("data", {})
            manager = last_writer(obj or {}, section, fields)
            by = f"field manager {manager}" if manager else "another writer"
            self._amend(rollout, [member.pool], partial(_saying, f"{member.message} by {by}"))

    def _amend(self, rollout: Rollout, pools: Collection[Key], change: Callable[[Member], Member]) -> None:
        def amended(present: Rollout) -> Rollout:
            members = Table.of(present.record.members)
            changed = {key: change(members[key]) for key in pools if key in members}
            return replace(present, record=replace(present.record, members=members.updated(changed)))

        self._board.amend(rollout.name, amended)


def _saying(message: str, member: Member) -> Member:
    return replace(member, message=message) if member.reason == REVERTED else member
