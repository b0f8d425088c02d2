"""The stored form of the evidence. `rollout.evidence` gathers it and says what it proves.

A set of certificates is stored as their short fingerprints, sorted and joined by spaces.
"""

from collections.abc import Iterable
from dataclasses import field
from functools import lru_cache

from pydantic.dataclasses import dataclass

from hcp_controller.api.times import ClockTime
from hcp_controller.nodepool.stored.record import CONFIG, Stored


@lru_cache(maxsize=64)  # a fleet has few bundles, and a pass asks for each node
def as_set(*texts: str) -> frozenset[str]:
    return frozenset(word for text in texts for word in text.split())


def as_text(words: Iterable[str]) -> str:
    return " ".join(sorted(words))


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Source(Stored):
    """One version of a bundle's own ConfigMap."""

    name: str
    guard: str  # the hash of its bytes
    at: ClockTime


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Copied(Stored):
    """The last value of one bundle that the control plane's copy was seen to hold."""

    fingerprint: str
    certificates: str = ""
    since: ClockTime | None = None  # it has held it from then on; None if it no longer does
    added: str = ""  # the certificates that were seen to join the bundle, since an older one last left
    source: Source | None = None  # only for the proxy's CA, which no guard covers, until it is seen to leave


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Drift(Stored):
    """How the copy has differed from what a token was made with, while that token kept its value."""

    lost: str = ""
    gained: str = ""
    spared: str = ""  # the nodes that had booted before, by `Node.id`
    until: ClockTime | None = None  # machines made from then on have a new value; None while it lasts


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Delivery(Stored):
    """The bundles that one token gives to the nodes that boot from it."""

    hash: str
    made: str = ""  # when its Secret was created, which tells it from a later one of that name
    inputs: dict[str, str] = field(default_factory=dict)  # each bundle's fingerprint
    certificates: dict[str, str] = field(default_factory=dict)
    unknown: tuple[str, ...] = ()  # the bundles for which those two are a guess
    mark: str | None = ""  # of the marker in its configs; None if they cannot be read
    drifts: tuple[Drift, ...] = ()
    retired: bool = False  # no node runs it any more
    vouched: bool = False  # somebody has acknowledged the doubts about it

    @property
    def every_certificate(self) -> frozenset[str]:
        return as_set(*self.certificates.values())

    @property
    def open_drift(self) -> Drift | None:
        return self.drifts[-1] if self.drifts and self.drifts[-1].until is None else None


@dataclass(frozen=True, kw_only=True, config=CONFIG)
class Evidence(Stored):
    copied: dict[str, Copied] = field(default_factory=dict)  # by bundle
    deliveries: tuple[Delivery, ...] = ()  # in the order in which they were first seen
    upgraded_to: str = ""  # for an in-place pool: the hash that its upgrader last reported

    def delivery(self, hash_: str) -> Delivery | None:
        return next((each for each in self.deliveries if each.hash == hash_), None)
