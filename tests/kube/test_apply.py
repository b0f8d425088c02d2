"""Writes on the real API server: only differences, only to the object that was read."""

import json

import pytest

from hcp_controller.kube.apply import Applier, Ensure, EnsureStatus, Remove
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import ApiError, Conflict, Unreachable, WritesStopped
from hcp_controller.kube.kinds import CONFIG_MAP, SERVICE
from hcp_controller.kube.objects import Key
from hcp_controller.kube.source import Source
from tests.support import proxy as faults

MAPS = Source(CONFIG_MAP)


@pytest.fixture
def cache(client):
    """No informer feeds it: this is a watch that lags without end."""
    return Cache(client, [MAPS])


@pytest.fixture
def apply(client, cache):
    return lambda *steps: Applier(client, cache).apply(steps)


@pytest.fixture
def stored(cache, namespace):
    return lambda: cache.stores[MAPS].get(Key(namespace, "a"))


@pytest.fixture
def ensure(namespace, stored):
    def step(metadata=None, *, locked=False, **data):
        return Ensure(CONFIG_MAP, CONFIG_MAP.new(namespace, "a", metadata, data=data), stored(), locked)

    return step


async def test_a_pass_sees_the_writes_of_the_last_one_before_the_watch_does(apply, ensure, stored, proxy):
    for value in "1122":
        await apply(ensure(same="x", value=value))
    uid = stored()["metadata"]["uid"]
    await apply(Remove(CONFIG_MAP, stored()))
    assert stored() is None
    assert [write.method for write in proxy.writes()] == ["POST", "PATCH", "DELETE"]
    assert json.loads(proxy.writes()[1].body) == {"data": {"value": "2"}, "metadata": {"uid": uid}}


async def test_the_servers_defaults_are_no_difference(apply, api, namespace, proxy):
    wanted = SERVICE.new(namespace, "a", spec={"ports": [{"port": 443}], "externalIPs": [], "selector": None})
    status = {"loadBalancer": {}, "conditions": []}
    await apply(Ensure(SERVICE, wanted, None))
    [current] = await api.list(SERVICE, namespace)
    await apply(Ensure(SERVICE, wanted, current), EnsureStatus(SERVICE, Key(namespace, "a"), status, current))
    assert len(proxy.writes()) == 1


async def test_status_builds_on_an_earlier_step_of_the_same_pass(apply, api, namespace):
    wanted = SERVICE.new(namespace, "a", spec={"type": "LoadBalancer", "ports": [{"port": 443}]})
    status = {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
    await apply(Ensure(SERVICE, wanted, None), EnsureStatus(SERVICE, Key(namespace, "a"), status, None))
    assert (await api.get(SERVICE, namespace, "a"))["status"] == status


async def test_only_a_locked_step_minds_another_writer(apply, ensure, stored, api, namespace):
    await apply(ensure(ours="1"))
    await api.patch(CONFIG_MAP, namespace, "a", {"data": {"theirs": "1"}})
    with pytest.raises(Conflict):
        await apply(ensure(ours="2", locked=True))
    await apply(ensure(ours="2"))
    assert stored()["data"] == {"ours": "2", "theirs": "1"}


async def test_a_successor_of_the_same_name_is_left_alone(apply, ensure, stored, api, namespace):
    await apply(ensure(value="1"))
    await api.delete(CONFIG_MAP, namespace, "a")
    successor = await api.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "a"))
    for step in (ensure(value="2"), Remove(CONFIG_MAP, stored())):
        with pytest.raises(Conflict):
            await apply(step)
    assert await api.get(CONFIG_MAP, namespace, "a") == successor


async def test_an_object_is_deleted_once_and_goes_with_its_last_finalizer(apply, ensure, stored, proxy):
    await apply(ensure({"finalizers": ["example.com/hold"]}))
    for _ in range(2):
        await apply(Remove(CONFIG_MAP, stored()))
    await apply(ensure({"finalizers": []}))
    assert stored() is None
    assert [write.method for write in proxy.writes()] == ["POST", "DELETE", "PATCH"]


async def test_a_throttled_write_is_repeated(apply, ensure, stored, proxy):
    proxy.add(faults.status(429, retry_after=0), times=2)
    await apply(ensure(value="1"))
    assert stored()["data"] == {"value": "1"}
    assert len(proxy.writes()) == 3


@pytest.mark.parametrize(
    ("fault", "error", "happened"),
    [
        (faults.reset_before, Unreachable, False),
        (faults.reset_after, Unreachable, True),
        (faults.status(500), ApiError, False),
        (faults.status(409), Conflict, False),
    ],
)
async def test_a_failed_write_is_not_repeated_and_ends_the_pass(
    apply, ensure, api, namespace, proxy, fault, error, happened
):
    proxy.add(fault)
    with pytest.raises(error, match="creating configmaps"):
        await apply(ensure(), Ensure(CONFIG_MAP, CONFIG_MAP.new(namespace, "b"), None))
    assert len(proxy.writes()) == 1
    assert len(await api.list(CONFIG_MAP, namespace)) == happened


async def test_a_client_that_may_not_write_sends_only_reads(proxy, namespace):
    async with Client(await Credentials.load(proxy.kubeconfig), may_write=lambda: False) as client:
        with pytest.raises(WritesStopped):
            await client.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "a"))
        assert await client.get(CONFIG_MAP, namespace, "a") is None
    assert [request.method for request in proxy.requests] == ["GET"]


async def test_the_proxy_calls_its_hooks_on_either_side_of_a_write(client, api, namespace, proxy):
    counts = []

    async def count():
        counts.append(len(await api.list(CONFIG_MAP, namespace)))

    proxy.after_write(2, count)
    await client.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "a"))
    await client.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "b"))
    proxy.before_write(1, count)
    with pytest.raises(Unreachable):
        await client.create(CONFIG_MAP, CONFIG_MAP.new(namespace, "c"))
    await count()
    assert counts == [2, 2, 2]
