"""Informers on the real API server, with the proxy making trouble in between."""

import json
from dataclasses import replace

import anyio
import pytest
from structlog.testing import capture_logs

from hcp_controller.kube.errors import Forbidden, NotFound, Unreachable
from hcp_controller.kube.informer import Informer, WatchTiming
from hcp_controller.kube.kinds import CONFIG_MAP, Kind
from hcp_controller.kube.objects import Key, dig
from hcp_controller.kube.source import Source
from hcp_controller.kube.store import Store
from tests.support import proxy as faults
from tests.support.api import eventually
from tests.support.proxy import ALWAYS

# Watches outlive any test here, so that no recovery can be owed to a routine renewal.
QUICK = WatchTiming(watch_seconds=600, first_retry=0.02, longest_retry=0.2, longest_forbidden_retry=0.2)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")


class Scene:
    def __init__(self, api, client, proxy, namespace, background):
        self.api, self.client, self.proxy, self.namespace = api, client, proxy, namespace
        self.background = background
        self.store = Store(Source(CONFIG_MAP, labels=f"test={namespace}"))
        self.changes = []
        self.store.subscribe(lambda old, new: self.changes.append((_value(old), _value(new))))

    async def follow(self, **timing):
        self.informer = Informer(self.client, self.store, timing=replace(QUICK, **timing))
        await self.informer.fill()
        self.background(self.informer.run())
        await self.informer.confirm()

    async def put(self, name, value):
        metadata = {"labels": {"test": self.namespace}}
        return await self.api.apply(CONFIG_MAP.new(self.namespace, name, metadata, data={"value": value}))

    def contents(self):
        return {key.name: _value(self.store.get(key)) for key in self.store}

    async def holds(self, **contents):
        await eventually(lambda: self.contents() == contents)

    @property
    def watch(self):
        return self.proxy.watches()[-1]

    def lists(self):
        return [request for request in self.proxy.requests if not request.is_watch]

    def watches(self):
        return [request for request in self.proxy.requests if request.is_watch]


def _value(obj):
    return dig(obj, "data", "value")


@pytest.fixture
def scene(api, client, proxy, namespace, background):
    return Scene(api, client, proxy, namespace, background)


async def test_each_change_is_announced_once(scene):
    await scene.put("a", "1")
    await scene.follow()
    await scene.put("a", "2")
    await scene.put("b", "3")
    await scene.api.delete(CONFIG_MAP, scene.namespace, "a")
    await scene.holds(b="3")
    assert scene.changes == [(None, "1"), ("1", "2"), (None, "3"), ("2", None)]
    assert len(scene.lists()) == len(scene.watches()) == 1


async def test_a_list_comes_in_pages_and_starts_over_if_a_page_has_expired(scene):
    wanted = {f"n{number}": str(number) for number in range(101)}
    for name, value in wanted.items():
        await scene.put(name, value)
    scene.proxy.add(faults.status(410), where=lambda request: "continue" in request.query)
    scene.background(Informer(scene.client, scene.store, timing=QUICK).run())
    await scene.holds(**wanted)
    assert ["continue" in request.query for request in scene.lists()] == [False, True, False, True]
    assert len(scene.changes) == 101


async def test_a_watch_resumes_from_the_servers_bookmark(scene):
    await scene.follow(watch_seconds=3)  # the server sends one two seconds before the end
    unselected = await scene.api.apply(CONFIG_MAP.new(scene.namespace, "unselected"))
    await eventually(lambda: len(scene.watches()) > 1)
    assert int(scene.watches()[1].query["resourceVersion"]) >= int(unselected["metadata"]["resourceVersion"])
    assert len(scene.lists()) == 1
    assert scene.changes == []


async def test_after_410_a_new_list_finds_what_was_missed_and_nothing_else(scene):
    for name in ("kept", "changed", "deleted"):
        await scene.put(name, name)
    await scene.follow()
    scene.changes.clear()
    scene.proxy.add(faults.expired_watch, watch=True)
    scene.watch.silence()
    await scene.put("changed", "anew")
    await scene.api.delete(CONFIG_MAP, scene.namespace, "deleted")
    scene.watch.reset()
    await scene.holds(kept="kept", changed="anew")
    assert scene.changes == [("changed", "anew"), ("deleted", None)]
    assert len(scene.lists()) == 2


async def test_a_silent_socket_is_given_up_after_the_watchs_timeout(scene):
    scene.proxy.add(faults.silent_watch, watch=True)
    await scene.follow(watch_seconds=1)
    await scene.put("a", "1")
    await scene.holds(a="1")
    assert len(scene.lists()) == 1


async def test_a_silent_socket_is_noticed_early_when_our_own_write_does_not_come_back(scene):
    await scene.follow(echo_seconds=0.5)
    scene.watch.silence()
    await scene.put("theirs", "1")
    scene.store.wrote(await scene.put("ours", "2"))
    await scene.holds(theirs="1", ours="2")
    await eventually(lambda: not scene.store.is_ahead)
    watches = len(scene.watches())
    await anyio.sleep(1)
    assert len(scene.watches()) == watches
    assert len(scene.lists()) == 1


async def test_half_a_line_is_never_taken_for_an_event(scene):
    await scene.follow()
    scene.watch.tear()
    await scene.put("a", "1")
    await scene.holds(a="1")
    assert scene.changes == [(None, "1")]
    assert (len(scene.lists()), len(scene.watches())) == (1, 2)


