"""What the commands say of a control plane: the root cause first, and nothing of one that is well."""

from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.kinds import CONTROL_PLANE_COMPONENT, HOSTED_CLUSTER, HOSTED_CONTROL_PLANE, ROUTE
from hcp_controller.controlplane.stock_gate.record import CLOSED, DEADLINE, GATE
from hcp_controller.kube.kinds import DEPLOYMENT, POD
from hcp_controller.kube.objects import Key, format_time
from hcp_controller.report import fleet
from hcp_controller.report.problems.planes import SOURCES, is_wait, plane_problems
from hcp_controller.runtime.survey import Survey
from hcp_controller.sandbox.apply import apply
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, labelled, merged, namespace
from tests.controlplane.stock_router import router_config, router_deployment, stock_file
from tests.stories.process import fresh_survey
from tests.stories.server import MemoryClient, Server

START = datetime(2026, 1, 1, tzinfo=UTC)
GUEST = ClusterBuilder("clusters", "one")
SPACE = GUEST.control_plane_namespace
WELL = {"InfrastructureReady": True, "Available": True, "Degraded": False}


def condition(type_, status, message="", reason="AsExpected"):
    fields = {"type": type_, "status": str(status), "message": message, "reason": reason}
    return fields | {"lastTransitionTime": format_time(START)}


class Site:
    def __init__(self):
        self.server = Server(lambda: START)
        self.client = MemoryClient(self.server, "a test")
        self.now = START + timedelta(hours=1)

    async def apply(self, *objects):
        for obj in objects:
            await apply(self.client, obj)

    async def reports(self, *conditions, base=WELL):
        by_type = {type_: condition(type_, status) for type_, status in base.items()}
        by_type |= {each["type"]: each for each in conditions}
        await self.apply(HOSTED_CONTROL_PLANE.new(SPACE, "one", status={"conditions": [*by_type.values()]}))

    async def component(self, name, reason="AsExpected", message="", *, available=True, generation=1):
        complete = condition("RolloutComplete", reason == "AsExpected", message, reason)
        status = {
            "observedGeneration": generation,
            "conditions": [condition("Available", available), complete],
        }
        await self.apply(CONTROL_PLANE_COMPONENT.new(SPACE, name, spec={}, status=status))

    async def waits(self, name, *others):
        await self.component(name, "WaitingForDependencies", f"Waiting for Dependencies: {', '.join(others)}")

    async def pods(self, available, wanted=2):
        deployment = merged(router_deployment(GUEST), {"spec": {"replicas": wanted}})
        await self.apply(deployment | {"status": {"availableReplicas": available}})

    async def gate(self, deadline):
        gated = labelled(namespace(SPACE), {GATE: CLOSED})
        await self.apply(annotated(gated, {DEADLINE: format_time(deadline)}))

    async def problems(self, **flags):
        cluster = HostedCluster.model_validate(self.server.get(HOSTED_CLUSTER, "clusters", "one"))
        found = await plane_problems(await fresh_survey(self.server, flags, SOURCES), cluster, self.now)
        assert all(each.remedy and (each.namespace, each.cluster) == ("clusters", "one") for each in found)
        return found

    async def only(self, severity, code):
        (found,) = await self.problems()
        assert (found.severity, found.code) == (severity, code), found
        return found

    def delete(self, kind, name):
        self.server.delete("a test", kind, Key(SPACE, name))


def published():
    return [
        merged(obj, {"spec": {"clusterIP": f"10.0.0.{number}"}}) if obj["kind"] == "Service" else obj
        for number, obj in enumerate(GUEST.routes_and_services(), 1)
    ]


@pytest.fixture
async def site():
    site = Site()
    await site.apply(*GUEST.complete(), GUEST.hosted_control_plane(), *published())
    await site.apply(router_config(GUEST, stock_file(GUEST, published())))
    await site.pods(2)
    await site.reports()
    await site.component("etcd")
    return site


async def test_a_control_plane_that_is_well_has_no_problem(site):
    assert await site.problems() == []
    await site.component("etcd", generation=None)  # as operators before 4.22 leave it
    assert await site.problems() == []


async def test_a_router_that_lacks_its_ignition_route(site):
    await site.apply(router_config(GUEST, stock_file(GUEST, published(), without=["ignition"])))
    found = await site.only("critical", "RouterMissingRoute")
    assert found.message == "router: does not serve the Route ignition-server, so new nodes cannot boot"
    assert found.causes[0] == "Route ignition-server (absent from haproxy.cfg)"
    site.delete(ROUTE, "ignition-server")
    assert (await site.only("critical", "RouterMissingRoute")).causes[0].endswith("(not found)")


