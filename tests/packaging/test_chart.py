"""What the chart renders and refuses, and that the kustomize manifests say the same."""

import argparse
import copy
import json
import re
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
import yaml
from pydantic.alias_generators import to_camel

from hcp_controller.cli.settings import add_flags, read_options
from hcp_controller.fleet.api.crds import crds
from hcp_controller.runtime.options import Options
from tests.monitoring.files import ALERTS, GROUPS
from tests.packaging.conftest import CHART, NAME, by_identity, container_of
from tests.support.paths import ROOT

MANIFESTS = ROOT / "manifests"
OPTIONAL = ("serviceMonitor", "prometheusRule", "grafanaDashboard", "networkPolicy", "admissionPolicy")


def parsed_flags(objects):
    parser = argparse.ArgumentParser()
    add_flags(parser, Options)
    command, *flags = container_of(objects["Deployment", NAME])["args"]
    assert command == "run"
    return parser.parse_args(flags)


def may_patch_clusters(objects):
    rules = (rule for (kind, _), obj in objects.items() if kind == "ClusterRole" for rule in obj["rules"])
    return any("hostedclusters" in rule["resources"] and "patch" in rule["verbs"] for rule in rules)


def test_the_generated_files_are_current(binaries):
    script = ROOT / "scripts" / "generate_chart.py"
    result = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_defaults_are_cautious(tools):
    objects = tools.template()
    options = read_options(Options, parsed_flags(objects))
    assert (options.mode, options.leader_elect) == ("observe", True)
    assert (options.quiet_period, options.max_concurrent_rollouts) == (timedelta(seconds=30), 10)
    assert objects["Deployment", NAME]["spec"]["replicas"] == 2
    assert objects["PodDisruptionBudget", NAME]["spec"]["maxUnavailable"] == 1
    rules = [rule for (kind, _), obj in objects.items() if kind == "ClusterRole" for rule in obj["rules"]]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_every_flag_is_reachable(tools):
    schemas = json.loads((CHART / "values.schema.json").read_text())["properties"]["controller"]["properties"]

    def example(name):
        schema = schemas[to_camel(name)]
        if name == "metrics_bind_address":
            return ":9090"
        if "enum" in schema:
            return schema["enum"][-1]
        return {"boolean": False, "integer": 7, "string": f'{name}: "a,b"'}.get(str(schema["type"]), "1h30m")

    wanted = {name: example(name) for name in Options.model_fields if name not in ("mode", "fleet_edits")}
    objects = tools.template(
        mode="assist", replicas=1, controller={to_camel(k): v for k, v in wanted.items()}
    )
    as_text = {name: value if value is False else str(value) for name, value in wanted.items()}
    assert vars(parsed_flags(objects)) == as_text | {"mode": "assist", "fleet_edits": False}
    assert container_of(objects["Deployment", NAME])["ports"][0]["containerPort"] == 9090


@pytest.mark.parametrize("mode", ["observe", "assist", "manage"])
def test_editing_clusters_is_a_right_of_its_own(tools, mode):
    plain, editing = tools.template(mode=mode), tools.template(mode=mode, fleet={"edits": True})
    assert (parsed_flags(plain).fleet_edits, may_patch_clusters(plain)) == (False, False)
    assert (parsed_flags(editing).fleet_edits, may_patch_clusters(editing)) == (True, mode != "observe")


def test_the_flag_for_edits_cannot_be_set_around_its_value(tools, monkeypatch):
    objects = tools.template("--skip-schema-validation", mode="assist", controller={"fleetEdits": True})
    monkeypatch.setenv("HCP_FLEET_EDITS", "true")
    assert read_options(Options, parsed_flags(objects)).fleet_edits is False


