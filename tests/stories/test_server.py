"""The server in memory answers as the real one does."""

from contextlib import AsyncExitStack
from datetime import UTC, datetime

import anyio

from hcp_controller.api.kinds import MACHINE_SET
from hcp_controller.kube.client import Client
from hcp_controller.kube.credentials import Credentials
from hcp_controller.kube.errors import ApiError
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import dig, version_of
from tests.stories.server import MemoryClient, Server

MANAGERS = ("first", "second")


class Named(Client):
    """Writes under a field manager of its own."""

    manager = ""

    async def request(self, method, path, body=None, *, query=None, **options):
        query = {**(query or {}), "fieldManager": self.manager}
        return await super().request(method, path, body, query=query, **options)


def without_lists(tree):
    """The real server tracks the items of some lists."""
    return {name: {} if name == "f:finalizers" else without_lists(below) for name, below in tree.items()}


def difference(before, after):
    """What a write did to a ConfigMap, without the values that differ between servers."""
    times = {
        entry["manager"]: entry["time"] for entry in dig(before, "metadata", "managedFields", default=())
    }
    return {
        "written": before is None or version_of(after) > version_of(before),
        "data": after.get("data"),
        "metadata": sorted(after["metadata"].keys() - {"deletionGracePeriodSeconds"}),
        "owners": {
            entry["manager"]: (without_lists(entry["fieldsV1"]), entry["time"] != times.get(entry["manager"]))
            for entry in after["metadata"]["managedFields"]
        },
    }


async def refusal(request):
    try:
        await request
    except ApiError as error:
        return error.status
    return None


async def config_map_answers(first, second, namespace):
    wanted = CONFIG_MAP.new(namespace, "a", data={"x": "1", "y": "1"})
    made = current = await first.create(CONFIG_MAP, wanted)
    answers = [difference(None, made), await refusal(first.create(CONFIG_MAP, wanted))]
    rounds = (
        [(second, {"data": {"x": "2"}}), (first, {"data": {"x": "2"}}), (first, {"data": {"y": None}})],
        [(second, {"metadata": {"annotations": {"b": "c"}}}), (first, {"metadata": {"finalizers": ["a/b"]}})],
    )
    for writes in rounds:
        await anyio.sleep(1.05)  # the times are in whole seconds
        for client, patch in writes:
            before, current = current, await client.patch(CONFIG_MAP, namespace, "a", patch)
            answers.append(difference(before, current))
    guards = ({"resourceVersion": made["metadata"]["resourceVersion"]}, {"uid": "another"})
    answers += [await refusal(first.patch(CONFIG_MAP, namespace, "a", {"metadata": each})) for each in guards]
    answers.append(await refusal(first.delete(CONFIG_MAP, namespace, "a", uid="another")))
    answers.append("deletionTimestamp" in (await first.delete(CONFIG_MAP, namespace, "a"))["metadata"])
    await first.patch(CONFIG_MAP, namespace, "a", {"metadata": {"finalizers": None}})
    answers.append(await first.get(CONFIG_MAP, namespace, "a"))
    answers.append(await refusal(first.patch(CONFIG_MAP, namespace, "a", {"data": {"x": "3"}})))
    return answers


async def status_answers(client, namespace):
    def summary(obj):
        return obj["metadata"]["generation"], obj["spec"]["replicas"], dig(obj, "status", "replicas")

    def both(count):
        return {"spec": {"replicas": count}, "status": {"replicas": count}}

    spec = {"clusterName": "c", "selector": {}, "replicas": 1}
    made = await client.create(
        MACHINE_SET, MACHINE_SET.new(namespace, "a", spec=spec, status={"replicas": 1})
    )
    writes = ((both(2), ""), (both(3), "status"), ({"metadata": {"labels": {"a": "b"}}}, ""), (both(4), ""))
    return [summary(made)] + [summary(await client.patch(MACHINE_SET, namespace, "a", *w)) for w in writes]


async def test_the_server_in_memory_answers_like_the_real_one(api, cluster):
    namespace, server = await api.namespace(), Server(lambda: datetime.now(UTC))
    answers = {}

    async def ask(name, first, second):
        answers[name] = await config_map_answers(first, second, namespace) + await status_answers(
            first, namespace
        )

    async with AsyncExitStack() as stack, anyio.create_task_group() as tasks:
        real = [
            await stack.enter_async_context(Named(await Credentials.load(cluster.kubeconfig)))
            for _ in MANAGERS
        ]
        for client, manager in zip(real, MANAGERS, strict=True):
            client.manager = manager
        tasks.start_soon(ask, "real", *real)
        tasks.start_soon(ask, "memory", *(MemoryClient(server, manager) for manager in MANAGERS))

    assert answers["memory"] == answers["real"]


async def test_a_watch_keeps_events_in_order_until_they_are_taken():
    server = Server(lambda: datetime.now(UTC))
    client, watch = MemoryClient(server, "first"), server.watch(CONFIG_MAP, labels="seen")
    await client.create(CONFIG_MAP, CONFIG_MAP.new("n", "a"))
    for patch in ({"seen": "1"}, {"seen": "1"}, {"seen": "2"}, {"seen": None}):
        await client.patch(CONFIG_MAP, "n", "a", {"metadata": {"labels": patch}})

    events = []
    while watch:
        event, obj = watch.take()
        events.append((event, version_of(obj)))

    assert events == [("ADDED", 2), ("MODIFIED", 3), ("DELETED", 4)]
