"""The small pure rules: differences, selectors, durations and conditions."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hcp_controller.kube.conditions import Condition, merge_conditions
from hcp_controller.kube.diff import Exactly, merge_patch
from hcp_controller.kube.duration import format_duration, parse_duration
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import labels_of
from hcp_controller.kube.selector import Selector


@pytest.mark.parametrize(
    ("current", "wanted", "patch"),
    [
        ({"a": 1, "theirs": 2}, {"a": 1}, {}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 3}}, {"a": {"c": 3}}),
        ({"a": 1}, {"a": None, "b": None}, {"a": None}),
        ({}, {"a": [], "b": {}, "c": {"d": None}}, {}),
        ({}, {"replicas": 0}, {"replicas": 0}),
        ({"a": [{"b": 1, "defaulted": 2}]}, {"a": [{"b": 1}]}, {}),
        ({"a": [{"b": 1, "c": 2}]}, {"a": [{"b": 1, "c": None}]}, {"a": [{"b": 1}]}),
        ({"a": [1, 2]}, {"a": [2, 1]}, {"a": [2, 1]}),
        ({"a": {"b": 1, "c": 2}}, {"a": Exactly(b=1)}, {"a": {"c": None}}),
    ],
)
def test_a_patch_holds_only_what_differs(current, wanted, patch):
    assert merge_patch(current, wanted) == patch


def maps(values):
    return st.dictionaries(st.sampled_from("abc"), values, max_size=3)


def documents(scalars):
    return maps(st.recursive(scalars, lambda inner: maps(inner) | st.lists(inner, max_size=2), max_leaves=6))


def patched(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {key: patched(target.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


@settings(derandomize=True, deadline=None, database=None)
@given(documents(st.integers(0, 2)), documents(st.integers(0, 2) | st.none()))
def test_one_patch_is_always_enough(current, wanted):
    assert merge_patch(patched(current, merge_patch(current, wanted)), wanted) == {}


async def test_a_selector_picks_what_the_api_server_picks(api, namespace):
    for number, labels in enumerate([{}, {"a": "1"}, {"a": "2", "x.io/b": "1"}, {"a": ""}, {"x.io/b": "2"}]):
        await api.create(CONFIG_MAP, CONFIG_MAP.new(namespace, f"n{number}", {"labels": labels}))
    everything = await api.list(CONFIG_MAP, namespace)
    simple = ("", "a", "!a", "a=1", "a == 1", "a!=1", "a=", "a!=", "a in (1, 2)", "a notin (1)", "a in(1,)")
    for text in (*simple, "a in (1,2),x.io/b", " !a , x.io/b=2 "):
        picked = [obj for obj in everything if Selector.parse(text).matches(labels_of(obj))]
        assert picked == await api.list(CONFIG_MAP, namespace, labels=text), text


@pytest.mark.parametrize("text", ["=1", "a=1,", "a=b c", "a in 1", "a in (1", "a: b", "!a=1", "a=é"])
def test_a_bad_selector_is_refused(text):
    with pytest.raises(ValueError, match="is not like key=value"):
        Selector.parse(text)


@pytest.mark.parametrize(
    ("text", "seconds", "printed"),
    [("0", 0, "0s"), ("500ms", 0.5, "500ms"), ("1h30m", 5400, "1h30m0s"), ("1.5m", 90, "1m30s")],
)
def test_durations_are_read_and_printed_as_in_go(text, seconds, printed):
    assert parse_duration(text) == timedelta(seconds=seconds)
    assert format_duration(parse_duration(text)) == printed


@pytest.mark.parametrize("text", ["", "5", "1d", "-1s", "1h 30m", "s", "1e3s", "9999999h", "1s" * 100])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


def test_conditions_keep_their_order_and_change_time_only_with_status():
    def with_conditions(obj, day, *conditions, drop=()):
        wanted = merge_conditions(obj, conditions, datetime(2026, 1, day, tzinfo=UTC), drop=drop)
        return patched(obj, merge_patch(obj, {"status": {"conditions": wanted}}))

    first = with_conditions({}, 1, *(Condition(name, True) for name in ("Theirs", "A", "B", "Stale")))
    assert with_conditions(first, 2, Condition("B", True), Condition("A", True)) == first
    second = with_conditions(first, 2, Condition("B", None), Condition("A", True, "Why"), drop=("Stale", "A"))
    assert [
        (each["type"], each["status"], each["reason"], each["lastTransitionTime"])
        for each in second["status"]["conditions"]
    ] == [
        ("Theirs", "True", "AsExpected", "2026-01-01T00:00:00Z"),
        ("A", "True", "Why", "2026-01-01T00:00:00Z"),
        ("B", "Unknown", "AsExpected", "2026-01-02T00:00:00Z"),
    ]
