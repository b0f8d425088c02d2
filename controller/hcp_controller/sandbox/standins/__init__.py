"""Stand-ins for what surrounds the controller on a real management cluster.

Each can `step` once, when a test wants to decide the order of events, or `run` as a task.
"""

from hcp_controller.sandbox.standins.base import StandIn
from hcp_controller.sandbox.standins.copier import Copier
from hcp_controller.sandbox.standins.machines import ClusterApi, InPlaceUpgrader
from hcp_controller.sandbox.standins.workloads import Kubelet, LoadBalancer

__all__ = ["ClusterApi", "Copier", "InPlaceUpgrader", "Kubelet", "LoadBalancer", "StandIn"]
