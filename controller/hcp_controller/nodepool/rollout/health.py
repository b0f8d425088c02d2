"""How a pool's nodes stand: whether they run its present spec, whether they are well, and what they trust."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache

from hcp_controller.fleet.pools import Certificates, Fault, Nodes
from hcp_controller.kube.conditions import AS_EXPECTED, merge_conditions
from hcp_controller.kube.objects import Obj, dig, parse_time, secret_text
from hcp_controller.nodepool.capi.workload import has_nodes, is_at_rest, is_replacing, running_hash
from hcp_controller.nodepool.pacing.pace import digest_of
from hcp_controller.nodepool.rollout.evidence import Knowledge
from hcp_controller.nodepool.rollout.progress import Decision, Progress
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored import names
from hcp_controller.nodepool.stored.deliveries import as_set
from hcp_controller.nodepool.stored.fingerprint import BUNDLES

_UPDATING = ("UpdatingConfig", "UpdatingVersion", "UpdatingPlatformMachineTemplate")
_MUST_NOT_BE_FALSE = {
    "ValidGeneratedPayload": "InvalidPayload",
    **dict.fromkeys(("ValidReleaseImage", "ValidMachineConfig", "ValidTuningConfig"), "InvalidInput"),
    **dict.fromkeys(("ValidPlatformConfig", "ValidPlatformImage", "UpdateManagementEnabled"), "InvalidInput"),
}

_LONG_AGO = datetime.fromtimestamp(0, UTC)

Conditions = Mapping[str, Obj]


@lru_cache(maxsize=256)  # a fleet has few bundles, and each of its pools reports them
def shared_set(*texts: str) -> Certificates:
    return as_set(*texts)


def nodes_of(snapshot: Snapshot, decision: Decision, now: datetime) -> Nodes:
    progress, workload = decision.progress or Progress(None), snapshot.owned.workload
    state, running = progress.state, running_hash(snapshot) or ""
    conditions = {each["type"]: each for each in merge_conditions(snapshot.raw, decision.conditions, now)}
    target = state and (state.rollout.previous if progress.stalled and state.rollout else state.target)
    fault = next(_faults(snapshot, conditions, running), None)
    return Nodes(
        revision=running,
        inputs=digest_of(target.inputs) if target else "",
        version=snapshot.pool.status.version,
        replacing=is_replacing(workload),
        unsettled=_unsettled(snapshot, progress, conditions, running),
        unhealthy=fault.message if fault else _unhealthy(snapshot, conditions),
        growing=_is_growing(snapshot),
        fault=fault,
        certificates=shared_set(*target.certificates.values()) if target else frozenset(),
        in_doubt=any(each in BUNDLES for each in progress.doubts),
        trusted=_trusted(progress.knowledge, running) if progress.knowledge else frozenset(),
    )


def _unsettled(snapshot: Snapshot, progress: Progress, conditions: Conditions, running: str) -> str:
    state, metadata = progress.state, snapshot.pool.metadata
    if state is None or not running:
        return (
            progress.wait.message if progress.wait else "it has yet to get its nodes, or to read its release"
        )
    if progress.changed and progress.wait and not progress.wanted:
        return progress.wait.message
    if (
        state.rollout
        or is_replacing(snapshot.owned.workload)
        or metadata.annotations.get(names.CURRENT_HASH) != running
    ):
        return "its machines are being replaced"
    if state.assist is None:
        return ""
    updating = [conditions[each] for each in _UPDATING if each in conditions]
    if not any(dig(each, "observedGeneration", default=0) >= metadata.generation for each in updating):
        return "stock has yet to act on its spec"
    return next((f"stock reports {each['type']}" for each in updating if each.get("status") == "True"), "")


def _faults(snapshot: Snapshot, conditions: Conditions, running: str) -> Iterator[Fault]:
    for machine in snapshot.owned.machines:
        if failure := machine.failure:
            yield Fault("MachineFailed", f"Machine {machine.name} has failed: {failure}")
    for type_, reason in _MUST_NOT_BE_FALSE.items():
        if (condition := conditions.get(type_)) and condition.get("status") == "False":
            why = condition.get("message") or condition.get("reason")
            yield Fault(
                reason,
                f"{type_} is False: {why}",
                parse_time(condition.get("lastTransitionTime")) or _LONG_AGO,
            )
    token = snapshot.token(running)
    if token and secret_text(token, "reason") not in ("", AS_EXPECTED):
        why = secret_text(token, "message") or secret_text(token, "reason")
        yield Fault("InvalidPayload", f"its payload cannot be built: {why}", _LONG_AGO)


def _unhealthy(snapshot: Snapshot, conditions: Conditions) -> str:
    workload = snapshot.owned.workload
    if workload is None or not has_nodes(workload):
        return ""
    is_short = workload.available_replicas < workload.wanted_replicas
    if is_short or not (is_at_rest(workload) or is_replacing(workload)):
        return "not all of its machines are available"
    ready = conditions.get("Ready") or {}
    return f"it is not Ready: {ready.get('reason')}" if ready.get("status") == "False" else ""


def _is_growing(snapshot: Snapshot) -> bool:
    workload, machines = snapshot.owned.workload, snapshot.owned.machines
    if any(machine.has_node and dig(machine.condition("Ready"), "status") == "False" for machine in machines):
        return False
    is_scaling = workload is not None and (
        not workload.has_caught_up or workload.replicas != workload.wanted_replicas
    )
    return is_scaling or not all(machine.has_joined for machine in machines)


def _trusted(knowledge: Knowledge, running: str) -> Certificates | None:
    delivery, nodes = knowledge.evidence.delivery(running), knowledge.nodes()
    if not knowledge.snapshot.pool.has_machines and not (delivery and delivery.vouched):
        return frozenset()
    if delivery is None and not nodes:
        return None
    return shared_set(
        *sorted(knowledge.sure_of_new_nodes(running).intersection(*map(knowledge.sure_of, nodes)))
    )
