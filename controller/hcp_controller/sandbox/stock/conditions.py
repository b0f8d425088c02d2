"""What stock's NodePool conditions say of the pool's token, Machines and workload."""

from collections.abc import Iterator
from typing import NamedTuple

from hcp_controller.kube.conditions import find_condition, is_true
from hcp_controller.kube.objects import Obj, annotations_of, dig, secret_text
from hcp_controller.sandbox.stock import names

_FINE = "AsExpected"


class Verdict(NamedTuple):
    type: str
    status: bool | str
    reason: str = _FINE
    message: str = ""


def of_token(pool: Obj, name: str, token: Obj | None) -> Iterator[Verdict]:
    reason, message = secret_text(token, "reason"), secret_text(token, "message")
    if token is None:
        yield Verdict("ValidGeneratedPayload", False, "NotFound", f'secrets "{name}" not found')
    elif not reason:
        yield Verdict("ValidGeneratedPayload", "Unknown", "", "Unable to get status data from token secret")
    else:
        yield Verdict("ValidGeneratedPayload", reason == _FINE or "", reason, message)  # never False
    in_place = dig(pool, "spec", "management", "upgradeType") == "InPlace"
    if names.REACHED in annotations_of(token) or (in_place and is_true(pool, "ReachedIgnitionEndpoint")):
        yield Verdict("ReachedIgnitionEndpoint", True)
    else:
        yield Verdict("ReachedIgnitionEndpoint", False, "ignitionNotReached")


def of_machines(pool: Obj, machines: list[Obj]) -> Iterator[Verdict]:
    for type_, summed in (("AllMachinesReady", "Ready"), ("AllNodesHealthy", "NodeHealthy")):
        lacking = [find_condition(each, summed) for each in machines if not is_true(each, summed)]
        if not machines:
            yield Verdict(type_, False, _FINE if pool["spec"].get("replicas") == 0 else "NotFound")
        elif lacking:
            reason = dig(lacking[0], "reason") or "WaitingForNodeRef"
            yield Verdict(type_, False, reason, f"{len(lacking)} of {len(machines)} lack {summed}")
        else:
            yield Verdict(type_, True)


def of_workload(workload: Obj) -> Iterator[Verdict]:
    if ready := find_condition(workload, "Ready"):
        yield Verdict("Ready", ready["status"], ready.get("reason") or _FINE, ready.get("message", ""))
