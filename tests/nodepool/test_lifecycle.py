"""A pool from its first nodes to its deletion."""

import json
from datetime import UTC, datetime, timedelta

from hcp_controller.api.kinds import (
    AGENT_MACHINE_TEMPLATE,
    MACHINE,
    MACHINE_HEALTH_CHECK,
    MACHINE_SET,
    NODE_POOL,
)
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import annotations_of, dig, format_time, labels_of, secret_data, secret_text
from hcp_controller.sandbox.objects import config_map, machine_config
from hcp_controller.sandbox.releases import NEW_VERSION, OLD_VERSION, release_image
from hcp_controller.sandbox.standins import ClusterApi, InPlaceUpgrader
from tests.nodepool.fleet import CURRENT_HASH, EXPIRY, becomes

H = "hypershift.openshift.io/"
PAUSED = "cluster.x-k8s.io/paused"
SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-"
LABEL = "managed.hypershift.openshift.io.team"
TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
TUNED = "apiVersion: tuned.openshift.io/v1\nkind: Tuned\nmetadata: {name: fast}\nspec: {profile: []}\n"


async def workload_gets(pool, *path, value):
    async def probe():
        return dig(await pool.deployment(), *path)

    await becomes(pool.api, probe, value)


async def add_machine(pool, name, **conditions):
    since = "2026-01-01T00:00:00Z"
    listed = [
        {"type": type_, "status": str(not reason), "lastTransitionTime": since, "reason": reason or "Fine"}
        for type_, reason in conditions.items()
    ]
    metadata = {"annotations": {H + "nodePool": f"{pool.guest.namespace}/{pool.name}"}}
    host = {"apiVersion": AGENT_MACHINE_TEMPLATE.api_version, "kind": "AgentMachine", "name": name}
    spec = {"clusterName": "one-x1", "bootstrap": {"dataSecretName": "other"}, "infrastructureRef": host}
    namespace = pool.guest.control_plane_namespace
    await pool.api.apply(MACHINE.new(namespace, name, metadata, spec=spec, status={"conditions": listed}))


async def patch_token(pool, hash_, *, annotations=None, **data):
    patch = {"metadata": {"annotations": annotations or {}}, "data": secret_data(data)}
    await pool.api.patch(SECRET, pool.guest.control_plane_namespace, f"token-{pool.name}-{hash_}", patch)


async def two_pools(api, fleet):
    await api.apply(machine_config(fleet.namespace, "motd"))
    guest = await fleet.cluster("one", "Agent", "replace", config=["motd"])
    await fleet.pool(guest, "inplace", config=["motd"], upgrade_type="InPlace")
    await api.play(ClusterApi)
    await api.play(InPlaceUpgrader)
    await fleet.start()
    for pool in fleet.pools.values():
        await pool.condition("UpdatingVersion", False)
    return guest.control_plane_namespace, *fleet.pools.values()


async def test_day_to_day_settings_arrive_without_a_rollout(api, fleet):
    namespace, replace, in_place = await two_pools(api, fleet)
    for pool in (replace, in_place):
        await pool.condition("Ready", True)
        await pool.condition("AllMachinesReady", False, reason="NotFound")
        await scale(pool)
        await pool.edit(nodeDrainTimeout="90s", nodeLabels={"team": "a"}, taints=[TAINT])
        await workload_gets(pool, "spec", "template", "spec", "nodeDrainTimeout", value="1m30s")
    await in_place.edit(management={"inPlace": {"maxUnavailable": "50%"}})
    await workload_gets(in_place, "metadata", "annotations", H + "nodePoolMaxUnavailable", value="3")

    async def passed_on():
        holders = await api.get(MACHINE, namespace, "m1"), (await in_place.deployment())["spec"]["template"]
        return [
            (labels_of(obj).get(LABEL), json.loads(annotations_of(obj).get(H + "nodePoolTaints", "0")))
            for obj in holders
        ]

    await add_machine(replace, "m1", Ready=None, NodeHealthy="NodeNotFound")
    await becomes(api, passed_on, [("a", [TAINT])] * 2)
    assert LABEL not in labels_of((await replace.deployment())["spec"]["template"])
    await replace.condition("AllMachinesReady", True)
    await replace.condition("AllNodesHealthy", False, reason="NodeNotFound", saying="1 of 1 Machines")
    for pool in (replace, in_place):
        await pool.edit(nodeDrainTimeout=None, nodeLabels=None, taints=None)
        await workload_gets(pool, "spec", "template", "spec", "nodeDrainTimeout", value=None)
    await becomes(api, passed_on, [(None, None)] * 2)

    await repair(replace, namespace)
    await tune(replace, namespace)
    await fleet.expect_rolled(why="none of this is on a node's disk")


