"""Both versions against objects that the real Cluster API converted."""

from dataclasses import replace
from datetime import timedelta

import pytest
import yaml

from hcp_controller.api.capi.dialects import V1BETA1, V1BETA2, Repair
from hcp_controller.api.capi.objects import Machine, Workload
from hcp_controller.kube.diff import merge_patch
from hcp_controller.kube.store import Store
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.capi.workload import is_at_rest, is_replacing, workload_hash
from hcp_controller.sandbox.conversion import to_v1beta1, to_v1beta2
from hcp_controller.sandbox.objects import merged
from tests.support.paths import HYPERSHIFT

PAIRS = HYPERSHIFT / "v1beta2" / "pairs.yaml"
CONVERSION_DATA = "cluster.x-k8s.io/conversion-data"
pytestmark = pytest.mark.skipif(
    not PAIRS.exists(), reason="no pairs in ../shared/hypershift or HYPERSHIFT_DIR"
)


def pair(kind):
    return [each for each in yaml.safe_load_all(PAIRS.read_text()) if each["kind"] == kind]


@pytest.mark.parametrize("kind", ["MachineDeployment", "MachineSet", "Machine", "MachineHealthCheck"])
def test_the_sandbox_converts_as_cluster_api_does(kind):
    old, new = (merged(each, {"metadata": {"annotations": {CONVERSION_DATA: None}}}) for each in pair(kind))
    # What v1beta1 spells out although it is unset.
    zeros = dict.fromkeys(("bootstrapReady", "infrastructureReady"))
    old = merged(old, {"status": None if kind == "MachineHealthCheck" else zeros})
    assert (to_v1beta2(old), to_v1beta1(new)) == (new, old)


@pytest.mark.parametrize(("kind", "pool"), [("MachineDeployment", "pairs-r"), ("MachineSet", "pairs-i")])
def test_a_workload_reads_alike(kind, pool):
    old, new = pair(kind)
    for workload in map(Workload, (old, new, merged(new, {"status": {"deprecated": None}}))):
        assert (workload_hash(pool, workload), workload.machine_spec.version) == ("4d8218ea", "4.21.0")
        assert (is_at_rest(workload), is_replacing(workload), workload.available_replicas) == (True, False, 1)
        assert workload.readiness["status"] == "True"
        group, _, name, _ = workload.machine_spec.infrastructure
        assert (group, name) == ("capi-provider.agent-install.openshift.io", f"{pool}-64bf0b21")
    assert Workload(old).readiness == Workload(new).readiness


@pytest.mark.parametrize(
    "lagging", [{"updatedReplicas": 0}, {"availableReplicas": 0}, {"v1beta2": {"upToDateReplicas": 0}}]
)
def test_a_rollout_is_over_only_by_both_sets_of_counts(lagging):
    old = merged(pair("MachineDeployment")[0], {"status": lagging})
    for workload in map(Workload, (old, to_v1beta2(old))):
        assert (is_at_rest(workload), is_replacing(workload)) == (False, "updatedReplicas" in lagging)


def test_a_stored_machine_reads_alike():
    old, new = (Machine(Store(sources.MACHINES).slim(each)) for each in pair("Machine"))
    assert (old.dialect, new.dialect) == (V1BETA1, V1BETA2)
    assert old.raw["status"] == new.raw["status"]
    assert (new.has_node, new.is_true("Ready"), new.is_true("NodeHealthy")) == (True, True, True)
    assert new.spec.user_data == "user-data-pairs-i-4d8218ea"


def test_we_write_what_stock_wrote():
    timeouts = {"nodeDrainTimeout": timedelta(seconds=90), "nodeVolumeDetachTimeout": timedelta(minutes=2)}
    template = ("capi-provider.agent-install.openshift.io/v1beta1", "AgentMachineTemplate")
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    repair = Repair(timedelta(minutes=20), timedelta(minutes=16), 2)
    recorded = zip((V1BETA1, V1BETA2), pair("MachineDeployment"), pair("MachineHealthCheck"), strict=True)
    for dialect, deployment, check in recorded:
        reference = dialect.reference(*template, "pairs-hc-agent", "pairs-r-64bf0b21")
        machine = dialect.timeouts(timeouts, {}) | {"infrastructureRef": reference}
        wanted = dialect.strategy(strategy) | {"template": {"spec": machine}}
        assert merge_patch(deployment["spec"], wanted) == {}
        assert merge_patch(check["spec"], dialect.repair(repair)) == {}
        assert merge_patch(check["spec"], dialect.repair(replace(repair, most_unhealthy="40%"))) != {}
