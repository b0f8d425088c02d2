"""The real controller's metrics, as a real Prometheus and promtool see them."""

import re
import subprocess
from collections import defaultdict

import aiohttp
import pytest
import yaml

from hcp_controller.sandbox.certificates import new_ca
from hcp_controller.sandbox.objects import ClusterBuilder, bundle
from hcp_controller.sandbox.processes import LOOPBACK, free_port
from tests.monitoring.files import (
    ALERTS,
    ALERTS_FILE,
    DASHBOARD,
    GROUPING,
    JOB,
    MANUAL,
    PANEL_QUERIES,
    SELECTOR,
    object_gauges,
)


@pytest.fixture
async def running(api, controller):
    """A controller whose cluster has one bundle that is about to expire and one that is broken."""
    guest = ClusterBuilder(api.unique(), "one", "None")
    await api.apply(guest.complete(trust_bundle="old", proxy_ca="broken"), guest.node_pool("workers"))
    await api.apply(
        bundle(guest.namespace, "old", new_ca(days=5).pem), bundle(guest.namespace, "broken", "x")
    )
    await api.apply(guest.hosted_control_plane())
    running = await controller()
    await running.idle()
    return running


@pytest.fixture
async def prometheus(program, workspace, running):
    """Await a call of it with a path of Prometheus's API, to get the answer's data."""
    address = f"{LOOPBACK}:{free_port()}"
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS_FILE)],
        "scrape_configs": [
            {"job_name": JOB, "honor_labels": True, "static_configs": [{"targets": [running.address]}]}
        ],
    }
    (workspace.folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    workspace.spawn("prometheus", [program("prometheus"), *flags])

    async with aiohttp.ClientSession(f"http://{address}") as session:

        async def ask(path, **params):
            try:
                async with session.get(f"/api/v1/{path}", params=params) as response:
                    assert response.status == 200, f"{params}: {await response.text()}"
                    return (await response.json())["data"]
            except aiohttp.ClientConnectionError as error:
                raise AssertionError(workspace.log_tail("prometheus")) from error

        yield ask


def check_names(query, known):
    selectors = SELECTOR.findall(query)
    assert selectors, query
    assert {name for name, _ in selectors} <= known.keys(), query
    used = {label for labels in GROUPING.findall(query) for label in labels.split(", ")}
    assert ("exported_namespace" in used) == ("namespace" in used), query  # OpenShift's name for it
    used.discard("exported_namespace")
    for name, matchers in selectors:
        assert used | set(re.findall(r"(\w+)[=!]", matchers)) <= known[name], query
    rest = GROUPING.sub("", SELECTOR.sub("", query))
    bare = set(re.findall(r"\b[a-z_]+\b(?! *\()", rest)) - {"and", "or", "unless"}
    assert not bare, f"{query} has a metric without a job"


async def test_every_alert_and_panel_works_on_what_prometheus_scrapes(api, prometheus):
    async def troubles():
        alerts = (await prometheus("alerts"))["alerts"]
        found = {(each["labels"]["alertname"], each["labels"].get("configmap")) for each in alerts}
        return found >= {("HcpTrustBundleInvalid", "broken"), ("HcpTrustBundleExpiring", "old")}

    await api.eventually(troubles, 60)

    known = defaultdict(set, {name: {"job", "instance", *labels} for name, labels in object_gauges().items()})
    for labels in await prometheus("series", **{"match[]": f'{{job="{JOB}"}}'}):
        known[labels["__name__"]] |= labels.keys()
    panels = [query.replace("$job", JOB).replace("$__rate_interval", "1m") for query in PANEL_QUERIES]
    for query in (*panels, *(rule["expr"] for rule in ALERTS.values())):
        check_names(query, known)
        await prometheus("query", query=query)

    variables = {variable["name"]: variable["query"] for variable in DASHBOARD["templating"]["list"]}
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variables["job"]).groups()
    assert await prometheus(f"label/{label}/values", **{"match[]": metric}) == [JOB]

    stats = {}
    for panel in (panel for panel in DASHBOARD["panels"] if panel["type"] == "stat"):
        answer = await prometheus("query", query=panel["targets"][0]["expr"].replace("$job", JOB))
        stats[panel["title"]] = [each["value"][1] for each in answer["result"]]
    assert (stats["Leaders"], stats["Invalid bundles"], stats["Rollouts stuck"]) == (["1"], ["1"], ["0"])


async def test_the_metrics_pass_promtool_and_are_those_in_the_manual(running, program):
    text = (await running.metrics()).text
    exported = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    documented = set(
        re.findall(r"(?:^\| `|`(?=process_|python_))([a-z_]+)`", MANUAL.read_text(), re.MULTILINE)
    )
    assert documented == exported | object_gauges().keys()

    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_every_panel_follows_the_two_variables():
    assert all(
        panel["datasource"]["uid"] == "${datasource}" for panel in DASHBOARD["panels"] if "targets" in panel
    )
    assert {labels for query in PANEL_QUERIES for _, labels in SELECTOR.findall(query)} == {'job=~"$job"'}
