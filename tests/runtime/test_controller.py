"""When a reconciler is called, shown with one that a test scripts."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from types import SimpleNamespace

import anyio
import pytest

from hcp_controller.kube.cache import Cache
from hcp_controller.kube.errors import Conflict, Unreachable
from hcp_controller.kube.kinds import CONFIG_MAP, SERVICE
from hcp_controller.kube.source import Source
from hcp_controller.runtime.controller import Controller
from hcp_controller.telemetry.gauges import Gauge
from hcp_controller.telemetry.metrics import Metrics
from tests.support.api import eventually

PRIMARY, INPUTS = Source(SERVICE), Source(CONFIG_MAP)
GAUGE = Gauge("hcp_scripted", "For this test.", ("name",))


class Bench:
    def __init__(self):
        self.cache, self.metrics = Cache(None, [PRIMARY, INPUTS]), Metrics()
        self.passes = []
        self._version = 0

    def change(self, source, name, event="MODIFIED"):
        self._version += 1
        obj = source.kind.new("ns", name, {"uid": name, "resourceVersion": str(self._version)})
        self.cache.stores[source].observe(event, obj)

    @asynccontextmanager
    async def running(self, script):
        async def reconcile(this):
            self.passes.append(this.key.name)
            return await script(this)

        reconciler = SimpleNamespace(name="scripted", primary=PRIMARY, reconcile=reconcile)
        controller = Controller(reconciler, self.cache, None, None, self.metrics, workers=1)
        task = asyncio.create_task(controller.run())
        yield controller
        controller.stop()
        await task

    async def saw(self, passes):
        await eventually(lambda: len(self.passes) >= len(passes))
        assert "".join(self.passes) == passes


@pytest.fixture
def bench():
    bench = Bench()
    for name in "ab":
        bench.change(PRIMARY, name)
    return bench


async def test_a_change_wakes_those_who_read_it_even_while_it_was_absent(bench):
    async def read_own_input(this):
        this.view.get(INPUTS, "ns", this.key.name)

    async with bench.running(read_own_input):
        await bench.saw("ab")
        bench.change(INPUTS, "unread")
        bench.change(INPUTS, "b", "ADDED")
        await bench.saw("abb")


async def test_a_change_during_a_pass_brings_another_ahead_of_the_backlog(bench):
    async def overtaken(this):
        if this.view.get(INPUTS, "ns", "shared") is None:
            bench.change(INPUTS, "shared")

    async with bench.running(overtaken):
        await bench.saw("aab")


async def test_a_deleted_object_gets_a_last_pass_and_takes_its_series_and_reads_along(bench):
    async def publish(this):
        this.view.get(INPUTS, "ns", "shared")
        this.publish([GAUGE.sample(1, this.key.name)])

    async with bench.running(publish):
        await bench.saw("ab")
        bench.change(PRIMARY, "a", "DELETED")
        await bench.saw("aba")
        bench.change(INPUTS, "shared")
        await bench.saw("abab")
    value = bench.metrics.registry.get_sample_value
    assert [value("hcp_scripted", {"name": name}) for name in "ab"] == [None, 1]


@pytest.mark.parametrize(
    ("outcome", "result"),
    [
        (Conflict("patching", 409, "stale"), "requeue"),
        (Unreachable("down"), "error"),
        (KeyError("a bug"), "error"),
        (timedelta(milliseconds=20), "requeue_after"),
    ],
)
async def test_an_unfinished_object_is_counted_and_tried_again(bench, outcome, result):
    async def once(this):
        if bench.passes != ["a"]:
            return None
        if isinstance(outcome, Exception):
            raise outcome
        return this.now + outcome

    async with bench.running(once):
        await eventually(lambda: sorted(bench.passes) == ["a", "a", "b"])
    labels = {"controller": "scripted", "result": result}
    assert bench.metrics.registry.get_sample_value("controller_runtime_reconcile_total", labels) == 1


async def test_stopping_finishes_the_pass_under_way_and_starts_no_other(bench):
    proceed, finished = anyio.Event(), []

    async def slow(this):
        await proceed.wait()
        finished.append(this.key.name)

    async with bench.running(slow) as controller:
        await bench.saw("a")
        controller.stop()
        proceed.set()
    assert bench.passes == finished == ["a"]


async def test_the_backlog_begins_with_what_was_written_last(bench):
    for name in "cdefghijklmnopqrstuvwxyza":
        bench.change(PRIMARY, name)

    async def script(this):
        return None

    async with bench.running(script):
        await bench.saw("almnopqrstuvwxyz" + "bcdefghijk")
