"""The diagnosis as one HTML file for a manager: a verdict, a map, the findings, and a timeline."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import NamedTuple

from hcp_controller.report.doctor import ClusterHealth, Diagnosis, by_kind, reach
from hcp_controller.report.doctor_timeline import expiry_timeline
from hcp_controller.report.page import Markup, joined, page, tag
from hcp_controller.report.problems.base import Problem, Severity
from hcp_controller.report.rollouts_text import plain
from hcp_controller.telemetry.wording import counted


class _Look(NamedTuple):
    tone: str
    sign: str  # says the same without colour
    word: str


_LOOKS = {
    Severity.CRITICAL: _Look("bad", "✕", "Critical"),
    Severity.WARNING: _Look("held", "▲", "Warning"),
    Severity.INFO: _Look("busy", "○", "Note"),
}
_WELL, _UNKNOWN = _Look("good", "✓", "No finding"), _Look("idle", "?", "Not fully checked")
_WORST_FIRST = (*_LOOKS.values(), _UNKNOWN, _WELL)
# Where the words of the code itself would not tell a manager enough.
_TITLES = {
    "AvailabilityUnknown": "Nothing shows that the control plane is available",
    "CAExpired": "A certificate authority has expired",
    "CAExpiring": "A certificate authority expires within 30 days",
    "ControlPlaneUnknown": "The control plane reports nothing",
    "ControllerLacksPermission": "hcp-controller lacks a permission",
    "Held": "A change is held back on purpose",
    "InfrastructureNotReady": "The control plane's addresses are not ready",
    "NoController": "hcp-controller does not run, so a changed CA reaches no node",
    "NotVisible": "Whoever made this report may not read everything",
    "MisreadableBundle": "Nodes may misread a trust bundle",
    "NodesLackCA": "Nodes lack a certificate authority",
    "NodesMayLackCA": "Nodes may lack a certificate authority",
    "ProxyImageOverridden": "Nodes pull an image from a registry that they may not reach",
    "RouterDown": "The router is down, so the cluster cannot be reached",
    "RouterMissingRoute": "The router leaves out one of the cluster's services",
    "TokenRefused": "New nodes could not boot after a restart of the ignition server",
}
_MOST_LARGE_TILES = 24
_MOST_UNFOLDED = 2
_MOST_PLACES = 8

_Place = tuple[str, str]


def doctor_page(diagnosis: Diagnosis) -> str:
    kinds = by_kind(diagnosis.findings)
    return page(
        "Fleet health report",
        "doctor_page.css",
        tag(
            "p", f"As of {diagnosis.generated.astimezone(UTC):%Y-%m-%d %H:%M} UTC, by hcp-controller doctor."
        ),
        _verdict(diagnosis, kinds),
        _section("The fleet", _map(diagnosis, kinds) if diagnosis.clusters else ""),
        _section("When certificate authorities expire", expiry_timeline(diagnosis)),
        _section("Findings, and what to do", joined(*map(_kind, kinds))),
    )


def _section(title: str, content: str) -> str:
    return tag("section", tag("h2", title), content) if content else ""


def _verdict(diagnosis: Diagnosis, kinds: Sequence[Sequence[Problem]]) -> Markup:
    summary = diagnosis.summary
    tone, sign, _ = _LOOKS[kinds[0][0].severity] if kinds else _WELL
    size = f"{counted(summary.clusters, 'hosted cluster')} with {counted(summary.pools, 'node pool')}."
    if summary.nodes:
        size += f" {summary.ready_nodes} of {counted(summary.nodes, 'node')} are ready."
    if summary.unknown_nodes:
        size += f" Nothing is known of {summary.unknown_nodes}."
    headlines = (
        tag(
            "li",
            _badge(kind[0].severity),
            tag("a", _title(kind[0]), href=f"#{_anchor(kind[0])}"),
            _reach(kind),
        )
        for kind in kinds
    )
    return tag(
        "section",
        tag("h2", f"{sign} {diagnosis.verdict}", css=tone),
        tag("p", size),
        tag("ul", *headlines) if kinds else "",
        css=f"verdict {tone}",
    )


def _map(diagnosis: Diagnosis, kinds: Sequence[Sequence[Problem]]) -> Markup:
    def look(cluster: ClusterHealth) -> _Look:
        if cluster.severity:
            return _LOOKS[cluster.severity]
        return _WELL if diagnosis.complete else _UNKNOWN

    clusters = diagnosis.clusters
    worst: dict[_Place, Problem] = {}
    for finding in (each for kind in kinds for each in kind):
        worst.setdefault((finding.namespace, finding.cluster), finding)
    is_large = len(clusters) <= _MOST_LARGE_TILES
    tiles: dict[str, list[Markup]] = {}
    for each in sorted(clusters, key=lambda cluster: _WORST_FIRST.index(look(cluster))):
        tile = _tile(each, look(each), worst.get((each.namespace, each.name)), is_large=is_large)
        tiles.setdefault(each.namespace, []).append(tile)
    counts = Counter(map(look, clusters))
    legend = (
        tag("span", f"{each.sign} {each.word}: {counts[each]}", css=f"tile {each.tone}")
        for each in _WORST_FIRST
        if counts[each]
    )
    boxes = (
        tag("div", tag("h3", namespace), tag("div", *its_tiles, css="tiles"), css="namespace")
        for namespace, its_tiles in tiles.items()
    )
    hint = "" if is_large else " Point at one for its name."
    return joined(
        tag("p", f"Each tile is a cluster, under its namespace.{hint}", *legend, css="legend"),
        tag("div", *boxes, css="map large" if is_large else "map dense"),
    )


def _tile(cluster: ClusterHealth, look: _Look, worst: Problem | None, *, is_large: bool) -> Markup:
    tone, sign, word = look
    state = _title(worst) if worst else word
    if cluster.findings > 1:
        state += f", and {cluster.findings - 1} more"
    details = (tag("small", text) for text in (state, counted(cluster.pools, "node pool")) if is_large)
    return tag(
        "a",
        tag("b", f"{sign} {cluster.name}"),
        *details,
        css=f"tile {tone}",
        title=f"{cluster.name}: {state}",
        href=f"#{_anchor(worst)}" if worst else "",
    )


def _kind(kind: Sequence[Problem]) -> Markup:
    first, cases = kind[0], list(_cases(kind))
    shown, folded = cases[:_MOST_UNFOLDED], cases[_MOST_UNFOLDED:]
    return tag(
        "article",
        tag("h3", _badge(first.severity), _title(first), _reach(kind), tag("code", first.code)),
        tag("ul", *shown),
        tag("details", tag("summary", f"{len(folded)} more"), tag("ul", *folded)) if folded else "",
        id=_anchor(first),
    )


def _cases(kind: Sequence[Problem]) -> Iterator[Markup]:
    alike: dict[tuple[str, ...], list[Problem]] = {}
    for each in kind:
        alike.setdefault((each.message, *each.causes), []).append(each)
    for (message, *causes), group in alike.items():
        advice = (
            "What to do: " if len({each.remedy for each in group}) == 1 else "What to do, for the first: "
        )
        yield tag(
            "li",
            _places([_place(each) for each in group if each.cluster]),
            tag("div", plain(message)),
            *(tag("div", f"Cause: {plain(cause)}", css="cause") for cause in causes),
            tag("div", tag("b", advice), plain(group[0].remedy), css="remedy"),
        )


def _places(places: Sequence[str]) -> Markup:
    shown, rest = ", ".join(places[:_MOST_PLACES]), ", ".join(places[_MOST_PLACES:])
    if not rest:
        return tag("div", shown, css="places")
    return tag(
        "details", tag("summary", f"{shown} and {len(places) - _MOST_PLACES} more"), rest, css="places"
    )


def _place(finding: Problem) -> str:
    cluster = f"{finding.namespace}/{finding.cluster}"
    return f"{cluster} (pool {finding.pool})" if finding.pool else cluster


def _badge(severity: Severity) -> Markup:
    tone, sign, word = _LOOKS[severity]
    return tag("span", f"{sign} {word}", css=f"badge {tone}")


def _reach(kind: Sequence[Problem]) -> Markup:
    return tag("span", reach(kind), css="reach")


def _title(finding: Problem) -> str:
    first, *others = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^A-Z]+", finding.code) or [""]
    words = (word if word.isupper() else word.lower() for word in others)
    return _TITLES.get(finding.code) or " ".join((first, *words))


def _anchor(finding: Problem) -> str:
    return f"{finding.severity}-{finding.code}"
