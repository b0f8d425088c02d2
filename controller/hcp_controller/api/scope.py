"""What this process may do, and to which clusters."""

from dataclasses import dataclass
from enum import StrEnum

from hcp_controller.kube.objects import Obj, labels_of
from hcp_controller.kube.selector import Selector


class Mode(StrEnum):
    MANAGE = "manage"
    ASSIST = "assist"
    OBSERVE = "observe"


@dataclass(frozen=True, slots=True)
class Scope:
    mode: Mode = Mode.MANAGE
    selector: Selector = Selector()
    managed_service: str | None = None

    def includes(self, cluster: Obj | None) -> bool:
        """Whether a HostedCluster is ours. With a selector, what has no HostedCluster is nobody's."""
        return self.selector.matches(labels_of(cluster)) if cluster else not self.selector
