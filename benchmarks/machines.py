"""What Cluster API leaves once a MachineDeployment has rolled out: a MachineSet and running Machines.

They have the fields, conditions and field managers of real ones, and so their size.
"""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime

from benchmarks.etcd import created, patched
from hcp_controller.api.kinds import MACHINE, MACHINE_DEPLOYMENT, MACHINE_SET
from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import Obj, annotations_of, format_time, key_of, name_of
from hcp_controller.sandbox.objects import merged
from hcp_controller.sandbox.stock.names import CLUSTER_API
from hcp_controller.sandbox.stock.workloads import machine_identity

_MANAGER = "manager"
_OLDER_CONDITIONS = ("Ready", "BootstrapReady", "InfrastructureReady", "NodeHealthy")
_NEWER_CONDITIONS = {
    "Available": True,
    "Ready": True,
    "UpToDate": True,
    "BootstrapConfigReady": True,
    "InfrastructureReady": True,
    "NodeHealthy": True,
    "NodeReady": True,
    "Paused": False,
    "Deleting": False,
}
_SET_CONDITIONS = {
    "MachinesReady": True,
    "MachinesUpToDate": True,
    "ScalingUp": False,
    "ScalingDown": False,
    "Remediating": False,
    "Paused": False,
    "Deleting": False,
}


def rolled_out(deployment: Obj) -> Iterator[Obj]:
    """Its MachineSet and Machines, and last itself with a status that says so."""
    yield from machines_for(deployment)
    yield patched(deployment, {"status": complete_status(deployment)}, _MANAGER)


def machines_for(deployment: Obj) -> Iterator[Obj]:
    """The MachineSet of its present template, and then that set's Machines."""
    machine_set = _machine_set(deployment)
    yield machine_set
    for number in range(deployment["spec"]["replicas"]):
        yield _machine(machine_set, number)


def complete_status(deployment: Obj) -> Obj:
    status = _counts(deployment, ("Ready", "Available", "MachineSetReady"), {"Available": True})
    return status | {"phase": "Running", "updatedReplicas": status["replicas"]}


def _machine_set(deployment: Obj) -> Obj:
    spec, hash_ = deployment["spec"], fnv(" ".join(machine_identity(deployment)))
    ours = {"machine-template-hash": hash_}
    template = merged(spec["template"], {"metadata": {"labels": ours}})
    metadata = {
        "labels": template["metadata"]["labels"] | {CLUSTER_API + "deployment-name": name_of(deployment)},
        "annotations": dict(annotations_of(deployment)),
        "finalizers": [CLUSTER_API + "machineset"],
        "ownerReferences": [MACHINE_DEPLOYMENT.reference(deployment) | {"controller": True}],
    }
    own_spec = {
        "clusterName": spec["clusterName"],
        "replicas": spec["replicas"],
        "deletePolicy": "Random",
        "selector": merged(spec["selector"], {"matchLabels": ours}),
        "template": template,
    }
    name = f"{name_of(deployment)}-{hash_[:5]}"
    made = created(MACHINE_SET.new(key_of(deployment).namespace, name, metadata, spec=own_spec), _MANAGER)
    status = _counts(made, ("Ready", "MachinesCreated", "MachinesReady", "Resized"), {})
    return patched(made, {"status": status | {"fullyLabeledReplicas": spec["replicas"]}}, _MANAGER)


def _counts(workload: Obj, older: tuple[str, ...], newer: dict[str, bool]) -> Obj:
    spec, generation = workload["spec"], workload["metadata"]["generation"]
    counts = dict.fromkeys(("readyReplicas", "availableReplicas"), spec["replicas"])
    conditions = _newer_conditions(newer | _SET_CONDITIONS, generation)
    return counts | {
        "replicas": spec["replicas"],
        "observedGeneration": generation,
        "selector": ",".join(f"{key}={value}" for key, value in spec["selector"]["matchLabels"].items()),
        "conditions": _older_conditions(older),
        "v1beta2": counts | {"upToDateReplicas": spec["replicas"], "conditions": conditions},
    }


def _machine(machine_set: Obj, number: int) -> Obj:
    template, name = machine_set["spec"]["template"], f"{name_of(machine_set)}-{number:05}"
    metadata = {
        "labels": machine_set["metadata"]["labels"] | {CLUSTER_API + "set-name": name_of(machine_set)},
        "annotations": template["metadata"]["annotations"],
        "finalizers": ["machine.cluster.x-k8s.io"],
        "ownerReferences": [MACHINE_SET.reference(machine_set) | {"controller": True}],
    }
    host = {"kind": "AgentMachine", "name": name, "uid": str(uuid.uuid4())}
    spec = merged(template["spec"], {"infrastructureRef": host, "nodeDeletionTimeout": "10s"})
    made = created(MACHINE.new(key_of(machine_set).namespace, name, metadata, spec=spec), "capi-machineset")
    made = patched(made, {"spec": {"providerID": f"agent://{uuid.uuid4()}"}}, _MANAGER)
    return patched(made, {"status": _running(name, number)}, _MANAGER)


def _running(name: str, number: int) -> Obj:
    return {
        "phase": "Running",
        "bootstrapReady": True,
        "infrastructureReady": True,
        "observedGeneration": 1,
        "lastUpdated": _now(),
        "addresses": [
            {"type": "InternalIP", "address": f"192.0.2.{number % 250 + 1}"},
            {"type": "InternalDNS", "address": f"{name}.example.com"},
            {"type": "Hostname", "address": name},
        ],
        "nodeRef": {"apiVersion": "v1", "kind": "Node", "name": name, "uid": str(uuid.uuid4())},
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": str(uuid.uuid4()),
            "containerRuntimeVersion": "cri-o://1.34.1-2.rhaos4.21.git0000000.el9",
            "kernelVersion": "5.14.0-570.60.1.el9_6.x86_64",
            "kubeProxyVersion": "",
            "kubeletVersion": "v1.34.2",
            "machineID": uuid.uuid4().hex,
            "operatingSystem": "linux",
            "osImage": "Red Hat Enterprise Linux CoreOS 9.6.20260101-0 (Plow)",
            "systemUUID": str(uuid.uuid4()),
        },
        "conditions": _older_conditions(_OLDER_CONDITIONS),
        "v1beta2": {"conditions": _newer_conditions(_NEWER_CONDITIONS, 1)},
    }


def _older_conditions(types: tuple[str, ...]) -> list[Obj]:
    now = _now()
    return [{"type": type_, "status": "True", "lastTransitionTime": now} for type_ in types]


def _newer_conditions(verdicts: dict[str, bool], generation: int) -> list[Obj]:
    common = {"lastTransitionTime": _now(), "observedGeneration": generation, "message": ""}
    return [
        {"type": type_, "status": str(holds), "reason": type_ if holds else f"Not{type_}", **common}
        for type_, holds in verdicts.items()
    ]


def _now() -> str:
    return format_time(datetime.now(UTC))
