"""The annotation `hcp-controller/state`, which is all that we must remember about a pool, and the
annotation `hcp-controller/receipt` on a token, against which it is checked.
"""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field, ValidationError
from pydantic.dataclasses import dataclass

from hcp_controller.api.times import ClockTime
from hcp_controller.kube.objects import Obj, annotations_of
from hcp_controller.nodepool.stored.deliveries import Delivery, Evidence
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.nodepool.stored.names import RECEIPT, STATE
from hcp_controller.nodepool.stored.record import CONFIG, Stored


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class TemplateRef(Stored):
    api_version: str
    kind: str
    name: str


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Revision(Stored):
    """One generation of a pool's nodes."""

    hash: str  # in the names of its Secrets
    config_hash: str  # stock's "short" hash, which leaves out the version
    release_version: str
    inputs: dict[str, str] = field(default_factory=dict)  # fingerprints; one never usable is absent
    certificates: dict[str, str] = field(default_factory=dict)  # for each bundle, as in `deliveries`
    template: TemplateRef | None = None
    proxy_image: str = ""  # exactly as the nodes have it
    forward_proxy: bool = False


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Rollout(Stored):
    since: ClockTime
    reasons: tuple[str, ...] = ()  # none for a pool's first nodes, or for a rollout that stock began
    summary: str = ""
    shared: bool = False  # it counts against the limit
    previous: Revision | None = None  # what the nodes not yet replaced are running
    unpaced: bool = False  # it waited for no turn, and waits for none if it has to be started again


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Pending(Stored):
    """A change that is waiting for its turn."""

    digest: str  # of the inputs that the pool would roll to
    since: ClockTime
    certificates: dict[str, str] = field(default_factory=dict)
    copied: bool = False  # no longer written: the evidence says more


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Generation(Stored):
    """The machines of one of stock's hashes, as a state without evidence has them."""

    revision: Revision
    names: dict[str, str]  # of the bundles


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Assist(Stored):
    """Present while stock runs the pool. The target then names stock's hash, and only the bundles."""

    mark: str = ""  # what the marker holds
    was_listed: bool = False  # the marker has been in `spec.config`
    removed: bool = False  # no longer written: the token shows whether stock has the marker
    replacing: Annotated[str, Field(alias="leaving")] = ""  # stock's hash when the rollout began
    awaited: bool = False  # that rollout is one that we asked for
    in_use: tuple[Generation, ...] = ()  # no longer written: read once into the evidence
    listed_for_it: bool = False  # we listed the marker for this very rollout, so an undo takes it out
    generated: bool = False  # the marker is a generated config, or will be


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class State(Stored):
    version: Literal[1]
    target: Revision
    rollout: Rollout | None = None  # until every node runs the target
    # For inputs that the pool's own spec selects: the selection. It tells a user's edit of this one
    # pool from a change in what many pools share.
    selections: dict[str, str] = field(default_factory=dict)
    # The inputs for which nothing shows that the target was made with their present value.
    doubts: Annotated[tuple[str, ...], Field(alias="stale")] = ()
    # Those that the rollout under way will end. They return if it is undone.
    suspended_doubts: Annotated[tuple[str, ...], Field(alias="settling")] = ()
    canonical: bool = False  # the canonical-images annotation, when last acted on
    roll_now: str = ""  # the roll-now annotation, when last acted on
    acknowledged: str = ""  # and the acknowledge annotation
    pending: Pending | None = None
    assist: Assist | None = None
    serial: int = 0  # how many rollouts `manage` has started, which shows a state that was put back
    refusal: str = ""  # why the API server would not let the last rollout start
    evidence: Evidence | None = None


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Receipt(Stored):
    """What a token carries, recorded on the token: users and their tools wipe and restore the state."""

    delivery: Delivery
    added: dict[str, str] = field(default_factory=dict)  # by bundle, as in `Copied`
    roll_now: str = ""
    acknowledged: str = ""
    state: State | None = None  # in `manage`: the state that a pool at rest on this token has


def read_state(pool: Obj) -> State | Unusable | None:
    text = annotations_of(pool).get(STATE)
    try:
        return State.load(text) if text else None
    except ValidationError:
        return Unusable(
            f"the annotation {STATE} is damaged or comes from a newer release; run that release, "
            "or remove the annotation to have it rebuilt from the pool's tokens",
            "UnreadableState",
        )


def read_receipt(token: Obj | None) -> Receipt | None:
    """One that is damaged proves nothing, like one that is absent."""
    text = annotations_of(token).get(RECEIPT)
    try:
        return Receipt.load(text) if text else None
    except ValidationError:
        return None
