"""Taking pools over from stock in every state that it may leave them in."""

import json
from datetime import UTC, datetime, timedelta

from hcp_controller.api.kinds import AGENT_MACHINE_TEMPLATE, MACHINE_DEPLOYMENT
from hcp_controller.api.names import fnv
from hcp_controller.kube.kinds import LEASE
from hcp_controller.kube.objects import annotations_of, dig, format_time, key_of, name_of
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.standins import ClusterApi
from tests.nodepool.fleet import BUNDLE_GUARD, CURRENT_HASH, EXPIRY
from tests.nodepool.recorded import OTHER_RELEASE, H, RecordedPool, every, proxy_image
from tests.support.paths import needs_recordings
from tests.support.recordings import FLAGS, find
from tests.trust.certificates import pem

pytestmark = needs_recordings

ROLL_NOW = "hcp-controller/roll-now"


def renamed(obj, old, new):
    return json.loads(json.dumps(obj).replace(old, new))


def stock_lease(namespace, seconds):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "stock", "leaseDurationSeconds": seconds, "renewTime": now}
    return LEASE.new(namespace, "hypershift-operator-leader-elect", spec=spec)


async def test_a_rollout_in_flight_finishes_as_it_is(api, controller):
    pool = RecordedPool.of(api, "agent")
    case, old = pool.guest, "0badc0de"
    expiry = format_time(datetime.now(UTC) + timedelta(hours=1))
    case.stock.append(
        objects.merged(renamed(case.token, case.hash, old), {"metadata": {"annotations": {EXPIRY: expiry}}})
    )
    pool.recorded("NodePool")["metadata"]["annotations"] |= {
        CURRENT_HASH: old,
        H + "nodePoolCurrentConfig": old,
    }
    pool.recorded("MachineDeployment")["status"]["updatedReplicas"] = 1
    await case.apply_stock(api)
    running = await controller(*FLAGS)
    await pool.condition("UpdatingConfig", True)
    assert annotations_of(await pool.get())[CURRENT_HASH] == old

    await api.play(ClusterApi)
    await pool.condition("UpdatingConfig", False)
    await running.settled(0.3)
    assert annotations_of(await pool.get())[CURRENT_HASH] == case.hash
    assert await pool.tokens() == {old, case.hash}
    assert running.writes("machinedeployments") == []
    assert annotations_of((await pool.secrets("token"))[old])[EXPIRY] == expiry


async def test_edits_from_before_we_came_are_reported_and_roll_only_on_request(api, controller):
    bundle, config, image, selector, upgraded = (
        RecordedPool.of(api, case) for case in ("agent-proxy", "agent-proxy", "agent", "agent", "agent")
    )
    for name in ("user-ca", "user-ca-bundle"):
        [config_map] = (obj for obj in bundle.guest.given if name_of(obj) == name)
        config_map["data"]["ca-bundle.crt"] = pem("a")
    kubelet = find(config.guest.given, "ConfigMap", "kubelet")["data"]
    kubelet["config"] = kubelet["config"].replace("500", "400")
    image.recorded("NodePool")["metadata"]["annotations"][H + "haproxy-image"] = "example.com/mine:1"
    selector.recorded("NodePool")["spec"]["platform"]["agent"]["agentLabelSelector"]["matchLabels"]["a"] = "b"
    upgraded.recorded("NodePool")["spec"]["release"] = OTHER_RELEASE
    doubted = [
        (bundle, "additionalTrustBundle"),
        (config, "machineConfig"),
        (image, "apiServerProxyImage"),
        (selector, "machineTemplate"),
    ]
    for pool in (bundle, config, image, selector, upgraded):
        await pool.guest.apply_stock(api)
    running = await controller(*FLAGS)
    for pool, input_ in doubted:
        await pool.condition("PossiblyStale", True, reason="EditedBeforeAdoption", saying=input_)
    await bundle.token_gets(BUNDLE_GUARD, fnv(pem("a").encode()))  # so that new nodes can boot
    await running.restart()  # the guard was the evidence, and the doubt must outlive it
    await every(api, running, upgraded.rolled_once, *(p.stayed for p, _ in doubted), bundle.is_stale)

    for pool, _ in doubted:
        await pool.annotate({ROLL_NOW: "1"})
    await selector.condition("UpdatingPlatformMachineTemplate", True)
    await every(api, running, bundle.rolled_once, config.rolled_once, image.rolled_once, selector.stayed)
    assert await proxy_image(image) == "example.com/mine:1"
    assert [input_ for pool, input_ in doubted if await pool.is_stale()] == []


async def test_we_stand_back_while_stock_is_live_and_then_keep_what_it_did(api, controller):
    rolled, renamed_template, edited = (
        RecordedPool.of(api, case) for case in ("agent-proxy", "agent", "agent")
    )
    pools, home = (rolled, renamed_template, edited), await api.namespace()
    for pool in pools:
        await pool.guest.apply_stock(api)
    await api.apply(stock_lease(home, 600))
    running = await controller(*FLAGS)
    await running.settled(0.3)
    assert running.writes() == []
    assert (await running.metrics()).total("hcp_standing_back", kind="NodePool") == 3
    assert any("--mode assist" in line for line in running.log_lines())

    await api.apply(stock_lease(home, 1))  # its last renewal
    await every(api, running, *(pool.is_adopted for pool in pools))
    assert (await running.metrics()).series("hcp_standing_back") == []

    async def standing_back():
        return (await running.metrics()).total("hcp_standing_back", kind="NodePool") == 3

    await api.apply(stock_lease(home, 600))
    await api.eventually(standing_back)
    running.mark()
    # Stock gives one pool new Secrets, and another a template of the same meaning under its own name.
    for obj in rolled.guest.stock:
        await api.apply(renamed(obj, rolled.guest.hash, "5700c4ed"))
    template = name_of(renamed_template.recorded("AgentMachineTemplate"))
    for obj in renamed_template.guest.stock:
        await api.apply(renamed(obj, template, "stocks-new-name"))
    await api.apply(objects.bundle(rolled.guest.namespace, "proxy-ca", pem("a")))
    await edited.edit(release=OTHER_RELEASE)  # and stock dies before it sees this
    await running.settled(0.3)
    assert running.writes(events=False) == []

    await api.delete(LEASE, *key_of(stock_lease(home, 1)))
    await every(api, running, edited.rolled_once, renamed_template.stayed)
    await rolled.condition("PossiblyStale", True, saying="proxyTrustedCA")
    assert await rolled.revision() == "5700c4ed"
    assert await rolled.tokens() == {rolled.guest.hash, "5700c4ed"}
    in_use = dig(await renamed_template.deployment(), "spec", "template", "spec", "infrastructureRef", "name")
    assert in_use == "stocks-new-name"
    assert await api.get(AGENT_MACHINE_TEMPLATE, renamed_template.guest.control_plane_namespace, in_use)
    moved = {write.namespace for write in running.writes(MACHINE_DEPLOYMENT.plural)}
    assert moved == {edited.guest.control_plane_namespace}
