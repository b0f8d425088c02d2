"""The ConfigMaps that a pool places in the control-plane namespace for other operators to read."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from hcp_controller.api.names import HYPERSHIFT, OWNED, POOL, shorten
from hcp_controller.kube.apply import Ensure, Remove, Step
from hcp_controller.kube.documents import DocumentError, load_embedded
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Obj, dig, labels_of
from hcp_controller.nodepool.inputs import machineconfig, tuning
from hcp_controller.nodepool.inputs.sizes import MOST_TUNING
from hcp_controller.nodepool.snapshot import Snapshot
from hcp_controller.nodepool.stored.fingerprint import Unusable, fingerprint, without_empties
from hcp_controller.nodepool.stored.names import GENERATED_CONFIG

_TUNED = HYPERSHIFT + "tuned-config"
_PROFILE = HYPERSHIFT + "performanceprofile-config"
_MIRRORED = HYPERSHIFT + "mirrored-config"
_LABEL_FOR_KIND = {
    "KubeletConfig": HYPERSHIFT + "kubeletconfig-config",
    "ContainerRuntimeConfig": HYPERSHIFT + "containerruntimeconfig-config",
}


def mirror_steps(snapshot: Snapshot) -> Iterator[Step]:
    """While the originals are unusable, the last good mirrors stand."""
    if (
        not isinstance(snapshot.tuning, Unusable)
        and "NodeTuning" not in snapshot.cluster.spec.capabilities.disabled
    ):
        yield from _converge(snapshot, list(_tuning(snapshot, snapshot.tuning)), (_TUNED, _PROFILE))
    if not isinstance(snapshot.configs, Unusable):
        yield from _converge(snapshot, list(_user_configs(snapshot)), (_MIRRORED,))


def _tuning(snapshot: Snapshot, tunings: tuple[tuning.Tuning, ...]) -> Iterator[Obj]:
    pool = snapshot.pool.metadata.name
    wanted = {
        shorten(each.config_map, pool, 63): (_PROFILE, each.text)
        for each in tunings
        if each.kind == tuning.PERFORMANCE_PROFILE
    }
    if tuned := sorted(each.text for each in tunings if each.kind == tuning.TUNED):
        wanted[f"tuned-{pool}"] = _TUNED, "\n---\n".join(tuned)
    for name, (label, text) in wanted.items():
        present = dig(snapshot.owned.config_maps.get(name), "data", tuning.KEY, default="")
        # Stock's text has more empty fields. Rewriting it would wake the tuning operator for nothing.
        kept = present if present == text or _meaning(present) == _meaning(text) else text
        yield _config_map(snapshot, name, {label: "true"}, {tuning.KEY: kept})


@lru_cache(maxsize=16)  # where stock's text is kept, every pass compares it
def _meaning(text: str) -> Any:
    try:
        documents = load_embedded(text, 2 * MOST_TUNING.values)
        return sorted(fingerprint(without_empties(document.value)) for document in documents)
    except DocumentError:
        return None


def _user_configs(snapshot: Snapshot) -> Iterator[Obj]:
    for original in snapshot.user_configs:
        labels = {
            label: "true" if kind in original.kinds else None for kind, label in _LABEL_FOR_KIND.items()
        }
        if any(labels.values()):
            name = shorten(original.name, snapshot.pool.metadata.name, 63)
            yield _config_map(
                snapshot, name, labels | {_MIRRORED: "true"}, {machineconfig.KEY: original.text}
            )


def _config_map(snapshot: Snapshot, name: str, labels: Obj, data: dict[str, str]) -> Obj:
    pool = snapshot.pool
    metadata = {
        "labels": labels | {POOL: pool.metadata.name, OWNED: "true"},
        "annotations": {POOL: str(pool.metadata.key)},
    }
    return CONFIG_MAP.new(pool.control_plane_namespace, name, metadata, data=data)


def _converge(snapshot: Snapshot, wanted: list[Obj], markers: Collection[str]) -> Iterator[Step]:
    present = dict(snapshot.owned.config_maps)
    ensured = [(obj, present.pop(obj["metadata"]["name"], None)) for obj in wanted]
    for current in present.values():
        labels = labels_of(current)
        if GENERATED_CONFIG not in labels and any(marker in labels for marker in markers):
            yield Remove(CONFIG_MAP, current)
    for obj, old in ensured:
        if old and old.get("immutable") and old.get("data") != obj["data"]:
            yield Remove(CONFIG_MAP, old)  # older releases of stock made them immutable
        else:
            yield Ensure(CONFIG_MAP, obj, old)
