"""The annotation `hcp-controller/state`: all that we must remember about a pool.

Every later release must read what this one wrote. Add fields only with defaults; fields that we do
not know are carried along, so that a downgrade loses nothing either.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hcp_controller.kube.objects import Obj, annotations_of
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, Unusable
from hcp_controller.nodepool.stored.names import STATE


class Stored(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, extra="allow", hide_input_in_errors=True
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def dump(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


class TemplateRef(Stored):
    api_version: str
    kind: str
    name: str


class Revision(Stored):
    """One generation of a pool's nodes."""

    hash: str  # in the names of its Secrets
    config_hash: str  # stock's "short" hash, which leaves out the version
    release_version: str
    inputs: dict[str, str] = {}  # fingerprints; an input that has never been usable is absent
    certificates: dict[str, str] = {}  # for each bundle, its short fingerprints joined by spaces
    template: TemplateRef | None = None
    proxy_image: str = ""  # exactly as the nodes have it
    forward_proxy: bool = False


class Rollout(Stored):
    since: datetime
    reasons: tuple[str, ...] = ()  # none for a pool's first nodes, or for a rollout that stock began
    summary: str = ""
    shared: bool = False  # caused by shared inputs alone
    previous: Revision | None = None  # what the nodes not yet replaced are running


class Pending(Stored):
    """A change that is waiting for its turn."""

    digest: str  # of the inputs that the pool would roll to
    since: datetime
    certificates: dict[str, str] = {}
    copied: bool = False  # in `assist`: we have seen the control plane's copies hold it


class Generation(Stored):
    """The machines of one of stock's hashes."""

    revision: Revision
    names: dict[str, str]  # of the bundles


class Assist(Stored):
    """Present while stock runs the pool. The target then names stock's hash, and only the bundles."""

    mark: str = ""  # what the marker holds
    was_listed: bool = False  # the marker has been in `spec.config`
    removed: bool = False  # somebody took it out, and stock has not rolled for its return
    leaving: str = ""  # stock's hash for the nodes that a rollout has yet to replace
    awaited: bool = False  # that rollout is one that our marker asked for
    # Until the pool is at rest. An undone edit takes stock back to one of them, and those machines stay.
    in_use: tuple[Generation, ...] = ()


class State(Stored):
    version: Literal[1]
    target: Revision
    rollout: Rollout | None = None  # until every node runs the target
    # For inputs that the pool's own spec selects: the selection. It tells a user's edit of this one
    # pool from a change in what many pools share.
    selections: dict[str, str] = {}
    stale: tuple[str, ...] = ()  # inputs that may have changed before we first saw the pool
    settling: tuple[str, ...] = ()  # those doubts, while a rollout that would end them can still be undone
    canonical: bool = False  # the canonical-images annotation, when last acted on
    roll_now: str = ""  # the roll-now annotation, when last acted on
    pending: Pending | None = None
    assist: Assist | None = None

    def without_doubts(self, inputs: Collection[str]) -> Self:
        settling = dict.fromkeys((*self.settling, *(input_ for input_ in self.stale if input_ in inputs)))
        return self.but(stale=tuple(i for i in self.stale if i not in inputs), settling=tuple(settling))

    def with_doubts_back(self) -> Self:
        return self.but(stale=tuple(dict.fromkeys((*self.stale, *self.settling))), settling=())

    def with_bundles_of(self, earlier: "State") -> Self:
        """For a new baseline after a change of mode: a CA that had yet to reach the nodes still has to."""
        previous = earlier.rollout.previous if earlier.rollout else None
        leaving = earlier.assist.leaving if earlier.assist else previous and previous.hash
        # Stock never acted on the marker, or has gone back to the machines that `manage` was replacing.
        if previous and leaving == self.target.hash:
            return self._knowing(previous, earlier.with_doubts_back())
        if earlier.target.hash == self.target.hash:
            return self._knowing(earlier.target, earlier)._finishing(earlier)
        return self._after_stock_rolled(earlier)._finishing(earlier)

    def _finishing(self, earlier: "State") -> Self:
        """A rollout under way keeps its slot, its wave and its deadline."""
        rollout = earlier.rollout
        if rollout is None or rollout.previous is None or not (self.assist or self.rollout):
            return self
        older = Generation(revision=rollout.previous, names=self.selections)
        assist = self.assist and self.assist.but(in_use=(older,))
        return self.but(rollout=rollout, settling=earlier.settling, assist=assist)

    def _knowing(self, known: Revision, earlier: "State") -> Self:
        bundles = {input_: value for input_, value in known.inputs.items() if input_ in BUNDLES}
        others = {
            input_: value for input_, value in self.target.certificates.items() if input_ not in bundles
        }
        target = self.target.but(
            inputs=self.target.inputs | bundles, certificates=others | known.certificates
        )
        stale = (*(i for i in self.stale if i not in bundles), *(i for i in earlier.stale if i in bundles))
        return self.but(target=target, stale=stale, roll_now=earlier.roll_now)

    def _after_stock_rolled(self, earlier: "State") -> Self:
        """No guard shows whether an edit of the proxy's CA that we did not see came before that rollout."""
        ca = Input.PROXY_TRUSTED_CA.value
        seen = (earlier.pending or earlier.target).certificates.get(ca)
        edited = ca in self.target.inputs and self.target.certificates.get(ca) != seen
        return self.but(stale=(*self.stale, ca) if edited else self.stale, roll_now=earlier.roll_now)


def read_state(pool: Obj) -> State | Unusable | None:
    text = annotations_of(pool).get(STATE)
    try:
        return State.model_validate_json(text) if text else None
    except ValidationError:
        return Unusable(
            f"the annotation {STATE} is damaged or comes from a newer release; run that release, "
            "or remove the annotation to take the present inputs as the baseline",
            "UnreadableState",
        )
