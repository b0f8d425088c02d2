"""Each alert, run by promtool: once on its trouble, and once on the nearest thing that is none."""

import re
import subprocess
from dataclasses import dataclass, replace
from unittest.mock import AsyncMock, Mock

import pytest
import yaml

from hcp_controller.nodepool.reporter import Reporter
from tests.monitoring.files import ALERTS, ALERTS_FILE, JOB, SELECTOR, object_gauges
from tests.stories.world import Setup, World

POOL = {"namespace": "clusters", "name": "web"}
BUNDLE = {"namespace": "clusters", "configmap": "ca"}
PLANE = {"namespace": "clusters-one"}
ROLLOUT = {"name": "upgrade"}
DAY = 86400

# promtool's notation, with a sample every five minutes from time 0. The verdict comes after two hours.
ON, OFF = "1x24", "0x24"
JUST_BEGUN = "_x24 1"


def series(metric, values, instance="a", /, **labels):
    pairs = ",".join(
        f'{key}="{value}"' for key, value in {"job": JOB, "instance": instance, **labels}.items()
    )
    return {"series": f"{metric}{{{pairs}}}", "values": values}


def leader(values, instance="a"):
    return series("leader_election_master_status", values, instance, name="hcp-controller")


def contact(values, instance):
    return series("hcp_watch_last_contact_timestamp_seconds", values, instance, resource="secrets")


def errors(values):
    return series("controller_runtime_reconcile_errors_total", values, controller="nodepool")


def pending(values, reason, instance="a"):
    return series("hcp_nodepool_rollout_pending", values, instance, reason=reason, **POOL)


def stale(values, input_="additionalTrustBundle"):
    return series("hcp_nodepool_stale", values, input=input_, **POOL)


def self_undo(values):
    return series("hcp_fleet_rollout_self_undo_timestamp_seconds", values, **ROLLOUT)


def gate(values, instance="a"):
    return series("hcp_router_gate_deadline_timestamp_seconds", values, instance, **PLANE)


def phase(values, phase):
    return series("hcp_fleet_rollout_phase", values, phase=phase, **ROLLOUT)


def approval(values, instance="a"):
    return series("hcp_fleet_rollout_awaiting_approval", values, instance, **ROLLOUT)


@dataclass(frozen=True)
class Case:
    trouble: list
    calm: list
    labels: dict
    summary: str
    at: str = "2h"


def gauge_case(metric, trouble, calm, labels, summary, **dropped_labels):
    sides = ([series(metric, values, **labels, **dropped_labels)] for values in (trouble, calm))
    return Case(*sides, labels, summary)


