"""Where a control plane is reached and what its status says, as pure functions of the stored objects."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.controlplane import HostedControlPlane, Route, Service
from hcp_controller.controlplane.decide import Decision, decide
from hcp_controller.controlplane.endpoints import resolve_endpoints
from hcp_controller.controlplane.snapshot import ControlPlaneSettings, RouterObjects, Snapshot
from hcp_controller.controlplane.switches import Switches
from hcp_controller.kube.apply import Ensure
from hcp_controller.kube.diff import without_nulls
from hcp_controller.kube.objects import name_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.telemetry.redaction import redact_event

NOW = datetime(2026, 3, 1, tzinfo=UTC)
NONE = {"type": "None"}
AGENT = {"type": "Agent"}
IBM = {"type": "IBMCloud"}


def aws(access):
    return {"type": "AWS", "aws": {"endpointAccess": access}}


def azure(topology, identities="WorkloadIdentities"):
    config = {"azureAuthenticationConfigType": identities}
    return {"type": "Azure", "azure": {"topology": topology, "azureAuthenticationConfig": config}}


def balancer(hostname=None):
    return {"type": "LoadBalancer"} | ({"loadBalancer": {"hostname": hostname}} if hostname else {})


def route(hostname=None):
    return {"type": "Route"} | ({"route": {"hostname": hostname}} if hostname else {})


def node_port(address="192.0.2.1", **port):
    return {"type": "NodePort", "nodePort": {"address": address, **port}}


def strategies(**changed):
    names = ("APIServer", "OAuthServer", "Konnectivity", "Ignition")
    chosen = {name: route(f"{name.lower()}.example.com") for name in names} | changed
    return [{"service": name, "servicePublishingStrategy": how} for name, how in chosen.items() if how]


def plane_of(platform, spec=None, **changed):
    return {
        "metadata": {"namespace": "ns", "name": "one", "uid": "u1", "generation": 3},
        "spec": {"platform": platform, "services": strategies(**changed), **(spec or {})},
    }


def snapshot_of(stored, services=None, routes=None, managed_service=None):
    plane, services, routes = HostedControlPlane.model_validate(stored), services or {}, routes or {}
    return Snapshot(
        settings=ControlPlaneSettings(),
        stored=stored,
        plane=plane,
        switches=Switches.of(plane, managed_service),
        release=None,
        routes={name: Route.model_validate(obj) for name, obj in routes.items()},
        services={name: Service.model_validate(obj) for name, obj in services.items()},
        components={},
        router=RouterObjects(),
        stored_routes=routes,
        stored_services=services,
    )


def published(stored, patches=None):
    """The snapshot after one pass, with `patches` (by Service name) made by others."""
    made = {"Service": {}, "Route": {}}
    for step in decide(snapshot_of(stored), NOW).publishing:
        assert isinstance(step, Ensure)
        made[step.kind.name][name_of(step.wanted)] = without_nulls(step.wanted)
    for name, patch in (patches or {}).items():
        made["Service"][name] = merged(made["Service"][name], patch)
    return snapshot_of(stored, made["Service"], made["Route"])


def ingress(*entries):
    return {"status": {"loadBalancer": {"ingress": list(entries)}}}


def status_of(snapshot):
    return decide(snapshot, NOW).infrastructure.status_step(NOW).wanted


IP, NAME = "192.0.2.7", "api.example.com"
UP = ingress({"ip": IP})


@pytest.mark.parametrize(
    ("platform", "strategy", "patches", "expected"),
    [
        (NONE, balancer(NAME), {}, (NAME, 6443)),
        (NONE, balancer(), {}, None),
        (AGENT, balancer(NAME), {}, None),
        ({"type": "KubeVirt"}, balancer(NAME), {}, None),
        (AGENT, balancer(NAME), {"kube-apiserver": ingress({})}, None),
        (AGENT, balancer(NAME), {"kube-apiserver": UP}, (NAME, 6443)),
        (AGENT, balancer(), {"kube-apiserver": ingress({"ip": IP, "hostname": NAME})}, (NAME, 6443)),
        (AGENT, balancer(), {"kube-apiserver": ingress({}, {"ip": IP})}, None),
        (aws("PublicAndPrivate"), balancer(), {"kube-apiserver-private": UP}, None),
        (aws("Private"), balancer(), {"kube-apiserver-private": UP}, (IP, 6443)),
        (azure("Private"), balancer(), {"kube-apiserver-private": UP}, (IP, 7443)),
        (azure("Public", "ManagedIdentities"), balancer(), {"kube-apiserverlb": UP}, (IP, 7443)),
        (azure("Public", "ManagedIdentities"), route(NAME), {}, (NAME, 443)),
        (IBM, route(NAME), {}, (NAME, 443)),
        (IBM, balancer(), {"kube-apiserver": UP}, (IP, 2040)),
        (NONE, route(NAME), {}, None),
        (aws("Private"), route(), {"private-router": UP}, (IP, 443)),
        (NONE, node_port(IP), {}, None),
        (NONE, node_port(IP, port=30001), {}, (IP, 30001)),
    ],
)
def test_the_api_endpoint_follows_platform_and_strategy(platform, strategy, patches, expected):
    assert resolve_endpoints(published(plane_of(platform, APIServer=strategy), patches)).api == expected


def test_a_hostname_spares_oauth_the_wait_for_a_balancer_but_not_konnectivity():
    plane = plane_of(azure("Public"), OAuthServer=balancer("o.example.com"), Konnectivity=balancer(NAME))
    found = resolve_endpoints(published(plane))
    assert (found.oauth, found.konnectivity) == (("o.example.com", 443), None)
    assert resolve_endpoints(published(plane, {"konnectivity-server": UP})).konnectivity == (NAME, 8091)


@pytest.mark.parametrize(("address", "in_url"), [("2001:db8::1", "[2001:db8::1]"), (IP, IP)])
def test_only_ipv6_gets_brackets_and_only_before_a_port(address, in_url):
    plane = plane_of(
        NONE, APIServer=node_port(address, port=30001), OAuthServer=node_port(address, port=30002)
    )
    status = status_of(published(plane))
    assert status["controlPlaneEndpoint"] == {"host": address, "port": 30001}
    assert (
        status["oauthCallbackURLTemplate"]
        == f"https://{in_url}:30002/oauth2callback/[identity-provider-name]"
    )


def test_under_oidc_oauth_is_neither_published_nor_awaited():
    oidc = {"configuration": {"authentication": {"type": "OIDC"}}}
    snapshot = published(plane_of(NONE, oidc, APIServer=balancer(NAME), OAuthServer=None))
    assert set(snapshot.stored_services) == {"kube-apiserver", "konnectivity-server"}
    assert set(status_of(snapshot)) == {"conditions", "controlPlaneEndpoint"}


@pytest.mark.parametrize(
    ("changed", "status", "message"),
    [
        ({"Konnectivity": None}, "Unknown", "spec.services has no entry for Konnectivity"),
        ({"Konnectivity": {"type": "S3"}}, "False", "Konnectivity must be published by"),
        ({"OAuthServer": balancer()}, "False", "only on Azure"),
        ({"APIServer": route()}, "False", "needs route.hostname"),
        ({"APIServer": balancer()}, "False", "load balancer of Service kube-apiserver is not provisioned"),
    ],
)
def test_an_unready_plane_says_why_and_leaves_its_endpoint_alone(changed, status, message):
    written = status_of(published(plane_of(AGENT, **changed)))
    (condition,) = written.pop("conditions")
    assert (condition["status"], condition["observedGeneration"], written) == (status, 3, {})
    assert message in condition["message"]


def test_the_log_line_keeps_ports_and_flags_through_redaction_and_holds_no_text():
    snapshot = published(plane_of(AGENT, APIServer=balancer(NAME)))
    snapshot = replace(snapshot, service_warnings={"kube-apiserver": (f"cannot reach {NAME}",)})
    assert redact_event(None, "info", decide(snapshot, NOW).infrastructure.log_fields()) == {
        "ready": False,
        "needs_oauth": True,
        "needs_router": False,
        "api_is_set": False,
        "api_port": 0,
        "konnectivity_is_set": True,
        "konnectivity_port": 443,
        "oauth_is_set": True,
        "oauth_port": 443,
        "router_is_set": False,
        "message_is_set": True,
    }


def test_a_pause_leaves_only_the_status_and_ends_by_itself():
    snapshot = snapshot_of(plane_of(NONE, {"pausedUntil": "2026-03-01T01:00:00Z"}))
    paused, end = decide(snapshot, NOW), NOW + timedelta(hours=1)
    assert (paused.publishing, paused.steps, paused.components, paused.look_again) == ((), (), (), end)
    assert paused.infrastructure.condition.status is False
    assert decide(snapshot, end).publishing


def test_nothing_is_written_for_a_plane_that_is_being_deleted():
    plane = merged(plane_of(NONE), {"metadata": {"deletionTimestamp": "2026-03-01T00:00:00Z"}})
    assert decide(snapshot_of(plane), NOW) == Decision()
