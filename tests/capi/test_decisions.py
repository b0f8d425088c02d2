"""What is written to Cluster API, decided with no API server."""

import copy

import pytest

from hcp_controller.api.capi.dialects import V1BETA1, V1BETA2
from hcp_controller.api.kinds import MACHINE
from hcp_controller.kube.apply import Ensure
from hcp_controller.kube.conditions import find_condition
from hcp_controller.kube.objects import annotations_of, format_time, labels_of
from hcp_controller.kube.store import Store
from hcp_controller.nodepool import sources
from hcp_controller.nodepool.manage.ignored import ignored_fields
from hcp_controller.nodepool.stored import names
from hcp_controller.sandbox.conversion import to_v1beta1, to_v1beta2
from hcp_controller.sandbox.objects import merged
from tests.nodepool.platforms import snapshot_of
from tests.nodepool.snapshots import Bench

PREFIX = "managed.hypershift.openshift.io."
both_upgrade_types = pytest.mark.parametrize("upgrade_type", ["Replace", "InPlace"])


def speak(bench, dialect):
    convert = to_v1beta2 if dialect is V1BETA2 else to_v1beta1
    workload = bench.workload
    bench.objects[workload["kind"], "workers"] = convert(workload)
    bench.dialect = dialect


def at_rest(named=None, **pool):
    bench = Bench(**pool)
    bench.annotate({names.NAMED_TEMPLATE: named})
    return bench.at_rest()


def add_machine(bench, name, hash_):
    metadata = {"resourceVersion": "1000", "creationTimestamp": format_time(bench.now)}
    spec = {"bootstrap": {"dataSecretName": names.user_data_name("workers", hash_)}}
    bench.objects["Machine", name] = MACHINE.new("clusters-one", name, metadata, spec=spec)


@both_upgrade_types
@pytest.mark.parametrize("named", [None, "mine", "example.com/v1alpha7/OddTemplate/mine"])
@pytest.mark.parametrize("newer", [None, {"availableReplicas": 2, "upToDateReplicas": 2}])
def test_a_change_of_version_writes_nothing(upgrade_type, named, newer):
    bench = at_rest(named, upgrade_type=upgrade_type, spec={"nodeDrainTimeout": "90s"})
    bench.workload["status"] |= {"v1beta2": newer} if newer else {}
    for dialect in (V1BETA2, V1BETA1):
        speak(bench, dialect)
        assert bench.apply(bench.decide()) == []


def test_a_template_that_only_the_workload_names_keeps_its_fingerprint_even_if_the_state_is_wiped():
    bench = Bench()
    bench.edit(platform={"type": "KubeVirt"})
    bench.annotate({names.NAMED_TEMPLATE: "example.com/v1alpha7/OddTemplate/mine"})
    bench.at_rest().annotate({names.NAMED_TEMPLATE: None})
    bench.run()
    target = bench.state.target

    speak(bench, V1BETA2)
    assert bench.apply(bench.decide()) == []
    bench.annotate({names.STATE: None})
    bench.run()
    bench.run()
    assert (bench.state.target, bench.state.rollout) == (target, None)


@pytest.mark.parametrize(("asked", "kept"), [("1500ms", "1s"), ("1ms", "1s"), ("0s", "0s"), ("90s", "1m30s")])
def test_a_timeout_is_written_as_it_survives_conversion(asked, kept):
    bench = at_rest(spec={"nodeDrainTimeout": asked})
    speak(bench, V1BETA2)
    speak(bench, V1BETA1)
    assert bench.workload["spec"]["template"]["spec"]["nodeDrainTimeout"] == kept
    assert bench.apply(bench.decide()) == []


@pytest.mark.parametrize("others", [None, {"nodeDeletionTimeoutSeconds": 5}])
def test_removing_the_last_timeout_leaves_no_empty_map_and_nothing_of_others_goes(others):
    bench = at_rest(spec={"nodeDrainTimeout": "90s"})
    speak(bench, V1BETA2)
    bench.workload["spec"]["template"]["spec"]["deletion"] |= others or {}
    bench.edit(nodeDrainTimeout=None)
    bench.run()
    assert bench.workload["spec"]["template"]["spec"].get("deletion") == others


