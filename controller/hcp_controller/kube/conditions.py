"""Status conditions: reading them, and merging ours with everybody else's."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from hcp_controller.kube.objects import Obj, dig, format_time

AS_EXPECTED = "AsExpected"
_LONGEST_MESSAGE = 4096  # well under the CRDs' limit, which would refuse the whole status


@dataclass(frozen=True, slots=True)
class Condition:
    type: str
    status: bool | None  # None is Unknown
    reason: str = AS_EXPECTED
    message: str = ""


def find_condition(obj: Obj | None, type_: str) -> Obj | None:
    conditions: list[Obj] = dig(obj, "status", "conditions", default=[])
    return next((condition for condition in conditions if condition.get("type") == type_), None)


def is_true(obj: Obj | None, type_: str) -> bool:
    return bool(dig(find_condition(obj, type_), "status") == "True")


def sharing_conditions(obj: Obj) -> Obj:
    """For a Source's `trim`. Conditions are half of an object's memory, and most are alike across a fleet."""
    if conditions := dig(obj, "status", "conditions"):
        with suppress(TypeError, AttributeError):  # malformed, which is for its reader to report
            obj["status"]["conditions"] = [_shared(tuple(condition.items())) for condition in conditions]
    return obj


@lru_cache(maxsize=512)
def _shared(fields: tuple[tuple[str, object], ...]) -> Obj:
    return dict(fields)


def merge_conditions(
    obj: Obj | None,
    ours: Iterable[Condition],
    now: datetime,
    *,
    generation: int | None = None,
    drop: Collection[str] = (),
) -> list[Obj]:
    """The object's conditions with `ours` set, in their old order and with honest transition times.

    Types in `drop` are removed unless `ours` sets them. The result is a wanted value (see `diff`).
    """
    merged = {condition["type"]: condition for condition in dig(obj, "status", "conditions", default=[])}
    unset = set(drop)
    for condition in ours:
        status = "Unknown" if condition.status is None else str(condition.status)
        old = merged.get(condition.type, {})
        unset.discard(condition.type)
        merged[condition.type] = {
            "type": condition.type,
            "status": status,
            "reason": condition.reason,
            # Go leaves an empty message out where the schema allows it; either spelling may stay.
            "message": condition.message[:_LONGEST_MESSAGE] or (None if old and "message" not in old else ""),
            "observedGeneration": generation,
            "lastTransitionTime": (old.get("status") == status and old.get("lastTransitionTime"))
            or format_time(now),
        }
    return [condition for type_, condition in merged.items() if type_ not in unset]
