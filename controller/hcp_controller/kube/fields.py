"""The single fields of an object or a merge patch: their paths, and who last wrote them."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.objects import Obj, dig

Path = tuple[str, ...]  # empty for the object as a whole

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_MAPS = ("data", "labels", "annotations")


def leaves(patch: Obj, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    """A list is one field, because a merge patch replaces it whole."""
    for field, value in patch.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, field))
        else:
            yield (*above, field), value


def spelled(path: Path) -> str:
    """As in `spec.replicas` or `metadata.labels[app]`."""
    text = ""
    for parent, field in zip(("", *path), path, strict=False):
        text += f".{field}" if _PLAIN.fullmatch(field) and parent not in _MAPS else f"[{field}]"
    return text.removeprefix(".")


def other_managers(obj: Obj, paths: Collection[Path]) -> list[str]:
    """The field managers, other than ours, that own one of these fields. A removed field has no owner."""
    return sorted({entry.get("manager") or "unknown" for entry in _others_entries(obj, paths)})


def last_writer(obj: Obj, section: str, fields: Collection[str]) -> str:
    """Of the others who own one of a section's fields. Nobody owns one that was removed, so then of all."""
    owners = _others_entries(obj, [(section, field) for field in fields]) or _others_entries(
        obj, [(section,)]
    )
    newest = max(reversed(owners), key=lambda each: str(each.get("time", "")), default=None)
    return str(dig(newest, "manager", default=""))[:128]


def _others_entries(obj: Obj, paths: Collection[Path]) -> list[Obj]:
    return [
        entry
        for entry in dig(obj, "metadata", "managedFields", default=())
        if entry.get("manager") != FIELD_MANAGER
        and any(dig(entry, "fieldsV1", *(f"f:{field}" for field in path)) is not None for path in paths)
    ]
