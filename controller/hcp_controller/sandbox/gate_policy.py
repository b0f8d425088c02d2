"""The objects of manifests/router-gate-policy.yaml, which a wheel lacks. A test keeps the two alike."""

from hcp_controller.controlplane.stock_gate.record import CLOSED, GATE
from hcp_controller.kube.client import Client
from hcp_controller.kube.errors import Conflict, Forbidden
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING, DEPLOYMENT
from hcp_controller.kube.objects import Obj

POLICY_NAME = "hcp-controller-router-gate"
_REFUSAL = f"the router waits for its Routes; remove the namespace's label {GATE} to let it start"


def gate_policy() -> list[Obj]:
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["deployments"],
    }
    policy = {
        "failurePolicy": "Ignore",
        "matchConstraints": {"namespaceSelector": {"matchLabels": {GATE: CLOSED}}, "resourceRules": [rule]},
        "validations": [
            {
                "expression": 'object.metadata.name != "router"',
                "message": _REFUSAL,
                "reason": "Forbidden",
            }
        ],
    }
    binding = {"policyName": POLICY_NAME, "validationActions": ["Deny"]}
    return [
        ADMISSION_POLICY.new("", POLICY_NAME, spec=policy),
        ADMISSION_POLICY_BINDING.new("", POLICY_NAME, spec=binding),
    ]


async def refuses_router(client: Client, namespace: str) -> bool:
    """By a dry run. The server takes a second or so to enforce a new policy, or to forget one."""
    labels = {"app": "probe"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "probe", "image": "probe"}]}}
    probe = DEPLOYMENT.new(
        namespace, "router", spec={"selector": {"matchLabels": labels}, "template": template}
    )
    try:
        await client.request("POST", DEPLOYMENT.path(namespace), probe, query={"dryRun": "All"})
    except Forbidden:
        return True
    except Conflict:  # admitted, and there is a router already
        return False
    return False
