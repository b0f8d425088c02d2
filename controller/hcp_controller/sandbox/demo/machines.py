"""Cluster API's stand-in, keeping the record that shows in which order pools rolled."""

from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Obj, key_of
from hcp_controller.sandbox.standins import ClusterApi
from hcp_controller.sandbox.stock.machines import Start

__all__ = ["RecordingClusterApi", "Start"]

_RECHECK_SECONDS = 0.1


class RecordingClusterApi(ClusterApi):
    def __init__(self, client: Client, delay: float = 0) -> None:
        super().__init__(client, delay)
        self.starts: list[Start] = []
        self.stalled = False  # while set, no rollout ends

    @property
    def rolling(self) -> frozenset[str]:
        return frozenset(key.name for key in self._finish_at)

    def notice(self, obj: Obj, *, gone: bool = False) -> None:
        key = key_of(obj)
        before = self.rollouts(*key)
        super().notice(obj, gone=gone)
        if self.rollouts(*key) > before:
            self.starts.append(Start(key.name, self.rolling - {key.name}))

    def _remaining(self, obj: Obj) -> float | None:
        if self.stalled and key_of(obj) in self._finish_at:
            return _RECHECK_SECONDS
        return super()._remaining(obj)
