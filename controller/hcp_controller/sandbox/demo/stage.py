"""What a scene works with: the API server, the controller, the stand-ins and the narrator."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from hcp_controller.kube.client import Client
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import EVENT, Kind
from hcp_controller.kube.objects import Key, Obj
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.controller import ControllerProcess
from hcp_controller.sandbox.demo.machines import RecordingClusterApi
from hcp_controller.sandbox.demo.narrator import Narrator
from hcp_controller.sandbox.errors import SandboxError
from hcp_controller.sandbox.stock import Stock
from hcp_controller.sandbox.waiting import wait_until

T = TypeVar("T")


@dataclass(frozen=True)
class Stage:
    client: Client
    controller: ControllerProcess
    machines: RecordingClusterApi
    narrator: Narrator
    stock: Stock | None = None  # in a story that is told beside it; `machines` then does not run

    @property
    def running_stock(self) -> Stock:
        if self.stock is None:
            raise SandboxError("this scene needs a story with beside_stock")
        return self.stock

    async def apply(self, *objects: Obj) -> None:
        for obj in objects:
            await apply(self.client, obj)

    async def until(self, what: str, probe: Callable[[], Awaitable[T | None]], seconds: float = 60) -> T:
        async def while_running() -> T | None:
            self.controller.check_running()
            return await probe()

        return await wait_until(what, while_running, seconds)

    async def condition(self, kind: Kind, key: Key, type_: str, status: bool, saying: str = "") -> Obj:
        """Wait for a condition with this status, and with `saying` in its message."""

        async def probe() -> Obj | None:
            found = find_condition(await self.client.get(kind, *key), type_) or {}
            return (
                found if found.get("status") == str(status) and saying in found.get("message", "") else None
            )

        return await self.until(f"{type_}={status} on {kind.name} {key}", probe)

    async def event(self, kind: Kind, key: Key, type_: str, saying: str = "") -> Obj:
        async def probe() -> Obj | None:
            fields = f"involvedObject.kind={kind.name},involvedObject.name={key.name},type={type_}"
            events = await self.client.list(EVENT, key.namespace, fields=fields)
            return next((event for event in events if saying in event["message"]), None)

        return await self.until(f"a {type_} Event on {kind.name} {key}", probe)

    @asynccontextmanager
    async def reaction(self) -> AsyncIterator[None]:
        """End only when the controller has looked at what the block changed, and has come to rest.

        Without this, "nothing happened" might only mean "nothing has happened yet".
        """
        before = await self._reconciles()
        yield

        async def looked() -> bool:
            return await self._reconciles() > before

        await self.until("the controller to notice the change", looked)
        await self.controller.settled(quiet=1)

    async def _reconciles(self) -> float:
        return (await self.controller.metrics()).total("controller_runtime_reconcile_total")
