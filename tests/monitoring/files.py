"""The shipped alerts and dashboard, and the metrics that the code declares."""

import importlib
import json
import re
from functools import cache

import yaml

from hcp_controller.telemetry.gauges import Gauge
from tests.support.paths import ROOT

JOB = "hcp-controller"
ALERTS_FILE = ROOT / "chart" / "files" / "alerts.yaml"
GROUPS = yaml.safe_load(ALERTS_FILE.read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}
DASHBOARD = json.loads((ROOT / "chart" / "files" / "dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
MANUAL = ROOT / "docs" / "reference" / "metrics.md"

SELECTOR = re.compile(r"(\w+)\{([^}]*)\}")
GROUPING = re.compile(r"\b(?:by|on) \(([^)]*)\)")


@cache
def object_gauges():
    """Labels by name. A scrape cannot list these, as most exist only while something is wrong."""
    source = ROOT / "controller"
    modules = [
        importlib.import_module(".".join(path.relative_to(source).with_suffix("").parts))
        for path in source.rglob("*.py")
        if "= Gauge(" in path.read_text()
    ]
    values = (value for module in modules for value in vars(module).values())
    return {value.name: set(value.labels) for value in values if isinstance(value, Gauge)}
