"""What `plan` reports."""

from collections.abc import Iterable

from hcp_controller.kube.objects import Key
from hcp_controller.nodepool.inputs.bundles import summarise
from hcp_controller.report.base import Report
from hcp_controller.report.certificates import CertificateInfo
from hcp_controller.report.rollout_plan import RolloutPlan


class PlannedRollout(Report):
    namespace: str
    name: str
    cluster: str
    nodes: int
    reasons: list[str]
    wave: int | None  # None for a rollout that waits for no other
    waits_for: str = ""
    certificates: str = ""  # those added and removed
    policy: str = ""  # the RolloutPolicy that governs it; `wave` then counts its waves from 0
    wave_name: str = ""
    # Without any that nodes still have, but no bundle holds: of those only the fingerprint is known.
    certificates_added: list[CertificateInfo] = []
    certificates_removed: list[CertificateInfo] = []


class NewObject(Report):
    kind: str
    namespace: str = ""
    name: str
    nodes: int | None = None  # that a NodePool would begin with


class Plan(Report):
    rollouts: list[PlannedRollout]  # in the order in which they would start
    held: list[PlannedRollout]
    nodes: int
    warnings: list[str]
    errors: list[str]
    fleet_rollouts: list[RolloutPlan] = []  # one for each FleetRollout among the manifests
    may_roll: list[str] = []  # other pools, of which a warning says that they may
    creates: list[NewObject] = []
    notes: list[str] = []  # unlike warnings, they pass `--strict`


class Remarks(dict[str, list[str]]):
    """The pools that each remark is about, so that a fleet with one fault gets one line."""

    def add(self, pool: Key, texts: Iterable[str]) -> None:
        for text in dict.fromkeys(texts):
            self.setdefault(text, []).append(f"NodePool {pool}")

    def lines(self) -> list[str]:
        return [f"{summarise(pools)}: {text}" for text, pools in self.items()]
