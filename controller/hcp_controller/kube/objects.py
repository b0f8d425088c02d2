"""Kubernetes objects as plain data.

Stores hold dictionaries rather than models, which take three times the memory. Nothing may change
an object that came from a store.
"""

import base64
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

Obj = dict[str, Any]


class Key(NamedTuple):
    namespace: str  # empty for a cluster-scoped object
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def key_of(obj: Obj) -> Key:
    metadata = obj["metadata"]
    return Key(metadata.get("namespace", ""), metadata["name"])


def name_of(obj: Obj) -> str:
    name: str = obj["metadata"]["name"]
    return name


def version_of(obj: Obj) -> int:
    """The resourceVersion, which rises with every write to a kind (KEP-5504 makes that a promise)."""
    return int(obj["metadata"]["resourceVersion"])


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` if any step is missing or null."""
    for step in path:
        if not isinstance(obj, dict):
            return default
        obj = obj.get(step)
    return default if obj is None else obj


def labels_of(obj: Obj | None) -> Mapping[str, str]:
    return (obj and obj["metadata"].get("labels")) or {}


def annotations_of(obj: Obj | None) -> Mapping[str, str]:
    return (obj and obj["metadata"].get("annotations")) or {}


def is_deleting(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def secret_value(secret: Obj | None, key: str) -> bytes:
    """One decoded value of a Secret; empty if the Secret or the key is absent."""
    return base64.b64decode(dig(secret, "data", key, default=""))


def secret_text(secret: Obj | None, key: str) -> str:
    return secret_value(secret, key).decode(errors="replace")


def secret_data(values: Mapping[str, str]) -> dict[str, str]:
    """Text values in the encoding of a Secret's `data`."""
    return {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_time(text: str | None) -> datetime | None:
    """An RFC 3339 time, or None for anything else."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else None
    except (ValueError, OverflowError):
        return None
