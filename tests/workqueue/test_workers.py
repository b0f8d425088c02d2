"""Waiting, waking, cancellation and shutdown, on a real event loop."""

import asyncio

import pytest
from anyio import wait_all_tasks_blocked as settle

from hcp_queue import BACKLOG, ShutDown, WorkQueue

pytestmark = pytest.mark.timeout(30)


async def sleeping(queue, count):
    tasks = [asyncio.create_task(queue.get()) for _ in range(count)]
    await settle()
    return tasks


async def test_fresh_changes_overtake_the_backlog_and_retries_keep_their_priority():
    now = 0
    queue = WorkQueue(clock=lambda: now)
    queue.add("old", priority=BACKLOG)
    queue.add_rate_limited(await queue.get())
    queue.done("old")
    assert not queue.is_waiting("old")
    now = 1
    queue.add("fresh")
    assert len(queue) == 2
    assert [await queue.get(), await queue.get()] == ["fresh", "old"]


async def test_each_delayed_key_finds_a_sleeping_worker():
    queue = WorkQueue()
    queue.add_after("far", 3600)
    tasks = await sleeping(queue, 3)
    for number in range(3):
        queue.add_after(number, 0.01 * (number + 1))
    assert sorted(await asyncio.gather(*tasks)) == [0, 1, 2]


@pytest.mark.parametrize("delay", [0, 0.05])
@pytest.mark.parametrize("cancel_first", [False, True])
async def test_a_cancelled_worker_passes_its_wake_up_on(delay, cancel_first):
    queue = WorkQueue()
    first, second = await sleeping(queue, 2)
    steps = [lambda: queue.add_after("a", delay), first.cancel]
    for step in reversed(steps) if cancel_first else steps:
        step()
    assert await second == "a"
    assert first.cancelled()


async def test_idle_workers_do_not_poll():
    readings = []
    queue = WorkQueue(clock=lambda: readings.append(0) or 0)
    queue.add_after("far", 3600)
    tasks = await sleeping(queue, 3)
    readings.clear()
    await asyncio.sleep(0.1)
    assert readings == []
    queue.shut_down()
    assert [type(end) for end in await asyncio.gather(*tasks, return_exceptions=True)] == [ShutDown] * 3


async def test_drain_waits_for_work_in_hand_and_for_its_rerun():
    queue = WorkQueue()
    queue.add("a")
    queue.add(await queue.get())
    [other] = await sleeping(queue, 1)
    drain = asyncio.create_task(queue.drain())
    await settle()
    queue.add("too late")
    assert not other.done()
    queue.done("a")
    assert await other == "a"
    assert not drain.done()
    queue.done("a")
    await drain
    with pytest.raises(ShutDown):
        await queue.get()


def test_misuse_is_named():
    with pytest.raises(ValueError, match="not in work"):
        WorkQueue().done("a")
    with pytest.raises(ValueError, match="not a number"):
        WorkQueue().add_after("a", float("nan"))