async def scale(pool):
    await pool.edit(replicas=None, autoScaling={"min": 3, "max": 5})
    await workload_gets(pool, "spec", "replicas", value=3)
    await pool.condition("AutoscalingEnabled", True)
    workload = await pool.deployment()
    assert [annotations_of(workload)[SIZE + end] for end in ("min-size", "max-size")] == ["3", "5"]
    await pool.api.apply({**workload, "metadata": _identity(workload), "spec": {"replicas": 4}, "status": {}})
    await pool.edit(autoScaling={"max": 9})
    await workload_gets(pool, "metadata", "annotations", SIZE + "max-size", value="9")
    assert (await pool.deployment())["spec"]["replicas"] == 4, "the autoscaler's choice stands"
    await pool.edit(autoScaling={"min": 1, "max": 2})
    await workload_gets(pool, "spec", "replicas", value=2)
    await pool.edit(replicas=7, autoScaling=None)

    async def available():
        return (await pool.get())["status"]["replicas"]

    await becomes(pool.api, available, 7)
    assert annotations_of(await pool.deployment())[SIZE + "max-size"] == "0"


def _identity(obj):
    return {field: obj["metadata"][field] for field in ("namespace", "name")}


async def repair(pool, namespace):
    async def check():
        spec = dig(await pool.api.get(MACHINE_HEALTH_CHECK, namespace, pool.name), "spec")
        return spec and (spec["maxUnhealthy"], spec["unhealthyConditions"][0]["timeout"])

    await pool.edit(management={"autoRepair": True})
    await patch_token(pool, await pool.revision(), reason="InvalidConfig", message="no good")
    await pool.condition("ValidGeneratedPayload", False, reason="InvalidConfig", saying="no good")
    assert await check() is None, "no node has reached ignition yet"
    reached = {H + "ignition-reached": "True"}
    await patch_token(pool, await pool.revision(), annotations=reached, reason="AsExpected")
    for type_ in ("ValidGeneratedPayload", "ReachedIgnitionEndpoint", "AutorepairEnabled"):
        await pool.condition(type_, True)
    await becomes(pool.api, check, (2, "16m0s"))
    override = {"metadata": {"annotations": {H + "machine-health-check-max-unhealthy": "40%"}}}
    await pool.api.patch(NODE_POOL, pool.guest.namespace, pool.name, override)
    await becomes(pool.api, check, ("40%", "16m0s"))
    await pool.edit(management={"autoRepair": False})
    await becomes(pool.api, check, None)


async def tune(pool, namespace):
    async def mirrored():
        found = await pool.api.get(CONFIG_MAP, namespace, f"tuned-{pool.name}")
        return "name: fast" in dig(found, "data", "tuning", default="")

    await pool.api.apply(config_map(pool.guest.namespace, "tuned", {"tuning": TUNED}))
    await pool.edit(tuningConfig=[{"name": "tuned"}])
    await becomes(pool.api, mirrored, True)
    await pool.api.apply(config_map(pool.guest.namespace, "tuned", {"tuning": "kind: Pod"}))
    await pool.condition("ValidTuningConfig", False, saying="/tuned")
    assert await mirrored(), "the last good one stands"
    await pool.edit(tuningConfig=None)
    await becomes(pool.api, mirrored, False)


async def test_a_pool_upgrades_pauses_renews_its_tokens_and_leaves_nothing_behind(api, fleet):
    namespace, replace, in_place = await two_pools(api, fleet)
    await upgrade(fleet, replace, in_place)
    await pause(fleet, replace, in_place)
    await renew_tokens(fleet, replace)

    await api.apply(config_map(fleet.namespace, "tuned", {"tuning": TUNED}))
    await replace.edit(tuningConfig=[{"name": "tuned"}])
    await api.eventually(lambda: api.get(CONFIG_MAP, namespace, "tuned-replace"))
    await add_machine(replace, "m1", Ready=None)
    held = {"metadata": {"finalizers": ["cluster.x-k8s.io/machineset"]}}
    await api.patch(MACHINE_SET, namespace, "inplace", held)
    for pool in (replace, in_place):
        await pool.edit(pausedUntil="true")
        await workload_gets(pool, "metadata", "annotations", PAUSED, value="true")
        await api.delete(NODE_POOL, fleet.namespace, pool.name)
    await becomes(api, in_place.get, None)
    leaving = await in_place.deployment()
    assert "deletionTimestamp" in leaving["metadata"]
    assert PAUSED not in annotations_of(leaving), "Cluster API would never finish with it"
    await becomes(api, replace.deployment, None)
    await fleet.controller.idle()
    assert await replace.get(), "a Machine is left"
    assert await replace.secrets("user-data")

    await api.delete(MACHINE, namespace, "m1")
    await becomes(api, replace.get, None)
    for kind in (SECRET, CONFIG_MAP, AGENT_MACHINE_TEMPLATE):
        assert [obj for obj in await api.list(kind, namespace) if H + "nodePool" in annotations_of(obj)] == []


