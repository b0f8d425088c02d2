"""A pool that cannot go on says why, and holds up only the waves behind it."""

import pytest

from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import annotations_of
from hcp_controller.sandbox.objects import machine_config
from tests.nodepool.fleet import becomes
from tests.pacing.gate.refusals import (
    POLICY,
    POLICY_MESSAGE,
    WEBHOOK,
    deployments_frozen,
    secrets_webhook_down,
)
from tests.support.proxy import ALWAYS, status

LIMIT = "--max-concurrent-rollouts=1"


async def shown(commands, name, *flags):
    clusters = (await commands.json("status", *flags))["clusters"]
    return next(pool for cluster in clusters for pool in cluster["pools"] if pool["name"] == name)


async def touch(api, namespace, name):
    """Make the controller read a ConfigMap again."""
    await api.patch(CONFIG_MAP, namespace, name, {"metadata": {"labels": {"touched": api.unique()}}})


@pytest.mark.parametrize("refusal", ["policy", "webhook"])
async def test_a_pool_whose_write_is_refused_has_no_slot_shows_the_cause_and_still_scales(
    api, stage, commands, tmp_path, refusal
):
    await stage.trust("a")
    guest = await stage.cluster("one", "Agent", "refused", trust_bundle="ca")
    await stage.cluster("two", "Agent", "healthy", trust_bundle="ca")
    await stage.annotate("healthy", hold="true")  # so that the refused pool asks for the slot first
    await stage.run(LIMIT)
    refused, plane = stage.pools["refused"], guest.control_plane_namespace
    if refusal == "policy":
        obstacle, cause = deployments_frozen(api, plane, "refused"), POLICY_MESSAGE
    else:
        obstacle, cause = secrets_webhook_down(api, plane, tmp_path), "webhook"

    async def replicas():
        return (await refused.deployment())["spec"]["replicas"]

    async def is_logged_by_name():
        name = f"Policy '{POLICY}' with binding '{POLICY}'" if refusal == "policy" else WEBHOOK
        return any(name in line for line in stage.controller.log_lines())

    async with obstacle:
        await stage.trust("a", "b")
        assert cause in " ".join(await api.eventually(lambda: refused.events("ReconcileError")))
        await stage.waits("refused", "WriteRefused", cause)
        await api.eventually(is_logged_by_name)
        pool = await shown(commands, "refused", LIMIT)
        assert (pool["phase"], cause in pool["waitingFor"]) == ("Blocked", True), pool
        assert (await stage.controller.metrics()).total("hcp_nodepool_rolling") == 0

        await refused.edit(replicas=5)
        await becomes(api, replicas, 5)
        await stage.annotate("healthy", hold=None)
        await stage.rolling("healthy")

    await stage.annotate("refused", wave="100")  # wakes it, whatever its back-off has grown to
    await stage.rolling("healthy")
    await stage.machines.finish("healthy")
    await stage.rolling("refused")
    assert (stage.machines.most_at_once, stage.rollouts()) == (1, {"refused": 1, "healthy": 1})


async def test_a_slot_offered_to_a_pool_whose_pass_fails_goes_to_the_next(api, stage, proxy):
    await stage.trust("a")
    await api.apply(machine_config(stage.namespace, "motd"))
    guest = await stage.cluster("one", "Agent", "a-first", "c-last", trust_bundle="ca")
    await stage.pool(guest, "b-failing", config=["motd"])
    waiters = ("b-failing", "c-last")
    for name in waiters:
        await stage.annotate(name, hold="true")
    await stage.run(LIMIT, kubeconfig=proxy.kubeconfig, user=proxy.user)
    await stage.trust("a", "b")
    await stage.rolling("a-first")
    for name in waiters:
        await stage.annotate(name, hold=None)
        await stage.waits(name, "WaitingForSlot")

    failure = proxy.add(status(403), method="GET", path="/configmaps/motd$", times=ALWAYS)
    await touch(api, stage.namespace, "motd")
    await api.eventually(lambda: failure.hits)
    await stage.machines.finish("a-first")
    await stage.rolling("c-last")

    proxy.heal()
    await touch(api, stage.namespace, "motd")
    await stage.rolling("c-last")
    await stage.machines.finish("c-last")
    await stage.rolling("b-failing")
    assert stage.machines.most_at_once == 1


async def test_later_waves_wait_for_a_canary_that_cannot_be_read_and_name_it(api, stage, proxy, commands):
    await stage.trust("a")
    await api.apply(machine_config(stage.namespace, "motd"))
    await stage.cluster("one", "Agent", "canary", config=["motd"], trust_bundle="ca")
    await stage.cluster("two", "Agent", "bulk", trust_bundle="ca")
    await stage.annotate("canary", wave="0", hold="true")
    await stage.run(kubeconfig=proxy.kubeconfig, user=proxy.user)
    await stage.trust("a", "b")
    await stage.waits("canary", "Held")
    await stage.waits("bulk", "WaitingForWave")
    state = annotations_of(await stage.pools["canary"].get())["hcp-controller/state"]

    async def bulk_waits_for_the_canary():
        await stage.waits("bulk", "WaitingForWave", f"{stage.namespace}/canary")
        await stage.rolling()

    await stage.annotate("canary", state='{"version": 999}')
    await stage.waits("canary", "UnreadableState")
    await bulk_waits_for_the_canary()
    assert "canary" in (await shown(commands, "bulk"))["waitingFor"]
    await stage.controller.restart()
    await bulk_waits_for_the_canary()

    failure = proxy.add(status(403), method="GET", path="/configmaps/motd$", times=ALWAYS)
    await touch(api, stage.namespace, "motd")
    await api.eventually(lambda: failure.hits)
    await stage.annotate("canary", state=state, hold=None)
    await bulk_waits_for_the_canary()

    proxy.heal()
    await touch(api, stage.namespace, "motd")
    await stage.rolling("canary")
    await stage.machines.finish("canary")
    await stage.rolling("bulk")
