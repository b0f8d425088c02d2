"""Reports our router's address in the status of the Routes that it serves. External DNS reads it there."""

from collections.abc import Collection, Iterator
from datetime import datetime

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.api.kinds import ROUTE
from hcp_controller.api.names import HYPERSHIFT
from hcp_controller.controlplane.endpoints import Endpoints
from hcp_controller.controlplane.publishing.manifests import INTERNAL_LABEL
from hcp_controller.controlplane.relevance import ROUTER_NAME
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import Ensure, EnsureStatus, Step
from hcp_controller.kube.objects import Obj, annotations_of, dig, format_time, key_of

_WRITER = HYPERSHIFT + "route-status-writer"


def admission_steps(
    snapshot: Snapshot, endpoints: Endpoints, leaving: Collection[str], now: datetime
) -> Iterator[Step]:
    for name, route in snapshot.routes.items():
        if name in leaving:
            continue
        stored, labels = snapshot.stored_routes[name], route.metadata.labels
        entries: list[Obj] = dig(stored, "status", "ingress", default=[])
        others = [entry for entry in entries if entry.get("routerName") != ROUTER_NAME]
        if CONTROL_PLANE_LABEL in labels:
            address = endpoints.routers.get("private-router" if INTERNAL_LABEL in labels else "router")
            if endpoints.ready and address and route.host:
                admitted = _entry(route.host, address, entries, now)
                yield Ensure(
                    ROUTE, ROUTE.new(*key_of(stored), {"annotations": {_WRITER: "hcp-router"}}), stored
                )
                yield EnsureStatus(ROUTE, key_of(stored), {"ingress": [admitted]}, stored)
        elif others != entries and (not snapshot.switches.router_used or _WRITER in annotations_of(stored)):
            yield EnsureStatus(ROUTE, key_of(stored), {"ingress": others}, stored)


def _entry(host: str, address: str, entries: list[Obj], now: datetime) -> Obj:
    since = (
        condition.get("lastTransitionTime")
        for entry in entries
        for condition in entry.get("conditions") or ()
        if entry.get("routerName") == ROUTER_NAME
        and (condition["type"], condition["status"]) == ("Admitted", "True")
    )
    admitted = {
        "type": "Admitted",
        "status": "True",
        "lastTransitionTime": next(since, None) or format_time(now),
    }
    return {
        "host": host,
        "routerName": ROUTER_NAME,
        "routerCanonicalHostname": address,
        "wildcardPolicy": "None",
        "conditions": [admitted],
    }
