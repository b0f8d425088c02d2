"""One pass over a NodePool: settle who runs it, then gather, decide and apply."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.api.stock import STANDING_BACK, Stock
from hcp_controller.fleet.board import Board, Visit, turn_topic
from hcp_controller.fleet.pools import Pool, Trouble
from hcp_controller.fleet.waits import Turn, Wait
from hcp_controller.kube.apply import Remove
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.conditions import Condition
from hcp_controller.kube.errors import ApiError, Conflict, HeldBack, KubeError
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key, Obj, annotations_of, is_deleting
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.view import View
from hcp_controller.nodepool.assessment import (
    Assessment,
    asking,
    assess,
    cluster_of,
    facts,
    observe,
    parse_pool,
    policy_of,
    take_snapshot,
    unreadable_facts,
    unseen_facts,
)
from hcp_controller.nodepool.assist.following import has_moved
from hcp_controller.nodepool.authority import Authority, authority_over, label_ignored
from hcp_controller.nodepool.gather import gather_owned
from hcp_controller.nodepool.manage.decide import status_step
from hcp_controller.nodepool.manage.deletion import deletion_steps
from hcp_controller.nodepool.manage.handover import hand_back_steps
from hcp_controller.nodepool.reporter import Reporter
from hcp_controller.nodepool.rollout.gate import WRITE_REFUSED, refusal
from hcp_controller.nodepool.snapshot import PoolSettings, Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import STATE
from hcp_controller.nodepool.stored.state import State
from hcp_controller.release.catalog import Catalog
from hcp_controller.telemetry.metrics import Metrics


class NodePoolReconciler:
    name = "nodepool"
    primary = NODE_POOLS

    def __init__(
        self,
        settings: PoolSettings,
        cache: Cache,
        catalog: Catalog,
        stock: Stock,
        metrics: Metrics,
        board: Board | None = None,
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._stores = View(cache)  # for reading outside a pass, which subscribes nobody
        self._catalog = catalog
        self._stock = stock
        self._board = board or Board(cache, settings.pacing.policy)
        self._reporter = Reporter(metrics, self._board.subjects)
        self._observed: dict[Key, State] = {}
        self._watched: set[Key] = set()  # the pools whose stored evidence is that of our last pass

    def queued(self, key: Key) -> None:
        raw = self._stores.get(NODE_POOLS, *key)
        if raw is None:
            return
        if key in self._board.pools:
            self._board.wake(key, policy_of(self._stores, raw))
        elif self._authority(self._stores, raw).acts and (pool := unseen_facts(self._stores, raw)):
            self._board.enter(pool)

    def _authority(self, view: View, raw: Obj) -> Authority:
        return authority_over(view, raw, cluster_of(view, raw), self._settings.scope, self._stock)

    async def reconcile(self, this: Pass) -> datetime | None:
        with self._board.visit(this.key, this.now) as visit:
            try:
                return await self._reconcile(this, visit)
            except Exception as error:
                if not isinstance(error, Conflict):  # which is retried at once
                    self._watched.discard(this.key)
                raise

    async def _reconcile(self, this: Pass, visit: Visit) -> datetime | None:
        raw = this.view.get(NODE_POOLS, *this.key)
        authority = self._authority(this.view, raw) if raw else Authority(None)
        if authority.mode is Mode.MANAGE and not authority.handed_over:
            self._stock.confirm_operator_gone(this.applier)
        if raw is None or authority.mode is None or is_deleting(raw):
            visit.report(None)
            self._forget(this)
            if raw and (authority.mode is Mode.MANAGE or authority.to_hand_back):
                await self._delete(this, raw)
            return None
        snapshot = await self._snapshot(this, raw, authority)
        if isinstance(snapshot, Unusable):
            visit.report(await unreadable_facts(this.view, raw) if authority.acts else None)
            self._forget(this)
            if authority.mode is Mode.MANAGE:
                condition = Condition("RolloutPending", True, snapshot.reason, snapshot.message)
                await this.applier.apply([status_step(raw, [condition], this.now)])
            return None
        if authority.label_is_ignored:
            this.record(label_ignored(raw))
        if not authority.acts:
            # A pool on its way back to `assist` keeps its slot and its place in the waves.
            returns = authority.to_hand_back and not authority.standing_back
            pool = unseen_facts(this.view, raw) if returns else None
            visit.report(replace(pool, unfinished=True) if pool else None)
            return await self._observe(this, snapshot, authority)
        self._observed.pop(this.key, None)
        return await self._act(this, visit, snapshot, authority)

    async def _snapshot(self, this: Pass, raw: Obj, authority: Authority) -> Snapshot | Unusable:
        whole = authority.mode is Mode.MANAGE or authority.to_hand_back
        take = partial(take_snapshot, this.view, raw, self._settings, self._catalog, whole=whole)
        snapshot = await take()
        if authority.mode is Mode.ASSIST and isinstance(snapshot, Snapshot) and has_moved(snapshot):
            # Stock may have rolled for a bundle's new name, which comes on another watch and can be late.
            await self._cache.refresh(HOSTED_CLUSTERS, snapshot.cluster.metadata.key)
            snapshot = await take()
        if isinstance(snapshot, Unusable):
            return snapshot
        return replace(snapshot, handed_over=authority.handed_over, watched=this.key in self._watched)

    def _forget(self, this: Pass) -> None:
        self._reporter.forget(this.key)
        self._observed.pop(this.key, None)
        self._watched.discard(this.key)
        this.publish(())

    @staticmethod
    async def _delete(this: Pass, raw: Obj) -> None:
        if not isinstance(pool := parse_pool(raw), Unusable):
            await this.applier.apply(deletion_steps(raw, pool, await gather_owned(this.view, pool)))

    async def _observe(self, this: Pass, snapshot: Snapshot, authority: Authority) -> datetime | None:
        self._watched.discard(this.key)
        assessment = observe(snapshot, self._observed.get(this.key), this.now)
        samples = []
        if progress := assessment.decision.progress:
            samples = self._reporter.samples(this, assessment.snapshot, progress, acting=False)
            if progress.state:
                self._observed[this.key] = progress.state
        if authority.standing_back:
            samples.append(STANDING_BACK.sample(1, NODE_POOL.name, *this.key))
        this.publish(samples)
        if authority.to_hand_back:
            await this.applier.apply(hand_back_steps(snapshot.raw, snapshot.owned.secrets.values()))
        return assessment.decision.again

    async def _act(
        self, this: Pass, visit: Visit, snapshot: Snapshot, authority: Authority
    ) -> datetime | None:
        assessment = self._decide(this, visit, snapshot, authority)
        if assessment is None:
            return None
        decision = assessment.decision
        try:
            await self._apply_steps(this, assessment)
        except HeldBack as error:
            await self._give_way(this, visit, authority, Wait(WRITE_REFUSED, str(error)))
            with suppress(KubeError):  # a removal may rely on what was held back, but no other chore does
                await this.applier.apply_each(
                    step for step in decision.chores if not isinstance(step, Remove)
                )
            raise
        except ApiError as error:
            if _is_refusal(error):
                self._tell_of(this, snapshot, error)
                await self._give_way(this, visit, authority, refusal(str(error)))
            raise
        if _is_an_attempt(assessment):
            self._publish(this, assessment)
        if decision.progress:
            self._watched.add(this.key)
        else:
            self._watched.discard(this.key)
        try:
            await this.applier.apply_each(decision.chores)
        except ApiError as error:
            if _is_refusal(error):
                self._tell_of(this, snapshot, error)
            raise
        return decision.again

    def _decide(
        self, this: Pass, visit: Visit, snapshot: Snapshot, authority: Authority
    ) -> Assessment | None:
        """None until the scheduler has answered. No await from asking it to reporting: see Board."""
        mode = authority.mode or Mode.OBSERVE
        this.view.follow(turn_topic(this.key))
        is_free = self._board.is_unconstrained
        assessment = assess(snapshot, mode, (lambda wave: Turn()) if is_free else asking, this.now)
        pool = _facts(assessment, this.now)
        if is_free or pool.claim is None:
            visit.report(pool)
        elif turn := visit.ask(pool):
            assessment = assess(snapshot, mode, lambda wave: turn, this.now)
            if assessment.decision.progress and not assessment.decision.progress.wait:
                visit.report(_facts(assessment, this.now))
        elif pool.claim.obstacle is None:
            return None
        if not _is_an_attempt(assessment):
            self._publish(this, assessment)
        if progress := assessment.decision.progress:
            self._reporter.lasting(this, assessment.snapshot, progress)
        return assessment

    def _publish(self, this: Pass, assessment: Assessment) -> None:
        if progress := assessment.decision.progress:
            this.publish(self._reporter.samples(this, assessment.snapshot, progress, acting=True))

    async def _apply_steps(self, this: Pass, assessment: Assessment) -> None:
        snapshot, decision = assessment.snapshot, assessment.decision
        try:
            await this.applier.apply(decision.steps)
        finally:
            written = this.applier.written(NODE_POOL, this.key) or snapshot.raw
            if decision.progress and annotations_of(written).get(STATE) != annotations_of(snapshot.raw).get(
                STATE
            ):
                self._reporter.stored(this, snapshot, decision.progress)

    async def _give_way(self, this: Pass, visit: Visit, authority: Authority, veto: Wait) -> None:
        """Decide again without what was refused: the pool gives up its slot, says why, and still scales."""
        raw = this.view.get(NODE_POOLS, *this.key)
        snapshot = await self._snapshot(this, raw, authority) if raw else None
        if not isinstance(snapshot, Snapshot):
            return
        if assessment := self._decide(this, visit, replace(snapshot, veto=veto), authority):
            with suppress(KubeError):  # the first refusal is the one to report
                await this.applier.apply_each(assessment.decision.steps)

    @staticmethod
    def _tell_of(this: Pass, snapshot: Snapshot, error: ApiError) -> None:
        if not isinstance(error, HeldBack):  # which has an Event of its own
            this.record(
                Event(NODE_POOL, snapshot.raw, "ReconcileError", str(error), warning=True, occurrence="")
            )


def _facts(assessment: Assessment, now: datetime) -> Pool:
    snapshot, progress, pool = assessment.snapshot, assessment.decision.progress, facts(assessment, now)
    if progress and progress.baseline and progress.state not in (None, snapshot.state):
        pool = replace(pool, unfinished=True)  # storing it wakes the pool, which may then have a change
    return replace(pool, trouble=Trouble.BLOCKED) if snapshot.veto else pool


def _is_an_attempt(assessment: Assessment) -> bool:
    """Whether it starts a rollout, or tries a refused one again. That shows only once the writes are made."""
    progress = assessment.decision.progress
    if progress is None or progress.wait or assessment.snapshot.veto:
        return False
    return progress.started or bool(progress.state and progress.state.refusal)


def _is_refusal(error: ApiError) -> bool:
    """Whether the write certainly did not happen, and will not until somebody acts."""
    return not error.transient or (error.status == 500 and "webhook" in str(error))
