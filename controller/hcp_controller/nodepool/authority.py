"""Who runs a pool: this controller, stock HyperShift, or another shard. That is decided only here."""

from dataclasses import dataclass

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.scope import Mode, Scope
from hcp_controller.api.stock import Stock
from hcp_controller.kube.events import Event
from hcp_controller.kube.kinds import ADMISSION_POLICY, ADMISSION_POLICY_BINDING
from hcp_controller.kube.objects import Obj, dig, is_deleting, labels_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import View
from hcp_controller.nodepool.stored.names import MANAGED, OUR_FINALIZER
from hcp_controller.nodepool.stored.state import State, read_state

POLICY_NAME = "hcp-controller-managed-pools"

POLICIES = Source(ADMISSION_POLICY, name=POLICY_NAME, optional=True)
BINDINGS = Source(ADMISSION_POLICY_BINDING, name=POLICY_NAME, optional=True)


@dataclass(frozen=True, slots=True)
class Authority:
    mode: Mode | None  # by whose rules we treat the pool; None if it is none of our business
    handed_over: bool = False  # stock is kept off it
    standing_back: bool = False  # we would manage it, but stock does
    to_hand_back: bool = False  # stock is to have it, but it still has our finalizer and labels
    label_is_ignored: bool = False  # it is labelled as handed over, but nothing keeps stock off it

    @property
    def acts(self) -> bool:
        return self.mode in (Mode.MANAGE, Mode.ASSIST)


def authority_over(view: View, pool: Obj, cluster: Obj | None, scope: Scope, stock: Stock) -> Authority:
    # A deleted pool that has outlived its cluster is in no shard, so every shard cleans up after it.
    if not scope.includes(cluster) and not (cluster is None and is_deleting(pool)):
        return Authority(None)
    if scope.mode is Mode.OBSERVE:
        return Authority(Mode.OBSERVE)
    if not scope.takes_pools:  # then a controller in `manage` mode may have it
        return Authority(None if was_handed_over(pool) else Mode.ASSIST)
    if is_handed_over(view, pool):
        return Authority(Mode.MANAGE, handed_over=True)
    if scope.mode is Mode.ASSIST:
        to_hand_back = was_handed_over(pool)
        mode = Mode.OBSERVE if to_hand_back else Mode.ASSIST
        return Authority(mode, to_hand_back=to_hand_back, label_is_ignored=is_labelled(pool))
    if stock.runs_node_pools(view):
        to_hand_back = was_handed_over(pool)
        return Authority(
            Mode.OBSERVE, standing_back=True, to_hand_back=to_hand_back, label_is_ignored=is_labelled(pool)
        )
    return Authority(Mode.MANAGE)


def presumed_mode(view: View, pool: Obj, given: Mode | None, stock: Stock) -> Mode:
    """For the commands, which see no flags and no policy: by whose rules the pool is run."""
    if was_handed_over(pool):
        return Mode.MANAGE
    if given:
        return Mode.MANAGE if given is Mode.MANAGE else Mode.ASSIST
    state = read_state(pool)
    assisted = isinstance(state, State) and state.assist is not None
    return Mode.ASSIST if assisted or stock.runs_node_pools(view) else Mode.MANAGE


def is_labelled(pool: Obj) -> bool:
    return labels_of(pool).get(MANAGED) == "true"


def is_handed_over(view: View, pool: Obj) -> bool:
    """The label counts only while the policy is there to keep stock away."""
    if not is_labelled(pool):
        return False
    policy, binding = view.get(POLICIES, "", POLICY_NAME), view.get(BINDINGS, "", POLICY_NAME)
    denies = "Deny" in dig(binding, "spec", "validationActions", default=())
    return policy is not None and denies and dig(binding, "spec", "policyName") == POLICY_NAME


def was_handed_over(pool: Obj) -> bool:
    return OUR_FINALIZER in dig(pool, "metadata", "finalizers", default=())


def label_ignored(pool: Obj) -> Event:
    message = (
        f"The label {MANAGED} does nothing: stock HyperShift is running, and the ValidatingAdmissionPolicy "
        f"{POLICY_NAME}, which would keep it off this pool, is not installed and bound"
    )
    return Event(NODE_POOL, pool, "AdmissionPolicyMissing", message, warning=True, occurrence="")
