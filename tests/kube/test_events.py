from dataclasses import replace

import pytest

from hcp_controller.kube.events import Event, Recorder
from hcp_controller.kube.kinds import CONFIG_MAP
from tests.support import proxy as faults


@pytest.fixture
async def event(api, namespace):
    about = await api.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "a" * 253))
    return Event(CONFIG_MAP, about, "Broken", "It is broken.", warning=True)


async def post(recorder, *events):
    for event in events:
        recorder.record(event)
    recorder.close()
    await recorder.run()


async def test_a_plain_event_is_posted_each_time(client, api, namespace, event):
    await post(Recorder(client), event, event)
    assert [
        (each["type"], each["reason"], each["message"], each["involvedObject"]["uid"])
        for each in await api.events(namespace)
    ] == [("Warning", "Broken", "It is broken.", event.about["metadata"]["uid"])] * 2


async def test_a_lasting_state_is_posted_once_for_each_occurrence_across_restarts(
    client, proxy, api, namespace, event
):
    first, second = replace(event, occurrence="1"), replace(event, occurrence="2")
    await post(Recorder(client), first, first)
    await post(Recorder(client), first, second)
    assert len(await api.events(namespace)) == 2
    assert [request.method for request in proxy.requests].count("POST") == 2


async def test_a_lost_reply_does_not_double_an_event(client, proxy, api, namespace, event):
    proxy.add(faults.reset_after, method="POST")
    await post(Recorder(client), event)
    assert len(proxy.requests) == 2
    assert len(await api.events(namespace)) == 1


async def test_a_refused_event_does_not_hold_up_the_next(client, proxy, api, namespace, event):
    proxy.add(faults.status(403))
    await post(Recorder(client), event, replace(event, reason="Next"))
    assert [each["reason"] for each in await api.events(namespace)] == ["Next"]


async def test_a_lasting_state_that_an_outage_swallowed_is_posted_later(client, proxy, api, namespace, event):
    recorder, lasting = Recorder(client), replace(event, occurrence="1")
    proxy.add(faults.status(500), times=3)
    await post(recorder, lasting)
    assert await api.events(namespace) == []
    await post(recorder, lasting)
    assert len(await api.events(namespace)) == 1
