"""AgentMachineTemplate: which of the waiting hosts a pool may take."""

from hcp_controller.kube.objects import Obj, dig
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable, fingerprint, without_empties
from hcp_controller.release.model import Release


def build(snapshot: Snapshot, release: Release | None) -> Obj | Unusable:
    selector = snapshot.pool.spec.platform.agent.get("agentLabelSelector")
    return {} if selector is None else {"agentLabelSelector": selector}


def meaning(spec: Obj) -> Obj:
    """An empty label value selects like any other, and the order of requirements selects nothing."""
    selector = dig(spec, "agentLabelSelector", default={})
    requirements = (
        without_empties(item | {"values": sorted(set(item.get("values") or ()))})
        for item in selector.get("matchExpressions") or ()
    )
    parts = {
        "matchLabels": selector.get("matchLabels"),
        "matchExpressions": sorted(requirements, key=fingerprint),
    }
    present = {field: value for field, value in parts.items() if value}
    return {"agentLabelSelector": present} if present else {}
