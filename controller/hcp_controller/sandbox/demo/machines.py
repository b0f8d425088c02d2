"""Cluster API's stand-in, keeping the record that shows in which order pools rolled."""

from dataclasses import dataclass

from hcp_controller.kube.client import Client
from hcp_controller.kube.objects import Obj, key_of
from hcp_controller.sandbox.standins import ClusterApi


@dataclass(frozen=True)
class Start:
    pool: str
    beside: frozenset[str]  # the pools that were rolling at that moment


class RecordingClusterApi(ClusterApi):
    def __init__(self, client: Client, delay: float = 0) -> None:
        super().__init__(client, delay)
        self.starts: list[Start] = []

    def notice(self, obj: Obj, *, gone: bool = False) -> None:
        key = key_of(obj)
        before = self.rollouts(*key)
        super().notice(obj, gone=gone)
        if self.rollouts(*key) > before:
            self.starts.append(Start(key.name, frozenset(k.name for k in self._finish_at if k != key)))
