"""Merge patches of a spec: whether one stands, and what puts the earlier values back."""

from contextlib import suppress
from typing import Any

from hcp_controller.api.names import MARKER_SUFFIX
from hcp_controller.kube.duration import parse_duration
from hcp_controller.kube.objects import Obj


def stands(present: Any, patch: Any) -> bool:
    """The server adds defaults, and stock respells durations. Neither takes a patch back."""
    if present == patch:
        return True
    if isinstance(patch, dict):
        present = {} if present is None else present
        return isinstance(present, dict) and all(stands(present.get(key), patch[key]) for key in patch)
    if isinstance(patch, list):
        items, wanted = _without_marker(present or []), _without_marker(patch)
        return len(items) == len(wanted) and all(map(stands, items, wanted))
    if patch is None:
        return isinstance(present, list) and not _without_marker(present)
    if present is None:
        return not patch  # Go leaves out what is empty, false or zero
    with suppress(ValueError, TypeError):
        return parse_duration(present) == parse_duration(patch)
    return False


def overlap(one: Any, other: Any) -> bool:
    """Whether two patches name the same field."""
    if isinstance(one, dict) and isinstance(other, dict):
        return any(overlap(one[key], other[key]) for key in one.keys() & other.keys())
    return True


def reverse(spec: Obj, patch: Obj) -> Obj:
    """The patch that takes `patch` back."""
    earlier = {}
    for key, value in patch.items():
        present = spec.get(key)
        both_maps = isinstance(value, dict) and isinstance(present, dict)
        earlier[key] = reverse(spec[key], value) if both_maps else present
    return earlier


def where_it_stands(spec: Obj, patch: Obj, earlier: Obj) -> Obj:
    """The part of `earlier` whose fields nobody has edited since."""
    undo = {}
    for key, value in patch.items():
        present, before = spec.get(key), earlier.get(key)
        if isinstance(value, dict) and isinstance(present, dict) and isinstance(before, dict | None):
            inner = where_it_stands(present, value, before or {})
            is_all_ours = before is None and stands(present, value) and present.keys() <= value.keys()
            if is_all_ours or inner:
                undo[key] = None if is_all_ours else inner
        elif stands(present, value):
            undo[key] = before
    return undo


def keeping_marker(spec: Obj, patch: Obj) -> Obj:
    """A patch that replaces `spec.config` must not take a listed marker out, nor put an old one in."""
    if not isinstance(patch.get("config", 0), list | None):
        return patch
    listed = [entry for entry in spec.get("config") or () if _is_marker(entry)]
    return patch | {"config": [*_without_marker(patch["config"] or []), *listed] or None}


def _without_marker(items: Any) -> list[Any]:
    return [item for item in items if not _is_marker(item)] if isinstance(items, list) else [items]


def _is_marker(item: Any) -> bool:
    """In `spec.config` it is the controller's entry, and no part of anybody's patch."""
    return isinstance(item, dict) and item.keys() == {"name"} and str(item["name"]).endswith(MARKER_SUFFIX)
