"""Brings one member's outcome up to date with what its pool reports."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.fleet.api.status import Member, Outcome
from hcp_controller.fleet.edits.changes import BundleEdit, Edit, SpecEdit
from hcp_controller.fleet.edits.receipts import Receipt
from hcp_controller.fleet.policies import Policy
from hcp_controller.fleet.pools import Claim, Nodes, Pool, Target
from hcp_controller.fleet.rollouts import Rollout
from hcp_controller.release.model import minor_of, order_of

LASTING = timedelta(seconds=30)  # for a fault to count: a new token's payload is briefly missing or refused
REVERTED = "Reverted"
_LONGEST_WRITE = timedelta(seconds=70)  # the API server gives a request up after a minute

UNDER_WAY = (Outcome.STARTING, Outcome.ROLLING)
UNFINISHED = (Outcome.PENDING, *UNDER_WAY)
LEFT_OUT = (Outcome.WITHDRAWN, Outcome.GONE)


@dataclass(frozen=True, slots=True)
class Follower:
    """For the members of one rollout, at one moment."""

    rollout: Rollout
    policy: Policy
    now: datetime
    skipped: frozenset[str]
    retrying: bool

    def follow(self, member: Member, pool: Pool | None) -> Member:
        if self.rollout.record.finished and self.rollout.is_undoing == self.rollout.record.controls.undo:
            return member
        if pool is None:
            is_open = member.outcome in (*UNFINISHED, Outcome.UNDOING)
            return replace(member, outcome=Outcome.GONE, end=member.end or self.now) if is_open else member
        member = self._as_asked(member, pool)
        if (nodes := pool.nodes) is None:
            return self._past_deadline(member, "it cannot be read") or member
        edit = self.rollout.edit
        member = self._declared(member, pool, nodes, edit) if edit else self._observed(member, pool, nodes)
        if self.rollout.is_undoing:
            return self._undone(self._come_to_rest(member, pool, nodes), pool, nodes)
        if member.outcome is Outcome.STARTING:
            return self._past_deadline(member, "its edit has not been made") or member
        if member.outcome is Outcome.ROLLING:
            return self._rolling(member, pool, nodes)
        return self._soaking(member, nodes) if member.outcome is Outcome.DONE else member

    def next_look(self, member: Member, pool: Pool | None) -> datetime | None:
        """When time alone would fail it."""
        if member.outcome not in UNDER_WAY or member.start is None:
            return None
        if self.rollout.is_undoing:
            return member.start + _LONGEST_WRITE
        times = [member.start + self.policy.spec.deadline] if self.policy.spec.deadline else []
        if pool and pool.nodes and pool.nodes.fault and pool.nodes.fault.since:
            times.append(max(member.start, pool.nodes.fault.since) + LASTING)
        return min(times, default=None)

    def _as_asked(self, member: Member, pool: Pool) -> Member:
        """`skip`, and `retry`."""
        outcome = member.outcome
        if self.skipped and str(member.pool) in self.skipped:
            is_open = outcome in (*UNFINISHED, Outcome.FAILED)
            return replace(member, outcome=Outcome.SKIPPED) if is_open else member
        if self.retrying and outcome is Outcome.NOT_UNDONE:
            return replace(member, outcome=Outcome.DONE, reason="", message="")
        is_back = outcome is Outcome.GONE or (outcome is Outcome.SKIPPED and member.reason != "Newer")
        if not is_back and not (self.retrying and outcome is Outcome.FAILED):
            return member
        edit = self.rollout.edit
        was_edited = member.start and (edit is None or all(map(edit.stands, edit.targets(pool))))
        if was_edited:
            return Member(member.pool, member.wave, Outcome.ROLLING, self.now, before=member.before)
        return Member(member.pool, member.wave, reason="Retry" if member.start else "", before=member.before)

    # Whether the change has reached the pool, or left it again.

    def _declared(self, member: Member, pool: Pool, nodes: Nodes, edit: Edit) -> Member:
        targets = edit.targets(pool)
        receipts = [receipt for target in targets if (receipt := target.receipt(self.rollout.uid))]
        stands = all(map(edit.stands, targets))
        if member.outcome is Outcome.PENDING:
            is_edited = receipts and (stands or member.reason != "Retry")
            if is_edited and self._has_begun(pool, nodes, edit, stands=stands):
                start = receipts[0].at if isinstance(edit, SpecEdit) else self.now
                member = replace(member, outcome=Outcome.ROLLING, start=start, reason="")
            elif stands and not receipts and not self.unfinished(pool, nodes) and not nodes.unhealthy:
                return replace(member, outcome=Outcome.UNCHANGED, end=self.now, reason="")
            elif self._is_newer(nodes, edit):
                return replace(member, outcome=Outcome.SKIPPED, reason="Newer")
        elif member.outcome is Outcome.STARTING and stands:
            member = replace(member, outcome=Outcome.ROLLING, reason="")
        if member.outcome in (Outcome.ROLLING, Outcome.DONE) and not self.rollout.is_undoing:
            lost = (each for each in targets if not edit.stands(each) and not self._is_overruled(each, edit))
            if (target := next(lost, None)) and (isinstance(edit, SpecEdit) or target.certificates):
                return self._failed(member, REVERTED, f"our edit of {target} was reverted")
        return member

    @staticmethod
    def _has_begun(pool: Pool, nodes: Nodes, edit: Edit, *, stands: bool) -> bool:
        """A ConfigMap may have been edited for the turn of another pool that names it."""
        return isinstance(edit, SpecEdit) or (stands and edit.is_in(nodes.certificates) and not pool.claim)

    def _is_newer(self, nodes: Nodes, edit: Edit) -> bool:
        """As when a later upgrade has got there first."""
        version = self.rollout.record.version
        is_upgrade = isinstance(edit, SpecEdit) and edit.kind is not HOSTED_CLUSTER and version
        return bool(is_upgrade and order_of(nodes.version) > order_of(version))

    def _is_overruled(self, target: Target, edit: Edit) -> bool:
        """By a later rollout, which is no revert."""
        return any(map(edit.overlaps, target.receipts_after(self.rollout.uid)))

    def _observed(self, member: Member, pool: Pool, nodes: Nodes) -> Member:
        has_moved = nodes.inputs != member.before
        if member.outcome is Outcome.PENDING and not self.is_claimed_by(pool):
            if has_moved and self._is_delivered(nodes):
                return replace(member, outcome=Outcome.ROLLING, start=self.now)
            return replace(member, outcome=Outcome.WITHDRAWN, end=self.now)
        if member.outcome is not Outcome.ROLLING or self.rollout.is_undoing:
            return member
        if not has_moved and self.is_claimed_by(pool):  # the write that was to start it never happened
            return replace(member, outcome=Outcome.PENDING, start=None)
        if not has_moved or not self._is_delivered(nodes) or self._is_superseded(pool):
            return replace(member, outcome=Outcome.WITHDRAWN, end=self.now)
        return member

    def _is_superseded(self, pool: Pool) -> bool:
        """Whether the same inputs were edited again. Only of certificates can we tell what that leaves."""
        observed, claim = self.rollout.spec.change.observed, pool.claim
        if observed is None or claim is None or claim.id == observed.id:
            return False
        return not claim.others.isdisjoint(observed.inputs)

    def is_claimed_by(self, pool: Pool) -> bool:
        observed = self.rollout.spec.change.observed
        is_the_same = observed is not None and pool.claim is not None and pool.claim.id == observed.id
        is_held = bool(self.policy.mistake) and pool.key in self.rollout.record.members  # its policy is gone
        return is_the_same and (is_held or self.policy.governs(pool))

    def _is_delivered(self, nodes: Nodes) -> bool:
        observed = self.rollout.spec.change.observed
        return observed is not None and nodes.certificates.issuperset(observed.added)

    # Whether it has done the pool good.

    def unfinished(self, pool: Pool, nodes: Nodes) -> str:
        """Why not every node is known to have the change. Empty if all are."""
        edit = self.rollout.edit
        if nodes.unsettled or edit is None:
            return nodes.unsettled
        if isinstance(edit, BundleEdit):
            if not edit.is_in(nodes.certificates) or (pool.claim and edit.is_part_of(pool.claim)):
                return "it has yet to roll for its bundle"
            return "nothing shows that its nodes have their bundle" if nodes.in_doubt else ""
        version = self.rollout.record.version
        if edit.kind is not HOSTED_CLUSTER:
            return f"its nodes run {nodes.version}" if version and nodes.version != version else ""
        if edit.release and pool.control_plane[1] != edit.release:
            return "its control plane has not completed the release"
        return self._yet_to_react(pool, nodes, edit)

    def _yet_to_react(self, pool: Pool, nodes: Nodes, edit: SpecEdit) -> str:
        receipt = pool.cluster.receipt(self.rollout.uid)
        if pool.claim and may_cause(edit, pool.claim):
            return "it has yet to roll for its cluster's edit"
        is_as_it_was = receipt and receipt.revisions.get(pool.key.name) == nodes.revision
        if receipt and is_as_it_was and edit.replaces_machines(pool, receipt):
            return "it has yet to get new machines for its cluster's edit"
        return ""

    def _rolling(self, member: Member, pool: Pool, nodes: Nodes) -> Member:
        fault = nodes.fault
        if fault and (
            fault.since is None or self.now >= max(member.start or self.now, fault.since) + LASTING
        ):
            return self._failed(member, fault.reason, fault.message)
        if why := self.unfinished(pool, nodes) or nodes.unhealthy:
            return self._past_deadline(member, why) or member
        return replace(member, outcome=Outcome.DONE, end=self.now)

    def _past_deadline(self, member: Member, why: str) -> Member | None:
        deadline = self.policy.spec.deadline
        if member.outcome in UNDER_WAY and member.start and deadline and self.now >= member.start + deadline:
            return self._failed(member, "Deadline", f"it is past its deadline: {why}")
        return None

    def is_watched(self, member: Member) -> bool:
        """Whether a pool that is done must stay healthy for its wave to pass."""
        wave = self.policy.wave(member.wave)
        is_soaked = bool(wave.soak or wave.checks) and member.wave not in self.rollout.record.passed
        return is_soaked and member.outcome is Outcome.DONE and str(member.pool) not in self.skipped

    def _soaking(self, member: Member, nodes: Nodes) -> Member:
        # A payload can be refused briefly when the ignition server restarts, so its wave only waits.
        may_pass = nodes.growing or nodes.replacing or (nodes.fault and nodes.fault.since)
        if nodes.unhealthy and not may_pass and self.is_watched(member):
            return self._failed(
                member, "UnhealthyInSoak", f"it turned unhealthy in the soak: {nodes.unhealthy}"
            )
        return member

    def _failed(self, member: Member, reason: str, message: str) -> Member:
        return replace(member, outcome=Outcome.FAILED, end=self.now, reason=reason, message=message)

    # The way back.

    def _come_to_rest(self, member: Member, pool: Pool, nodes: Nodes) -> Member:
        """One that finishes before its undo begins gives up its room, and must ask for it again."""
        if member.outcome is Outcome.ROLLING and not (self.unfinished(pool, nodes) or nodes.unhealthy):
            return replace(member, outcome=Outcome.DONE, end=self.now)
        return member

    def _undone(self, member: Member, pool: Pool, nodes: Nodes) -> Member:
        edit = self.rollout.edit
        if member.outcome is Outcome.UNDONE or member.start is None:
            return member
        if edit is None:
            is_back = nodes.inputs == member.before
        else:
            receipts = [
                receipt for target in edit.targets(pool) if (receipt := target.receipt(self.rollout.uid))
            ]
            if not receipts:
                return self._without_receipt(member, pool, edit)
            is_back = all(receipt.undone for receipt in receipts)
            if not is_back and (why := _cannot_undo(edit, nodes, receipts[0])):
                return replace(member, outcome=Outcome.NOT_UNDONE, reason="CannotUndo", message=why)
        if not is_back:
            return member
        if self.yet_to_undo(pool, nodes):
            return replace(member, outcome=Outcome.UNDOING)
        return replace(member, outcome=Outcome.UNDONE, undone=self.now)

    def _without_receipt(self, member: Member, pool: Pool, edit: Edit) -> Member:
        if member.outcome is Outcome.STARTING and member.start:
            may_yet_land = self.now < member.start + _LONGEST_WRITE
            return member if may_yet_land else Member(member.pool, member.wave)
        if all(map(edit.stands, edit.targets(pool))) and isinstance(edit, SpecEdit):
            why = "somebody removed the annotation that held its earlier value"
            return replace(member, outcome=Outcome.NOT_UNDONE, reason="CannotUndo", message=why)
        return replace(member, outcome=Outcome.UNDONE, undone=self.now)

    def yet_to_undo(self, pool: Pool, nodes: Nodes) -> str:
        edit = self.rollout.edit
        if isinstance(edit, BundleEdit) and pool.claim and edit.explains(pool.claim, undo=True):
            return "it has yet to roll back"
        if isinstance(edit, SpecEdit) and edit.kind is HOSTED_CLUSTER:
            return nodes.unsettled or self._yet_to_react(pool, nodes, edit) or nodes.unhealthy
        return nodes.unsettled or nodes.unhealthy


def may_cause(edit: SpecEdit, claim: Claim) -> bool:
    """A change of certificates alone is somebody else's, unless the edit can name another bundle."""
    if edit.kind is not HOSTED_CLUSTER:
        return False
    is_of_certificates = bool(claim.added or claim.removed) and not claim.others
    configuration = edit.patch.get("configuration", {})
    reaches_proxy = not isinstance(configuration, dict) or "proxy" in configuration
    return not is_of_certificates or reaches_proxy or "additionalTrustBundle" in edit.patch


def _cannot_undo(edit: Edit, nodes: Nodes, receipt: Receipt) -> str:
    if isinstance(edit, BundleEdit):
        return ""
    if edit.moves_control_plane:
        return "HyperShift cannot take a control plane back to an earlier release"
    if receipt.version and (minor_of(nodes.version) or 0) > (minor_of(receipt.version) or 0):
        return (
            f"HyperShift cannot take a pool back a minor version, from {nodes.version} to {receipt.version}"
        )
    return ""
