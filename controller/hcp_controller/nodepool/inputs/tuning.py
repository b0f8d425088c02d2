"""Reads `spec.tuningConfig`: Tuned documents, and at most one PerformanceProfile."""

from dataclasses import dataclass

from hcp_controller.api.nodepool import NodePool
from hcp_controller.api.sources import CONFIG_MAPS
from hcp_controller.kube.documents import DocumentError, load_embedded
from hcp_controller.kube.objects import Obj, dig, key_of, name_of
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs.manifests import to_yaml
from hcp_controller.nodepool.stored.fingerprint import Unusable

KEY = "tuning"
TUNED = "Tuned"
PERFORMANCE_PROFILE = "PerformanceProfile"

_GROUPS = {TUNED: "tuned.openshift.io/", PERFORMANCE_PROFILE: "performance.openshift.io/"}


@dataclass(frozen=True, slots=True)
class Tuning:
    config_map: str
    kind: str
    text: str


def _read(config_map: Obj) -> Tuning | Unusable:
    place = f"ConfigMap {key_of(config_map)}, key {KEY}"
    try:
        documents = load_embedded(dig(config_map, "data", KEY, default=""))
    except DocumentError as error:
        return Unusable(f"{place}, {error}")
    if len(documents) == 1:
        value = documents[0].value
        kind = str(dig(value, "kind"))
        if kind in _GROUPS and str(value.get("apiVersion")).startswith(_GROUPS[kind]):
            return Tuning(name_of(config_map), kind, to_yaml(value))
    return Unusable(f"{place}: expected exactly one {TUNED} or {PERFORMANCE_PROFILE}")


async def gather_tuning(view: View, pool: NodePool) -> tuple[Tuning, ...] | Unusable:
    found = []
    for name in dict.fromkeys(entry.name for entry in pool.spec.tuning_config):
        config_map = await view.load(CONFIG_MAPS, pool.metadata.namespace, name)
        if config_map is None:
            return Unusable(
                f"ConfigMap {pool.metadata.namespace}/{name}, named in spec.tuningConfig, does not exist"
            )
        tuning = view.derive(CONFIG_MAPS, config_map, _read)
        if isinstance(tuning, Unusable):
            return tuning
        found.append(tuning)
    if len(profiles := [tuning.config_map for tuning in found if tuning.kind == PERFORMANCE_PROFILE]) > 1:
        return Unusable(
            f"a pool can have one {PERFORMANCE_PROFILE}, but these each hold one: {', '.join(profiles)}"
        )
    return tuple(found)