@both_upgrade_types
@pytest.mark.parametrize("wiped", [False, True])
def test_an_undo_voids_a_lost_move_before_its_user_data_goes(upgrade_type, wiped):
    bench = at_rest(upgrade_type=upgrade_type)
    bench.motd = "second"
    decision = bench.decide()
    [lost] = [s for s in decision.steps if isinstance(s, Ensure) and s.current is bench.workload]
    bench.apply(decision, decision.steps.index(lost))
    user_data = names.user_data_name("workers", bench.state.target.hash)
    spec = copy.deepcopy(bench.workload["spec"])

    bench.motd = "hello"
    if wiped:
        bench.annotate({names.STATE: None})
    written = bench.apply(bench.decide())
    assert lost.locked
    assert written.index(f"{lost.kind.name} workers") < written.index(f"Secret {user_data}")
    assert bench.workload["spec"] == spec
    bench.run()
    assert bench.apply(bench.decide()) == []


def test_an_undo_voids_a_lost_move_to_another_template():
    bench = at_rest()
    bench.edit(platform={"agent": {"agentLabelSelector": {"matchLabels": {"a": "b"}}}})
    decision = bench.decide()
    [lost] = [s for s in decision.steps if isinstance(s, Ensure) and s.current is bench.workload]
    bench.apply(decision, decision.steps.index(lost))
    bench.edit(platform={"agent": None})
    assert "MachineDeployment workers" in bench.apply(bench.decide())


def test_user_data_stays_while_a_machine_names_it_even_past_its_token():
    bench = at_rest()
    old = bench.state.target.hash
    add_machine(bench, "vm", old)
    bench.motd = "second"
    bench.run()
    assert bench.snapshot().user_data(old)

    bench.now = bench.now.replace(day=2)
    bench.run()
    assert (bench.snapshot().token(old), bool(bench.snapshot().user_data(old))) == (None, True)
    del bench.objects["Machine", "vm"]
    bench.run()
    assert bench.snapshot().user_data(old) is None


@both_upgrade_types
def test_a_label_that_would_be_refused_is_named_and_the_rest_applies(upgrade_type):
    good = {"k" * 31: "a", "example.com/" + "n" * 63: ""}
    bad = {"k" * 40: "a", "Example.com/a": "a", "spaced": "a b"}
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    bench = at_rest(upgrade_type=upgrade_type, spec={"nodeLabels": good | bad, "taints": taints})
    add_machine(bench, "m", bench.state.target.hash)
    on_machines = [step.wanted for step in bench.decide().chores if step.kind == MACHINE]
    [holder] = on_machines or [bench.workload["spec"]["template"]]

    passed_on = {k.removeprefix(PREFIX): v for k, v in labels_of(holder).items() if k.startswith(PREFIX)}
    assert passed_on == good
    assert "gpu" in annotations_of(holder)["hypershift.openshift.io/nodePoolTaints"]
    condition = find_condition(bench.pool, "SupportedSpec")
    assert condition["status"] == "False"
    assert [key for key in good | bad if f"[{key}]" in condition["message"]] == list(bad)


@pytest.mark.parametrize(("timeout", "ignored"), [("0s", 0), ("5m", 2), ("soon", 2)])
def test_zero_timeouts_on_a_pool_without_machines_are_supported(timeout, ignored):
    pool = snapshot_of("None", nodeDrainTimeout=timeout, nodeVolumeDetachTimeout=timeout)
    assert len(ignored_fields(pool.raw, pool.pool)) == ignored


@pytest.mark.parametrize("source", [each for each in sources.SOURCES if "Machine" in each.kind.name], ids=str)
def test_no_store_keeps_conversion_data(source):
    annotations = {"cluster.x-k8s.io/conversion-data": "{}", "hypershift.openshift.io/other": "kept"}
    obj = merged(source.kind.new("ns", "a"), {"metadata": {"annotations": annotations}})
    assert annotations_of(Store(source).slim(obj)) == {"hypershift.openshift.io/other": "kept"}
