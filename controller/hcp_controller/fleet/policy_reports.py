"""Says on each RolloutPolicy whether it can be used."""

from datetime import datetime

from hcp_controller.fleet.api.kinds import POLICIES, ROLLOUT_POLICY
from hcp_controller.fleet.board import Board
from hcp_controller.fleet.policies import read_policy
from hcp_controller.kube.apply import EnsureStatus
from hcp_controller.kube.conditions import AS_EXPECTED, Condition, merge_conditions
from hcp_controller.kube.reconciler import Pass


class PolicyReconciler:
    name = "rolloutpolicy"
    primary = POLICIES

    def __init__(self, board: Board) -> None:
        self._board = board

    async def reconcile(self, this: Pass) -> datetime | None:
        raw = this.view.get(POLICIES, *this.key)
        self._board.settle(this.now)  # pools that wait may be governed now, or no longer
        if raw is None or not self._board.shard.uses(raw):
            return None
        mistake, generation = (
            this.view.derive(POLICIES, raw, read_policy).mistake,
            raw["metadata"]["generation"],
        )
        ready = Condition("Ready", not mistake, "InvalidPolicy" if mistake else AS_EXPECTED, mistake)
        conditions = merge_conditions(raw, [ready], this.now, generation=generation)
        status = {"observedGeneration": generation, "conditions": conditions}
        await this.applier.apply([EnsureStatus(ROLLOUT_POLICY, this.key, status, raw)])
        return None
