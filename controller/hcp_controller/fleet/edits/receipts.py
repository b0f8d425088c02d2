"""What a rollout leaves on each target, in the very write that edits it. So no kill can lose either."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from hcp_controller.api.times import ClockTime
from hcp_controller.fleet.api.kinds import GROUP
from hcp_controller.kube.objects import Obj, annotations_of

EDITS = f"{GROUP}/edits"

_MOST_RECEIPTS = 6
_LONGEST = 128 << 10  # half of what all annotations of an object may take


class Receipt(BaseModel):
    model_config = ConfigDict(frozen=True)

    rollout: str
    at: ClockTime
    undone: ClockTime | None = None
    earlier: dict[str, Any] = {}  # a merge patch that puts a spec back
    version: str = ""  # of the pool's nodes before a new release
    revisions: dict[str, str] = {}  # of a cluster's pools by name, when it was last edited
    appended: str = ""  # the text that was added to a bundle
    cut: tuple[tuple[int, str], ...] = ()  # the text that was taken out of it, and from where
    result: str = ""  # the digest of the bundle's text after the edit


_RECEIPTS = TypeAdapter(dict[str, Receipt])


def receipts_text(obj: Obj) -> str:
    return annotations_of(obj).get(EDITS, "")


@lru_cache(maxsize=8192)
def receipts_in(text: str) -> Mapping[str, Receipt]:
    """By the rollout's UID, oldest first. Damaged ones prove nothing, like absent ones."""
    try:
        return _RECEIPTS.validate_json(text)
    except ValidationError:
        return {}


def with_receipt(obj: Obj, uid: str, receipt: Receipt) -> dict[str, str]:
    """The annotation to write. The oldest receipts make room."""
    kept = list((dict(receipts_in(receipts_text(obj))) | {uid: receipt}).items())[-_MOST_RECEIPTS:]
    while True:
        text = _RECEIPTS.dump_json(dict(kept), exclude_defaults=True).decode()
        if len(text) <= _LONGEST or kept[0][0] == uid:
            return {EDITS: text}
        del kept[0]
