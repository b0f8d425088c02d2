"""Plays the cases recorded from stock HyperShift, and expects their `wanted` side at every step."""

import asyncio
import re

import pytest
import yaml

from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.controlplane.endpoints import resolve_endpoints
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.kinds import CONFIG_MAP, DEPLOYMENT, SERVICE, STATEFUL_SET
from hcp_controller.kube.objects import annotations_of, dig, key_of, name_of
from hcp_controller.sandbox.cluster import embedded_cluster
from hcp_controller.sandbox.objects import annotated
from tests.conftest import CRDS
from tests.controlplane.test_endpoints import snapshot_of
from tests.support.paths import HYPERSHIFT, needs_recordings

pytestmark = needs_recordings

ENV = {"MANAGED_SERVICE": "ARO-HCP", "DEFAULT_INGRESS_DOMAIN": "apps.mgmt.example.com"}
WORKLOADS = {"Deployment": DEPLOYMENT, "StatefulSet": STATEFUL_SET}
DEPENDENCIES = {"kube-apiserver": "etcd,featuregate-generator", "kube-scheduler": "kube-apiserver"}
LETTERS = {"R": "hosted-control-plane", "I": "internal-route", "V": "route-visibility"}
OUR_SERVICES = re.compile(
    r"kube-apiserver(lb|-private)?|konnectivity-server|oauth-openshift|ignition-server-proxy|(private-)?router"
)
OUR_ROUTES = re.compile(r"(kube-apiserver|oauth)(-private|-internal)?|(konnectivity|ignition)-server")


@pytest.fixture(scope="module")
def cluster(binaries):
    """The recordings were made with nobody but the case writing a workload's status."""
    with embedded_cluster(binaries, crds=CRDS, audit=True, workloads=False) as cluster:
        yield cluster


class Case:
    def __init__(self, folder):
        expect = yaml.safe_load((folder / "expect.yaml").read_text())
        assert expect["env"].items() <= ENV.items()
        self.name = folder.name
        self.given = list(yaml.safe_load_all((folder / "given.yaml").read_text()))
        self.steps = wanted_side(expect["steps"])
        self.namespace, self.plane = key_of(self.given[-1])
        self.workloads = [obj for obj in self.given if obj["kind"] in WORKLOADS]


def cases():
    return [Case(path.parent) for path in sorted(HYPERSHIFT.glob("controlplane/*/expect.yaml"))]


