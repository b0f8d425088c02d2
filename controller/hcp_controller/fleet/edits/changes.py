"""The two kinds of declared change, behind one interface."""

from dataclasses import dataclass
from typing import Self

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.rollout import BundleChange, Change
from hcp_controller.fleet.edits import patches, texts
from hcp_controller.fleet.edits.receipts import Receipt
from hcp_controller.fleet.pools import Certificates, Claim, Pool, Target
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.trust.bundle import KEY, Bundle, BundleError, parse_bundle

# The fields of a HostedCluster for which its pools get new machines. Some act by way of other operators.
_ROLL_INDIRECTLY = ("sshKey", "imageContentSources")
_ROLL_UNDER_STOCK = (
    *_ROLL_INDIRECTLY,
    "pullSecret",
    "additionalTrustBundle",
    "configuration.image",
    *(f"configuration.proxy.{field}" for field in ("httpProxy", "httpsProxy", "noProxy", "trustedCA")),
)


class Unfit(Exception):
    """The edit would leave the target unusable."""


@dataclass(frozen=True, slots=True)
class SpecEdit:
    kind: Kind
    patch: Obj

    @property
    def release(self) -> str:
        """The release image that it sets, if any."""
        return str(dig(self.patch, "release", "image", default=""))

    @property
    def moves_control_plane(self) -> bool:
        return self.kind is HOSTED_CLUSTER and bool({"release", "controlPlaneRelease"} & self.patch.keys())

    def targets(self, pool: Pool) -> tuple[Target, ...]:
        return (pool.own if self.kind is NODE_POOL else pool.cluster,)

    def stands(self, target: Target) -> bool:
        return patches.stands(target.spec, self.patch)

    def is_made(self, obj: Obj) -> bool:
        return patches.stands(obj.get("spec"), self.patch)

    def overlaps(self, other: Receipt) -> bool:
        return patches.overlap(self.patch, other.earlier)

    def replaces_machines(self, pool: Pool, receipt: Receipt) -> bool:
        """Whether a cluster's edit must be seen to roll its pools. No generation of theirs shows it."""
        for path in _ROLL_INDIRECTLY if pool.managed else _ROLL_UNDER_STOCK:
            steps = path.split(".")
            if (dig(self.patch, *steps) or None) != (dig(receipt.earlier, *steps) or None):
                return True
        return False

    def made(self, obj: Obj, receipt: Receipt) -> tuple[Obj, Receipt]:
        """The merge patch to send, and the receipt to go with it."""
        spec = obj.get("spec") or {}
        earlier = patches.reverse(spec, self.patch)
        return {"spec": patches.keeping_marker(spec, self.patch)}, receipt.model_copy(
            update={"earlier": earlier}
        )

    def undone(self, obj: Obj, receipt: Receipt) -> Obj:
        spec = obj.get("spec") or {}
        return {
            "spec": patches.keeping_marker(spec, patches.where_it_stands(spec, self.patch, receipt.earlier))
        }


@dataclass(frozen=True, slots=True)
class BundleEdit:
    pem: str
    added: Bundle | None
    add: Certificates
    remove: Certificates
    force: bool

    @classmethod
    def of(cls, change: BundleChange) -> Self:
        """Raises BundleError for a private key or broken PEM."""
        added = parse_bundle(change.add) if change.add else None
        add = frozenset(each.short_fingerprint for each in added.certificates) if added else frozenset()
        remove = frozenset(each.replace(":", "").lower()[:16] for each in change.remove)
        return cls(change.add, added, add, remove, change.force)

    def targets(self, pool: Pool) -> tuple[Target, ...]:
        return pool.bundles

    def stands(self, target: Target) -> bool:
        return self.is_in(target.certificates)

    def is_in(self, certificates: Certificates) -> bool:
        return bool(certificates) and self.add <= certificates and self.remove.isdisjoint(certificates)

    def is_made(self, obj: Obj) -> bool:
        try:
            held = parse_bundle(dig(obj, "data", KEY, default="")).certificates
        except BundleError:
            return False
        return self.is_in(frozenset(each.short_fingerprint for each in held))

    def overlaps(self, other: Receipt) -> bool:
        moved = "\n".join((other.appended, *(block for _, block in other.cut)))
        return any(each in self.add | self.remove for each, _ in texts.blocks_of(moved))

    def staying(self, target: Target) -> Certificates:
        return (target.certificates | self.add) - self.remove

    def is_part_of(self, claim: Claim) -> bool:
        return bool(claim.added & self.add or claim.removed & self.remove)

    def explains(self, claim: Claim, *, undo: bool) -> bool:
        """Whether the claim is for this edit, or its undo, and for nothing else."""
        add, remove = (self.remove, self.add) if undo else (self.add, self.remove)
        return not claim.others and claim.added <= add and claim.removed <= remove

    def made(self, obj: Obj, receipt: Receipt) -> tuple[Obj, Receipt]:
        text, receipt = texts.edited(
            _usable(dig(obj, "data", KEY, default="")), self.pem, self.remove, receipt
        )
        patch = {"data": {KEY: _usable(text)}}
        if not self.is_made(patch):
            raise Unfit("its layout hides a certificate from this edit; tidy it with check-bundle --fix")
        return patch, receipt

    def undone(self, obj: Obj, receipt: Receipt) -> Obj:
        return {"data": {KEY: _usable(texts.restored(dig(obj, "data", KEY, default=""), receipt))}}


Edit = SpecEdit | BundleEdit


def edit_of(change: Change) -> Edit | None:
    """None for an observed change, which somebody else has made."""
    if change.node_pool is not None:
        return SpecEdit(NODE_POOL, change.node_pool)
    if change.hosted_cluster is not None:
        return SpecEdit(HOSTED_CLUSTER, change.hosted_cluster)
    return BundleEdit.of(change.trust_bundle) if change.trust_bundle else None


def _usable(text: str) -> str:
    try:
        parse_bundle(text)
    except BundleError as error:
        raise Unfit(f"the bundle would be unusable: {error}") from None
    return text
