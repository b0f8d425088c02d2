"""FleetRollouts and RolloutPolicies, the patches that they make, and the answers to their checks."""

import json
from datetime import UTC, datetime

from fuzz.targets import of_object, of_text
from hcp_controller.fleet import checks
from hcp_controller.fleet.api.status import CheckState
from hcp_controller.fleet.api.values import amount_of
from hcp_controller.fleet.edits import patches
from hcp_controller.fleet.policies import read_policy
from hcp_controller.fleet.rollouts import Record, read_rollout, read_status
from hcp_controller.fleet.waits import Wait
from hcp_controller.kube.diff import without_nulls
from hcp_controller.sandbox.certificates import new_ca

_AT = "2030-01-01T10:00:00Z"
_NOW = datetime(2030, 1, 2, tzinfo=UTC)
_SELECTOR = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]}
_CHECK = {"name": "up", "promql": "up"}


def _named(**fields):
    return {"metadata": {"name": "a"}, **fields}


def _written(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


@of_object(
    {
        "clusterSelector": _SELECTOR,
        "quietPeriod": "5m",
        "waves": [
            {"name": "a", "poolSelector": _SELECTOR, "soak": "1h", "checks": [_CHECK], "approval": True},
            {"name": "rest", "window": "0 22 * * * 4h UTC"},
        ],
        "budgets": [{"pools": "10%", "nodes": 5, "per": "label:a"}],
        "freezes": [{"from": _AT, "until": "2030-02-01T00:00:00+01:00"}],
        "maxFailures": "5%",
        "onFailure": "Undo",
    }
)
def policy(spec):
    """One with a mistake says so. Any other can be followed, and has no budget of nothing."""
    found = read_policy(_named(spec=spec))
    found.spec.cluster_selector.matches({"a": "b"})
    if found.mistake:
        return
    for wave in found.spec.waves:
        assert found.wave(wave.name) is wave
        found.closed(wave, _NOW)
    for budget in found.spec.budgets:
        assert all(amount_of(each, 100) > 0 for each in (budget.pools, budget.nodes) if each is not None)
    assert not read_policy(_named(spec=_written(found.spec))).mistake


_PROXY = {"configuration": {"proxy": {"httpProxy": "http://me:canary@proxy"}}}


@of_object(
    {"change": {"hostedCluster": _PROXY}, "clusterSelector": _SELECTOR, "approved": ["a"], "skip": ["n/a"]},
    {"change": {"nodePool": {"release": {"image": "a"}}}, "policy": "p", "paused": True, "retry": 1},
    {"change": {"trustBundle": {"add": new_ca().pem, "remove": ["ab" * 32], "force": True}}},
    {"change": {"observed": {"id": "a", "inputs": ["b"], "added": ["c"]}}},
)
def spec(given):
    """A refusal quotes no value, and what is accepted reads back the same."""
    found = read_rollout(_named(spec=given))
    if isinstance(found, Wait):
        assert "me:canary@" not in found.message
    else:
        assert read_rollout(_named(spec=_written(found.spec))) == found


_LINES = (f"n/a Failed {_AT} {_AT} reason=Late before=ab", f"n/b Undone - - {_AT}", "n/c Starting")
_WAVE = {"name": "a", "phase": "Passed", "pools": {"total": 3}, "passed": _AT, "members": _LINES}


@of_object(
    {
        "phase": "Halted",
        "accepted": _AT,
        "finished": _AT,
        "estimate": {"remaining": "1h0m0s", "end": _AT, "guess": True},
        "waves": [_WAVE | {"checks": [{"name": "up", "state": "Passing"}]}],
        "problems": [{"pool": "n/a", "reason": "Late", "message": "m"}],
        "certificates": [{"fingerprint": "ab", "change": "Added"}],
        "log": [{"time": _AT, "event": "Halted"}],
        "controls": {"approved": ["a"], "retry": 1},
    },
    {"waves": [{"name": "a", "phase": "Open", "pools": {}, "members": _LINES}]},
)
def status(given):
    """The controller can carry on from any status that it can read, and write that back."""
    if (found := read_status(_named(status=given))) is None:
        return
    record = Record.of(found)
    for moment in (record.accepted, record.finished, *record.passed.values(), *(e.time for e in record.log)):
        max(moment or _NOW, _NOW)
    assert _written(read_status(_named(status=_written(found)))) == _written(found)


def _patched(present, patch):
    """As RFC 7386 has it, and as the API server then drops nulls."""
    if not isinstance(patch, dict):
        return without_nulls(patch)
    present = present if isinstance(present, dict) else {}
    return without_nulls(present | {key: _patched(present.get(key), value) for key, value in patch.items()})


def _essence(value):
    """Go leaves out what is empty."""
    if not isinstance(value, dict):
        return value
    return {key: essence for key, each in value.items() if (essence := _essence(each))}


_SPEC = {"release": {"image": "a"}, "nodeLabels": {"a": "b"}, "taints": [{"key": "a"}], "timeout": "1m0s"}
_PATCH = {"release": {"image": "b"}, "nodeLabels": {"a": None}, "taints": [], "new": {"a": {"b": 1}}}


@of_object({"spec": _SPEC, "patch": _PATCH}, {"spec": _SPEC, "patch": {"timeout": "2m", "release": None}})
def patch(given):
    """A patch stands once it is made, and its undo gives the spec back."""
    before, change = without_nulls(given.get("spec")), given.get("patch")
    if not isinstance(before, dict) or not isinstance(change, dict):
        return
    after = _patched(before, change)
    assert patches.stands(after, change)
    undo = patches.where_it_stands(after, change, patches.reverse(before, change))
    assert _essence(_patched(after, undo)) == _essence(before)


@of_text(
    {"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "1"]}]}},
    {"status": "success", "data": {"resultType": "matrix", "result": []}, "warnings": ["a store is down"]},
    {"status": "error", "errorType": "bad_data", "error": "1:3: parse error"},
)
def prometheus(text):
    """Only a result passes a check, and what goes into the status is short and can be sent."""
    for code in (200, 422):
        try:
            state, message = checks._verdict(code, text.encode())
        except checks._NoAnswer as error:
            state, message = CheckState.ERROR, str(error)
        assert len(message.encode()) < 4000
        if state is CheckState.PASSING:
            answer = json.loads(text.encode())
            assert (code, answer["status"]) == (200, "success")
            assert answer["data"]["result"]
