import time

import pytest

from hcp_controller.telemetry.gauges import Gauge
from hcp_controller.telemetry.metrics import Metrics
from hcp_queue import BACKLOG, WorkQueue

VALID = Gauge("hcp_valid", "Whether it is valid.", ("name",))


def scrape(metrics, prefix):
    lines = metrics.render()[0].decode().splitlines()
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


async def test_queue_series_follow_the_queue():
    now = 0
    metrics = Metrics(clock=lambda: now)
    queue = WorkQueue(observer=metrics.queue_observer("q"), clock=lambda: now)

    def value(name, **labels):
        return metrics.registry.get_sample_value(
            f"workqueue_{name}", dict(name="q", controller="q", **labels)
        )

    for key in "aabc":
        queue.add(key, priority=BACKLOG)
    queue.add("c")
    queue.add_after("d", 99)
    assert [value("depth", priority="-100"), value("depth", priority="0")] == [2, 1]
    assert [value("adds_total"), value("retries_total")] == [3, 1]
    first = await queue.get()
    now = 2
    await queue.get()
    now = 5
    assert [value("unfinished_work_seconds"), value("longest_running_processor_seconds")] == [8, 5]
    queue.done(first)
    assert [value("queue_duration_seconds_sum"), value("work_duration_seconds_sum")] == [2, 5]
    assert value("unfinished_work_seconds") == 3


def test_reconcile_series_start_at_zero_and_count_each_outcome():
    metrics = Metrics()
    controller = metrics.controller("c", 4)
    controller.started()
    controller.started()
    controller.finished("error", 0.3, panic=True)
    assert {
        'active_workers{controller="c"} 1.0',
        'max_concurrent_reconciles{controller="c"} 4.0',
        'reconcile_total{controller="c",result="error"} 1.0',
        'reconcile_total{controller="c",result="requeue_after"} 0.0',
        'reconcile_errors_total{controller="c"} 1.0',
        'reconcile_panics_total{controller="c"} 1.0',
        'reconcile_timeouts_total{controller="c"} 0.0',
        'reconcile_time_seconds_bucket{controller="c",le="0.25"} 0.0',
        'reconcile_time_seconds_bucket{controller="c",le="0.3"} 1.0',
    } <= set(scrape(metrics, "controller_runtime_"))
    assert b"_created" not in metrics.render()[0]


def test_process_wide_series_are_exported():
    metrics = Metrics()
    before = time.time()
    metrics.request("GET", "200")
    metrics.leading("lease", True)
    metrics.watch_contact("routes")
    metrics.rollout("a")
    metrics.declare_rollout_reasons("ab")
    assert scrape(metrics, "rest_client_requests_total") == ['{code="200",method="GET"} 1.0']
    assert scrape(metrics, "leader_election_master_status") == ['{name="lease"} 1.0']
    assert scrape(metrics, "hcp_nodepool_rollouts_total") == ['{reason="a"} 1.0', '{reason="b"} 0.0']
    [contact] = scrape(metrics, 'hcp_watch_last_contact_timestamp_seconds{resource="routes"}')
    assert before <= float(contact) <= time.time()


def test_a_shared_series_appears_once_and_leaves_with_its_last_owner():
    metrics = Metrics()
    metrics.objects.publish("a", [VALID.sample(1, "ca"), VALID.sample(1, "old")])
    metrics.objects.publish("b", [VALID.sample(1, "ca")])
    metrics.objects.publish("a", [VALID.sample(0, "ca")])
    assert scrape(metrics, "hcp_valid") == ['{name="ca"} 0.0']
    metrics.objects.publish("a", [])
    assert scrape(metrics, "hcp_valid") == ['{name="ca"} 1.0']
    metrics.objects.clear()
    assert scrape(metrics, "hcp_valid") == []


def test_a_wrong_number_of_labels_fails_at_once_and_not_at_the_scrape():
    with pytest.raises(ValueError, match="hcp_valid"):
        VALID.sample(1)
