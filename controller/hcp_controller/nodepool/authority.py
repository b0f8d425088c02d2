"""Who runs a pool."""

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING
from hcp_controller.kube.objects import Obj, dig, labels_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool.stored.names import MANAGED, OUR_FINALIZER

POLICY_NAME = "hcp-controller-managed-pools"

POLICIES = Source(ADMISSION_POLICY, name=POLICY_NAME, optional=True)

BINDINGS = Source(ADMISSION_POLICY_BINDING, name=POLICY_NAME, optional=True)


def is_labelled(pool: Obj) -> bool:
    return labels_of(pool).get(MANAGED) == "true"


def is_handed_over(view: View, pool: Obj) -> bool:
    """The label counts only while the policy is there to keep stock away."""
    if not is_labelled(pool):
        return False
    policy, binding = view.get(POLICIES, "", POLICY_NAME), view.get(BINDINGS, "", POLICY_NAME)
    denies = "Deny" in dig(binding, "spec", "validationActions", default=())
    return policy is not None and denies and dig(binding, "spec", "policyName") == POLICY_NAME


def label_ignored(pool: Obj) -> Event:
    message = (
        f"The label {MANAGED} does nothing: stock HyperShift is running, and the ValidatingAdmissionPolicy "
        f"{POLICY_NAME}, which would keep it off this pool, is not installed and bound"
    )
    return Event(NODE_POOL, pool, "AdmissionPolicyMissing", message, warning=True, occurrence="")


def was_handed_over(pool: Obj) -> bool:
    return OUR_FINALIZER in dig(pool, "metadata", "finalizers", default=())
