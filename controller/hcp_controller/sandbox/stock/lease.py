"""The Lease by which stock's operator shows that it runs."""

from datetime import UTC

from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import Obj
from hcp_controller.sandbox.stock.part import Clock, real_time


def live_lease(namespace: str, seconds: int = 600, *, clock: Clock = real_time) -> Obj:
    now = clock().astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": seconds, "renewTime": now}
    return LEASE.new(namespace, "hypershift-operator-leader-elect", spec=spec)