async def test_a_router_without_pods_accounts_for_its_control_plane(site):
    await site.pods(1)
    assert (await site.only("warning", "RouterDegraded")).message == "router: 1 of 2 pods available"

    await site.pods(0)
    unscheduled = {"conditions": [condition("PodScheduled", False, "0/3 nodes:\nInsufficient cpu")]}
    await site.apply(POD.new(SPACE, "router-x", {"labels": {"app": "private-router"}}, status=unscheduled))
    await site.component("router", "WaitingForRolloutComplete", available=False)
    await site.reports(condition("Available", False, "no answer"), condition("Degraded", True))
    found = await site.only("critical", "RouterDown")
    assert found.message.startswith("router: 0 of 2 pods available")
    assert found.message.endswith("the control plane is not available")
    assert found.causes == ["Pod router-x cannot be scheduled: 0/3 nodes: Insufficient cpu"]


@pytest.mark.parametrize(
    ("outage", "code", "wait"),
    [
        (
            lambda site: site.apply(
                router_config(GUEST, stock_file(GUEST, published(), without=["ignition"]))
            ),
            "RouterMissingRoute",
            "router: does not serve the Route ignition-server",
        ),
        (lambda site: site.pods(0), "RouterDown", "router: 0 of 2 pods available"),
        (
            lambda site: site.reports(condition("Available", False, "etcd has no quorum")),
            "ControlPlaneUnavailable",
            "control plane: not available: etcd has no quorum",
        ),
    ],
)
async def test_status_opens_with_the_outage_and_the_cluster_waits_for_it(site, outage, code, wait):
    await outage(site)
    status = await fleet.fleet_status(await fresh_survey(site.server, {}, fleet.SOURCES), None, site.now)
    assert (status.problems[0].code, status.summary.critical) == (code, 1)
    assert status.clusters[0].waiting_for.startswith(wait)


async def test_a_router_that_is_scaled_to_zero_or_gone(site):
    await site.pods(0, wanted=0)
    await site.only("warning", "RouterScaledToZero")
    site.delete(DEPLOYMENT, "router")
    await site.only("critical", "RouterAbsent")


async def test_a_gate_accounts_for_the_absent_router_and_is_critical_once_overdue(site):
    site.delete(DEPLOYMENT, "router")
    site.delete(ROUTE, "oauth")
    await site.gate(site.now + timedelta(minutes=5))
    found = await site.only("warning", "RouterGateClosed")
    assert (found.since, found.causes) == (START, ["it waits for Route oauth (not found)"])
    site.now += timedelta(minutes=10)
    assert (await site.only("critical", "RouterGateStuck")).remedy.endswith(f"namespace {SPACE} {GATE}-")


async def test_infrastructure_is_followed_to_the_balancer(site):
    site.delete(DEPLOYMENT, "router")
    await site.apply(GUEST.service("kube-apiserver", spec={"type": "LoadBalancer"}))
    await site.component("etcd", generation=7)
    await site.reports(condition("InfrastructureReady", False, "not yet"), condition("Available", False))
    found = await site.only("critical", "InfrastructureNotReady")
    assert is_wait(found)
    assert found.message.startswith("infrastructure: not yet")
    assert found.causes == ["the load balancer of Service kube-apiserver has no address"]


async def test_a_route_that_the_management_clusters_ingress_refuses(site):
    site.delete(DEPLOYMENT, "router")
    plane = GUEST.hosted_control_plane()
    plane["spec"]["services"][0]["servicePublishingStrategy"] = {"type": "NodePort"}
    refused = {"ingress": [{"conditions": [condition("Admitted", False, "the host is claimed")]}]}
    await site.apply(plane, GUEST.route("oauth") | {"status": refused})
    await site.component("etcd", generation=2)
    found = await site.only("critical", "RouteNotAdmitted")
    assert found.message == "Route oauth is not admitted, so users cannot log in"
    await site.reports(condition("InfrastructureReady", False))
    assert (await site.only("critical", "InfrastructureNotReady")).causes == [
        "Route oauth is not admitted",
        "the ingress refuses it: the host is claimed",
    ]


