"""Carries out a decision, and reports on each component however its writes went."""

from hcp_controller.controlplane.components.plan import ComponentPlan, status_steps
from hcp_controller.controlplane.decide import Decision
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.reconciler import Pass


async def apply_decision(this: Pass, decision: Decision) -> None:
    """One part's failure stops no other part. The first is raised at the end, to be retried."""
    failures: list[KubeError] = []
    try:
        await this.applier.apply(decision.steps)
    except KubeError as error:
        failures.append(error)
    for plan in decision.components:
        try:
            await _apply_component(this, plan)
        except KubeError as error:
            failures.append(error)
    if failures:
        raise failures[0]


async def _apply_component(this: Pass, plan: ComponentPlan) -> None:
    try:
        await this.applier.apply(plan.steps)
    except KubeError as error:
        # A message that differed with each try would be written each time, and so defeat the backoff.
        await _report(this, plan, "A write failed and will be retried" if error.transient else str(error))
        raise
    await _report(this, plan, None)


async def _report(this: Pass, plan: ComponentPlan, failure: str | None) -> None:
    workload = this.applier.written(plan.kind, plan.key) or plan.workload
    if failure is None:
        for event in plan.events:
            this.record(event)
    await this.applier.apply(status_steps(plan, workload, failure, this.now))