async def test_an_event_of_a_mebibyte_arrives_whole_even_when_escapes_multiply_it(scene):
    await scene.follow()
    values = {"plain": "x" * 2**20, "escaped": "<" * 2**20}
    for name, value in values.items():
        await scene.put(name, value)
    await scene.holds(**values)
    assert len(scene.watches()) == 1


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(faults.reset_before, id="reset"),
        pytest.param(faults.status(500), id="500"),
        pytest.param(faults.status(401), id="401"),
        pytest.param(faults.page(), id="502 page"),
        pytest.param(faults.page(200), id="login page"),
        pytest.param(faults.page(200, b""), id="empty answer"),
        pytest.param(faults.page(200, b'{"items": []}\n'), id="foreign JSON"),
    ],
)
async def test_bad_answers_neither_empty_the_store_nor_lose_a_change(scene, fault):
    await scene.put("a", "1")
    await scene.follow()
    scene.proxy.add(fault, watch=False, times=3)
    rule = scene.proxy.add(fault, watch=True, times=3)
    scene.watch.expire()
    await eventually(lambda: rule.hits == 3)
    await scene.put("a", "2")
    await scene.holds(a="2")
    assert scene.changes == [(None, "1"), ("1", "2")]


async def test_429_is_waited_out_without_a_new_list(scene):
    await scene.follow()
    scene.proxy.add(faults.status(429, retry_after=1), watch=True, times=2)
    scene.watch.silence()
    await scene.put("a", "1")
    scene.watch.reset()
    await scene.holds(a="1")
    *_, refused, served = scene.watches()
    assert served.time - refused.time >= 1
    assert len(scene.lists()) == 1


async def test_a_restart_of_the_api_server_loses_nothing(scene, cluster):
    await scene.put("deleted", "1")
    await scene.follow()
    scene.watch.silence()
    await scene.api.delete(CONFIG_MAP, scene.namespace, "deleted")
    await scene.put("before", "2")
    await anyio.to_thread.run_sync(cluster.restart_api_server)
    await scene.put("after", "3")
    await scene.holds(before="2", after="3")


async def test_catch_up_does_not_rely_on_a_lagging_watch(scene):
    scene.proxy.add(faults.delayed_events(600), watch=True, times=ALWAYS)
    await scene.follow()
    await scene.put("a", "1")
    assert scene.contents() == {}
    async with anyio.create_task_group() as callers:
        callers.start_soon(scene.informer.catch_up)
        callers.start_soon(scene.informer.catch_up)
    assert scene.contents() == {"a": "1"}


async def test_catch_up_does_not_accept_a_list_that_was_already_under_way(scene):
    listed = anyio.Event()

    async def late_answer(exchange):
        response = await exchange.forward()
        listed.set()
        await anyio.sleep(1)
        return response

    await scene.follow()
    scene.proxy.add(late_answer, watch=False)
    scene.proxy.add(faults.silent_watch, watch=True)
    scene.watch.expire()
    await listed.wait()
    await scene.put("a", "1")
    await scene.informer.catch_up()
    assert scene.contents() == {"a": "1"}


async def test_a_stalled_list_ends_with_an_error_that_names_the_step(scene):
    scene.proxy.add(faults.stall())
    with pytest.raises(Unreachable, match="listing configmaps: the API server did not answer in time"):
        await scene.follow()


async def test_a_watch_that_is_forbidden_from_the_start_is_raised(scene):
    scene.proxy.add(faults.status(403), watch=True, times=ALWAYS)
    with pytest.raises(Forbidden, match="watching configmaps"):
        await scene.follow()


async def test_a_watch_that_is_forbidden_later_logs_one_error_and_falls_back_on_lists(scene):
    await scene.follow()
    with capture_logs() as logs:
        rule = scene.proxy.add(faults.status(403), watch=True, times=ALWAYS)
        scene.watch.expire()
        await eventually(lambda: rule.hits >= 3)
        await scene.put("a", "1")
        await scene.holds(a="1")
        scene.proxy.heal()
        await eventually(lambda: logs[-1]["event"] == "watch restored")
    assert [(line["log_level"], line["event"]) for line in logs if line["log_level"] != "debug"] == [
        ("error", "changes arrive late or never: grant permission to list and watch"),
        ("info", "watch restored"),
    ]


async def test_an_optional_kind_is_followed_for_as_long_as_its_crd_exists(api, client, namespace, background):
    kind = Kind("example.com/v1", "Widget", "widgets")
    with pytest.raises(NotFound):
        await Informer(client, Store(Source(kind))).fill()
    store = Store(Source(kind, optional=True))
    informer = Informer(client, store, timing=replace(QUICK, missing_kind_retry=0.1))
    await informer.fill()
    background(informer.run())
    await informer.confirm()
    await informer.catch_up()

    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": kind.group,
        "scope": "Namespaced",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    await api.create(CRD, CRD.new("", kind.resource, spec=spec))
    try:
        await api.condition(CRD, "", kind.resource, "Established", "True")
        await api.create(kind, kind.new(namespace, "one"))
        await eventually(lambda: list(store) == [Key(namespace, "one")])
    finally:
        await api.delete(CRD, "", kind.resource)
    await eventually(lambda: len(store) == 0)


@pytest.mark.parametrize("restored", [False, True])
async def test_a_broken_watch_asks_whether_versions_went_back(scene, restored):
    stored, rewinds = await scene.put("a", "1"), []
    informer = Informer(
        scene.client, scene.store, timing=QUICK, on_rewind=lambda: rewinds.append(informer.distrust())
    )
    await informer.fill()
    scene.background(informer.run())
    await informer.confirm()
    if restored:
        lost = {"metadata": stored["metadata"] | {"resourceVersion": str(10**9)}, "data": {"value": "lost"}}
        scene.watch.send(json.dumps({"type": "MODIFIED", "object": lost}).encode())
        await scene.holds(a="lost")
    scene.watch.reset()
    await scene.put("b", "2")
    await scene.holds(a="1", b="2")
    assert len(rewinds) == restored