async def upgrade(fleet, replace, in_place):
    await fleet.api.stop_stand_ins()
    old = await in_place.revision()
    for pool in (replace, in_place):
        await pool.edit(release={"image": release_image(NEW_VERSION)})
    await fleet.expect_rolled("replace", "inplace")
    for pool in (replace, in_place):
        await pool.condition("UpdatingVersion", True)
        assert (await pool.get())["status"]["version"] == OLD_VERSION
        assert dig(await pool.deployment(), "spec", "template", "spec", "version") == NEW_VERSION
    asked = annotations_of(await in_place.deployment())
    assert (asked[CURRENT_HASH], asked[H + "nodePoolTargetConfigVersion"]) == (old, await in_place.revision())

    failure = {"metadata": {"annotations": {H + "nodePoolUpgradeInProgressFalse": "a node is degraded"}}}
    await fleet.api.patch(MACHINE_SET, in_place.guest.control_plane_namespace, "inplace", failure)
    await in_place.condition("UpdatingVersion", False, reason="InplaceUpgradeFailed", saying="degraded")
    await fleet.api.play(ClusterApi)
    await fleet.api.play(InPlaceUpgrader)
    for pool in (replace, in_place):
        await pool.condition("UpdatingVersion", False, reason="AsExpected")
        done = await pool.get()
        assert done["status"]["version"] == NEW_VERSION
        assert annotations_of(done)[CURRENT_HASH] == await pool.revision()


async def pause(fleet, replace, in_place):
    for pool in (replace, in_place):
        await pool.edit(pausedUntil="true", replicas=5)
        await pool.condition("ReconciliationActive", False, reason="ReconciliationPaused")
    await fleet.api.apply(machine_config(fleet.namespace, "motd", "while paused"))
    for pool in (replace, in_place):
        await pool.condition("RolloutPending", True, reason="ReconciliationPaused", saying="machineConfig")
        workload = await pool.deployment()
        assert (annotations_of(workload)[PAUSED], workload["spec"]["replicas"]) == ("true", 2)
    await fleet.expect_rolled(why="paused")

    end = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    await in_place.edit(pausedUntil=format_time(end))
    await replace.edit(pausedUntil="false")
    await workload_gets(in_place, "metadata", "annotations", PAUSED, value=None)
    assert datetime.now(UTC) >= end
    await fleet.expect_rolled("replace", "inplace", why="resumed")
    for pool in (replace, in_place):
        await pool.condition("ReconciliationActive", True)
        await workload_gets(pool, "spec", "replicas", value=5)


async def renew_tokens(fleet, pool):
    api, first = fleet.api, await pool.revision()

    async def boots_with_rotated_token():
        user_data = (await pool.secrets("user-data"))[first]
        return f"Bearer {secret_data({'token': 'rotated'})['token']}" in secret_text(user_data, "value")

    async def tokens():
        return set(await pool.secrets("token"))

    await patch_token(pool, first, token="rotated", old_token="earlier")
    await api.eventually(boots_with_rotated_token)

    await api.apply(machine_config(fleet.namespace, "motd", "tried"))
    await fleet.expect_rolled("replace", "inplace")
    await pool.condition("UpdatingConfig", False)
    expiry = datetime.fromisoformat(annotations_of((await pool.secrets("token"))[first])[EXPIRY])
    assert timedelta(minutes=110) < expiry - datetime.now(UTC) <= timedelta(hours=2)
    await api.apply(machine_config(fleet.namespace, "motd", "while paused"))
    await fleet.expect_rolled("replace", "inplace", why="back to an earlier config")
    revived = (await pool.secrets("token"))[first]
    assert (EXPIRY in annotations_of(revived), secret_text(revived, "old_token")) == (False, "earlier")
    assert await boots_with_rotated_token()

    soon = format_time(datetime.now(UTC) + timedelta(seconds=1.5))
    for hash_ in await tokens() - {first}:
        await patch_token(pool, hash_, annotations={EXPIRY: soon})
    await becomes(api, tokens, {first})
    await api.delete(SECRET, pool.guest.control_plane_namespace, f"token-{pool.name}-{first}")
    await becomes(api, tokens, {first})
    await becomes(api, boots_with_rotated_token, False)
    assert await pool.revision() == first
