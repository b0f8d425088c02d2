"""Input past a limit is refused with its cause, and input at the limit is not."""

import json
import threading
from datetime import UTC, datetime

import anyio
import pytest

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.api.kinds import ROUTE
from hcp_controller.api.sources import CONFIG_MAPS
from hcp_controller.controlplane.relevance import MOST_OTHER_ROUTES, namespace_if_relevant, within_limit
from hcp_controller.kube.cache import Cache
from hcp_controller.kube.documents import MAX_EMBEDDED_VALUES, DocumentError, load_embedded
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import key_of, name_of, secret_data
from hcp_controller.kube.view import View
from hcp_controller.nodepool.inputs.apiproxy import Address, ApiProxy, render_api_proxy
from hcp_controller.nodepool.inputs.machineconfig import (
    kept_configs,
    pack,
    proxy_config_in,
    read_config_map,
    read_part,
)
from hcp_controller.nodepool.inputs.packing import deflate
from hcp_controller.nodepool.inputs.pool_configs import PoolConfigs
from hcp_controller.nodepool.stored.fingerprint import Unusable
from hcp_controller.runtime.controller import Controller
from hcp_controller.sandbox.objects import config_map, machine_config
from hcp_controller.telemetry.metrics import Metrics
from tests.stories.server import MemoryClient, Server

HEADER = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize("write", [json.dumps, lambda items: "- 1\n" * len(items)], ids=["json", "yaml"])
def test_embedded_text_may_hold_just_so_many_values(write):
    items = [1] * (MAX_EMBEDDED_VALUES - 1)  # the list is a value too
    assert load_embedded(write(items))[0].value == items
    with pytest.raises(DocumentError, match="more than 50,000 keys and values"):
        load_embedded(write([*items, 1]))


def test_what_aliases_add_counts_toward_the_limit():
    verdict = read_config_map(config_map("n", "c", {"config": BOMB}))
    assert verdict.message.startswith("ConfigMap n/c, document 1, line 6: more than 50,000 keys")


def test_a_token_is_not_parsed_again_on_each_pass():
    proxy = render_api_proxy(ApiProxy(Address("a", 1), Address("b", 2)), "image")
    packed = pack(frozenset({proxy, *read_config_map(machine_config("n", "c"))}))
    first, second = (proxy_config_in({"data": secret_data({"config": packed})}) for _ in range(2))
    assert first == proxy
    assert first is second


@pytest.mark.parametrize(
    ("route", "relevant"),
    [
        (ROUTE.new("n", "oauth"), True),
        (ROUTE.new("n", "other", {"labels": {CONTROL_PLANE_LABEL: "n"}}), True),
        (ROUTE.new("n", "other", status={"ingress": [{"routerName": "router"}]}), True),
        (ROUTE.new("n", "other", status={"ingress": [{"routerName": "default"}]}), False),
        (ROUTE.new("n", "other"), False),
    ],
)
def test_only_routes_that_concern_the_router_are_indexed(route, relevant):
    assert list(namespace_if_relevant(route)) == ["n"] * relevant


def test_a_flood_displaces_neither_a_served_route_nor_an_admitted_or_older_one():
    def route(name, year):
        return ROUTE.new("n", name, {"creationTimestamp": f"{year}-01-01T00:00:00Z"})

    flood = [route(f"flood-{number}", 2025) for number in range(1000)]
    admitted = route("admitted", 2026) | {"status": {"ingress": [{"routerName": "router"}]}}
    routes = [*flood, admitted, route("oauth", 2026), route("old", 2024)]
    kept = [name_of(each) for each in within_limit(routes)]
    assert kept[:3] == ["oauth", "admitted", "old"]
    assert len(kept) == 1 + MOST_OTHER_ROUTES


def repeating(text, times):
    return f"{HEADER}spec: {{kernelArguments: [&a {text}{', *a' * times}]}}"


def many_values(count):
    return f"{HEADER}spec: {{kernelArguments: [{'a,' * count}]}}"


def test_aliases_may_repeat_only_so_much_text():
    assert len(read_config_map(config_map("n", "c", {"config": repeating("x" * 1024, 128)}))) == 1
    verdict = read_config_map(config_map("n", "c", {"config": repeating("x" * 60_000, 130)}))
    assert verdict.message.endswith("line 3: aliases repeat more than 128 KiB of text")


def test_text_that_indenting_would_blow_up_is_not_written_out():
    lines = "\\n" * 20_000
    text = f'{HEADER}spec: {{config: {"{a: " * 90}"{lines}"{"}" * 90}}}'
    assert "take over 2,048 KiB" in read_config_map(config_map("n", "c", {"config": text})).message


@pytest.mark.parametrize(
    ("data", "parsed", "saying"),
    [
        (
            {"config": many_values(1), "ballast": "x" * 1_000_000},
            2,
            "c2, the machine configs take over 2,048 KiB",
        ),
        ({"config": many_values(6_000)}, 9, "c8, the machine configs take over 50,000 keys and values"),
    ],
    ids=["stored", "values"],
)
async def test_a_pool_is_read_no_further_than_its_limit(data, parsed, saying):
    total, read = PoolConfigs(View(Cache(None, [CONFIG_MAPS]))), []

    def reading(obj):
        read.append(obj)
        return read_part(obj)

    for number in range(10):
        if isinstance(verdict := await total.add(config_map("n", f"c{number}", data), reading), Unusable):
            break
    assert saying in verdict.message
    assert len(read) == parsed


def test_last_good_configs_are_kept_whatever_limit_or_check_they_now_fail():
    proxy = render_api_proxy(ApiProxy(Address("a", 1), Address("b", 2)), "image")
    texts = {many_values(200_000), f"{HEADER}spec: {{fips: maybe}}"}
    token = {"data": secret_data({"config": deflate({*texts, proxy.text})})}
    assert {config.text for config in kept_configs(token)} == {*texts, proxy.text}
    assert proxy in kept_configs(token)
    assert kept_configs({"data": secret_data({"config": deflate(["x" * (9 << 20)])})}) is None


async def test_a_tenants_costly_input_takes_one_thread_and_no_worker():
    server = Server(lambda: datetime.now(UTC))
    client, names = MemoryClient(server, "test"), [f"c{number}" for number in range(5)]
    cache = Cache(client, [CONFIG_MAPS])
    parsing, finished, may_finish = [], [], threading.Event()

    def parse(obj):
        parsing.append(key_of(obj))
        return key_of(obj).namespace == "other" or may_finish.wait(60)

    class Reconciler:
        name, primary = "test", CONFIG_MAPS

        async def reconcile(self, this):
            shared = await this.view.load(CONFIG_MAPS, this.key.namespace, "c0")
            assert await this.view.parse(CONFIG_MAPS, shared, parse)
            finished.append(this.key.namespace)

    for namespace, name in (*(("greedy", name) for name in names), ("other", "c0")):
        await client.create(CONFIG_MAP, config_map(namespace, name, {"config": many_values(1_000)}))
    cache.stores[CONFIG_MAPS].replace(server.list(CONFIG_MAP), server.version)
    controller = Controller(Reconciler(), cache, client, list, Metrics(), workers=1)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(controller.run)
        with anyio.fail_after(60):
            while not finished:
                await anyio.sleep(0.01)
            assert finished == ["other"]
            may_finish.set()
            while len(finished) <= len(names):
                await anyio.sleep(0.01)
        controller.stop()
    assert sorted(parsing) == [("greedy", "c0"), ("other", "c0")]