CASES = {
    "HcpControllerDown": Case(
        [series("up", OFF), series("up", OFF, "b"), series("up", ON, job="other")],
        [series("up", OFF), series("up", ON, "b")],
        {},
        "No replica of hcp-controller answers Prometheus.",
    ),
    "HcpControllerNoLeader": Case(
        [leader(OFF), leader(OFF, "b")],
        [leader(OFF), leader(ON, "b")],
        {},
        "hcp-controller runs, but no replica holds the Lease.",
    ),
    "HcpControllerWatchSilent": Case(
        [leader(ON), contact(OFF, "a")],
        [leader(ON), contact("0+300x24", "a"), leader(OFF, "b"), contact(OFF, "b")],
        {},
        "The leader no longer hears from 1 of its watches.",
    ),
    "HcpControllerReconcileErrors": Case(
        # One object at the longest backoff, against a burst that ended.
        [errors("0+5x24")],
        [errors("0x19 500x4")],
        {"controller": "nodepool"},
        "Passes of the nodepool reconciler keep failing.",
    ),
    "HcpWriteContested": gauge_case(
        "hcp_write_contested",
        ON,
        JUST_BEGUN,
        {"kind": "MachineDeployment"},
        "Writes to 1 MachineDeployment objects keep being undone.",
        **POOL,
    ),
    "HcpControllerStandingBack": gauge_case(
        "hcp_standing_back",
        ON,
        JUST_BEGUN,
        {"kind": "NodePool"},
        "Stock HyperShift holds its Lease, so manage mode only observes 1 NodePool objects.",
        **POOL,
    ),
    "HcpTrustBundleInvalid": gauge_case(
        "hcp_trust_bundle_valid", OFF, ON, BUNDLE, "Trust bundle clusters/ca is unusable."
    ),
    "HcpTrustBundleExpiring": gauge_case(
        "hcp_trust_bundle_expiry_timestamp_seconds",
        f"{29 * DAY}x24",
        f"{31 * DAY}x24",
        BUNDLE,
        "A certificate in clusters/ca expires within 30 days, or has expired.",
    ),
    "HcpNodePoolTokenRefused": gauge_case(
        "hcp_nodepool_token_refused",
        ON,
        JUST_BEGUN,
        POOL,
        "New nodes of NodePool clusters/web cannot boot once the ignition server next restarts.",
        guard="pull-secret-hash",
    ),
    "HcpNodePoolStale": Case(
        # Against a pool that waited for its wave, for a slot, and at last for the copy.
        [stale(ON), stale(ON, "proxyTrustedCA")],
        [
            stale(ON),
            pending("1x10 stale", "WaitingForWave"),
            pending("_x11 1x11 stale", "WaitingForSlot"),
            pending("_x23 1 1", "WaitingForCopy"),
        ],
        POOL,
        "The nodes of NodePool clusters/web predate a change, or may.",
    ),
    "HcpNodePoolRolloutStuck": gauge_case(
        "hcp_nodepool_rollout_stuck",
        ON,
        "1x22 stale",
        POOL,
        "The rollout of NodePool clusters/web is past its deadline.",
    ),
    "HcpNodePoolRolloutBlocked": Case(
        [pending(ON, "WaitingForCopy")],
        [
            pending(ON, reason)
            for reason in ("Held", "WaitingForApproval", "WaitingForWave", "WaitingForSlot")
        ],
        {**POOL, "reason": "WaitingForCopy"},
        "A change cannot reach NodePool clusters/web: WaitingForCopy.",
    ),
    "HcpNodePoolRolloutOverdue": Case(
        # Half-way there is a gap, a new leader and another reason.
        [pending("1x1000 stale", "OutsideWindow"), pending("_x1002 1x1400", "Held", "b")],
        [pending("_x300 1x2100", "OutsideWindow")],
        POOL,
        "A change has waited for over a week to reach NodePool clusters/web.",
        at="8d1h",
    ),
    "HcpFleetRolloutHalted": Case(
        [phase(ON, "Halted")],
        [phase("1x20 stale", "Halted"), phase("_x21 1x3", "Paused")],
        ROLLOUT,
        "FleetRollout upgrade has halted.",
    ),
    "HcpFleetRolloutUndidItself": Case(
        [self_undo("600x24")],
        [self_undo(f"{-DAY}x24"), phase(ON, "Undone")],
        ROLLOUT,
        "FleetRollout upgrade failed, and began to undo itself.",
    ),
    "HcpFleetRolloutAwaitingApproval": Case(
        # Half-way there is a gap and a new leader; against two waves that each waited for half a day.
        [approval("1x150 stale"), approval("_x152 1x150", "b")],
        [approval("1x140 stale _x20 1x140")],
        ROLLOUT,
        "FleetRollout upgrade has waited for over a day for an approval.",
        at="1d1h",
    ),
    "HcpRouterRoutesMissing": gauge_case(
        "hcp_router_missing_routes",
        "2x24",
        "0x20 2x3",
        PLANE,
        "The router in clusters-one does not serve 2 of its Routes.",
    ),
    "HcpRouterGateStuck": Case(
        # The controller died before the deadline; against a gate that the next leader opened.
        [gate("600 600 stale")],
        [gate("600 600 stale"), gate("_x2 0 stale", "b")],
        PLANE,
        "The router gate of clusters-one is closed past its deadline.",
    ),
    "HcpComponentsStale": gauge_case(
        "hcp_component_stale",
        ON,
        "0x20 1x3",
        PLANE,
        "In clusters-one, the status of 1 components lags the HostedControlPlane.",
        component="router",
    ),
    "HcpControlPlaneStuckOnBalancer": gauge_case(
        "hcp_control_plane_stuck_on_balancer",
        ON,
        OFF,
        PLANE,
        "The control plane in clusters-one waits for a load balancer on platform None.",
    ),
}
CRITICAL = {
    "HcpControllerDown",
    "HcpControllerNoLeader",
    "HcpControllerWatchSilent",
    "HcpNodePoolTokenRefused",
    "HcpRouterGateStuck",
}


def command(name, labels):
    """What the alert is to tell its reader to run."""
    namespace = labels.get("exported_namespace") or labels.get("namespace")
    if name.startswith("HcpFleetRollout"):
        return f"rollout status {labels['name']}"
    if not namespace:
        return "doctor"
    return "why " + "/".join(filter(None, (namespace, labels.get("name"), labels.get("configmap"))))


