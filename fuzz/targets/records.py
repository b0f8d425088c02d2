"""What the controller stores in annotations, which anybody who may edit the object can damage."""

import json
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, timedelta

from fuzz.targets import of_text
from hcp_controller.fleet.edits import receipts
from hcp_controller.kube.objects import format_time
from hcp_controller.nodepool.stored.names import RECEIPT, STATE
from hcp_controller.nodepool.stored.state import State, read_receipt, read_state
from hcp_controller.runtime import notice as notices
from hcp_controller.runtime.options import Options

_AT = "2030-01-01T10:00:00Z"
_NOW = datetime(2030, 1, 2, tzinfo=UTC)
_REVISION = {"hash": "a1", "configHash": "b2", "releaseVersion": "4.19.0", "inputs": {"config": "c3"}}
_DELIVERY = {
    "hash": "a1",
    "certificates": {"a": "b c"},
    "mark": None,
    "drifts": [{"lost": "b", "until": _AT}],
}
_COPIED = {"fingerprint": "f", "since": _AT, "source": {"name": "n", "guard": "g", "at": _AT}}
_STATE = {
    "version": 1,
    "target": _REVISION | {"template": {"apiVersion": "v1", "kind": "K", "name": "n"}},
    "rollout": {"since": _AT, "reasons": ["config"], "previous": _REVISION},
    "pending": {"digest": "d", "since": _AT},
    "assist": {"mark": "a=b", "leaving": "a0", "inUse": [{"revision": _REVISION, "names": {}}]},
    "evidence": {"copied": {"a": _COPIED}, "deliveries": [_DELIVERY]},
    "stale": ["config"],
    "serial": 3,
    "ofALaterRelease": {"a": [1]},
}


def _annotated(name, text):
    return {"metadata": {"name": "a", "annotations": {name: text}}}


def _use_times(value):
    """As the controller does: it compares them with the clock, prints them, and adds deadlines."""
    if isinstance(value, datetime):
        assert (value < _NOW) == (format_time(value) < format_time(_NOW))
        format_time(value + timedelta(days=100_000))
    elif is_dataclass(value):
        _use_times([getattr(value, each.name) for each in fields(value)])
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            _use_times(each)


@of_text(_STATE, {"delivery": _DELIVERY, "added": {"a": "b"}, "rollNow": "1", "state": _STATE, "later": 1})
def state_or_receipt(text):
    """Writing back what was read changes nothing, or every pass would write."""
    if isinstance(found := read_state(_annotated(STATE, text)), State):
        _use_times(found)
        assert read_state(_annotated(STATE, found.dump())).dump() == found.dump()
    if found := read_receipt(_annotated(RECEIPT, text)):
        _use_times(found)
        assert read_receipt(_annotated(RECEIPT, found.dump())).dump() == found.dump()


@of_text(
    {
        "u1": {"rollout": "a", "at": _AT, "undone": _AT, "earlier": {"b": None}, "revisions": {"p": "1"}},
        "u2": {"rollout": "b", "at": _AT, "appended": "x", "cut": [[0, "y"]], "result": "d"},
    }
)
def edit_receipts(text):
    """Whatever is there, a new receipt reads back, and so does the one before it."""
    found = receipts.receipts_in(text)
    _use_times([(each.at, each.undone) for each in found.values()])
    new = receipts.Receipt(rollout="new", at=_NOW)
    written = receipts.with_receipt(_annotated(receipts.EDITS, text), "the new one", new)[receipts.EDITS]
    again = receipts.receipts_in(written)
    assert again["the new one"] == new
    assert set(list(found)[-1:]) <= again.keys()


_OPTIONS = Options(cluster_selector="a in (b),!c", registry_overrides="a.test=b.test/c", quiet_period="90s")


@of_text(json.loads(notices.Notice.of(_OPTIONS).model_dump_json()))
def notice(text):
    """The options that a command takes from a Lease are ones that a controller could publish."""
    found = notices.read_notice(_annotated(notices.ANNOTATION, text))
    if found and (options := found.options("lease")):
        lease = notices.signed({"metadata": {}}, notices.Notice.of(options))
        again = notices.read_notice(lease).options("lease")
        assert notices.Notice.of(again) == notices.Notice.of(options)
