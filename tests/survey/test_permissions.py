"""The permissions that a controller checks are those that the chart grants."""

import pytest
import yaml

from hcp_controller.runtime.options import Options
from hcp_controller.runtime.permissions import permissions_for
from tests.support.paths import ROOT

# OpenShift's admission asks for these, and no request of ours does.
ONLY_ON_OPENSHIFT = {
    ("delete", "nodepools", ""),
    ("update", "hostedcontrolplanes/finalizers", ""),
    ("create", "routes/custom-host", ""),
    ("update", "routes/custom-host", ""),
}
READS = ("get", "list", "watch")


def granted(files):
    return {
        (verb, resource, name)
        for file in files.split()
        for rule in yaml.safe_load((ROOT / f"chart/files/rules-{file}.yaml").read_text())
        for verb in rule["verbs"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        ({"mode": "observe"}, "read"),
        ({"mode": "assist", "fleet_edits": False}, "read assist fleet"),
        ({"mode": "assist", "hand_over": True}, "read assist pools fleet fleet-edits"),
        (
            {"mode": "assist", "gate_routers": True},
            "read assist fleet fleet-edits router-gate router-gate-read",
        ),
        ({"mode": "manage"}, "read manage pools fleet fleet-edits"),
    ],
)
def test_the_chart_grants_what_is_checked_and_no_other_write(flags, files):
    checked = {
        (each.verb, "/".join(filter(None, (each.kind.plural, each.subresource))), each.name)
        for each in permissions_for(Options(**flags))
    }
    grants = granted(files)
    assert {each for each in checked - grants if (*each[:2], "") not in grants} == set()
    assert {each for each in grants - checked if each[0] not in READS} <= ONLY_ON_OPENSHIFT
