"""The stand-in for stock, held against what stock itself made of the same input."""

import json

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import annotations_of, key_of, labels_of, name_of, secret_text
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.standins import gojson
from hcp_controller.sandbox.stock import Stock, names
from hcp_controller.sandbox.stock.hashes import hashes_of
from hcp_controller.sandbox.stock.payload import unpack
from tests.support.paths import needs_recordings
from tests.support.recordings import CASES, Recording, config_documents, find, proxy_pod

pytestmark = needs_recordings


@pytest.mark.parametrize("name", CASES)
def test_the_recipe_gives_stocks_hashes_for_stocks_config_text(name):
    case = Recording(name)
    recorded, token = annotations_of(find(case.stock, "NodePool")), case.token["stringData"]
    hashes = hashes_of(unpack(token["config"]), case.pool, case.cluster)
    assert hashes == (recorded[names.CURRENT_SHORT_HASH], recorded[names.CURRENT_HASH])
    assert gojson.configuration_hash(case.cluster) == token[names.CONFIGURATION_GUARD]


def test_the_configuration_hash_follows_gos_escapes_and_defaults():
    proxy = {"spec": {"configuration": {"proxy": {"httpProxy": "http://u:a&b@p:1"}}}}
    image = {"spec": {"configuration": {"image": {}}}}
    assert [gojson.configuration_hash(each) for each in (proxy, image)] == ["da6fc011", "9fb8e780"]
    assert gojson.configuration_hash({"spec": {}}) == fnv("null")


@pytest.mark.parametrize("name", CASES)
async def test_its_objects_are_the_recorded_ones_but_for_their_hashes(api, name):
    case = Recording(name, api.unique("r"))
    await case.apply_given(api)
    stock = Stock(api, token_values=lambda: case.token["stringData"]["token"])
    await stock.settle(case.namespace)
    [hash_] = stock.operator.hashes[key_of(case.pool)]
    pool, recorded_pool = await api.get(NODE_POOL, *key_of(case.pool)), find(case.stock, "NodePool")
    templates = [annotations_of(each)[names.CURRENT_TEMPLATE] for each in (recorded_pool, pool)]
    assert templates[0] == templates[1] or case.platform != "Agent"

    async def pair(kind, prefix=""):
        """What stock made, under the stand-in's names, and what the stand-in made."""
        text = json.dumps(find(case.stock, kind, prefix)).replace(*templates)
        for start in (f"{name_of(pool)}-", '"'):
            text = text.replace(start + case.hash, start + hash_)
        recorded = json.loads(text.replace("clusters/", f"{case.namespace}/"))
        return recorded, await api.get(kind_of(recorded), *key_of(recorded))

    assert annotations_of(pool).keys() == annotations_of(recorded_pool).keys()
    assert pool["metadata"]["finalizers"] == recorded_pool["metadata"]["finalizers"]
    for field in ("version", "replicas"):
        assert pool["status"][field] == recorded_pool["status"][field]

    recorded, made = await pair("MachineSet" if name == "agent-inplace" else "MachineDeployment")
    assert (labels_of(made), annotations_of(made)) == (labels_of(recorded), annotations_of(recorded))
    assert made["spec"] == recorded["spec"]
    for status in (made["status"], recorded["status"]):
        del status["observedGeneration"], status["conditions"][0]["lastTransitionTime"]
    assert made["status"] == recorded["status"]

    recorded, made = await pair("Secret", "user-data-")
    assert annotations_of(made) == annotations_of(recorded)
    assert {key: secret_text(made, key) for key in made["data"]} == recorded["stringData"]

    recorded, made = await pair("Secret", "token-")
    any_time = {names.GENERATED_AT: ""}
    assert annotations_of(made) | any_time == annotations_of(recorded) | any_time
    for key in recorded["stringData"].keys() - {"config", "payload", "cloud-config-hash"}:
        assert secret_text(made, key) == recorded["stringData"][key], key
    assert made["data"].keys() - {"payload"} == recorded["stringData"].keys() - {"payload"}
    assert_same_configs(secret_text(made, "config"), recorded["stringData"]["config"])


def assert_same_configs(*packed):
    """Of the API proxy, the stand-in has only the pod."""
    made, recorded = map(config_documents, packed)
    assert (
        proxy_pod(made)["spec"]["containers"][0]["name"]
        == proxy_pod(recorded)["spec"]["containers"][0]["name"]
    )
    for documents in (made, recorded):
        documents.remove(find(documents, "MachineConfig", "20-apiserver-haproxy"))
    assert made == recorded
