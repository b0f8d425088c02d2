"""The parts of stock, wired together."""

import anyio
from anyio.abc import TaskStatus

from hcp_controller.kube.client import Client
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.standins.base import StandIn
from hcp_controller.sandbox.standins.copier import Copier
from hcp_controller.sandbox.stock.ignition import IgnitionServer
from hcp_controller.sandbox.stock.machines import Machines
from hcp_controller.sandbox.stock.operator import NodePoolOperator
from hcp_controller.sandbox.stock.part import Clock, Part, TokenValues, random_value, real_time

_MOST_ROUNDS = 50


class Stock:
    def __init__(
        self,
        client: Client,
        *,
        operator: bool = True,
        clock: Clock = real_time,
        token_values: TokenValues = random_value,
        lease_namespace: str | None = None,
        lag: float = 0,
        pace: float = 0,
    ) -> None:
        """`lease_namespace`, the copies' `lag` and the machines' `pace` matter only to `run`."""
        self.copier = Copier(client, lag=lag, configuration_hash=True)
        self.operator = NodePoolOperator(
            client, clock=clock, token_values=token_values, lease_namespace=lease_namespace
        )
        self.ignition = IgnitionServer(client, clock=clock, token_values=token_values)
        self.machines = Machines(client, self.ignition, clock=clock, pace=pace)
        self.operator_runs = operator  # may be changed between steps

    @property
    def _parts(self) -> list[Part]:
        others: list[Part] = [self.ignition, self.machines]
        return [self.operator, *others] if self.operator_runs else others

    @property
    def stand_ins(self) -> list[StandIn]:
        return [self.copier, *self._parts]

    async def step(self, namespace: str = "") -> bool:
        """Step each part once. Returns whether any but the copier wrote something."""
        before = [part.writes for part in self._parts]
        for part in self.stand_ins:
            await part.step(namespace)
        return before != [part.writes for part in self._parts]

    async def settle(self, namespace: str = "") -> None:
        for _ in range(_MOST_ROUNDS):
            if not await self.step(namespace):
                return
        raise SandboxError(f"stock is still writing after {_MOST_ROUNDS} rounds")

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        async with anyio.create_task_group() as tasks:
            for part in self.stand_ins:
                await tasks.start(part.run)
            task_status.started()