def test_values_from_before_the_newer_sections_render_the_same(tools, tmp_path):
    """`helm upgrade --reuse-values` takes the old chart's defaults in place of the new one's."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    del values["fleet"], values["routerGate"]
    values["prometheusRule"] = {"enabled": True, "labels": {}}
    (chart / "values.yaml").write_text(yaml.safe_dump(values))
    text = tools.output("helm", "template", NAME, chart, f"--namespace={NAME}", "--set=mode=assist")
    assert by_identity(text) == tools.template(mode="assist", prometheusRule={"enabled": True})


def alert_groups(tools, **values):
    objects = tools.template(prometheusRule={"enabled": True, **values})
    return objects["PrometheusRule", NAME]["spec"]["groups"]


def test_the_alerts_are_the_shipped_ones_until_values_change_them_one_by_one(tools):
    assert alert_groups(tools) == GROUPS
    off = {name: {"enabled": False} for name in ALERTS if name.startswith("HcpFleetRollout")}
    own = {
        "HcpNodePoolStale": {"labels": {"severity": "critical"}},
        "HcpWriteContested": {"labels": {"team": "a"}},
    }
    groups = alert_groups(tools, runbookUrl="https://wiki.example/alerts", alerts=off | own)
    assert len(groups) == len(GROUPS) - 1  # none is left empty
    expected = {name: copy.deepcopy(rule) for name, rule in ALERTS.items() if name not in off}
    expected["HcpNodePoolStale"]["labels"] = {"severity": "critical"}
    expected["HcpWriteContested"]["labels"] = {"severity": "warning", "team": "a"}
    for name, rule in expected.items():
        rule["annotations"]["runbook_url"] = f"https://wiki.example/alerts#{name.lower()}"
    assert {rule["alert"]: rule for group in groups for rule in group["rules"]} == expected


def test_the_alerts_select_the_releases_own_job(tools):
    objects = tools.template(fullnameOverride="other", prometheusRule={"enabled": True})
    rules = (
        rule for group in objects["PrometheusRule", "other"]["spec"]["groups"] for rule in group["rules"]
    )
    assert {job for rule in rules for job in re.findall(r'job="(.*?)"', rule["expr"])} == {"other"}


def test_zero_is_a_value_and_an_empty_string_is_the_default(tools):
    values = "controller.quietPeriod=0,controller.maxConcurrentRollouts=0,controller.leaderElectionId="
    options = read_options(Options, parsed_flags(objects := tools.template(f"--set={values}")))
    assert (options.quiet_period, options.max_concurrent_rollouts) == (timedelta(0), 0)
    assert objects["Role", f"{NAME}-lease"]["rules"][1]["resourceNames"] == [options.leader_election_id]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("replica=1", "replica"),
        ("controller.handOver=true", "set mode=assist"),
        ("mode=manages", "/mode"),
        ("controller.quietPeriods=1s", "quietPeriods"),
        ("controller.quietPeriod=30", "/controller/quietPeriod"),
        ("controller.quietPeriod=1d", "/controller/quietPeriod"),
        ("controller.workers=0", "/controller/workers"),
        ("controller.metricsBindAddress=localhost:8080", "/controller/metricsBindAddress"),
        ("controller.leaderElect=false", "set replicas=1"),
        ("controller.fleetEdits=true", "fleetEdits"),
        ("fleet.edit=true", "edit"),
        ("image.tags=x", "tags"),
        ("serviceMonitor.enable=true", "enable"),
        ("prometheusRule.alerts.HcpNodePoolStail.enabled=false", "HcpNodePoolStail"),
        ("prometheusRule.alerts.HcpNodePoolStale.severity=info", "severity"),
        ("prometheusRule.alerts.HcpNodePoolStale.labels.on-call=x", "on-call"),
        ("prometheusRule.runbookUrl=https://wiki.example/alerts#top", "/prometheusRule/runbookUrl"),
    ],
)
def test_a_bad_value_is_refused_by_name(tools, value, named):
    result = tools.run("helm", "template", CHART, f"--set={value}")
    assert result.returncode == 1
    assert named in result.stderr


@pytest.mark.parametrize("mode", ["observe", "assist", "manage"])
def test_kustomize_agrees_with_the_chart(tools, mode):
    chart = tools.template(mode=mode)
    for obj in chart.values():
        del (
            obj["metadata"]["labels"]["helm.sh/chart"],
            obj["metadata"]["labels"]["app.kubernetes.io/managed-by"],
        )
    chart |= by_identity(tools.output("helm", "show", "crds", CHART))
    assert by_identity(tools.output("kubectl", "kustomize", MANIFESTS / "overlays" / mode)) == chart


def test_the_options_add_their_objects_and_the_only_crds_are_the_fleets(tools):
    plain = tools.template("--include-crds", mode="manage")
    full = tools.template("--include-crds", mode="manage", **{name: {"enabled": True} for name in OPTIONAL})
    policy = by_identity((MANIFESTS / "admission-policy.yaml").read_text())
    assert {identity: full[identity] for identity in policy} == policy
    added = {kind for kind, _ in full.keys() - plain.keys() - policy.keys()}
    assert added == {"ServiceMonitor", "PrometheusRule", "ConfigMap", "NetworkPolicy"}
    definitions = [
        full.pop(identity) for identity in sorted(full) if identity[0] == "CustomResourceDefinition"
    ]
    assert definitions == sorted(crds(), key=lambda crd: crd["metadata"]["name"])
    assert "apiextensions.k8s.io" not in json.dumps(list(full.values()))
