"""The ConfigMap `<pool>-trust-marker`. Stock rolls a pool when a ConfigMap in its `spec.config` changes."""

from collections.abc import Mapping
from datetime import datetime

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.names import OWNED
from hcp_controller.api.nodepool import NodePool
from hcp_controller.kube.apply import Ensure
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, dig, format_time
from hcp_controller.nodepool.inputs.machineconfig import KEY, Config, normalise
from hcp_controller.nodepool.inputs.marks import MARK_PATH, mark_for, mark_in, mark_in_token
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.names import marker_name

MOST_CONFIGS = 10  # in `spec.config`, by HyperShift's CRD

_CONFIG_NAME = "99-trust-marker"


def is_listed(pool: NodePool) -> bool:
    return any(entry.name == marker_name(pool.metadata.name) for entry in pool.spec.config)


def foreign_marker(pool: NodePool) -> str:
    """As in a pool whose manifest was copied from another's. Two markers would be one MachineConfig twice."""
    own, suffix = marker_name(pool.metadata.name), marker_name("")
    return next(
        (entry.name for entry in pool.spec.config if entry.name.endswith(suffix) and entry.name != own), ""
    )


def written_mark(snapshot: Snapshot) -> str:
    """What the marker holds, listed or not. Empty if there is none."""
    return mark_in(dig(snapshot.marker, "data", KEY, default=""))


def new_mark(fingerprints: Mapping[str, str], now: datetime | None = None) -> str:
    """With `now`, as the first release wrote marks. Those stay in clusters, but no undo can return to one."""
    return mark_for(fingerprints) + (f";at={format_time(now)}" if now else "")


def marker_config(mark: str) -> Config:
    """Stock hashes this document: any change to its shape would roll every pool that lists a marker."""
    file = {"path": MARK_PATH, "mode": 0o644, "overwrite": True, "contents": {"source": f"data:,{mark}"}}
    ignition = {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}
    return normalise(
        {"kind": "MachineConfig", "metadata": {"name": _CONFIG_NAME}, "spec": {"config": ignition}}
    )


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
