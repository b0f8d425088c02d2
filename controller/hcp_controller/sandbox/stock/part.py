"""What the parts of stock share: a clock, and writes that are counted and made only when needed."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from hcp_controller.kube.client import Client
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, format_time, key_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.standins.base import StandIn

Clock = Callable[[], datetime]
TokenValues = Callable[[], str]


def real_time() -> datetime:
    return datetime.now(UTC)


def random_value() -> str:
    return str(uuid.uuid4())


class Part(StandIn):
    def __init__(self, client: Client, *, clock: Clock = real_time) -> None:
        super().__init__(client)
        self.clock = clock
        self.writes = 0

    async def _create(self, kind: Kind, obj: Obj) -> Obj:
        created = await self.client.create(kind, merged({}, obj))
        self.writes += 1
        return created

    async def _change(self, kind: Kind, current: Obj, patch: Obj, subresource: str = "") -> Obj:
        """Raises `Conflict` if `current` is out of date. A patch that changes nothing is not sent."""
        if merged(current, patch) == current:
            return current
        metadata = patch.get("metadata", {}) | {"resourceVersion": current["metadata"]["resourceVersion"]}
        changed = await self.client.patch(kind, *key_of(current), patch | {"metadata": metadata}, subresource)
        self.writes += 1
        return changed

    async def _annotate(self, kind: Kind, current: Obj, annotations: Obj) -> Obj:
        return await self._change(kind, current, {"metadata": {"annotations": annotations}})

    async def _delete(self, kind: Kind, obj: Obj) -> None:
        await self.client.delete(kind, *key_of(obj))
        self.writes += 1

    def _condition(self, obj: Obj, type_: str, holds: bool | str, **fields: object) -> Obj:
        """A condition for `obj`, which keeps its time for as long as it keeps its status."""
        old, since = find_condition(obj, type_), format_time(self.clock())
        if old and old["status"] == str(holds):
            since = old["lastTransitionTime"]
        return {"type": type_, "status": str(holds), "lastTransitionTime": since, **fields}
