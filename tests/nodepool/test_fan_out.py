import base64
import gzip
import json
import random

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, HOSTED_CLUSTER
from hcp_controller.api.names import fnv
from hcp_controller.kube.objects import annotations_of, dig, secret_text
from hcp_controller.sandbox.objects import ClusterBuilder, bundle, machine_config
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.sandbox.standins import ClusterApi
from tests.nodepool.fleet import BUNDLE_GUARD, EXPIRY
from tests.trust.certificates import pem

A, B, C = pem("a"), pem("b"), pem("c")


async def test_a_change_rolls_every_pool_that_uses_it_once_and_no_other(api, fleet):
    ns = fleet.namespace
    await api.apply([bundle(ns, name, A) for name in ("ca", "proxy-ca", "other")], machine_config(ns, "motd"))
    one = await fleet.cluster("one", "Agent", "a1", trust_bundle="ca", proxy_ca="proxy-ca")
    await fleet.pool(one, "a2", config=["motd"])
    await fleet.cluster("two", "None", "b", trust_bundle="ca", config=["motd"])
    await fleet.cluster("three", "None", "c", trust_bundle="other", proxy_ca="proxy-ca")
    await fleet.cluster("four", "Agent", "d")
    elsewhere = ClusterBuilder(api.unique(), "one")
    await api.apply(elsewhere.complete(trust_bundle="ca"), bundle(elsewhere.namespace, "ca", A))
    await fleet.pool(elsewhere, "namesake")
    machines = await api.play(ClusterApi)
    running = await fleet.start()

    await api.apply(bundle(ns, "ca", A, B))
    await fleet.expect_rolled("a1", "a2", "b", why="a CA added")
    await api.apply(bundle(ns, "proxy-ca", B))
    await fleet.expect_rolled("a1", "a2", "c", why="the proxy's CA replaced")
    await api.apply(machine_config(ns, "motd", "changed"))
    await fleet.expect_rolled("a2", "b", why="spec.config")
    metrics = await running.metrics()
    assert {
        s.labels["reason"]: s.value for s in metrics.series("hcp_nodepool_rollouts_total") if s.value
    } == {
        "additionalTrustBundle": 3,
        "proxyTrustedCA": 3,
        "machineConfig": 2,
    }
    config = gzip.decompress(base64.b64decode(await fleet.pools["b"].token_value("config")))
    assert base64.b64encode(b"changed") in config

    await api.patch(HOSTED_CLUSTER, ns, "three", {"spec": {"additionalTrustBundle": None}})
    await fleet.expect_rolled("c", why="a bundle no longer named")

    await running.kill()
    await api.apply(bundle(ns, "ca", C), bundle(ns, "ca", B), bundle(ns, "proxy-ca", C))
    await api.apply(machine_config(ns, "motd", "tried"), machine_config(ns, "motd", "changed"))
    await running.start()
    await fleet.expect_rolled("a1", "a2", "b", "c", why="edits while the controller was down")
    assert [machines.rollouts(one.control_plane_namespace, name) for name in ("a1", "a2")] == [3, 4]


async def test_a_rollout_hands_over_new_secrets_and_says_why(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, "ca", A))
    guest = await fleet.cluster("one", "Agent", "agent", trust_bundle="ca")
    await fleet.cluster("two", "None", "none", trust_bundle="ca")
    await api.play(ClusterApi)
    await fleet.start()
    agent, none = fleet.pools.values()
    await agent.condition("UpdatingConfig", False)
    await api.stop_stand_ins()
    old = {pool: await pool.revision() for pool in (agent, none)}

    await api.apply(bundle(ns, "ca", B))
    await fleet.expect_rolled("agent", "none")
    for pool in (agent, none):
        new, tokens, user_data = (
            await pool.revision(),
            await pool.secrets("token"),
            await pool.secrets("user-data"),
        )
        assert {hash_: EXPIRY in annotations_of(obj) for hash_, obj in tokens.items()} == {
            old[pool]: True,
            new: False,
        }
        assert secret_text(tokens[new], BUNDLE_GUARD) == fnv(B)
        assert list(user_data) == [new]
        [source] = json.loads(secret_text(user_data[new], "value"))["ignition"]["config"]["merge"]
        assert {header["name"]: header["value"] for header in source["httpHeaders"]} == {
            "Authorization": f"Bearer {tokens[new]['data']['token']}",
            "NodePool": f"{ns}/{pool.name}",
            "TargetConfigVersionHash": new,
        }
        [message] = await api.eventually(lambda pool=pool: pool.events("RolloutStarted"))
        assert "spec.additionalTrustBundle, trust bundle ca" in message
    assert await none.deployment() is None
    await none.condition("UpdatingConfig", False)  # it has no machines to wait for
    await agent.condition("UpdatingConfig", True, saying="spec.additionalTrustBundle, trust bundle ca")
    await agent.condition("UpdatingVersion", False)

    await api.apply(bundle(ns, "ca", A))
    await fleet.expect_rolled("agent", "none", why="undone half-way")
    assert await agent.revision() == old[agent], "the nodes not yet replaced can stay"
    assert EXPIRY not in annotations_of((await agent.secrets("token"))[old[agent]])

    for pool in (agent, none):
        await pool.edit(release={"image": release_image(NEW_VERSION)})
    await fleet.expect_rolled("agent", "none", why="an upgrade")
    await agent.condition("UpdatingVersion", True, saying=f"to version {NEW_VERSION}")
    assert any("change of version" in message for message in await agent.events("RolloutStarted"))
    assert [(await pool.get())["status"]["version"] for pool in (agent, none)] == [OLD_VERSION, NEW_VERSION]

    await api.play(ClusterApi)
    await agent.condition("UpdatingVersion", False)
    await agent.condition("UpdatingConfig", False)
    assert (await agent.get())["status"]["version"] == NEW_VERSION
    await api.eventually(lambda: agent.events("RolloutFinished"))

    async def selector():
        name = dig(await agent.deployment(), "spec", "template", "spec", "infrastructureRef", "name")
        template = await api.get(AGENT_MACHINE_TEMPLATE, guest.control_plane_namespace, name)
        return dig(template, "spec", "template", "spec", "agentLabelSelector", "matchLabels", default={})

    async def selects_gpus():
        return await selector() == {"pool": "agent", "gpu": ""}

    assert await selector() == {"pool": "agent"}
    await agent.edit(platform={"agent": {"agentLabelSelector": {"matchLabels": {"gpu": ""}}}})
    await api.eventually(selects_gpus, seconds=10)
    await fleet.expect_rolled(why="a new template keeps the Secrets")


async def test_configs_too_large_for_a_token_do_not_hold_up_a_new_ca(api, fleet):
    ns, names = fleet.namespace, ("first", "second")
    await api.apply(bundle(ns, "ca", A), [machine_config(ns, name) for name in names])
    await fleet.cluster("one", "Agent", "agent", trust_bundle="ca", config=names)
    await fleet.start()
    noise = [base64.b85encode(random.Random(name).randbytes(380_000)).decode() for name in names]
    await api.apply(machine_config(ns, "first", noise[0]))
    await fleet.expect_rolled("agent", why="one of them fits")
    good = await fleet.pools["agent"].token_value("config")

    await api.apply(machine_config(ns, "second", noise[1]))
    await fleet.pools["agent"].condition("ValidMachineConfig", False, saying="a Secret holds no more")
    await api.apply(bundle(ns, "ca", B))
    await fleet.expect_rolled("agent")
    assert fnv(await fleet.pools["agent"].token_value("config")) == fnv(good)