async def test_dependencies_are_followed_to_the_first(site):
    await site.waits("cluster-version-operator", "kube-apiserver")
    await site.waits("kube-apiserver", "etcd")
    await site.component("etcd", "WaitingForRolloutComplete", "1 of 3 are new")
    found = await site.only("warning", "ComponentNotRolledOut")
    assert (
        found.message
        == "component etcd: 1 of 3 are new; it holds up cluster-version-operator, kube-apiserver"
    )
    site.now = START + timedelta(minutes=1)
    await site.only("info", "ComponentRollingOut")
    await site.component("etcd", "WaitingForRolloutComplete", available=False)
    await site.reports(condition("Available", False))
    await site.only("critical", "ComponentUnavailable")


async def test_a_dependency_that_is_absent_or_circular(site):
    await site.waits("etcd", "ghost")
    assert (await site.only("warning", "ComponentNotRolledOut")).causes[0] == "component ghost does not exist"
    await site.waits("ghost", "etcd")
    assert (await site.only("warning", "ComponentNotRolledOut")).message.endswith("it holds up ghost")


async def test_stale_components_are_one_problem_that_a_pause_explains(site):
    await site.component("kube-apiserver")
    await site.apply(GUEST.hosted_control_plane(spec={"infraID": "other"}))
    found = await site.only("warning", "ComponentStale")
    assert found.message.startswith("component etcd: has not seen generation 2")
    assert found.causes == ["no control-plane operator holds its Lease"]
    await site.apply(GUEST.hosted_control_plane(spec={"pausedUntil": "true"}))
    assert (await site.only("info", "ComponentStale")).causes == ["spec.pausedUntil is true"]


async def test_the_control_planes_own_word_counts_where_no_part_explains_it(site):
    await site.reports(condition("Degraded", True, "olm has 1 unavailable replica"))
    assert "olm" in (await site.only("warning", "ControlPlaneDegraded")).message
    await site.reports(
        condition("Available", False, "no answer"), condition("EtcdAvailable", False, "no quorum")
    )
    found = await site.only("critical", "ControlPlaneUnavailable")
    assert (found.causes, found.since) == (["EtcdAvailable is False: no quorum"], START)


async def test_silence_is_never_fine_except_for_what_manage_does_not_report(site):
    await site.reports(base={"InfrastructureReady": True})
    await site.only("warning", "AvailabilityUnknown")
    assert await site.problems(mode="manage") == []
    await site.reports(base={})
    assert (await site.only("warning", "ControlPlaneUnknown")).message == "infrastructure: not reported yet"


async def test_an_absent_control_plane_is_explained_by_its_hosted_cluster(site):
    site.delete(HOSTED_CONTROL_PLANE, "one")
    assert not is_wait(await site.only("warning", "ControlPlaneAbsent"))
    conditions = [condition("Available", False), condition("ValidReleaseImage", False, "too old")]
    await site.apply(HOSTED_CLUSTER.new("clusters", "one", status={"conditions": conditions}))
    assert (await site.only("critical", "ControlPlaneAbsent")).causes == [
        "ValidReleaseImage is False: too old"
    ]


@pytest.mark.parametrize("source", SOURCES, ids=str)
async def test_what_the_user_may_not_read_is_not_called_absent(site, source, monkeypatch):
    survey = await fresh_survey(site.server, {}, SOURCES)
    survey.cache.stores[source].replace((), site.server.version)
    monkeypatch.setattr(Survey, "unseen", frozenset({source}))
    assert await plane_problems(survey, HostedCluster.model_validate(GUEST.hosted_cluster()), site.now) == []


async def test_a_user_who_may_not_read_pods_has_still_seen_every_problem(site, monkeypatch):
    monkeypatch.setattr(Survey, "unseen", frozenset(each for each in SOURCES if each.kind == POD))
    status = await fleet.fleet_status(await fresh_survey(site.server, {}, fleet.SOURCES), None, site.now)
    assert [each.code for each in status.problems] == ["NoController"]


async def test_a_new_cluster_is_not_critical_in_its_first_minutes(site):
    await site.reports(condition("InfrastructureReady", False), condition("Available", False))
    site.now = START + timedelta(minutes=5)
    await site.only("critical", "InfrastructureNotReady")  # it has been installed
    await site.apply(HOSTED_CLUSTER.new("clusters", "one", status={"version": None}))
    assert "still being created" in (await site.only("warning", "InfrastructureNotReady")).message
    site.now = START + timedelta(minutes=30)
    await site.only("critical", "InfrastructureNotReady")
