"""All that the scheduler knows of a pool. Each pass over the pool reports it anew."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Self

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.edits.receipts import Receipt, receipts_in, receipts_text
from hcp_controller.fleet.waits import Restraints, Wait
from hcp_controller.kube.kinds import Kind
from hcp_controller.kube.objects import Key, Obj, dig, key_of, labels_of
from hcp_controller.trust.bundle import Bundle

Certificates = frozenset[str]  # short fingerprints


class Trouble(StrEnum):
    """Why a pool will not finish by itself. The pools that wait for it say so."""

    STUCK = "stuck"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    FAILING = "failing"


@dataclass(frozen=True, slots=True)
class Target:
    """An object that a declared change may edit: a NodePool, a HostedCluster or a bundle's ConfigMap."""

    kind: Kind
    key: Key
    receipts: str = ""  # the annotation, as it stands
    spec: Obj = field(default_factory=dict)
    certificates: Certificates = frozenset()  # of a bundle; none if it is unusable
    bundle: Bundle | None = field(default=None, compare=False)

    @classmethod
    def of(cls, kind: Kind, obj: Obj) -> Self:
        return cls(kind, key_of(obj), receipts_text(obj), obj.get("spec") or {})

    @property
    def id(self) -> tuple[str, Key]:
        return self.kind.name, self.key

    def receipt(self, rollout_uid: str) -> Receipt | None:
        return receipts_in(self.receipts).get(rollout_uid) if self.receipts else None

    def receipts_after(self, rollout_uid: str) -> list[Receipt]:
        receipts = receipts_in(self.receipts)
        uids = list(receipts)
        return [receipts[uid] for uid in uids[uids.index(rollout_uid) + 1 :]] if rollout_uid in uids else []

    def __str__(self) -> str:
        return f"{self.kind.name} {self.key}"


@dataclass(frozen=True, slots=True)
class Claim:
    """A change of shared inputs, for which a pool asks for a turn."""

    inputs: tuple[str, ...]
    before: str  # the digest of the pool's inputs without it
    after: str
    added: Certificates = frozenset()
    removed: Certificates = frozenset()
    others: frozenset[str] = frozenset()  # what else was edited, in terms that are equal between clusters
    earlier_bundles: frozenset[Certificates] = frozenset()  # what the edited ones held
    since: datetime | None = field(default=None, compare=False)  # when its quiet period began
    obstacle: Wait | None = None  # what would keep the pool from starting, even with its turn

    @property
    def id(self) -> str:
        return _id_of(self.added, self.removed, self.others)


@lru_cache(maxsize=1024)
def _id_of(*parts: frozenset[str]) -> str:
    return hashlib.sha256(repr([sorted(each) for each in parts]).encode()).hexdigest()[:10]


@dataclass(frozen=True, slots=True)
class Fault:
    """What keeps a pool from ever finishing, if it lasts."""

    reason: str
    message: str
    since: datetime | None = None  # None if it is known to last


@dataclass(frozen=True, slots=True)
class Nodes:
    """How a pool's nodes stand."""

    revision: str = ""  # changes whenever they are to be replaced
    inputs: str = ""  # the digest of what they were last rolled to, as in `Claim`
    version: str = ""
    replacing: bool = False
    unsettled: str = ""  # why not all of them run the pool's present spec; empty if they do
    unhealthy: str = ""
    growing: bool = False  # so it may be unhealthy merely for want of nodes that are on their way
    fault: Fault | None = None
    certificates: Certificates = frozenset()  # those that they were last rolled to
    in_doubt: bool = False  # nothing shows that they got those
    trusted: Certificates | None = frozenset()  # known to be on all of them; None if there are none


@dataclass(frozen=True, slots=True)
class Pool:
    own: Target
    cluster: Target
    labels: Mapping[str, str] = field(default_factory=dict)
    cluster_labels: Mapping[str, str] = field(default_factory=dict)
    size: int = 0  # in nodes
    restraints: Restraints = field(default_factory=Restraints)
    paused: bool = False
    managed: bool = False  # we run it, and so know at once what an edit does to it
    control_plane: tuple[str, str] = ("", "")  # the version and the image that it last completed
    bundles: tuple[Target, ...] = ()
    nodes: Nodes | None = None  # None until a pass has read them
    claim: Claim | None = None
    unpaced: Claim | None = None  # under way without a turn: by roll-now, or along with an edit of the pool
    unfinished: bool = False  # a shared change has yet to reach all of its nodes, or may have
    has_slot: bool = False
    trouble: Trouble | None = None

    @classmethod
    def of(cls, pool: Obj, cluster: Obj) -> Self:
        """As far as these two objects tell."""
        history = dig(cluster, "status", "version", "history", default=())
        completed = next((each for each in history if dig(each, "state") == "Completed"), None)
        newest = completed or dig(cluster, "status", "version", "desired")
        return cls(
            own=Target.of(NODE_POOL, pool),
            cluster=Target.of(HOSTED_CLUSTER, cluster),
            labels=labels_of(pool),
            cluster_labels=labels_of(cluster),
            size=dig(pool, "spec", "replicas") or dig(pool, "status", "replicas", default=0),
            control_plane=(dig(newest, "version", default=""), dig(completed, "image", default="")),
        )

    @property
    def key(self) -> Key:
        return self.own.key

    @property
    def platform(self) -> str:
        return str(dig(self.own.spec, "platform", "type", default="None"))


Pools = Mapping[Key, Pool]
