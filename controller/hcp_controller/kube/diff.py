"""Compares a wanted object with the stored one.

A wanted object names only the fields that we own. `None` asks for a field to be absent, and whatever
the server or others added is left alone, inside list items too.
"""

from typing import Any

from hcp_controller.kube.objects import Obj


class Exactly(dict[str, Any]):
    """A map, such as a selector, in which keys that we do not name must go."""


def merge_patch(current: Obj, wanted: Obj) -> Obj:
    """The smallest JSON merge patch that gives `current` the wanted fields; empty if it has them."""
    patch: Obj = dict.fromkeys(current.keys() - wanted.keys()) if isinstance(wanted, Exactly) else {}
    for field, value in wanted.items():
        present = current.get(field)
        if present == value:  # by far the usual case, and settled without a walk in Python
            continue
        if isinstance(value, dict) and isinstance(present, dict):
            if inner := merge_patch(present, value):
                patch[field] = inner
        elif not _satisfies(present, value):
            patch[field] = without_nulls(value)
    return patch


def _satisfies(present: Any, wanted: Any) -> bool:
    if present == wanted:
        return True
    # The server drops empty lists and maps from built-in kinds, so absent is as good as empty.
    if isinstance(wanted, dict):
        return isinstance(present, dict | None) and not merge_patch(present or {}, wanted)
    if isinstance(wanted, list):
        present = [] if present is None else present
        return (
            isinstance(present, list)
            and len(present) == len(wanted)
            and all(map(_satisfies, present, wanted))
        )
    return False


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            field: item if isinstance(item, str) else without_nulls(item)
            for field, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value
