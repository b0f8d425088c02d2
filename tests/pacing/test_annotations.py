"""Maintenance windows and the other pacing annotations, as people spell and misspell them."""

from datetime import UTC, datetime

import pytest

from hcp_controller.fleet.api.window import Window
from hcp_controller.fleet.waits import HOLD, Restraints
from hcp_controller.nodepool.pacing.policy import WAVE, WINDOW, read_policy

NIGHTS = "0 22 * * MON-FRI 4h Europe/Berlin"
SMALL_HOURS = (
    "30 2 * * * 20m Europe/Berlin"  # in 2026 it is skipped on 29 March and comes twice on 25 October
)


def utc(text):
    return text and datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("window", "now", "opens"),
    [
        (NIGHTS, "01-05 20:59:59.9", "01-05 21:00"),
        (NIGHTS, "01-05 21:00", None),
        (NIGHTS, "01-06 00:59:59.9", None),
        (NIGHTS, "01-06 01:00", "01-06 21:00"),
        (NIGHTS, "01-10 00:30", None),  # Friday's runs into Saturday
        (NIGHTS, "01-10 21:30", "01-12 21:00"),
        (NIGHTS, "07-06 19:00", "07-06 20:00"),
        ("CRON_TZ=Asia/Kolkata 0 9 * * * 1h", "01-05 00:00", "01-05 03:30"),
        ("0 9 * * * 1h", "01-05 00:00", "01-05 09:00"),
        ("* 1-4 * * SAT", "01-10 04:59:59", None),
        ("* 1-4 * * SAT", "01-10 05:00", "01-17 01:00"),
        (SMALL_HOURS, "03-29 00:00", "03-29 01:00"),
        (SMALL_HOURS, "03-29 01:10", None),
        (SMALL_HOURS, "10-25 00:40", None),
        (SMALL_HOURS, "10-25 01:10", "10-26 01:30"),
        (SMALL_HOURS, "10-25 01:25", "10-26 01:30"),
        ("0 0 * * * 4h Europe/Berlin", "10-25 02:00", "10-25 23:00"),  # four hours, not until four o'clock
    ],
)
def test_a_window_is_open_or_says_when_it_opens(window, now, opens):
    assert Window.parse(window).opens_at(utc(now)) == utc(opens)


@pytest.mark.parametrize(
    ("key", "value", "saying"),
    [
        (HOLD, "yes", 'must be "true" or "false"'),
        (HOLD, "", 'must be "true" or "false"'),
        *((WAVE, value, "whole number") for value in ("-1", "1.5", "canary", "", "²", "9" * 5000)),
        (WINDOW, "", "five cron fields"),
        (WINDOW, "22:00-02:00", "five cron fields"),
        (WINDOW, "0 22 * * * UTC 4h", "five cron fields"),
        (WINDOW, "0 25 * * * 4h", "not a cron schedule: bad hour"),
        (WINDOW, "*/0 * * * * 4h", "not a cron schedule"),
        (WINDOW, "0 0 30 2 * 4h", "cron schedule"),
        (WINDOW, "0 22 * * * 1d", "not a duration"),
        (WINDOW, "0 22 * * * 5s", "at least a minute"),
        *((WINDOW, f"0 22 * * * 4h {zone}", "not a time zone") for zone in ("Berlin", "Europe", "../UTC")),
        ("hcp-controller/hodl", "true", f"did you mean {HOLD}?"),
        ("hcp-controler/hold", "true", f"did you mean {HOLD}?"),
        ("hcp-controller.io/wave", "0", f"did you mean {WAVE}?"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_its_annotation_and_its_cause(key, value, saying):
    for policy in (read_policy({key: value}, {}), read_policy({}, {key: value})):
        assert key in policy.mistake
        assert saying in policy.mistake


@pytest.mark.parametrize(
    ("pool", "cluster", "policy"),
    [
        ({}, {}, Restraints(wave=100)),
        ({"argocd.argoproj.io/sync-wave": "x", "other-controller/hold": "x"}, {}, Restraints()),
        ({WAVE: "0"}, {HOLD: "true", WAVE: "7"}, Restraints(hold=True, wave=0)),
        ({HOLD: "false"}, {HOLD: "true", WAVE: "7"}, Restraints(wave=7)),
        ({}, {WINDOW: NIGHTS}, Restraints(window=Window.parse(NIGHTS))),
    ],
)
def test_a_pools_annotations_beat_its_clusters(pool, cluster, policy):
    assert read_policy(pool, cluster) == policy
