"""The gate that holds back stock's router: its decision, and then with the real Deployment controller."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hcp_controller.api.kinds import HOSTED_CONTROL_PLANE
from hcp_controller.controlplane.stock_gate.decide import Change, Subject, decide_foreign_gate, decide_gate
from hcp_controller.controlplane.stock_gate.record import DEADLINE, GATE, Record
from hcp_controller.kube.kinds import DEPLOYMENT, NAMESPACE, REPLICA_SET
from hcp_controller.kube.objects import format_time
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.gate_policy import gate_policy, refuses_router
from hcp_controller.sandbox.objects import ClusterBuilder, annotated, labelled, merged
from hcp_controller.sandbox.stock.router import RouterComponent
from tests.controlplane.snapshots import GUEST, NOW, private_vault, snapshot
from tests.controlplane.test_beside_stock import on_balancer
from tests.packaging.conftest import CHART, NAME, by_identity, container_of, tools  # noqa: F401
from tests.support.paths import ROOT

TIMEOUT = timedelta(minutes=10)
PLAIN = objects.namespace(GUEST.control_plane_namespace)
GATING = ("--mode=assist", "--gate-routers")


def subject(spec=None, status=None, metadata=None, **facts):
    seen = snapshot(spec=spec, metadata={"creationTimestamp": format_time(NOW), **(metadata or {})})
    stored, unserved = seen.stored | {"status": status or {}}, {"oauth": "not found"}
    new = Subject(HOSTED_CONTROL_PLANE, stored, seen.plane, seen.switches, {"u1"}, unserved, False, False)
    return replace(new, **facts)


def after(namespace, about, now=NOW):
    decision = decide_gate(namespace, about, TIMEOUT, now)
    return merged(namespace, decision.step and decision.step.wanted), decision


CLOSED, _ = after(PLAIN, subject())
NO_GATE = {
    "private vault": subject(private_vault()),
    "no router": subject(on_balancer(GUEST)),
    "no ignition": subject(metadata={"annotations": {"hypershift.openshift.io/disable-ignition-server": ""}}),
    "deleted": subject(metadata={"deletionTimestamp": format_time(NOW)}),
    "complete": subject(unserved={}),
    "running": subject(router_exists=True),
    "nothing there": None,
}
NOT_NOW = {
    "had a router": subject(router_has_run=True),
    "available": subject(status={"conditions": [{"type": "Available", "status": "True"}]}),
    "installed": subject(status={"controlPlaneVersion": {"history": [{"state": "Completed"}]}}),
    "old": subject(metadata={"creationTimestamp": format_time(NOW - timedelta(hours=2))}),
    "paused": subject({"pausedUntil": "true"}),
}


@pytest.mark.parametrize("why", NO_GATE | NOT_NOW)
def test_it_does_not_close(why):
    assert after(PLAIN, (NO_GATE | NOT_NOW)[why])[1].step is None


@pytest.mark.parametrize("why", NO_GATE)
def test_it_opens_at_once_and_never_closes_again(why):
    assert Record.of(CLOSED).closed
    opened, decision = after(CLOSED, NO_GATE[why])
    assert decision.change is (Change.BYPASSED if why == "running" else Change.OPENED)
    assert not Record.of(opened).closed
    assert after(opened, subject())[1].step is None


def test_a_successor_gets_a_gate_of_its_own():
    successor = subject(metadata={"uid": "u2"}, uids={"u2"})
    opened, _ = after(CLOSED, successor)
    assert Record.of(after(opened, successor)[0]).subject == "u2"


@pytest.mark.parametrize("deadline", [None, "soon", "2099-01-01T00:00:00Z"])
def test_no_stored_deadline_holds_a_gate_for_longer_than_the_timeout(deadline):
    mended, decision = after(annotated(CLOSED, {DEADLINE: deadline}), subject())
    assert mended == CLOSED
    assert after(mended, subject(), decision.look_again)[1].change is Change.TIMED_OUT


def test_another_shards_gate_is_left_until_its_deadline():
    waiting = decide_foreign_gate(CLOSED, NOW)
    assert waiting.step is None
    assert decide_foreign_gate(CLOSED, waiting.look_again).change is Change.TIMED_OUT


def test_the_chart_the_manifests_and_the_demo_have_one_policy(tools):  # noqa: F811
    policy = by_identity((ROOT / "manifests" / "router-gate-policy.yaml").read_text())
    assert list(policy.values()) == gate_policy()
    overlay = by_identity(
        tools.output("kubectl", "kustomize", ROOT / "manifests/overlays/assist-router-gate")
    )
    for rendered in (tools.template(mode="assist", routerGate={"enabled": True}), overlay):
        assert {identity: rendered[identity] for identity in policy} == policy
        assert "--gate-routers" in container_of(rendered["Deployment", NAME])["args"]
    observing = tools.template(routerGate={"enabled": True})["ClusterRole", f"{NAME}-router-gate"]
    assert [rule["verbs"] for rule in observing["rules"]] == [["list", "watch"]]


@pytest.fixture
async def guest(api):
    """Namespaces outlive a test, so its gate is taken off."""
    guest = ClusterBuilder(api.unique(), "one")
    await api.apply(guest.namespaces())
    yield guest
    gone = {"metadata": {"labels": {GATE: None}, "annotations": {DEADLINE: None}}}
    await api.patch(NAMESPACE, "", guest.control_plane_namespace, gone)


async def gate_of(api, guest):
    return Record.of(await api.get(NAMESPACE, "", guest.control_plane_namespace))


async def becomes(api, guest, *, closed):
    async def probe():
        record = await gate_of(api, guest)
        return record.closed == closed and record

    return await api.eventually(probe)


async def test_stocks_router_has_two_replica_sets_without_the_gate_and_one_with_it(api, controller, guest):
    ungated = ClusterBuilder(api.unique(), "one")
    namespace = guest.control_plane_namespace
    await api.apply(gate_policy(), ungated.namespaces(), labelled(ungated.namespaces()[1], {GATE: "open"}))
    running = await controller(*GATING)
    cluster = guest.hosted_cluster(spec={"monitoring": {"metricsForwarding": {"mode": "Forward"}}})
    await api.apply(merged(cluster, {"status": None}))
    await becomes(api, guest, closed=True)  # before there is a HostedControlPlane for stock to act on
    await api.eventually(lambda: refuses_router(api, namespace))

    async def counts():
        return [len(await api.list(REPLICA_SET, each.control_plane_namespace)) for each in (guest, ungated)]

    async def reach(*wanted):
        assert await counts() == list(wanted)
        return True

    for each in (guest, ungated):
        await api.apply(each.hosted_control_plane(forward_metrics=True), each.routes_and_services())
    stock = await api.play(RouterComponent, retry_seconds=0.2)
    await api.eventually(lambda: stock.refusals[namespace])
    await api.eventually(lambda: reach(0, 1))
    await running.idle()
    assert (await running.metrics()).total("hcp_router_gate_closed", namespace=namespace) == 1

    await api.stop_stand_ins()
    for each in (guest, ungated):
        await api.apply(each.service("metrics-proxy"), each.route("metrics-proxy"))
    await running.idle()
    assert (await gate_of(api, guest)).closed  # the Routes are there, but not yet in stock's file

    await api.play(RouterComponent, retry_seconds=0.2)
    await api.eventually(lambda: reach(1, 2))
    await running.idle()
    assert await counts() == [1, 2]
    assert [write.resource for write in running.writes(events=False)] == ["namespaces"] * 2
    assert len(await api.events(namespace, reason="RouterGateOpened")) == 1

    await running.stop()
    await api.apply(labelled(guest.namespaces()[1], {GATE: "closed"}))
    await api.eventually(lambda: refuses_router(api, namespace))
    assert (await api.patch(DEPLOYMENT, namespace, "router", {"spec": {"replicas": 2}}))["spec"][
        "replicas"
    ] == 2


async def test_the_deadline_survives_a_restart_and_ends_in_a_warning(api, controller, guest):
    await api.apply(guest.hosted_control_plane())
    first = await controller(*GATING, "--router-gate-timeout=4s")
    closed = await becomes(api, guest, closed=True)
    await first.kill()
    second = await controller(*GATING)
    opened = await becomes(api, guest, closed=False)
    assert opened.deadline == closed.deadline <= datetime.now(UTC)
    namespace = guest.control_plane_namespace
    (event,) = await api.eventually(lambda: api.events(namespace, reason="RouterGateTimedOut"))
    assert event["type"] == "Warning" and "ignition-server (not found)" in event["message"]
    await second.idle()
    assert len(second.writes("namespaces")) == 1
    deadlines = (await second.metrics()).series("hcp_router_gate_deadline_timestamp_seconds")
    assert [each.value for each in deadlines if each.labels["namespace"] == namespace] == [0]


async def test_observe_only_reports_a_gate_and_assist_without_the_flag_opens_it(api, controller, guest):
    new = ClusterBuilder(api.unique(), "one")
    await api.apply(new.namespaces(), new.hosted_control_plane())
    await api.apply(labelled(guest.namespaces()[1], {GATE: "closed"}))
    observing = await controller("--mode=observe", "--gate-routers")
    await observing.idle()
    assert (await observing.metrics()).total("hcp_router_gate_closed") == 1
    assert observing.writes() == []
    await controller("--mode=assist")
    await becomes(api, guest, closed=False)


async def test_the_charts_permissions_suffice_and_uninstalling_opens_the_gate(
    api,
    cluster,
    controller,
    guest,
    tools,  # noqa: F811
):
    home, namespace = await api.namespace(), guest.control_plane_namespace
    values = "--set=mode=assist,routerGate.enabled=true,replicas=0"
    tools.output("helm", "install", NAME, CHART, f"--namespace={home}", values, kubeconfig=cluster.kubeconfig)
    try:
        user = f"system:serviceaccount:{home}:{NAME}"
        kubeconfig = cluster.kubeconfig_for(user, token=cluster.service_account_token(home, NAME))
        await api.apply(guest.hosted_control_plane())
        running = await controller(*GATING, user=user, kubeconfig=kubeconfig)
        await api.eventually(lambda: refuses_router(api, namespace))
        await running.kill()
        assert [request for request in running.requests() if request.code == 403] == []
    finally:
        tools.output("helm", "uninstall", NAME, f"--namespace={home}", kubeconfig=cluster.kubeconfig)

    async def admitted():
        return not await refuses_router(api, namespace)

    await api.eventually(admitted)
