"""Settles what we may do for a NodePool, then gathers, decides and applies."""

from datetime import datetime
from functools import partial

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.api.stock import STANDING_BACK, Stock
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.conditions import Condition
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Key, Obj, annotations_of, is_deleting
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.view import View
from hcp_controller.nodepool import authority
from hcp_controller.nodepool.assessment import (
    Assessment,
    assess,
    cluster_of,
    observe,
    parse_pool,
    policy_of,
    take_snapshot,
)
from hcp_controller.nodepool.assist.following import has_moved
from hcp_controller.nodepool.gather import gather_owned
from hcp_controller.nodepool.manage import handover
from hcp_controller.nodepool.manage.decide import status_step
from hcp_controller.nodepool.manage.deletion import deletion_steps
from hcp_controller.nodepool.pacing.ledger import Ledger, Standing, turn_topic
from hcp_controller.nodepool.reporter import Reporter
from hcp_controller.nodepool.rollout.phase import standing_of, stored_standing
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
        self, settings: PoolSettings, cache: Cache, catalog: Catalog, stock: Stock, metrics: Metrics
    ) -> None:
        self._settings = settings
        self._cache = cache
        self._stores = View(cache)  # for reading outside a pass, which subscribes nobody
        self._catalog = catalog
        self._stock = stock
        self._reporter = Reporter(metrics)
        self._ledger = Ledger(settings.pacing.limit, cache.announce)
        self._observed: dict[Key, State] = {}

    def queued(self, key: Key) -> None:
        raw = self._stores.get(NODE_POOLS, *key)
        if raw is None:
            return
        if key in self._ledger:
            self._ledger.wake(key, policy_of(self._stores, raw).wave)
        elif self._mode_for(self._stores, raw) in (Mode.MANAGE, Mode.ASSIST):
            self._ledger.enter(key, stored_standing(raw, policy_of(self._stores, raw)))

    def _mode_for(self, view: View, raw: Obj) -> Mode | None:
        """None for a pool of another shard."""
        scope, cluster = self._settings.scope, cluster_of(view, raw)
        # A deleted pool that has outlived its cluster is in no shard, so every shard cleans up after it.
        if not scope.includes(cluster) and not (cluster is None and is_deleting(raw)):
            return None
        if scope.mode is Mode.MANAGE and self._stock.runs_node_pools(view):
            return Mode.MANAGE if authority.is_handed_over(view, raw) else Mode.OBSERVE
        if scope.mode is Mode.ASSIST and authority.was_handed_over(raw):
            return None  # a controller in `manage` mode has it
        return scope.mode

    async def reconcile(self, this: Pass) -> datetime | None:
        wakings = self._ledger.wakings(this.key)
        raw = this.view.get(NODE_POOLS, *this.key)
        mode = self._mode_for(this.view, raw) if raw else None
        if raw is None or mode is None or is_deleting(raw):
            self._leave(this)
            if raw and (mode is Mode.MANAGE or (self._stands_back(mode) and authority.was_handed_over(raw))):
                await self._delete(this, raw)
            return None
        snapshot = await self._snapshot(this, raw, mode)
        if isinstance(snapshot, Unusable):
            # Its machines go on being replaced while we cannot read it, so it keeps any slot.
            unreadable = mode is not Mode.OBSERVE and not snapshot.reason.startswith("HostedCluster")
            self._leave(
                this, stored_standing(raw, policy_of(this.view, raw)) if unreadable else None, wakings
            )
            if mode is Mode.MANAGE:
                condition = Condition("RolloutPending", True, snapshot.reason, snapshot.message)
                await this.applier.apply([status_step(raw, [condition], this.now)])
            return None
        if mode is Mode.OBSERVE:
            return await self._observe(this, snapshot)
        self._observed.pop(this.key, None)
        this.view.follow(turn_topic(this.key))
        # No await from here to the report: see Ledger.
        assessment = assess(snapshot, mode, partial(self._ledger.turn, this.key), this.now)
        if progress := assessment.decision.progress:
            self._ledger.report(this.key, standing_of(assessment.snapshot, progress, this.now), wakings)
            this.publish(self._reporter.samples(this, assessment.snapshot, progress, acting=True))
            self._reporter.lasting(this, assessment.snapshot, progress)
        await self._apply(this, assessment)
        return assessment.decision.again

    async def _snapshot(self, this: Pass, raw: Obj, mode: Mode) -> Snapshot | Unusable:
        snapshot = await take_snapshot(this.view, raw, self._settings, self._catalog)
        if mode is Mode.ASSIST and isinstance(snapshot, Snapshot) and has_moved(snapshot):
            # Stock may have rolled for a bundle's new name, which comes on another watch and can be late.
            await self._cache.refresh(HOSTED_CLUSTERS, snapshot.cluster.metadata.key)
            return await take_snapshot(this.view, raw, self._settings, self._catalog)
        return snapshot

    def _stands_back(self, mode: Mode | None) -> bool:
        return mode is Mode.OBSERVE and self._settings.scope.mode is Mode.MANAGE

    def _leave(self, this: Pass, standing: Standing | None = None, wakings: int = 0) -> None:
        self._ledger.report(this.key, standing, wakings)
        self._reporter.forget(this.key)
        self._observed.pop(this.key, None)
        this.publish(())

    @staticmethod
    async def _delete(this: Pass, raw: Obj) -> None:
        if not isinstance(pool := parse_pool(raw), Unusable):
            await this.applier.apply(deletion_steps(raw, pool, await gather_owned(this.view, pool)))

    async def _observe(self, this: Pass, snapshot: Snapshot) -> datetime | None:
        self._ledger.report(this.key, None, 0)
        assessment = observe(snapshot, self._observed.get(this.key), this.now)
        samples = []
        if progress := assessment.decision.progress:
            samples = self._reporter.samples(this, assessment.snapshot, progress, acting=False)
            if progress.state:
                self._observed[this.key] = progress.state
        standing_back = self._stands_back(Mode.OBSERVE)
        this.publish(
            [*samples, *([STANDING_BACK.sample(1, NODE_POOL.name, *this.key)] if standing_back else [])]
        )
        if standing_back and authority.is_labelled(snapshot.raw):
            this.record(authority.label_ignored(snapshot.raw))
        if standing_back and authority.was_handed_over(snapshot.raw):
            await this.applier.apply(handover.hand_back_steps(snapshot.raw, snapshot.owned.secrets.values()))
        return assessment.decision.again

    def _give_back_slot(self, this: Pass, assessment: Assessment) -> None:
        """A start that the server refuses replaces no machine, and must not hold up other clusters."""
        snapshot, progress = assessment.snapshot, assessment.decision.progress
        had_slot = stored_standing(snapshot.raw, snapshot.policy).has_slot
        if progress and progress.started and not (had_slot or self._stored_a_state(this, snapshot)):
            self._ledger.give_back(this.key)

    @staticmethod
    def _stored_a_state(this: Pass, snapshot: Snapshot) -> bool:
        written = this.applier.written(NODE_POOL, this.key) or snapshot.raw
        return annotations_of(written).get(STATE) != annotations_of(snapshot.raw).get(STATE)

    async def _apply(self, this: Pass, assessment: Assessment) -> None:
        snapshot, decision = assessment.snapshot, assessment.decision
        try:
            await this.applier.apply(decision.steps)
            await this.applier.apply_each(decision.chores)
        except ApiError as error:
            if not error.transient:
                self._give_back_slot(this, assessment)
                this.record(
                    Event(NODE_POOL, snapshot.raw, "ReconcileError", str(error), warning=True, occurrence="")
                )
            raise
        finally:
            if decision.progress and self._stored_a_state(this, snapshot):
                self._reporter.stored(this, snapshot, decision.progress)
