import json
import textwrap

import yaml

from hcp_controller.api.names import fnv, fnv_of_decimals
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.sandbox.objects import bundle, config_map, machine_config, pull_secret
from tests.nodepool.fleet import BUNDLE_GUARD
from tests.trust.certificates import pem

A, B = pem("a"), pem("b")
RESPELLINGS = {
    "reordered": B + A,
    "repeated": A + B + A,
    "comments": f"# ours\n{A}# theirs\n{B}",
    "text between": f"{A}Subject: CN=b, valid for ages\n{B}",
    "CRLF": (A + B).replace("\n", "\r\n"),
    "BOM at the start": "\ufeff" + A + B,
    "BOM in the middle": A + "\ufeff" + B,
    "indented": textwrap.indent(A + B, "    "),
    "no last newline": A + B.rstrip(),
    "END and BEGIN glued": A.rstrip() + B,
}


async def test_cosmetic_edits_roll_nothing_and_new_nodes_can_still_boot(api, fleet):
    ns, motd = fleet.namespace, machine_config(fleet.namespace, "motd")
    await api.apply(bundle(ns, "ca", A, B), motd)
    guests = [
        await fleet.cluster(name, platform, name, trust_bundle="ca", proxy_ca="ca", config=["motd"])
        for name, platform in (("agent", "Agent"), ("none", "None"))
    ]
    running = await fleet.start()
    pools = fleet.pools.values()

    for case, text in RESPELLINGS.items():
        await api.apply(bundle(ns, "ca", text))
        for pool in pools:  # the guard also shows that the edit was seen, and found valid
            await pool.token_gets(BUNDLE_GUARD, fnv(text))
        await running.idle()
        assert running.logs("rollout started") == [], case

    content = json.dumps({"auths": {"mirror.example.com": {"auth": "bmV3Om5ldw=="}}})
    for pool in pools:
        await api.apply(pull_secret(ns, pool.guest.pull_secret_name, content))
        await pool.token_gets("pull-secret-hash", fnv_of_decimals(content.encode()))
    await fleet.expect_rolled(why="respellings, and the pull secret's content")

    await api.apply(config_map(ns, "ca", {"next.crt": pem("c")}))
    await fleet.expect_rolled(why="another key")

    as_json = json.dumps(yaml.safe_load(motd["data"]["config"]), indent=4)
    await api.apply(config_map(ns, "motd", {"config": f"# reviewed\n---\n{as_json}\n"}))
    await fleet.expect_rolled(why="a machine config reformatted")

    for gone, condition in ((bundle(ns, "ca", A, B), "ValidTrustBundle"), (motd, "ValidMachineConfig")):
        await api.delete(CONFIG_MAP, ns, gone["metadata"]["name"])
        for pool in pools:
            await pool.condition(condition, False)
        await api.apply(gone)
        for pool in pools:
            await pool.condition(condition, True)
    await fleet.expect_rolled(why="deleted and recreated")

    await api.apply(bundle(ns, "twin", B, A))
    await api.apply(guest.hosted_cluster(trust_bundle="twin", proxy_ca="twin") for guest in guests)
    for pool in pools:
        await pool.token_gets(BUNDLE_GUARD, fnv(B + A))
    await fleet.expect_rolled(why="another ConfigMap with the same certificates")
    assert (await running.metrics()).total("hcp_nodepool_rollouts_total") == 0

    await api.apply(bundle(ns, "twin", B))
    await fleet.expect_rolled("agent", "none", why="the new ConfigMap is the one that counts now")
