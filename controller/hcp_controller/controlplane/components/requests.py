"""The resource requests that a HostedControlPlane's annotations set for a container."""

import math
import re
from fractions import Fraction

from hcp_controller.api.controlplane import HostedControlPlane
from hcp_controller.kube.diff import Exactly
from hcp_controller.kube.objects import Obj, dig

_OVERRIDE = "resource-request-override.hypershift.openshift.io/"
_QUANTITY = re.compile(
    r"\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2}|[KMGTPE]i|[numkMGTPE])?"
)
_FACTORS = {
    **{unit: Fraction(1000) ** power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}


def with_requests(plane: HostedControlPlane, workload: str, container: Obj, running: list[Obj]) -> Obj:
    """`running` are the workload's stored containers. An entry that is no quantity is skipped."""
    name = container.get("name")
    stored = next((each.get("resources") for each in running if each.get("name") == name), None)
    requests = Exactly(dig(container, "resources", "requests", default={}))
    limits = Exactly(dig(container, "resources", "limits", default={}))
    for entry in plane.metadata.annotations.get(f"{_OVERRIDE}{workload}.{name}", "").split(","):
        resource, _, quantity = entry.partition("=")
        if not resource or thousandths(quantity) is None:
            continue
        # The server respells a quantity, which would then look like a difference on every pass.
        present = dig(stored, "requests", resource, default="")
        requests[resource] = present if thousandths(present) == thousandths(quantity) else quantity
        if "/" in resource:  # an extended resource, whose limit must equal its request
            limits[resource] = requests[resource]
    resources = Exactly(dig(container, "resources", default={}) | {"requests": requests, "limits": limits})
    return type(container)(container | {"resources": resources})


def thousandths(quantity: str) -> int | None:
    """Rounded up, as the server stores it."""
    match = _QUANTITY.fullmatch(quantity)
    if match is None:
        return None
    unit = match[2] or ""
    factor = _FACTORS[unit] if unit in _FACTORS else Fraction(10) ** int(unit[1:])
    return math.ceil(Fraction(match[1]) * factor * 1000)
