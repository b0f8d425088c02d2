"""What we make of a control plane that stock runs: its faults, and the one write that `assist` adds."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.api.scope import Mode
from hcp_controller.controlplane.components.plan import lags
from hcp_controller.controlplane.findings import Finding
from hcp_controller.controlplane.gauges import STUCK_ON_BALANCER, samples_of
from hcp_controller.controlplane.publishing.services import BALANCER, api_balancer
from hcp_controller.controlplane.router.audit import revision_of, unrendered_routes
from hcp_controller.controlplane.router.decide import decide_routing
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.router.table import is_dns_name
from hcp_controller.controlplane.snapshot import Snapshot
from hcp_controller.kube.apply import EnsureStatus
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import SERVICE
from hcp_controller.kube.objects import Obj, dig, is_deleting, key_of, name_of
from hcp_controller.telemetry.gauges import Sample

_API_SERVICE = "kube-apiserver"


@dataclass(frozen=True, slots=True)
class Remedy:
    step: EnsureStatus
    event: Event  # posted once the step has succeeded


@dataclass(frozen=True, slots=True)
class Observation:
    findings: tuple[Finding, ...] = ()
    samples: tuple[Sample, ...] = ()
    remedy: Remedy | None = None
    look_again: datetime | None = None


def observe(snapshot: Snapshot, now: datetime) -> Observation:
    plane = snapshot.plane
    if plane.metadata.deletion_timestamp:
        return Observation()  # its parts go in no particular order, and none of that is a fault
    missing = _missing_routes(snapshot) if snapshot.switches.router_used else None
    findings = [Finding("MissingRoute", name, why) for name, why in sorted((missing or {}).items())]
    findings += (*_restarts(snapshot), *_stale_components(snapshot))
    samples = list(samples_of(snapshot, missing))
    paused, remedy = plane.spec.is_paused(now), None
    if service := _balancer_without_cloud(snapshot):
        stuck = not dig(service, "status", "loadBalancer", "ingress")
        samples.append(STUCK_ON_BALANCER.sample(stuck, plane.metadata.namespace))
        if stuck:
            hostname = _hostname(snapshot)
            advice = "assist mode can unblock it" if hostname else "loadBalancer.hostname holds no DNS name"
            findings.append(Finding("StuckOnBalancer", name_of(service), f"it has no address; {advice}"))
            if hostname and not paused and snapshot.settings.scope.mode is Mode.ASSIST:
                remedy = _give_address(snapshot, service, hostname)
    return Observation(tuple(findings), tuple(samples), remedy, plane.spec.pause_end if paused else None)


def _missing_routes(snapshot: Snapshot) -> dict[str, str]:
    routing, config_map = decide_routing(snapshot), snapshot.router.config_map
    # Before stock has begun on the router, the Routes to name are those that it lacks, not all of them.
    begun = config_map or snapshot.router.deployment
    return {**routing.missing, **(unrendered_routes(routing.table, config_map) if begun else {})}


def _restarts(snapshot: Snapshot) -> Iterator[Finding]:
    count, revision = snapshot.router.replica_sets, revision_of(snapshot.router.deployment)
    if max(count, revision) > 1:
        yield Finding("ExtraReplicaSets", ROUTER, f"ReplicaSets: {count}, revision: {revision}")


def _stale_components(snapshot: Snapshot) -> Iterator[Finding]:
    generation = snapshot.plane.metadata.generation
    for name, component in snapshot.components.items():
        if lags(component, generation):
            seen = dig(component, "status", "observedGeneration")
            yield Finding("StaleComponent", name, f"observedGeneration is {seen}, not {generation}")


def _balancer_without_cloud(snapshot: Snapshot) -> Obj | None:
    """The API server's balancer, on the one platform where none may ever be provisioned."""
    spec = snapshot.plane.spec
    strategy = spec.strategy("APIServer")
    if spec.platform.type != "None" or strategy is None or strategy.type != BALANCER:
        return None
    if api_balancer(snapshot.plane, snapshot.switches)[0] != _API_SERVICE:
        return None  # the management cluster is on Azure, which will provide one
    service = snapshot.stored_services.get(_API_SERVICE)
    usable = service and dig(service, "spec", "type") == BALANCER and not is_deleting(service)
    return service if usable else None


def _hostname(snapshot: Snapshot) -> str:
    """Never an IP: kube-proxy captures the traffic to a balancer's IP, and this one may be a node's."""
    strategy = snapshot.plane.spec.strategy("APIServer")
    hostname = strategy.load_balancer.hostname.lower().removesuffix(".") if strategy else ""
    try:
        ipaddress.ip_address(hostname)
    except ValueError:
        return hostname if is_dns_name(hostname) else ""
    return ""


def _give_address(snapshot: Snapshot, service: Obj, hostname: str) -> Remedy:
    """The step is locked, so an address that arrives meanwhile is never overwritten."""
    status = {"loadBalancer": {"ingress": [{"hostname": hostname}]}}
    message = f"Gave Service {_API_SERVICE} the configured hostname as its load balancer's address"
    return Remedy(
        EnsureStatus(SERVICE, key_of(service), status, service),
        Event(HOSTED_CONTROL_PLANE, snapshot.stored, "BalancerAddressSet", message),
    )
