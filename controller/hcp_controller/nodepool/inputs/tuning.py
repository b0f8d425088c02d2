"""Reads `spec.tuningConfig`: Tuned documents, and at most one PerformanceProfile."""

from dataclasses import dataclass, field

from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.sources import CONFIG_MAPS
from hcp_controller.kube.documents import DocumentError, load_embedded
from hcp_controller.kube.objects import Obj, dig, key_of, name_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs import shapes
from hcp_controller.nodepool.inputs.decoding import mismatch
from hcp_controller.nodepool.inputs.manifests import to_yaml
from hcp_controller.nodepool.inputs.performance import profile_problem
from hcp_controller.nodepool.inputs.sizes import MOST_TUNING, Size, stored_size, written_size
from hcp_controller.nodepool.stored.fingerprint import Unusable

KEY = "tuning"
TUNED = "Tuned"
PERFORMANCE_PROFILE = "PerformanceProfile"

_VERSIONS = {TUNED: "tuned.openshift.io/v1", PERFORMANCE_PROFILE: "performance.openshift.io/v2"}


@dataclass(frozen=True, slots=True)
class Tuning:
    config_map: str
    kind: str
    text: str
    size: Size = field(default_factory=Size)


def read_tuning(config_map: Obj) -> Tuning | Unusable:
    place = f"ConfigMap {key_of(config_map)}, key {KEY}"
    try:
        documents = load_embedded(dig(config_map, "data", KEY, default=""), MOST_TUNING.values)
    except DocumentError as error:
        return Unusable(f"{place}, {error}")
    if len(documents) != 1 or str(dig(documents[0].value, "kind")) not in _VERSIONS:
        return Unusable(f"{place}: expected exactly one {TUNED} or {PERFORMANCE_PROFILE}")
    value = documents[0].value
    size = written_size([value])
    if excess := size.excess(MOST_TUNING):
        return _too_large(excess, name_of(config_map))
    if problem := _problem(value):
        return Unusable(f"{place}: {problem}")
    return Tuning(name_of(config_map), value["kind"], to_yaml(value), size)


def _problem(value: Obj) -> str | None:
    """Stock decodes these strictly, unlike machine configs."""
    kind = value["kind"]
    if value.get("apiVersion") != _VERSIONS[kind]:
        return f"a {kind} needs apiVersion {_VERSIONS[kind]}"
    if kind == TUNED:
        return mismatch(value, shapes.TUNED, strict=True)
    return mismatch(value, shapes.PERFORMANCE_PROFILE, strict=True) or profile_problem(value)


def _too_large(excess: str, name: str) -> Unusable:
    return Unusable(f"with ConfigMap {name}, the pool's tuning takes {excess}")


async def gather_tuning(view: View, pool: NodePool) -> tuple[Tuning, ...] | Unusable:
    found, stored, written = [], Size(), Size()
    for name in dict.fromkeys(entry.name for entry in pool.spec.tuning_config):
        config_map = await view.load(CONFIG_MAPS, pool.metadata.namespace, name)
        if config_map is None:
            return Unusable(
                f"ConfigMap {pool.metadata.namespace}/{name}, named in spec.tuningConfig, does not exist"
            )
        stored += stored_size(config_map)
        if excess := stored.excess(MOST_TUNING):
            return _too_large(excess, name)
        tuning = await view.parse(CONFIG_MAPS, config_map, read_tuning)
        if isinstance(tuning, Unusable):
            return tuning
        written += tuning.size
        if excess := written.excess(MOST_TUNING):
            return _too_large(excess, name)
        found.append(tuning)
    if len(profiles := [tuning.config_map for tuning in found if tuning.kind == PERFORMANCE_PROFILE]) > 1:
        return Unusable(
            f"a pool can have one {PERFORMANCE_PROFILE}, but these each hold one: {', '.join(profiles)}"
        )
    return tuple(found)