def wanted_side(value):
    if isinstance(value, list):
        return [wanted_side(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"stock", "wanted"}:
        return wanted_side(value["wanted"])
    return {key: wanted_side(item) for key, item in value.items()}


async def test_every_case_ends_each_step_as_wanted_and_a_restart_then_writes_nothing(api, controller):
    await play(api, await controller(env=ENV), [case for case in cases() if not case.workloads])


async def test_components_roll_out_in_the_recorded_order(api, controller, tmp_path):
    (case,) = [case for case in cases() if case.workloads]
    for workload in case.workloads:
        needs = {"hcp-controller/depends-on": DEPENDENCIES.get(name_of(workload), "")}
        (tmp_path / f"{name_of(workload)}.yaml").write_text(yaml.safe_dump(annotated(workload, needs)))
    await play(api, await controller(f"--components-dir={tmp_path}", env=ENV), [case])
    for workload in case.workloads:
        stored = await api.get(WORKLOADS[workload["kind"]], *key_of(workload))
        assert stored["metadata"]["generation"] == 1


async def play(api, running, cases):
    """In lockstep, so that one restart shows for all cases that they have come to rest."""
    await asyncio.gather(*(api.apply(case.given) for case in cases))
    rounds = max(len(case.steps) for case in cases)
    for number in range(rounds):
        playing = [case for case in cases if number < len(case.steps)]
        await asyncio.gather(*(supply(api, case, case.steps[number].get("supply", {})) for case in playing))
        for case in playing:
            await api.eventually(lambda case=case, number=number: check(api, case, number))
        await running.idle()
        if number in (0, rounds - 1):  # most cases are waiting after the first step
            running.mark()
            await running.restart()
            await running.idle()
            assert running.writes() == []
        await asyncio.gather(*(check(api, case, number) for case in playing))


async def supply(api, case, supplied):
    supplied, namespace = dict(supplied), case.namespace
    if patch := supplied.pop("hostedControlPlane", None):
        await api.patch(HOSTED_CONTROL_PLANE, namespace, case.plane, patch)
    await api.apply(supplied.pop("objects", []))
    for name, ingress in supplied.pop("loadBalancers", {}).items():
        await api.patch(
            SERVICE, namespace, name, {"status": {"loadBalancer": {"ingress": ingress}}}, "status"
        )
    for name, host in supplied.pop("routeHosts", {}).items():
        await api.patch(ROUTE, namespace, name, {"spec": {"host": host}})
    for name, host in supplied.pop("routeAdmissions", {}).items():
        status = {"ingress": [{"host": host, "routerName": "default"}]}
        await api.patch(ROUTE, namespace, name, {"status": status}, "status")
    for kind, name in (each.split("/") for each in supplied.pop("rolledOut", [])):
        workload = await api.get(WORKLOADS[kind], namespace, name)
        counts = ("replicas", "readyReplicas", "updatedReplicas", "availableReplicas")
        status = dict.fromkeys(counts, workload["spec"]["replicas"]) | {
            "observedGeneration": workload["metadata"]["generation"],
            "conditions": [{"type": "Available", "status": "True"}],
        }
        await api.patch(WORKLOADS[kind], namespace, name, {"status": status}, "status")
    assert not supplied, "the case supplies something that this test does not know"


async def check(api, case, number):
    seen = await observe(api, case)
    for key, wanted in case.steps[number].items():
        if key in ("services", "routes", "components"):
            wanted = {name: value for name, value in wanted.items() if value is not None}
        if key == "router":  # a case names only the facts that it is about
            seen[key] = {fact: seen[key].get(fact) for fact in wanted}
        if key == "components":
            seen[key] = {
                name: {fact: facts[fact] for fact in wanted.get(name, facts)}
                for name, facts in seen[key].items()
            }
        if key != "supply":
            assert seen[key] == pinned(wanted, seen[key], seen["node ports"]), (case.name, number + 1, key)
    return True


def pinned(wanted, seen, node_ports):
    """Where a case allows several values, puts in the one that was seen if it is among them."""
    if isinstance(wanted, dict) and isinstance(seen, dict):
        return {key: pinned(value, seen.get(key), node_ports) for key, value in wanted.items()}
    any_reason = wanted in (False, "False") and str(seen).startswith("False/")
    return seen if any_reason or (wanted == "allocated" and seen in node_ports) else wanted


async def observe(api, case):
    plane, config, deployment, *lists = await asyncio.gather(
        api.get(HOSTED_CONTROL_PLANE, case.namespace, case.plane),
        api.get(CONFIG_MAP, case.namespace, "router"),
        api.get(DEPLOYMENT, case.namespace, "router"),
        *(api.list(kind, case.namespace) for kind in (SERVICE, ROUTE, CONTROL_PLANE_COMPONENT)),
    )
    services, routes, components = ({name_of(obj): obj for obj in found} for found in lists)
    snapshot = snapshot_of(plane, services, routes, ENV["MANAGED_SERVICE"])
    found = resolve_endpoints(snapshot)
    names = ("api", "konnectivity", *(["oauth"] if snapshot.switches.oauth else []))
    foreign = {name_of(obj) for obj in case.given if obj["kind"] == CONTROL_PLANE_COMPONENT.name}
    assert (
        dig(find_condition(plane, "InfrastructureReady"), "observedGeneration")
        == plane["metadata"]["generation"]
    )
    return {
        "infrastructure": {
            "InfrastructureReady": verdict(plane, "InfrastructureReady"),
            "controlPlaneEndpoint": dig(plane, "status", "controlPlaneEndpoint"),
        },
        "endpoints": {name: getattr(found, name) and getattr(found, name)._asdict() for name in names}
        | {name: address or None for name, address in found.routers.items()},
        "router": running_router(deployment, config, services)
        if deployment
        else absent_router(plane, snapshot, components.get("router"), config),
        "components": {name: component_facts(obj) for name, obj in components.items() if name not in foreign},
        "services": {
            name: service_facts(obj) for name, obj in services.items() if OUR_SERVICES.fullmatch(name)
        },
        "routes": {name: route_facts(obj) for name, obj in routes.items() if OUR_ROUTES.fullmatch(name)},
        "node ports": {obj["spec"]["ports"][0].get("nodePort") for obj in services.values()} - {None},
    }


def verdict(obj, type_):
    condition = find_condition(obj, type_)
    return condition and f"{condition['status']}/{condition['reason']}"


def absent_router(plane, snapshot, component, config):
    if not snapshot.switches.router_used:
        return {"state": "left over" if component or config else "unused"}
    if verdict(plane, "InfrastructureReady") != "True/AsExpected":
        return {"state": "waiting"}
    message = dig(find_condition(component, "RolloutComplete"), "message", default="")
    return {"state": "gated", "missing": re.findall(r"[:,] ([a-z-]+) \(", message)}


def running_router(deployment, config, services):
    text = config["data"]["haproxy.cfg"]
    names = {obj["spec"]["clusterIP"]: name for name, obj in services.items()}
    servers = re.findall(r"^ +server (\w+) (\S+):(\d+)", text, re.MULTILINE)
    targets = {backend: f"{names.get(address, address)}:{port}" for backend, address, port in servers}
    hosts = dict(re.findall(r"acl (\w+) req.ssl_sni -i (\S+)", text))
    default = re.search(r"default_backend (\w+)", text)
    pod_labels = deployment["spec"]["template"]["metadata"]["labels"]
    return {
        "state": "running",
        "replicas": deployment["spec"]["replicas"],
        "generation": deployment["metadata"]["generation"],
        "default": default and targets[default[1]],
        "sni": {
            hosts[acl]: targets[backend] for backend, acl in re.findall(r"use_backend (\w+) if (\w+)", text)
        },
        "podNetworkInstance": pod_labels.get("kubernetes.azure.com/pod-network-instance"),
    }


def component_facts(component):
    return {type_: verdict(component, type_) for type_ in ("Available", "RolloutComplete")} | {
        field: dig(component, "status", field) for field in ("version", "observedGeneration")
    }


def service_facts(service):
    spec = service["spec"]
    (port,) = spec["ports"]
    cloud = ("service.beta.kubernetes.io/", "external-dns.", "networking.gke.io/")
    return filled(
        type=spec["type"],
        port=port["port"],
        targetPort=port["targetPort"],
        nodePort=spec["type"] == "NodePort" and port["nodePort"],
        app=spec["selector"]["app"],
        sourceRanges=spec.get("loadBalancerSourceRanges"),
        annotations={key: value for key, value in annotations_of(service).items() if key.startswith(cloud)},
    )


def route_facts(route):
    labels = dig(route, "metadata", "labels", default={})
    ours = [entry for entry in dig(route, "status", "ingress", default=[]) if entry["routerName"] == "router"]
    return filled(
        host=route["spec"].get("host"),
        to=route["spec"]["to"]["name"],
        labels="".join(
            letter for letter, key in LETTERS.items() if f"hypershift.openshift.io/{key}" in labels
        ),
        admittedAt=ours and ours[0]["routerCanonicalHostname"],
    )


def filled(**facts):
    return {key: value for key, value in facts.items() if value}
