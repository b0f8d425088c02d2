"""One pass for each namespace, so that a gate is looked after before its control plane and after it."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import structlog

from hcp_controller.api.scope import Mode, Scope
from hcp_controller.controlplane.gather import in_scope
from hcp_controller.controlplane.stock_gate.decide import Change, decide_foreign_gate, decide_gate
from hcp_controller.controlplane.stock_gate.gather import gather_subject
from hcp_controller.controlplane.stock_gate.record import Record, only_the_gate
from hcp_controller.kube.kinds import NAMESPACE
from hcp_controller.kube.objects import Obj, name_of
from hcp_controller.kube.reconciler import Pass
from hcp_controller.kube.source import Source
from hcp_controller.telemetry.gauges import Gauge, Sample

log = structlog.get_logger()

NAMESPACES = Source(NAMESPACE, metadata_only=True, trim=only_the_gate)

GATE_CLOSED = Gauge(
    "hcp_router_gate_closed", "1 while stock's router is held back, and 0 once it is let go.", ("namespace",)
)
GATE_DEADLINE = Gauge(
    "hcp_router_gate_deadline_timestamp_seconds",
    "When a closed router gate is due to open, and 0 once it has.",
    ("namespace",),
)


class GateReconciler:
    name = "routergate"
    primary = NAMESPACES

    def __init__(self, scope: Scope, timeout: timedelta) -> None:
        self._scope = scope
        self._timeout = timeout

    async def reconcile(self, this: Pass) -> datetime | None:
        view, name = this.view, this.key.name
        namespace = view.get(NAMESPACES, *this.key)
        if namespace is None:
            return None
        this.publish(_samples(namespace))
        if self._scope.mode is not Mode.ASSIST:
            return None
        if in_scope(view, self._scope, name):
            subject = gather_subject(view, name, self._scope.managed_service)
            decision = decide_gate(namespace, subject, self._timeout, this.now)
        else:
            decision = decide_foreign_gate(namespace, this.now)
        if decision.step:
            await this.applier.apply([decision.step])
        if decision.change:
            report = log.warning if decision.change in (Change.TIMED_OUT, Change.BYPASSED) else log.info
            report("router gate changed", change=decision.change.value)
        if decision.event:
            this.record(decision.event)
        return decision.look_again


def _samples(namespace: Obj) -> Iterator[Sample]:
    """An opened gate keeps its series, so that an alert can tell it from a controller that fell silent."""
    record, name = Record.of(namespace), name_of(namespace)
    if record.closed or record.deadline:
        yield GATE_CLOSED.sample(record.closed, name)
    if record.deadline:
        yield GATE_DEADLINE.sample(record.deadline.timestamp() if record.closed else 0, name)
