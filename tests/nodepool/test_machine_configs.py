"""A machine config counts for its meaning, and a bad one changes nothing."""

import json
import random

import pytest
import yaml

from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.nodepool.inputs.machineconfig import read_config_map, set_fingerprint
from hcp_controller.sandbox.objects import bundle, config_map
from tests.trust.certificates import pem

MCO = "machineconfiguration.openshift.io/v1"
UNIT = {"name": "a.service", "enabled": True, "contents": "[Unit]\nDescription=caf\u00e9: #1\n"}
DOCUMENTS = [
    {
        "apiVersion": MCO,
        "kind": "MachineConfig",
        "metadata": {"name": "50-unit"},
        "spec": {
            "kernelArguments": ["quiet", "0644", "on"],
            "config": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [UNIT]}},
        },
    },
    {
        "apiVersion": MCO,
        "kind": "KubeletConfig",
        "metadata": {"name": "pods"},
        "spec": {"kubeletConfig": {"maxPods": 500}},
    },
    {
        "apiVersion": "config.openshift.io/v1",
        "kind": "ImageDigestMirrorSet",
        "metadata": {"name": "mirrors"},
        "spec": {"imageDigestMirrors": [{"source": "a.test/x", "mirrors": ["b.test/x", "c.test/x"]}]},
    },
]
PLAIN = yaml.safe_dump_all(DOCUMENTS)
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


def read(text):
    return read_config_map(config_map("ns", "mine", {"config": text}))


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def reformatted(rng):
    def spell(document):
        if rng.random() < 0.2:
            return json.dumps(document, indent=rng.choice((None, 2))) + "\n"
        return "# a comment\n" * rng.randrange(2) + yaml.safe_dump(
            document,
            sort_keys=False,
            indent=rng.choice((2, 4)),
            width=rng.choice((20, 200)),
            allow_unicode=rng.choice((True, False)),
            default_style=rng.choice((None, '"', "'")),
            default_flow_style=rng.choice((None, True, False)),
        )

    text = "---\n".join(spell(shuffled(each, rng)) for each in rng.sample(DOCUMENTS, len(DOCUMENTS)))
    return (rng.choice(("", "---\n")) + text + rng.choice(("", "---\n"))).replace(
        "\n", rng.choice(("\n", "\r\n"))
    )


def test_no_spelling_changes_the_fingerprint_or_what_nodes_get():
    rng, expected = random.Random(0), read(PLAIN)
    for _ in range(200):
        configs = read(text := reformatted(rng))
        assert set(configs) == set(expected), text
        assert set_fingerprint(configs) == set_fingerprint(expected)


@pytest.mark.parametrize(
    ("old", "new"), [("500", "501"), ("500", "'500'"), ("true", "false"), ("b.test", "d.test"), ("#1", "#2")]
)
def test_a_change_of_meaning_changes_the_fingerprint(old, new):
    assert set_fingerprint(read(PLAIN.replace(old, new))) != set_fingerprint(read(PLAIN))


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("kind: [", "not valid YAML"),
        ("apiVersion: v1\nkind: Pod", "kind Pod is not supported"),
        ("apiVersion: v1\nkind: MachineConfig", f"needs apiVersion {MCO}"),
        (f"apiVersion: {MCO}\nkind: MachineConfig\nspec: {{fips: maybe}}", "spec.fips must be true or false"),
        ("a: " + "[" * 101 + "]" * 101, "more than 100 levels"),
        (LAUGHS, "more than 50,000 keys and values"),
    ],
)
def test_a_bad_document_is_named_with_its_cause(text, saying):
    message = read(f"{PLAIN}---\n{text}").message
    assert message.startswith("ConfigMap ns/mine, document 4, line ")
    assert saying in message


async def test_the_last_good_config_stands_even_while_a_new_ca_rolls(api, fleet):
    ns = fleet.namespace

    async def write(text):
        await api.apply(config_map(ns, "mine", {"config": text}))

    await write(PLAIN)
    await api.apply(bundle(ns, "ca", pem("a")))
    await fleet.cluster("one", "Agent", "agent", trust_bundle="ca", config=["mine"])
    await fleet.start()
    pool = fleet.pools["agent"]
    good = await pool.config()

    await write(PLAIN.replace("500", "501") + "---\nkind: Pod\n")
    await pool.condition("ValidMachineConfig", False, saying=f"{ns}/mine, document 4")
    await api.apply(bundle(ns, "ca", pem("b")))
    await fleet.expect_rolled("agent", why="a new CA")
    assert await pool.config() == good
    await write("\n")
    await pool.condition("ValidMachineConfig", False, saying="is blank")
    await api.delete(CONFIG_MAP, ns, "mine")
    await pool.condition("ValidMachineConfig", False, saying="does not exist")
    await write(reformatted(random.Random(1)))
    await pool.condition("ValidMachineConfig", True)
    await fleet.expect_rolled(why="restored in another spelling")
