"""Carries out a decision, and reports on each component however its writes went."""

from collections.abc import Awaitable, Iterable
from dataclasses import replace

import structlog

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.controlplane.components.plan import ComponentPlan, status_steps
from hcp_controller.controlplane.decide import Decision
from hcp_controller.controlplane.infrastructure import Infrastructure
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.errors import KubeError
from hcp_controller.kube.reconciler import Pass

log = structlog.get_logger()


async def apply_decision(this: Pass, decision: Decision) -> None:
    """One part's failure stops no other part. The first is raised at the end, to be retried."""
    failures: list[KubeError] = []

    async def attempt(work: Awaitable[None]) -> None:
        try:
            await work
        except KubeError as error:
            failures.append(error)

    await attempt(this.applier.apply_each(_without_removals(decision.publishing)))
    # The old way in stays until the server has accepted the new one.
    published = not failures
    if published:
        await attempt(
            this.applier.apply_each(step for step in decision.publishing if isinstance(step, Remove))
        )
    if not failures and any(
        isinstance(step, Ensure) and step.current is None for step in decision.publishing
    ):
        return  # what was just made wakes us, and any status written now would be out of date at once
    if infrastructure := decision.infrastructure:
        if failures and not failures[0].transient:
            infrastructure = replace(infrastructure, problem=str(failures[0]))
        await attempt(_report_infrastructure(this, infrastructure))
    await attempt(this.applier.apply_each(decision.steps if published else _without_removals(decision.steps)))
    for plan in decision.components:
        await attempt(_apply_component(this, plan))
    for event in decision.events:
        this.record(event)
    if failures:
        raise failures[0]


def _without_removals(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if not isinstance(step, Remove)]


async def _report_infrastructure(this: Pass, infrastructure: Infrastructure) -> None:
    await this.applier.apply([infrastructure.status_step(this.now)])
    if this.applier.written(HOSTED_CONTROL_PLANE, this.key):
        log.info("infrastructure status", **infrastructure.log_fields())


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
