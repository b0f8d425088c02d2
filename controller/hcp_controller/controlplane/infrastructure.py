"""The part of a HostedControlPlane's status that is ours: its endpoint, and whether that is ready."""

from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.api.names import host_port
from hcp_controller.controlplane.endpoints import Endpoints
from hcp_controller.kube.apply import EnsureStatus
from hcp_controller.kube.conditions import Condition, merge_conditions
from hcp_controller.kube.objects import Obj, key_of

INFRASTRUCTURE_READY = "InfrastructureReady"
_FAILURE = "InfraStatusFailure"


def ignored_status(plane: Obj, why: str, now: datetime) -> EnsureStatus:
    """For a control plane that we cannot act on. Left alone, it might go on saying that it is ready."""
    condition = Condition(INFRASTRUCTURE_READY, None, _FAILURE, why)
    conditions = merge_conditions(plane, [condition], now, generation=plane["metadata"].get("generation"))
    return EnsureStatus(HOSTED_CONTROL_PLANE, key_of(plane), {"conditions": conditions}, plane)


@dataclass(frozen=True, slots=True)
class Infrastructure:
    plane: Obj
    endpoints: Endpoints
    needs_oauth: bool
    problem: str = ""  # why the Services and Routes are not as the spec has them

    @property
    def ready(self) -> bool:
        return self.endpoints.ready and not self.problem

    @property
    def condition(self) -> Condition:
        if self.endpoints.failure:
            return Condition(INFRASTRUCTURE_READY, None, _FAILURE, self.endpoints.failure)
        if self.ready:
            return Condition(INFRASTRUCTURE_READY, True, message="All endpoints are resolved")
        message = self.problem or "; ".join(self.endpoints.waiting)
        return Condition(INFRASTRUCTURE_READY, False, "WaitingOnInfrastructureReady", message)

    def status_step(self, now: datetime) -> EnsureStatus:
        """While not ready it names no endpoint, so the last good one stays."""
        generation = self.plane["metadata"].get("generation")
        status: Obj = {
            "conditions": merge_conditions(self.plane, [self.condition], now, generation=generation)
        }
        api, oauth = self.endpoints.api, self.endpoints.oauth
        if self.ready and api:
            status["controlPlaneEndpoint"] = {"host": api.host, "port": api.port}
        if self.ready and oauth:
            url = f"https://{host_port(*oauth)}/oauth2callback/[identity-provider-name]"
            status["oauthCallbackURLTemplate"] = url
        return EnsureStatus(HOSTED_CONTROL_PLANE, key_of(self.plane), status, self.plane)

    def log_fields(self) -> Obj:
        """Ports and flags. Neither a host nor the message, which may quote one."""
        found = self.endpoints
        fields: Obj = {
            "ready": self.ready,
            "needs_oauth": self.needs_oauth,
            "needs_router": bool(found.routers),
        }
        for name, endpoint in (
            ("api", found.api),
            ("konnectivity", found.konnectivity),
            ("oauth", found.oauth),
        ):
            fields |= {
                f"{name}_is_set": endpoint is not None,
                f"{name}_port": endpoint.port if endpoint else 0,
            }
        return fields | {
            "router_is_set": bool(found.routers) and all(found.routers.values()),
            "message_is_set": not self.ready,
        }
