"""Each case recorded from stock, both ways: made from nothing, and taken over."""

import base64
import copy
import json

import yaml

from hcp_controller.kube.objects import annotations_of, dig, key_of, labels_of, name_of, secret_text
from hcp_controller.sandbox.apply import kind_of
from hcp_controller.sandbox.objects import machine_config
from hcp_controller.sandbox.standins import ClusterApi, InPlaceUpgrader
from tests.nodepool.recorded import H, RecordedPool, every
from tests.support.paths import needs_recordings
from tests.support.recordings import CASES, FLAGS, config_documents, proxy_files, proxy_ignition, proxy_pod

pytestmark = needs_recordings

OUR_CONDITIONS = {"ValidTrustBundle": ("True", "AsExpected"), "SupportedSpec": ("True", "AsExpected")}
PROBE_DEFAULTS = {"failureThreshold": 3, "successThreshold": 1}


def pruned(value):
    """Without the empty fields that Go spells out."""
    if isinstance(value, dict):
        items = ((key, pruned(item)) for key, item in value.items())
        return {key: item for key, item in items if item not in (None, "", {}, [])}
    return [pruned(item) for item in value] if isinstance(value, list) else value


def config_meaning(packed):
    documents = config_documents(packed)
    ignition, pod = proxy_ignition(documents), proxy_pod(documents)
    if probe := pod["spec"]["containers"][0].get("livenessProbe"):
        probe |= PROBE_DEFAULTS | probe
    haproxy = proxy_files(documents).get("/etc/kubernetes/apiserver-proxy-config/haproxy.cfg", "")
    wanted = ("bind", "server", "timeout", "maxconn", "retries", "mode")
    # The scripts, the unit and HAProxy's config are worded our own way.
    for file in ignition["storage"]["files"]:
        del file["contents"]
    for unit in ignition["systemd"]["units"]:
        unit["contents"] = {line for line in unit["contents"].splitlines() if "Description" not in line}
    for document in documents:
        if document["kind"] == "MachineConfig" and not document["spec"].get("fips"):
            document["spec"].pop("fips", None)
    return {
        "documents": {(each["kind"], name_of(each)): pruned(each) for each in documents},
        "pod": pruned(pod),
        "haproxy": {line.strip() for line in haproxy.splitlines() if line.strip().startswith(wanted)},
    }


def meaning(obj):
    """All of an object that either controller is answerable for."""
    private = ("hcp-controller/", H + "desired-state-hash", H + "last-token-generation-time")
    result = {
        field: {key: value for key, value in read(obj).items() if not key.startswith(private)}
        for field, read in (("labels", labels_of), ("annotations", annotations_of))
    }
    result |= {field: obj["metadata"].get(field) for field in ("finalizers", "ownerReferences")}
    result |= {"spec": copy.deepcopy(obj.get("spec")), "immutable": bool(obj.get("immutable"))}
    if obj["kind"] == "Secret":
        data = dict(obj["stringData"])
        for key, read in (("config", config_meaning), ("value", lambda text: pruned(json.loads(text)))):
            data |= {key: read(data[key])} if key in data else {}
        result |= {"data": data, "type": obj["type"]}
    elif obj["kind"] == "ConfigMap":
        result["data"] = {key: pruned(yaml.safe_load(text)) for key, text in obj["data"].items()}
        result["annotations"].pop(H + "nodePool", None)  # stock has it on some; we have it on all
    elif obj["kind"] == "AzureMachineTemplate":
        key = base64.b64decode(result["spec"]["template"]["spec"].pop("sshPublicKey"))
        assert key.startswith(b"ssh-rsa AAAA")
    elif obj["kind"] == "NodePool":
        result["ownerReferences"] = [(owner["kind"], owner["name"]) for owner in result["ownerReferences"]]
        result["status"] = obj["status"] | {"conditions": conditions(obj)}
        del result["spec"]  # stock writes to it and we do not
    if "MachineTemplate" in obj["kind"]:
        result["spec"]["template"].pop("metadata", None)
    return result


def conditions(pool):
    found = {each["type"]: (each["status"], each["reason"]) for each in pool["status"]["conditions"]}
    return OUR_CONDITIONS | found


async def in_our_names(pool):
    """Stock's objects, with our hashes, template name and token in place of its own."""
    ours, stocks = annotations_of(await pool.get()), annotations_of(pool.recorded("NodePool"))
    tokens = pool.guest.token["stringData"]["token"], await pool.token_value("token")
    swaps = [tokens, [base64.b64encode(token.encode()).decode() for token in tokens]]
    for key in ("nodePoolCurrentConfig", "nodePoolCurrentConfigVersion", "nodePoolPlatformMachineTemplate"):
        assert H + key in ours
        swaps.append((stocks[H + key], ours[H + key]))
    text = json.dumps(pool.guest.stock)
    for old, new in swaps:
        text = text.replace(old, new)
    return json.loads(text)


async def matches_stock(api, pool):
    for expected in await in_our_names(pool):
        written = await api.get(kind_of(expected), *key_of(expected))
        assert written, key_of(expected)
        if expected["kind"] == "Secret":
            written["stringData"] = {key: secret_text(written, key) for key in written["data"]}
        assert meaning(written) == meaning(expected), key_of(expected)
    return True


async def test_from_the_given_objects_we_write_what_stock_wrote(api, controller):
    pools = [RecordedPool.of(api, case) for case in CASES]
    for pool in pools:
        await pool.guest.apply_given(api)
    await api.play(ClusterApi)
    await api.play(InPlaceUpgrader)
    await controller(*FLAGS)
    for pool in pools:
        revision = await api.eventually(pool.revision)
        token = (await pool.secrets("token"))[revision]
        answer = {key: pool.guest.token["stringData"][key] for key in ("reason", "message")}
        reached = {"annotations": {H + "ignition-reached": "True"}}
        await api.patch(
            kind_of(pool.guest.token), *key_of(token), {"metadata": reached, "stringData": answer}
        )
    for pool in pools:
        await api.eventually(lambda pool=pool: matches_stock(api, pool))
        assert (await pool.get())["metadata"]["generation"] == 1, "the spec is its owner's"


async def test_a_pool_that_stock_ran_is_taken_over_as_it_is_and_rolls_once_at_its_next_change(
    api, controller
):
    pools = [RecordedPool.of(api, case) for case in CASES]
    for pool in pools:
        await pool.guest.apply_stock(api)
    before = [await pool.deployment() for pool in pools]
    running = await controller(*FLAGS)
    await every(api, running, *(pool.is_adopted for pool in pools))
    assert [await pool.deployment() for pool in pools] == before
    assert [write for write in running.writes() if "machine" in write.resource] == []
    assert {write.verb for write in running.writes("secrets")} == {"patch"}  # our label
    for pool in pools:
        assert await pool.stayed()
        assert await matches_stock(api, pool)  # which includes having no PossiblyStale condition

    for pool in pools:
        await api.apply(machine_config(pool.guest.namespace, "added"))
        await pool.edit(config=[*pool.guest.pool["spec"].get("config", ()), {"name": "added"}])
    await every(api, running, *(pool.rolled_once for pool in pools))
    assert len(running.logs("rollout started")) == len(pools)
    for pool, old in zip(pools, before, strict=True):
        path = ("spec", "template", "spec", "infrastructureRef")
        assert dig(await pool.deployment(), *path) == dig(old, *path)
