"""Input past a limit is refused with its cause, and input at the limit is not."""

import json

import pytest

from hcp_controller.api.controlplane import CONTROL_PLANE_LABEL
from hcp_controller.api.kinds import ROUTE
from hcp_controller.controlplane.relevance import MOST_OTHER_ROUTES, namespace_if_relevant, within_limit
from hcp_controller.kube.documents import MAX_EMBEDDED_VALUES, DocumentError, load_embedded
from hcp_controller.kube.objects import name_of, secret_data
from hcp_controller.nodepool.inputs.machineconfig import pack, read_config_map, unpack
from hcp_controller.sandbox.objects import config_map, machine_config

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
    configs = read_config_map(machine_config("n", "c"))
    first, second = (unpack({"data": secret_data({"config": pack(frozenset(configs))})}) for _ in range(2))
    assert first == configs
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
