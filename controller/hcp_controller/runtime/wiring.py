"""Which sources and reconcilers make up the controller."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from anyio.abc import TaskGroup

from hcp_controller.api.scope import Mode
from hcp_controller.api.stock import STOCK_SOURCES, Stock
from hcp_controller.controlplane import reconciler as controlplane
from hcp_controller.controlplane.router.watcher import watch_router_config_maps
from hcp_controller.controlplane.sources import objects_of, source_for, sources_in
from hcp_controller.controlplane.stock_gate.leftovers import open_leftover_gates
from hcp_controller.controlplane.stock_gate.reconciler import NAMESPACES, GateReconciler
from hcp_controller.fleet.api.kinds import SOURCES as FLEET_SOURCES
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.policy_reports import PolicyReconciler
from hcp_controller.fleet.reconciler import RolloutReconciler
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.reconciler import Reconciler
from hcp_controller.kube.source import Source
from hcp_controller.nodepool.assist.orphans import GENERATED_MARKERS, MarkerReconciler
from hcp_controller.nodepool.authority import BINDINGS, POLICIES
from hcp_controller.nodepool.bundle_reports import BundleReconciler
from hcp_controller.nodepool.reconciler import NodePoolReconciler
from hcp_controller.nodepool.sources import SOURCES as POOL_SOURCES
from hcp_controller.release.catalog import Catalog
from hcp_controller.runtime.options import Options
from hcp_controller.telemetry.metrics import Metrics


def sources_for(options: Options) -> list[Source]:
    policies = (POLICIES, BINDINGS) if options.scope.takes_pools else ()
    acting = () if options.mode is Mode.OBSERVE else (GENERATED_MARKERS, *FLEET_SOURCES)
    planes = (*sources_in(options.mode), *([NAMESPACES] if _watches_gates(options) else []))
    components = (source_for(*each) for each in objects_of(options.components_dir))
    return list(dict.fromkeys((*STOCK_SOURCES, *POOL_SOURCES, *planes, *components, *policies, *acting)))


def _watches_gates(options: Options) -> bool:
    """`manage` holds its own routers back without a label."""
    return options.gate_routers and options.mode is not Mode.MANAGE


class Parts:
    """What outlives a term of leadership. Make it before the stores are filled."""

    def __init__(
        self, options: Options, cache: Cache, tasks: TaskGroup, client: Client | None = None
    ) -> None:
        self._options = options
        self._cache = cache
        self._client = client
        self._catalog = Catalog(replace(options.release_finder, client=client).fetch, tasks, cache.announce)
        self._stock = Stock(cache, warn=options.mode is Mode.MANAGE)
        tasks.start_soon(self._stock.run, name="stock's Leases")

    async def tidy(self, client: Client) -> None:
        """Once a term: undo what a run with other flags has left in force."""
        if self._options.mode is not Mode.OBSERVE and not _watches_gates(self._options):
            await open_leftover_gates(client, self._cache, self._options.scope)

    @contextmanager
    def reconcilers(self, metrics: Metrics) -> Iterator[list[Reconciler]]:
        """The reconcilers for one term, and the watchers that run beside them."""
        options = self._options
        pools = options.pool_settings(options.scope)
        planes = controlplane.ControlPlaneSettings(
            options.scope, options.registry_overrides, options.default_ingress_domain, options.components_dir
        )
        board = Board(self._cache, options.pacing.policy, options.shard)
        with ExitStack() as stack:
            stack.enter_context(watch_router_config_maps(self._cache, options.scope))
            markers = [] if options.mode is Mode.OBSERVE else [MarkerReconciler(self._cache)]
            gates = (
                [GateReconciler(options.scope, options.router_gate_timeout)]
                if _watches_gates(options)
                else []
            )
            yield [
                *gates,
                *markers,
                NodePoolReconciler(pools, self._cache, self._catalog, self._stock, metrics, board),
                BundleReconciler(options.scope, self._stock),
                controlplane.ControlPlaneReconciler(planes, self._catalog, self._stock),
                *self._fleet(board),  # after the pools, which must all be on the board before it is asked
            ]

    def _fleet(self, board: Board) -> list[Reconciler]:
        if self._options.mode is Mode.OBSERVE or self._client is None:
            return []
        rollouts = RolloutReconciler(
            self._options.fleet_settings, self._client, self._cache, board, self._catalog
        )
        return [rollouts, PolicyReconciler(board)]
