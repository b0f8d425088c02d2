"""Gather, decide and apply, for one NodePool."""

from datetime import datetime

import structlog
from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS
from hcp_controller.api.stock import STANDING_BACK, Stock
from hcp_controller.kube.conditions import Condition
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.events import Event
from hcp_controller.kube.objects import Obj, annotations_of, dig, is_deleting
from hcp_controller.kube.reconciler import Pass
from hcp_controller.nodepool.decide import Decision, decide, status_step
from hcp_controller.nodepool.deletion import deletion_steps
from hcp_controller.nodepool.fingerprint import Input, Unusable
from hcp_controller.nodepool.gather import gather, gather_owned, parse_cluster
from hcp_controller.nodepool.inputs import describe
from hcp_controller.nodepool.names import STATE
from hcp_controller.nodepool.snapshot import PoolSettings, Snapshot
from hcp_controller.nodepool.sources import NODE_POOLS
from hcp_controller.nodepool.state import State
from hcp_controller.release.catalog import Catalog
from hcp_controller.telemetry.metrics import Metrics

log = structlog.get_logger()


class NodePoolReconciler:
    name = "nodepool"
    primary = NODE_POOLS

    def __init__(self, settings: PoolSettings, catalog: Catalog, stock: Stock, metrics: Metrics) -> None:
        self._settings = settings
        self._catalog = catalog
        self._stock = stock
        self._metrics = metrics
        metrics.declare_rollout_reasons(input_.value for input_ in Input)

    async def reconcile(self, this: Pass) -> datetime | None:
        raw, scope = this.view.get(NODE_POOLS, *this.key), self._settings.scope
        if raw is None:
            return None
        cluster_name = dig(raw, "spec", "clusterName", default="")
        raw_cluster = this.view.get(HOSTED_CLUSTERS, this.key.namespace, cluster_name)
        # A deleted pool that has outlived its cluster is in no shard, so every shard cleans up after it.
        ours = scope.includes(raw_cluster) or (raw_cluster is None and is_deleting(raw))
        standing_back = scope.mode is Mode.MANAGE and self._stock.runs_node_pools(this.view)
        this.publish([STANDING_BACK.sample(1, NODE_POOL.name, *this.key)] if ours and standing_back else [])
        if not ours or standing_back or scope.mode is not Mode.MANAGE:
            return None
        try:
            pool = NodePool.model_validate(raw)
        except ValidationError as error:
            return await self._refuse(this, raw, Unusable(f"cannot read the pool: {explain(error)}"))
        if is_deleting(raw):
            await this.applier.apply(deletion_steps(raw, pool, await gather_owned(this.view, pool)))
            return None
        if raw_cluster is None:
            missing = Unusable(f"HostedCluster {cluster_name} does not exist", "HostedClusterNotFound")
            return await self._refuse(this, raw, missing)
        cluster = this.view.derive(HOSTED_CLUSTERS, raw_cluster, parse_cluster)
        if isinstance(cluster, Unusable):
            return await self._refuse(this, raw, cluster)
        if is_deleting(raw_cluster):  # its inputs vanish one by one, and that must roll nothing
            return None
        snapshot = await gather(this.view, raw, pool, cluster, self._settings, self._catalog)
        decision = decide(snapshot, this.now)
        await self._apply(this, snapshot, decision)
        return decision.again

    @staticmethod
    async def _refuse(this: Pass, raw: Obj, problem: Unusable) -> datetime | None:
        condition = Condition("RolloutPending", True, problem.reason, problem.message)
        await this.applier.apply([status_step(raw, [condition], this.now)])
        return None

    async def _apply(self, this: Pass, snapshot: Snapshot, decision: Decision) -> None:
        try:
            await this.applier.apply(decision.steps)
            await this.applier.apply_each(decision.chores)
        except ApiError as error:
            if not error.transient:
                this.record(
                    Event(NODE_POOL, snapshot.raw, "ReconcileError", str(error), warning=True, occurrence="")
                )
            raise
        finally:
            written = this.applier.written(NODE_POOL, this.key)
            if written and annotations_of(written).get(STATE) != annotations_of(snapshot.raw).get(STATE):
                self._announce(this, snapshot, decision)

    def _announce(self, this: Pass, snapshot: Snapshot, decision: Decision) -> None:
        """Tell of what the state that was just stored has set in motion."""
        progress, before = decision.progress, snapshot.state
        if progress.state is None:
            return
        revision = progress.state.target.hash
        if progress.started:
            log.info("rollout started", reasons=list(progress.changed), revision=revision)
            for reason in progress.changed:
                self._metrics.rollout(reason)
            message = f"Rolling to revision {revision} for a change of {describe(snapshot, progress.changed)}"
            this.record(Event(NODE_POOL, snapshot.raw, "RolloutStarted", message))
        elif progress.baseline:
            log.info("baseline recorded", revision=revision, stale=list(progress.state.stale))
        elif (
            isinstance(before, State)
            and before.rollout
            and before.rollout.reasons
            and not progress.state.rollout
        ):
            log.info("rollout finished", revision=revision)
            this.record(
                Event(NODE_POOL, snapshot.raw, "RolloutFinished", f"Every node runs revision {revision}")
            )
