"""What this process may do, and to which clusters."""

from dataclasses import dataclass
from enum import StrEnum

from hcp_controller.kube.objects import Obj, labels_of
from hcp_controller.kube.selector import Selector


class Mode(StrEnum):
    MANAGE = "manage"
    ASSIST = "assist"
    OBSERVE = "observe"


class MarkerPlace(StrEnum):
    """Where `assist` puts the ConfigMap through which it makes stock roll a pool."""

    LISTED = "listed"  # beside the pool, and named in its `spec.config`
    GENERATED = "generated"  # in the control-plane namespace, where stock finds it by its labels


@dataclass(frozen=True, slots=True)
class Scope:
    mode: Mode = Mode.MANAGE
    selector: Selector = Selector()
    managed_service: str | None = None
    hand_over: bool = False  # `assist` also manages the pools that are handed over

    @property
    def takes_pools(self) -> bool:
        """Whether a pool can be handed over to us."""
        return self.mode is Mode.MANAGE or (self.mode is Mode.ASSIST and self.hand_over)

    def includes(self, cluster: Obj | None) -> bool:
        """Whether a HostedCluster is ours. With a selector, what has no HostedCluster is nobody's."""
        return self.selector.matches(labels_of(cluster)) if cluster else not self.selector
