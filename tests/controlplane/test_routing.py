"""Which Routes are expected, which are served, and what the file then says."""

import random

import pytest
import yaml

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL, HostedControlPlane
from hcp_controller.controlplane.publishing.routes import prescribed_routes
from hcp_controller.controlplane.router.config import render, routes_in
from hcp_controller.controlplane.router.decide import decide_routing
from hcp_controller.controlplane.switches import Switches
from hcp_controller.sandbox.objects import merged
from tests.controlplane.snapshots import ARO, EXPECTED, GUEST, private_vault, published, snapshot
from tests.support.paths import HYPERSHIFT, needs_recordings

FORWARDING = {"monitoring": {"metricsForwarding": {"mode": "Forward"}}}
AWS_PRIVATE = {"platform": {"type": "AWS", "aws": {"endpointAccess": "Private"}}}
PRIVATE_ROUTES = {"kube-apiserver-private", "oauth-private", "oauth-internal"}


def patch(kind, name, **fields):
    return merged({"kind": kind, "metadata": {"name": name}}, fields)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, EXPECTED),
        ({"configuration": {"authentication": {"type": "OIDC"}}}, EXPECTED - {"oauth"}),
        (FORWARDING, EXPECTED | {"metrics-proxy"}),
        (AWS_PRIVATE, EXPECTED - {"kube-apiserver", "oauth"} | PRIVATE_ROUTES),
        (ARO | FORWARDING, EXPECTED | {"oauth-internal", "metrics-proxy"}),
        (private_vault() | FORWARDING, EXPECTED | {"oauth-internal"}),
    ],
)
def test_the_expected_routes_follow_from_the_spec(spec, expected):
    assert decide_routing(snapshot(spec=spec)).missing == dict.fromkeys(expected, "not found")


def wanted(value):
    if not isinstance(value, dict):
        return value
    return wanted(value["wanted"]) if "wanted" in value else {k: wanted(v) for k, v in value.items()}


@needs_recordings
def test_the_prescribed_routes_are_those_recorded_for_each_ready_control_plane():
    compared = 0
    for case in sorted((HYPERSHIFT / "controlplane").iterdir()):
        stored = list(yaml.safe_load_all((case / "given.yaml").read_text()))[-1]
        steps = yaml.safe_load((case / "expect.yaml").read_text())["steps"]
        for step in steps:
            stored = merged(stored, step.get("supply", {}).get("hostedControlPlane"))
        last = wanted(steps[-1])
        if last["infrastructure"]["InfrastructureReady"] != "True/AsExpected" or "routes" not in last:
            continue
        plane = HostedControlPlane.model_validate(stored)
        switches = Switches.of(plane, "ARO-HCP")
        prescribed = {
            route.name: (route.service, "R" * route.routed + "I" * route.internal + "V" * route.private)
            for route in prescribed_routes(plane, switches)
        }
        recorded = {name: (r["to"], r.get("labels", "")) for name, r in last["routes"].items() if r}
        assert prescribed == recorded, case.name
        assert switches.router_used == (last["router"]["state"] != "unused"), case.name
        compared += 1
    assert compared >= 10


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (patch("Route", "oauth", spec={"host": ""}), "has no host"),
        (patch("Route", "oauth", spec={"host": "a.example.com\n  bind :1"}), "its host is not a DNS name"),
        (patch("Route", "oauth", spec={"host": "a.example.com\n"}), "its host is not a DNS name"),
        (patch("Route", "oauth", spec={"host": "-f"}), "its host is not a DNS name"),
        (patch("Route", "oauth", spec={"host": "API.one.example.com"}), "repeats the host of kube-apiserver"),
        (patch("Route", "oauth", spec={"to": {"name": "gone"}}), "Service gone not found"),
        (
            {"kind": "Route", "metadata": {"name": "oauth", "labels": None}},
            f"lacks the label {CONTROL_PLANE_LABEL}",
        ),
        (
            patch("Service", "oauth-openshift", spec={"clusterIP": "None"}),
            "Service oauth-openshift has no cluster IP",
        ),
        (
            patch("Service", "oauth-openshift", spec={"ports": [{"port": 443}]}),
            "Service oauth-openshift has no port 6443",
        ),
    ],
)
def test_an_unrenderable_route_is_named_and_the_others_are_served(change, reason):
    routing = decide_routing(snapshot(published(change)))
    assert routing.missing == {"oauth": reason}
    without = decide_routing(snapshot(published(without={"Route/oauth"})))
    assert render(routing.table) == render(without.table)
    assert routes_in(render(routing.table)) == EXPECTED - {"oauth"}


def test_a_host_that_is_only_in_the_status_counts():
    late = patch("Route", "oauth", spec={"host": ""}, status={"ingress": [{"host": "late.example.com"}]})
    config = render(decide_routing(snapshot(published(late))).table)
    assert "  acl is_oauth req.ssl_sni -i late.example.com\n" in config


def test_an_ipv6_backend_gets_brackets():
    service = patch("Service", "oauth-openshift", spec={"clusterIP": "2001:db8::1"})
    config = render(decide_routing(snapshot(published(service))).table)
    assert "  server oauth [2001:db8::1]:6443\n" in config
    assert "  server kube_api 192.0.2.1:6443\n" in config


def test_a_leftover_never_takes_the_host_of_an_expected_route_whatever_the_order():
    leftover = merged(GUEST.route("oauth"), {"metadata": {"name": "kube-apiserver-private"}})
    objects, outcomes = published(leftover), set()
    for seed in range(20):
        random.Random(seed).shuffle(objects)
        table = decide_routing(snapshot(objects)).table
        assert table.left_out == {"kube-apiserver-private": "repeats the host of oauth"}
        outcomes.add(render(table))
    assert outcomes == {render(decide_routing(snapshot(published())).table)}


@pytest.mark.parametrize(
    ("spec", "host"),
    [
        (private_vault(), "keys.vault.azure.net"),
        (private_vault(keyVaultType="ManagedHSM"), "keys.managedhsm.azure.net"),
        (
            merged(private_vault(), {"platform": {"azure": {"cloud": "AzureChinaCloud"}}}),
            "keys.vault.azure.cn",
        ),
    ],
)
def test_a_private_vault_is_relayed_by_name(spec, host):
    config = render(decide_routing(snapshot(spec=spec)).table)
    assert f"  acl is_keyvault req.ssl_sni -i {host}\n" in config
    assert f"  server keyvault {host}:443 resolvers azure " in config


def test_a_vault_name_that_is_no_dns_name_is_left_out():
    table = decide_routing(snapshot(spec=private_vault("my keys"))).table
    assert table.left_out == {"keyvault": "keyVaultName is not a DNS name"}
    assert "keyvault" not in render(table)


def test_the_routes_of_a_stock_file_are_known_by_their_backends():
    config = (
        "frontend main\n  default_backend kube_api\nbackend kube_api\nbackend oauth_internal\nbackend x\n"
    )
    assert routes_in(config) == {"kube-apiserver", "oauth-internal"}
