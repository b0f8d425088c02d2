"""The ConfigMap `<pool>-trust-marker`, whose change makes stock roll one pool.

Stock hashes the ConfigMaps that a pool lists in `spec.config`, and those in the control-plane namespace
that are labelled as generated for it. A marker can be either, and stays where it is: a move would roll.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.names import OWNED, POOL
from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.scope import MarkerPlace
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, dig, format_time
from hcp_controller.nodepool.inputs.machineconfig import KEY, Config, normalise
from hcp_controller.nodepool.inputs.marks import (
    GENERATED_NAME,
    LISTED_NAME,
    MARK_PATH,
    mark_for,
    mark_in,
    mark_in_token,
)
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import GENERATED_CONFIG, MARKER, marker_name
from hcp_controller.nodepool.stored.state import Assist, State

MOST_CONFIGS = 10  # in `spec.config`, by HyperShift's CRD


@dataclass(frozen=True, slots=True)
class Marker:
    """A pool's marker as the API server has it, or the place where it would go."""

    generated: bool
    is_attached: bool  # writing it is all that it takes to make stock act
    mark: str  # empty if there is none


def is_listed(pool: NodePool) -> bool:
    return any(entry.name == marker_name(pool.metadata.name) for entry in pool.spec.config)


def foreign_marker(pool: NodePool) -> str:
    """As in a pool whose manifest was copied from another's. Two markers would be one MachineConfig twice."""
    own, suffix = marker_name(pool.metadata.name), marker_name("")
    return next(
        (entry.name for entry in pool.spec.config if entry.name.endswith(suffix) and entry.name != own), ""
    )


def marker_of(snapshot: Snapshot, state: State) -> Marker:
    generated = _is_generated(snapshot, state.assist or Assist())
    config_map = snapshot.generated_marker if generated else snapshot.marker
    return Marker(
        generated, generated or is_listed(snapshot.pool), mark_in(dig(config_map, "data", KEY, default=""))
    )


def _is_generated(snapshot: Snapshot, assist: Assist) -> bool:
    if snapshot.generated_marker or (assist.generated and (assist.mark or assist.awaited)):
        return True
    if is_listed(snapshot.pool) or assist.was_listed:
        return False
    place = snapshot.settings.marker_place
    return assist.generated if place is None else place is MarkerPlace.GENERATED


def new_mark(fingerprints: Mapping[str, str], now: datetime | None = None) -> str:
    """With `now`, as the first release wrote marks. Those stay in clusters, but no undo can return to one."""
    return mark_for(fingerprints) + (f";at={format_time(now)}" if now else "")


def marker_config(mark: str, *, generated: bool = False) -> Config:
    """Stock hashes this document: any change to its shape would roll every pool that lists a marker."""
    file = {"path": MARK_PATH, "mode": 0o644, "overwrite": True, "contents": {"source": f"data:,{mark}"}}
    ignition = {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}
    metadata = {"name": GENERATED_NAME if generated else LISTED_NAME}
    return normalise({"kind": "MachineConfig", "metadata": metadata, "spec": {"config": ignition}})


def lacks_marker(token: Obj | None) -> bool:
    """False for a token whose configs we cannot read: nothing may wait on that for ever."""
    return token is None or mark_in_token(token) == ""


def marker_step(snapshot: Snapshot, mark: str) -> Ensure:
    pool = snapshot.pool.metadata
    # Owned by the pool and not by us, so that uninstalling the controller leaves the pool working.
    owners = {} if snapshot.marker else {"ownerReferences": [NODE_POOL.reference(snapshot.raw)]}
    metadata = {"labels": {OWNED: "true"}, **owners}
    wanted = CONFIG_MAP.new(
        pool.namespace, marker_name(pool.name), metadata, data={KEY: marker_config(mark).text}
    )
    return Ensure(CONFIG_MAP, wanted, snapshot.marker)


def generated_marker_steps(snapshot: Snapshot, mark: str) -> Iterator[Step]:
    """Without a mark there is none."""
    pool, current = snapshot.pool, snapshot.generated_marker
    if not mark:
        yield from [Remove(CONFIG_MAP, current)] if current else []
        return
    metadata = {
        "labels": {GENERATED_CONFIG: "true", POOL: pool.metadata.name, OWNED: "true", MARKER: "true"},
        "annotations": {POOL: str(pool.metadata.key)},  # without it, a stock operator with a scope looks away
    }
    data = {KEY: marker_config(mark, generated=True).text}
    wanted = CONFIG_MAP.new(
        pool.control_plane_namespace, marker_name(pool.metadata.name), metadata, data=data
    )
    yield Ensure(CONFIG_MAP, wanted, current)
