"""Puts manifests into a survey's stores as if they had been applied. The cluster is only read."""

import json
import re
from collections.abc import Iterable
from typing import Any

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.kube.diff import without_nulls
from hcp_controller.kube.kinds import CONFIG_MAP, Kind
from hcp_controller.kube.objects import Obj, annotations_of, dig, key_of
from hcp_controller.nodepool.stored import names
from hcp_controller.report.errors import CommandError, UsageError
from hcp_controller.runtime.survey import Survey

KINDS = {kind.name: kind for kind in (CONFIG_MAP, HOSTED_CLUSTER, NODE_POOL)}
_FLEET_KINDS = {kind.name: kind for kind in (FLEET_ROLLOUT, ROLLOUT_POLICY)}

_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]*")
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NEWEST = 1 << 62  # ahead of any version that a server has given out
# A saved copy of a pool holds these as they were. What counts is what the controller knows now.
_RECORDS = (names.STATE, names.CURRENT_HASH, names.CURRENT_CONFIG_HASH, names.CURRENT_TEMPLATE)


def is_relevant(manifest: Obj) -> bool:
    """Whether it is of one of `KINDS`. Karpenter, for one, has a NodePool of its own."""
    return _is_among(KINDS, manifest)


def is_of_fleet(manifest: Obj) -> bool:
    """Whether it is a FleetRollout or a RolloutPolicy."""
    return _is_among(_FLEET_KINDS, manifest)


def _is_among(kinds: dict[str, Kind], manifest: Obj) -> bool:
    name, version = manifest.get("kind"), manifest.get("apiVersion")
    if not isinstance(name, str) or not name:
        raise UsageError("a document has no kind, so it is no Kubernetes manifest")
    if meant := next((each for each in kinds if each != name and each.lower() == name.lower()), None):
        raise UsageError(f"there is no kind {name}; did you mean {meant}?")
    if not _KIND.fullmatch(name):
        raise UsageError(f"{name!a} is no kind: a kind has only ASCII letters, digits and hyphens")
    group = str(version).rpartition("/")[0]
    return name in kinds and (not group or group == kinds[name].api_version.rpartition("/")[0])


def named(manifest: Obj) -> Obj:
    """The manifest, sure to have a name, and a mapping for any spec."""
    kind, name = manifest["kind"], dig(manifest, "metadata", "name")
    if not isinstance(name, str) or not name:
        raise UsageError(f"a {kind} has no metadata.name")
    if not _NAME.fullmatch(name):
        raise UsageError(f"{kind} {name!a}: a name has only lower-case letters, digits, hyphens and dots")
    if not isinstance(manifest.get("spec"), dict | None):
        raise UsageError(f"{kind} {name}: spec must be a mapping")
    return manifest


def placed(manifest: Obj, namespace: str | None) -> Obj:
    """The manifest, sure to have a name, a namespace and the right shape."""
    kind, name = manifest["kind"], named(manifest)["metadata"]["name"]
    own = dig(manifest, "metadata", "namespace")
    if not own and not namespace:
        raise UsageError(f"{kind} {name} has no metadata.namespace; give one there or with --namespace")
    if own and namespace and own != namespace:
        raise UsageError(f"{kind} {name} is in namespace {own}, but --namespace says {namespace}")
    if not _NAMESPACE.fullmatch(given := str(own or namespace)):
        raise UsageError(
            f"{kind} {name}: namespace {given!a} may have only lower-case letters, digits and hyphens"
        )
    for path in (("data",), ("binaryData",), ("metadata", "labels"), ("metadata", "annotations")):
        values = dig(manifest, *path, default={})
        if not isinstance(values, dict) or not all(
            isinstance(value, str | None) for value in values.values()
        ):
            raise UsageError(f"{kind} {name}: each value under {'.'.join(path)} must be a string")
    return manifest | {"metadata": manifest["metadata"] | {"namespace": given}}


async def overlay(survey: Survey, manifests: Iterable[Obj]) -> list[Obj]:
    """Gives those of the objects that the cluster does not have yet."""
    applied: dict[tuple[Kind, object], Obj] = {}
    created = []
    for number, manifest in enumerate(manifests):
        kind, key = KINDS[manifest["kind"]], key_of(manifest)
        live = applied.get((kind, key)) or await survey.client.get(kind, *key)
        if live is None:
            live = kind.new(*key, {"uid": "new"})
            created.append((kind, key))
        result = applied[kind, key] = _apply(kind, live, manifest)
        result["metadata"]["resourceVersion"] = str(_NEWEST + number)
        survey.cache.wrote(kind, result)
    return [applied[each] for each in created]


def _apply(kind: Kind, live: Obj, manifest: Obj) -> Obj:
    # The output of `kubectl get` is the whole object, so what it lacks has been taken out.
    whole = any(field in manifest["metadata"] for field in ("uid", "resourceVersion"))
    before = live if whole else _last_applied(live)
    metadata = live["metadata"] | {
        field: _merge(*(dig(obj, "metadata", field, default={}) for obj in (live, before, manifest)))
        for field in ("labels", "annotations")
    }
    metadata["annotations"] = {
        key: value for key, value in metadata["annotations"].items() if key not in _RECORDS
    }
    metadata["annotations"] |= {key: value for key, value in annotations_of(live).items() if key in _RECORDS}
    if kind is CONFIG_MAP:  # taken whole: a file that lacks the bundle's key should fail the check
        fields = {field: without_nulls(manifest.get(field) or {}) for field in ("data", "binaryData")}
    else:
        fields = {"spec": _merge(*(obj.get("spec") or {} for obj in (live, before, manifest)))}
    return live | fields | {"metadata": metadata}


def _last_applied(live: Obj) -> Obj:
    try:
        found = json.loads(annotations_of(live).get(_LAST_APPLIED) or "{}")
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise CommandError(f"{key_of(live)}: {_LAST_APPLIED} is damaged, so kubectl apply would fail")
    return found


def _merge(live: Any, before: Any, wanted: Any) -> Any:
    """As `kubectl apply` does: a field goes if the last applied manifest had it and this one does not."""
    if not isinstance(live, dict) or not isinstance(wanted, dict):
        return without_nulls(wanted)
    before = before if isinstance(before, dict) else {}
    kept = {field: value for field, value in live.items() if field not in before and field not in wanted}
    given = {field: value for field, value in wanted.items() if value is not None}
    return kept | {field: _merge(live.get(field), before.get(field), value) for field, value in given.items()}