@pytest.fixture
def promtool(program):
    def run(*arguments):
        done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def unit_test(promtool, tmp_path):
    def run(name, case):
        severity = "critical" if name in CRITICAL else "warning"
        advice = ALERTS[name]["annotations"]["description"].partition("`. ")[2]
        alert = {
            "exp_labels": {"job": JOB, "severity": severity, **case.labels},
            "exp_annotations": {
                "summary": case.summary,
                "description": f"Run `hcp-controller {command(name, case.labels)}`. {advice}",
                "runbook": f"docs/reference/alerts.md#{name.lower()}",
            },
        }
        tests = [
            {
                "interval": "5m",
                "input_series": inputs,
                "alert_rule_test": [{"alertname": name, "eval_time": case.at, "exp_alerts": expected}],
            }
            for inputs, expected in ((case.trouble, [alert]), (case.calm, []))
        ]
        path, rules = tmp_path / "test.yaml", tmp_path / "rules.yaml"
        # The rule alone, since eight days of all of them are slow.
        rules.write_text(yaml.safe_dump({"groups": [{"name": "one", "rules": [ALERTS[name]]}]}))
        suite = {"rule_files": [str(rules)], "evaluation_interval": "5m", "tests": tests}
        path.write_text(yaml.safe_dump(suite))
        return promtool("test", "rules", path)

    return run


def test_promtool_accepts_the_rules(promtool):
    assert f"SUCCESS: {len(CASES)} rules found" in promtool("check", "rules", ALERTS_FILE)


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_fires_for_its_trouble_and_not_otherwise(name, unit_test):
    assert "SUCCESS" in unit_test(name, CASES[name])


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if "namespace" in case.labels and case.at == "2h"]
)
def test_an_alert_names_the_objects_namespace_where_prometheus_overrides_the_label(name, unit_test):
    def overridden(inputs):
        moved = 'namespace="ours",exported_namespace='
        return [each | {"series": each["series"].replace("namespace=", moved)} for each in inputs]

    case = CASES[name]
    labels = case.labels | {"namespace": "ours", "exported_namespace": case.labels["namespace"]}
    case = replace(case, trouble=overridden(case.trouble), calm=overridden(case.calm), labels=labels)
    assert "SUCCESS" in unit_test(name, case)


def test_a_controller_with_no_pods_at_all_is_down(unit_test):
    name = "HcpControllerDown"
    case = Case([series("up", ON, job="other")], [series("up", ON)], {}, CASES[name].summary)
    assert "SUCCESS" in unit_test(name, case)


def test_a_gate_is_stuck_only_past_its_deadline(unit_test):
    name = "HcpRouterGateStuck"
    assert "SUCCESS" in unit_test(
        name, replace(CASES[name], trouble=[gate("600x24")], calm=[gate("9000x24")])
    )


def test_the_made_up_series_have_the_labels_of_the_real_ones():
    for case in CASES.values():
        for each in (*case.trouble, *case.calm):
            metric, labels = SELECTOR.fullmatch(each["series"]).groups()
            if metric in object_gauges():
                assert set(re.findall(r"(\w+)=", labels)) == {"job", "instance", *object_gauges()[metric]}


def test_every_selector_has_the_job_that_the_chart_replaces():
    for rule in ALERTS.values():
        assert all(f'job="{JOB}"' in labels for _, labels in SELECTOR.findall(rule["expr"])), rule["alert"]


def test_both_alerts_on_waiting_pools_excuse_the_same_waits():
    names = ("HcpNodePoolStale", "HcpNodePoolRolloutBlocked")
    first, second = (re.search(r'reason[=!]~"(.+)"', ALERTS[name]["expr"])[1] for name in names)
    assert first == second


async def test_a_pool_that_observe_exports_as_stale_alerts_and_a_held_one_does_not(unit_test, monkeypatch):
    monkeypatch.setattr("tests.stories.process.HAS_FLEET", False)  # `observe` runs no FleetRollouts

    async def after_a_new_ca(mode):
        world = await World(Setup("assist", installed="later")).begin()
        world.oracle = AsyncMock(saw_write=Mock(), bundles_changed=Mock())  # it expects rollouts
        monkeypatch.setattr(Reporter, "samples", samples := recording(Reporter.samples))
        world.controllers.modes = [mode]
        await world.controllers.start()
        await world.hold("a")
        await world.settle()
        await world.edit("trust", "AB")
        await world.settle()
        assert "hcp_nodepool_stale" in {each.gauge.name for each in samples.last}
        return [
            series(each.gauge.name, ON, **dict(zip(each.gauge.labels, each.label_values, strict=True)))
            for each in samples.last
        ]

    summary = "The nodes of NodePool clusters/a predate a change, or may."
    case = Case(
        await after_a_new_ca("observe"), await after_a_new_ca("assist"), POOL | {"name": "a"}, summary
    )
    assert "SUCCESS" in unit_test("HcpNodePoolStale", case)


def recording(method):
    def record(*args, **options):
        record.last = method(*args, **options)
        return record.last

    return record


def test_a_pool_whose_marker_was_removed_is_stale_and_a_rolling_one_is_not(unit_test):
    name = "HcpNodePoolStale"
    trouble = [stale(ON), pending(ON, "MarkerRemoved")]
    calm = [stale(ON), series("hcp_nodepool_rolling", ON, **POOL)]
    assert "SUCCESS" in unit_test(name, replace(CASES[name], trouble=trouble, calm=calm))
