"""Follows the control plane's copy of the bundles, from which the ignition server builds each payload."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from hcp_controller.nodepool.inputs.bundles import NamedBundle, bundle_fingerprints
from hcp_controller.nodepool.inputs.written import Written
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.deliveries import Copied, Source, as_set, as_text
from hcp_controller.nodepool.stored.fingerprint import BUNDLES, Input, fingerprint

ADDITIONAL, PROXY = Input.ADDITIONAL_TRUST_BUNDLE, Input.PROXY_TRUSTED_CA
_LAST_IN_ITS_SECOND = 1 << 63
_FOR_EVER = Written(at=datetime.fromtimestamp(0, UTC))


@dataclass(frozen=True, slots=True)
class Copy:
    """What a payload would be built from now. Where there is no copy, the originals stand in for it."""

    certificates: frozenset[str] | None  # None while it is invalid
    written: Mapping[Input, Written]  # for each bundle, the last write that can have changed its part
    is_blank: bool = False  # it has no place for bundles, so it says nothing of their earlier values
    is_unedited: bool = False  # since it was created
    is_misreadable: bool = False  # a node may get none of the certificates from its text

    @property
    def readable(self) -> frozenset[str]:
        """The certificates that a node is sure to get from it."""
        return frozenset() if self.is_misreadable else self.certificates or frozenset()

    def change_at(self, input_: Input, at: datetime) -> Written:
        """A change of which only the time was kept. If later ones hide its version, it counts as late."""
        last = self.written[input_]
        return last if last.at == at else Written(at, _LAST_IN_ITS_SECOND)

    @property
    def last_write(self) -> Written:
        return max(self.written.values(), key=lambda each: (each.at, each.version))


def read_copy(snapshot: Snapshot, now: datetime) -> Copy:
    copy = _as_we_read_it(snapshot, now)
    return replace(copy, is_misreadable=True) if copy.certificates and _is_misreadable(snapshot) else copy


def _is_misreadable(snapshot: Snapshot) -> bool:
    server = snapshot.copies.server
    if server and isinstance(server.certificates, frozenset):
        return server.is_misreadable
    originals = any(named.is_misreadable for named in snapshot.bundles.values())
    return originals or snapshot.copies.misreadable(snapshot.bundles) is not None


def _as_we_read_it(snapshot: Snapshot, now: datetime) -> Copy:
    server, own_copy = snapshot.copies.server, snapshot.copies.bundle
    additional = (own_copy or snapshot.bundles[ADDITIONAL]) if ADDITIONAL in snapshot.bundles else None
    proxy, unrecorded = snapshot.bundles.get(PROXY), Written(at=now)
    if server:
        written = dict.fromkeys(BUNDLES, server.written or unrecorded)
    else:
        parts = {ADDITIONAL: additional, PROXY: proxy}
        written = {input_: _written(named, unrecorded) for input_, named in parts.items()}
    if additional and not additional.certificates:
        return Copy(None, written)
    if server is None and not snapshot.cluster.keeps_merged_copy:
        return Copy(frozenset(), written, is_blank=True)
    if server is None:
        certificates = as_set(*(named.certificates for named in (additional, proxy) if named))
        return Copy(certificates, written)
    if server.certificates is None:  # HyperShift leaves the key out for as long as there is no bundle
        return Copy(frozenset(), written, is_blank=True)
    if isinstance(server.certificates, frozenset):
        return Copy(server.certificates, written, is_unedited=server.is_unedited)
    if proxy is None or _is_mending(snapshot, written[PROXY]):
        return Copy(None, written)
    return Copy(as_set(additional.certificates if additional else ""), written)


def _written(named: NamedBundle | None, unrecorded: Written) -> Written:
    if named is None:
        return _FOR_EVER
    return named.written or unrecorded


def _is_mending(snapshot: Snapshot, merged: Written) -> bool:
    """Whether the merged copy is invalid only for the additional bundle, whose own copy is a step apart."""
    original, own_copy = snapshot.bundles.get(ADDITIONAL), snapshot.copies.bundle
    if original is None or not snapshot.bundles[PROXY].certificates:
        return False
    return not original.certificates or bool(
        own_copy and own_copy.written and merged.is_before(own_copy.written)
    )


def follow_copy(snapshot: Snapshot, copy: Copy, known: Mapping[str, Copied]) -> dict[str, Copied]:
    """For each bundle, the value that the copy holds and since when."""
    if copy.certificates is None:
        return {input_: replace(copied, since=None) for input_, copied in known.items()}
    followed = {input_.value: _follow(snapshot, copy, copy.certificates, input_, known) for input_ in BUNDLES}
    return {
        input_: replace(copied, since=None) if copy.is_misreadable and copied.certificates else copied
        for input_, copied in followed.items()
        if copied
    }


def _follow(
    snapshot: Snapshot, copy: Copy, held: frozenset[str], input_: Input, known: Mapping[str, Copied]
) -> Copied | None:
    last, wanted = known.get(input_), bundle_fingerprints(snapshot.bundles).get(input_)
    own, strangers = _wanted(snapshot, input_), _strangers(snapshot, held, input_, known)
    if wanted is not None and own <= held and not strangers:
        source = _source(snapshot) if input_ is PROXY else None
        if last and last.since and last.fingerprint == wanted and not was_undone_unseen(snapshot, copy, last):
            return replace(last, source=source)
        return Copied(
            fingerprint=wanted,
            certificates=as_text(own),
            since=copy.written[input_].at,
            added=as_text(added_since(last.certificates, last.added, own)) if last else "",
            source=source,
        )
    if last:
        return last if as_set(last.certificates) <= held else replace(last, since=None, source=None)
    if wanted is None or copy.is_blank:
        return None
    # The copy is behind at first sight. No bundle has this fingerprint, so the present one is a change.
    certificates = as_text((own & held) | strangers)
    return Copied(
        fingerprint=fingerprint(certificates), certificates=certificates, since=copy.written[input_].at
    )


def _wanted(snapshot: Snapshot, input_: Input) -> frozenset[str]:
    return as_set(snapshot.bundles[input_].certificates) if input_ in snapshot.bundles else frozenset()


def _strangers(
    snapshot: Snapshot, held: frozenset[str], input_: Input, known: Mapping[str, Copied]
) -> frozenset[str]:
    """What the copy holds, though no bundle does, and may have from an earlier value of this one."""
    other = PROXY if input_ is ADDITIONAL else ADDITIONAL
    strangers = held - _wanted(snapshot, input_) - _wanted(snapshot, other)
    if other in known:
        return strangers - as_set(known[other].certificates)
    own_copy = snapshot.copies.bundle
    if own_copy and PROXY in snapshot.bundles:
        of_additional = strangers & as_set(own_copy.certificates)
    elif ADDITIONAL in snapshot.bundles and PROXY not in snapshot.bundles:
        of_additional = strangers
    else:
        of_additional = frozenset()
    return of_additional if input_ is ADDITIONAL else strangers - of_additional


def added_since(certificates: str, added: str, now: frozenset[str]) -> frozenset[str]:
    """What counts as added once a bundle holds `now`. The removal of an older CA ends a rotation."""
    before, newcomers = as_set(certificates), as_set(added)
    rotation_ended = bool(before - newcomers - now)
    return (now - before) | (frozenset() if rotation_ended else newcomers & now)


def _source(snapshot: Snapshot) -> Source | None:
    proxy = snapshot.bundles.get(PROXY)
    if proxy is None or proxy.written is None:
        return None
    return Source(name=proxy.name, guard=proxy.guard, at=proxy.written.at)


def was_undone_unseen(snapshot: Snapshot, copy: Copy, last: Copied | None) -> bool:
    """Whether the proxy's CA and then the copy were written again, only to hold the same bytes as before."""
    proxy, source = snapshot.bundles.get(PROXY), last.source if last else None
    if source is None or proxy is None or proxy.written is None:
        return False
    same_bytes = (proxy.name, proxy.guard) == (source.name, source.guard)
    return same_bytes and proxy.written.at != source.at and not copy.written[PROXY].is_before(proxy.written)
