"""Rollouts wait for the control plane's copies, and tokens vouch for every valid copy and no other."""

from hcp_controller.api.kinds import HOSTED_CLUSTER
from hcp_controller.api.names import fnv, fnv_of_decimals
from hcp_controller.kube.objects import secret_text
from hcp_controller.sandbox.objects import PULL_SECRET, bundle, machine_config, pull_secret, secret
from hcp_controller.sandbox.standins import Copier
from tests.nodepool.fleet import BUNDLE_GUARD, becomes
from tests.trust.certificates import pem

A, B, C = pem("a"), pem("b"), pem("c")
PULL_GUARD = "pull-secret-hash"
RENEWED = '{"auths":{}}'


async def test_a_rollout_waits_for_the_copies_and_an_invalid_copy_is_never_vouched_for(api, fleet):
    ns, copier = fleet.namespace, Copier(api)
    await api.apply(bundle(ns, "ca", A), bundle(ns, "proxy-ca", A), machine_config(ns, "motd"))
    guest = await fleet.cluster(
        "one", "Agent", "agent", trust_bundle="ca", proxy_ca="proxy-ca", config=["motd"]
    )
    await copier.step(ns)
    await fleet.start()
    pool, plane = fleet.pools["agent"], guest.control_plane_namespace

    async def waits_for(copy):
        await pool.condition("RolloutPending", True, reason="WaitingForCopy", saying=copy)
        await fleet.expect_rolled(why=f"{copy} is behind")

    await api.apply(bundle(ns, "ca", B))
    await waits_for("ConfigMap user-ca-bundle")
    await api.apply(bundle(plane, "user-ca-bundle", B))
    await waits_for("ConfigMap machine-config-server")
    assert await pool.token_value(BUNDLE_GUARD) == fnv(B), "nodes can boot meanwhile"
    await copier.step(ns)
    await fleet.expect_rolled("agent")

    await api.apply(bundle(ns, "proxy-ca", C), pull_secret(ns, "renewed", RENEWED))
    await waits_for("ConfigMap machine-config-server")
    await copier.step(ns)
    await fleet.expect_rolled("agent")
    await api.patch(HOSTED_CLUSTER, ns, "one", {"spec": {"pullSecret": {"name": "renewed"}}})
    await waits_for("Secret pull-secret")
    await copier.step(ns)
    await fleet.expect_rolled("agent")

    await api.apply(bundle(plane, "user-ca-bundle", B[:200]))
    await api.apply(secret(plane, "pull-secret", {".dockerconfigjson": "{"}))
    await pool.condition("ValidTrustBundle", False, reason="InvalidCopy", saying="new nodes wait")
    await pool.condition("ValidMachineConfig", False, reason="InvalidCopy", saying="pull-secret")
    await api.apply(machine_config(ns, "motd", "changed"))
    await fleet.expect_rolled("agent")
    assert await pool.token_value(BUNDLE_GUARD) == fnv(B)
    assert await pool.token_value(PULL_GUARD) == fnv_of_decimals(RENEWED.encode())
    await copier.step(ns)
    await pool.condition("ValidTrustBundle", True)
    await pool.condition("ValidMachineConfig", True)


async def test_quiet_edits_reach_every_unexpired_token_and_rollouts_get_no_dearer(api, fleet):
    ns = fleet.namespace
    await api.apply(bundle(ns, "ca", A))
    await fleet.cluster("one", "Agent", "agent", trust_bundle="ca")
    await fleet.cluster("two", "None", "byhand", trust_bundle="ca")
    running = await fleet.start()

    async def guards(key):
        tokens = [token for pool in fleet.pools.values() for token in (await pool.secrets("token")).values()]
        return [secret_text(token, key) for token in tokens]

    for text in (B, C, A + B):
        running.mark()
        await api.apply(bundle(ns, "ca", text))
        await fleet.expect_rolled(*fleet.pools)
        for name in fleet.pools:
            assert len([write for write in running.writes(events=False) if name in write.name]) <= 7
        assert (await guards(BUNDLE_GUARD)).count(fnv(text)) == 4, "the new tokens, and those just left"

    await api.play(Copier)
    await api.apply(bundle(ns, "ca", "# reordered\n", B, A))
    await becomes(api, lambda: guards(BUNDLE_GUARD), [fnv("# reordered\n" + B + A)] * 8)
    assert await guards(PULL_GUARD) == [fnv_of_decimals(PULL_SECRET.encode())] * 8
    await api.apply(pull_secret(ns, f"{name}-pull-secret", RENEWED) for name in ("one", "two"))
    await becomes(api, lambda: guards(PULL_GUARD), [fnv_of_decimals(RENEWED.encode())] * 8)
    await fleet.expect_rolled(why="a cosmetic edit and new credentials")
