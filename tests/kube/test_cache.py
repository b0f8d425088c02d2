"""Memory and requests follow the objects that are used."""

import anyio
import pytest

from hcp_controller.api.sources import CONFIG_MAPS, SECRETS
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.informer import Informer
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import Key, version_of
from hcp_controller.kube.source import Source
from hcp_controller.kube.view import Readers, View
from tests.support.api import eventually

LAST_APPLIED = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "Ym9keQ=="}}


@pytest.fixture
def follow(client, background):
    async def follow(source):
        cache = Cache(client, [source])
        informer = Informer(client, cache.stores[source])
        await informer.fill()
        background(informer.run())
        return cache, cache.stores[source]

    return follow


def fetches(proxy):
    return [request.path.rpartition("/")[2] for request in proxy.requests if "/namespaces/" in request.path]


@pytest.mark.parametrize("source", [SECRETS, CONFIG_MAPS, Source(CONFIG_MAP, metadata_only=True)], ids=str)
async def test_unrelated_objects_keep_no_body_and_are_never_fetched(api, proxy, namespace, follow, source):
    await api.apply(source.kind.new(namespace, "listed", LAST_APPLIED, data={"k": "Ym9keQ=="}))
    cache, store = await follow(source)
    await cache.preload()
    await api.apply(source.kind.new(namespace, "watched", LAST_APPLIED, data={"k": "Ym9keQ=="}))
    await eventually(lambda: store.get(Key(namespace, "watched")))
    for key in (Key(namespace, "listed"), Key(namespace, "watched")):
        assert list(store.get(key)) == ["metadata"]
        assert "Ym9keQ" not in repr(store.get(key))
        assert "managedFields" not in store.get(key)["metadata"]
        assert store.body(key) is None
    assert fetches(proxy) == []


async def test_a_body_is_fetched_once_for_each_version_however_many_read_it(api, proxy, namespace, follow):
    await api.apply(CONFIG_MAP.new(namespace, "ca", data={"k": "1"}))
    cache, store = await follow(CONFIG_MAPS)
    view, key, seen = View(cache), Key(namespace, "ca"), []

    async def read():
        seen.append((await view.load(CONFIG_MAPS, *key))["data"]["k"])

    async with anyio.create_task_group() as readers:
        for _ in range(3):
            readers.start_soon(read)
    assert await view.load(CONFIG_MAPS, namespace, "absent") is None
    changed = await api.apply(CONFIG_MAP.new(namespace, "ca", data={"k": "2"}))
    await eventually(lambda: version_of(store.get(key)) == version_of(changed))
    await read()
    assert seen == ["1", "1", "1", "2"]
    assert fetches(proxy) == ["ca", "ca"]
    assert "managedFields" not in store.body(key)["metadata"]

    cache.release((CONFIG_MAPS, key))
    assert store.body(key) is None


def test_a_reader_keeps_its_old_topics_only_if_its_pass_broke_off():
    readers, key = Readers(), Key("ns", "pool")

    def run_pass(topic, *, complete):
        readers.add(key, topic)
        return readers.settle(key, {topic}, complete=complete)

    assert run_pass("old", complete=True) == []
    assert run_pass("new", complete=False) == []
    assert readers.of("old") == readers.of("new") == {key}
    assert run_pass("new", complete=True) == ["old"]
    assert not readers.of("old")
