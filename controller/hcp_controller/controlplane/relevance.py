"""Which of a namespace's Routes a pass looks at. Any other is never parsed, and wakes nobody."""

from collections.abc import Iterable

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.controlplane.router.table import BACKENDS
from hcp_controller.kube.objects import Obj, dig, labels_of, name_of

ROUTER_NAME = "router"  # in the status of a Route
# Besides those that the router serves. Each costs two writes, and HyperShift makes about ten in all.
MOST_OTHER_ROUTES = 200


def namespace_if_relevant(route: Obj) -> Iterable[str]:
    """An index of the Routes that we may make, serve, admit, or have admitted."""
    relevant = name_of(route) in BACKENDS or CONTROL_PLANE_LABEL in labels_of(route) or _is_admitted(route)
    return (route["metadata"]["namespace"],) if relevant else ()


def within_limit(routes: list[Obj]) -> list[Obj]:
    """All that the router serves, then the admitted, then the oldest: a flood displaces nothing in use."""
    others = [route for route in routes if name_of(route) not in BACKENDS]
    if len(others) <= MOST_OTHER_ROUTES:
        return routes
    others.sort(key=lambda route: (not _is_admitted(route), route["metadata"]["creationTimestamp"]))
    return [*(route for route in routes if name_of(route) in BACKENDS), *others[:MOST_OTHER_ROUTES]]


def _is_admitted(route: Obj) -> bool:
    return any(entry.get("routerName") == ROUTER_NAME for entry in dig(route, "status", "ingress") or ())
