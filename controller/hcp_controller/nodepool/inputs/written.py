"""When the API server stored something, by its own clock."""

from dataclasses import dataclass
from datetime import datetime

from hcp_controller.kube.objects import Obj, parse_time, version_of
from hcp_controller.kube.store import DATA_WRITTEN


@dataclass(frozen=True, slots=True)
class Written:
    at: datetime
    version: int = 0  # the resourceVersion. Times have whole seconds, and this orders those in one second.

    def is_before(self, other: "Written") -> bool:
        return (self.at, self.version) < (other.at, other.version)


def last_written(config_map: Obj) -> Written | None:
    """When its data last changed. None if the server keeps no record of that."""
    at = parse_time(config_map["metadata"].get(DATA_WRITTEN))
    return Written(at, version_of(config_map)) if at else None
