"""Adds up a pool's machine configs, and stops at the first ConfigMap that is unusable or one too many."""

from collections.abc import Callable

from hcp_controller.api.sources import CONFIG_MAPS
from hcp_controller.kube.objects import Obj, key_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs.machineconfig import Config, Part
from hcp_controller.nodepool.inputs.sizes import MOST_CONFIG, Size, stored_size
from hcp_controller.nodepool.stored.fingerprint import Unusable


class PoolConfigs:
    def __init__(self, view: View) -> None:
        self._view = view
        self._stored = self._written = Size()
        self.configs: tuple[Config, ...] = ()

    async def add(self, config_map: Obj, read: Callable[[Obj], Part | Unusable]) -> Part | Unusable:
        self._stored += stored_size(config_map)
        if excess := self._stored.excess(MOST_CONFIG):
            return _too_large(config_map, excess)
        part = await self._view.parse(CONFIG_MAPS, config_map, read)
        if isinstance(part, Unusable):
            return part
        self._written += part.size
        if excess := self._written.excess(MOST_CONFIG):
            return _too_large(config_map, excess)
        self.configs += part.configs
        return part


def _too_large(config_map: Obj, excess: str) -> Unusable:
    return Unusable(f"with ConfigMap {key_of(config_map)}, the machine configs take {excess}")
