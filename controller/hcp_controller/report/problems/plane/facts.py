"""One control plane as the checks see it, and the words that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.controlplane import MANAGED_LABEL, HostedControlPlane, Route, Service
from hcp_controller.api.scope import Mode
from hcp_controller.api.sources import HOSTED_CLUSTERS, SERVICES
from hcp_controller.api.stock import CONTROL_PLANE_LEASES
from hcp_controller.controlplane import sources
from hcp_controller.controlplane.gather import by_name, parse_each, service_warnings
from hcp_controller.controlplane.relevance import within_limit
from hcp_controller.controlplane.router.manifests import ROUTER
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects, Snapshot
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import Obj, dig, name_of, parse_time
from hcp_controller.kube.source import Source
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.problems.causes import quoted
from hcp_controller.runtime.survey import Survey


@dataclass(frozen=True, slots=True)
class Plane:
    survey: Survey
    mode: Mode | None  # of its controller, if that is known
    snapshot: Snapshot
    now: datetime

    @property
    def namespace(self) -> str:
        return self.snapshot.plane.metadata.namespace

    @property
    def kubectl(self) -> str:
        return f"kubectl -n {self.namespace}"

    @property
    def is_paused(self) -> bool:
        return self.snapshot.plane.spec.is_paused(self.now)

    @property
    def is_managed(self) -> bool:
        """Whether `manage` runs it, which reports no more than InfrastructureReady."""
        handed_over = self.snapshot.plane.metadata.labels.get(MANAGED_LABEL) == "true"
        return (handed_over or self.mode is Mode.MANAGE) and not self._stock_runs_it

    @property
    def _stock_runs_it(self) -> bool:
        return self.survey.stock.runs_control_plane(self.survey.view, self.namespace)

    def sees(self, *needed: Source) -> bool:
        return sees(self.survey, *needed)

    def condition(self, type_: str) -> Obj | None:
        return find_condition(self.snapshot.stored, type_)

    def pod_troubles(self, source: Source, component: str = "") -> list[str]:
        """The first alone, since a chain has one cause to a step."""
        pods = self.survey.view.find(source, "namespace", self.namespace)
        troubled = [pod for pod in pods if pod.get("trouble") and component in ("", pod["component"])]
        return [f"Pod {name_of(pod)} {quoted(pod['trouble'])}" for pod in troubled[:1]]

    def why_unattended(self) -> tuple[list[str], str]:
        """Why nobody brings it in line with its spec, as far as that shows, and the remedy."""
        if self.is_paused:
            cause = f"spec.pausedUntil is {self.snapshot.plane.spec.paused_until}"
            return [cause], "Remove spec.pausedUntil from the HostedCluster once the pause has served."
        if self.is_managed:
            return [], "Read the controller's log for this namespace: in manage it runs this control plane."
        logs = f"{self.kubectl} logs deployment/control-plane-operator"
        if self.sees(CONTROL_PLANE_LEASES) and not self._stock_runs_it:
            cause = "no control-plane operator holds its Lease"
            return [cause], f"Find out why the control-plane operator does not run: {logs}"
        return [], f"Read the control-plane operator's log: {logs}"


def look_at_plane(survey: Survey, stored: Obj, plane: HostedControlPlane, now: datetime) -> Plane:
    view, namespace = survey.view, plane.metadata.namespace
    options = survey.options_for(next(iter(view.find(HOSTED_CLUSTERS, "control-plane", namespace)), None))
    routes = within_limit(view.find(sources.ROUTES, "relevant", namespace))
    services = view.find(SERVICES, "namespace", namespace)
    snapshot = Snapshot(
        settings=ControlPlaneSettings(survey.scope),
        stored=stored,
        plane=plane,
        switches=Switches.of(plane, options.managed_service),
        release=None,
        routes=parse_each(sources.ROUTES.kind, Route, routes),
        services=parse_each(SERVICES.kind, Service, services),
        stored_routes=by_name(routes),
        stored_services=by_name(services),
        service_warnings=service_warnings(view, namespace),
        components=by_name(view.find(sources.COMPONENTS, "namespace", namespace)),
        router=RouterObjects(
            config_map=view.get(sources.ROUTER_CONFIG_MAPS, namespace, ROUTER),
            deployment=view.get(sources.ROUTER_DEPLOYMENTS, namespace, ROUTER),
        ),
    )
    return Plane(survey, options.mode, snapshot, now)


def sees(survey: Survey, *needed: Source) -> bool:
    """What the user may not read is not known to be absent."""
    return survey.unseen.isdisjoint(needed)


def problem(
    severity: Severity,
    code: str,
    message: str,
    remedy: str,
    causes: Iterable[str] = (),
    since: datetime | None = None,
) -> Problem:
    """As yet without its cluster."""
    return Problem(
        severity=severity, code=code, message=message, causes=list(causes), remedy=remedy, since=since
    )


def said_by(condition: Obj | None, default: str = "") -> str:
    return quoted(dig(condition, "message") or default or dig(condition, "reason") or "no reason is given")


def changed_at(condition: Obj | None) -> datetime | None:
    return parse_time(dig(condition, "lastTransitionTime"))


def refusals(obj: Obj | None, types: Sequence[str]) -> list[str]:
    """The first of these conditions that is False."""
    conditions = filter(None, (find_condition(obj, type_) for type_ in types))
    unmet = [condition for condition in conditions if condition.get("status") == "False"]
    return [f"{condition['type']} is False: {said_by(condition)}" for condition in unmet[:1]]
