"""Reconciles HostedControlPlanes: gather, then decide and apply or, where stock runs them, observe."""

from datetime import datetime

import structlog
from pydantic import ValidationError

from hcp_controller.api.base import explain
from hcp_controller.api.controlplane import MANAGED_LABEL, HostedControlPlane
from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.api.scope import Mode
from hcp_controller.api.stock import STANDING_BACK, Stock
from hcp_controller.controlplane.apply import apply_decision
from hcp_controller.controlplane.beside_stock import observe
from hcp_controller.controlplane.decide import decide
from hcp_controller.controlplane.findings import FindingLog
from hcp_controller.controlplane.gather import gather, in_scope, resident
from hcp_controller.controlplane.infrastructure import ignored_status
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, Snapshot
from hcp_controller.controlplane.sources import CONTROL_PLANES, SOURCES
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import Key, Obj, is_deleting, key_of, labels_of
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.view import View
from hcp_controller.release.catalog import Catalog

__all__ = ["SOURCES", "ControlPlaneReconciler", "ControlPlaneSettings"]

log = structlog.get_logger()


class ControlPlaneReconciler:
    name = "hostedcontrolplane"
    primary = CONTROL_PLANES

    def __init__(self, settings: ControlPlaneSettings, catalog: Catalog, stock: Stock) -> None:
        self._settings = settings
        self._catalog = catalog
        self._stock = stock
        self._findings = FindingLog()

    async def reconcile(self, this: Pass) -> datetime | None:
        view, namespace = this.view, this.key.namespace
        stored = view.get(CONTROL_PLANES, *this.key)
        if stored is None or not in_scope(view, self._settings.scope, namespace):
            this.publish(())
            self._findings.forget(this.key)
            return None
        if stored is not resident(view, namespace):
            log.warning("ignoring a second HostedControlPlane in one namespace")
            await self._ignore(this, stored, "the namespace already has a HostedControlPlane")
            return None
        try:
            plane = HostedControlPlane.model_validate(stored)
        except ValidationError as error:  # no retry: only an edit can help, and that wakes us
            log.warning("ignoring a malformed HostedControlPlane", error=explain(error))
            await self._ignore(this, stored, f"the object is malformed: {explain(error)}")
            return None

        catalog = self._catalog if self._may_write(view, stored) else None
        snapshot = await gather(view, stored, plane, self._settings, catalog)
        if not self._may_write(view, stored):  # stock may have come alive during the wait
            return await self._observe(this, snapshot)
        self._findings.forget(this.key)
        self._confirm_stock_is_away(this)
        decision = decide(snapshot, this.now)
        this.publish(decision.samples)
        await apply_decision(this, decision)
        return decision.look_again

    async def _observe(self, this: Pass, snapshot: Snapshot) -> datetime | None:
        seen = observe(snapshot, this.now)
        samples = list(seen.samples)
        if self._settings.scope.mode is Mode.MANAGE:
            samples.append(STANDING_BACK.sample(1, HOSTED_CONTROL_PLANE.name, *this.key))
        this.publish(samples)
        if snapshot.plane.metadata.deletion_timestamp:
            self._findings.forget(this.key)
        self._findings.update(this.key, seen.findings)
        if seen.remedy:
            await this.applier.apply([seen.remedy.step])
            if this.applier.written(SERVICE, seen.remedy.step.key):
                this.record(seen.remedy.event)
        return seen.look_again

    async def _ignore(self, this: Pass, stored: Obj, why: str) -> None:
        this.publish(())
        self._findings.forget(this.key)
        if self._may_write(this.view, stored) and not is_deleting(stored):
            self._confirm_stock_is_away(this)
            await this.applier.apply([ignored_status(stored, why, this.now)])

    def _may_write(self, view: View, stored: Obj) -> bool:
        """While stock's operator lives, a control plane without a Lease is only new or restarting."""
        key = key_of(stored)
        if self._settings.scope.mode is not Mode.MANAGE:
            return False
        if self._stock.runs_control_plane(view, key.namespace):
            return False
        return _is_handed_over(view, key) or not self._stock.runs_node_pools(view)

    def _confirm_stock_is_away(self, this: Pass) -> None:
        self._stock.confirm_control_plane_operator_gone(this.applier, this.key.namespace)
        if not _is_handed_over(this.view, this.key):
            self._stock.confirm_operator_gone(this.applier)


def _is_handed_over(view: View, key: Key) -> bool:
    """Read anew, since the label may have gone while the pass waited."""
    return labels_of(view.get(CONTROL_PLANES, *key)).get(MANAGED_LABEL) == "true"
