"""The real controller, against a writer that undoes what it writes."""

import anyio

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.kube.objects import dig, key_of
from tests.nodepool.fleet import Fleet, becomes


async def test_a_reverted_machine_deployment_is_reported_and_still_scales(api, controller):
    fleet = Fleet(api, await api.namespace(), controller)
    await fleet.cluster("one", "Agent", "a")
    running, pool = await fleet.start(), fleet.pools["a"]
    key = key_of(await pool.deployment())
    running.mark()

    async def revert():
        patch = {"spec": {"template": {"spec": {"version": "4.1.0"}}}}
        while True:
            path = MACHINE_DEPLOYMENT.path(*key)
            await api.request("PATCH", path, patch, query={"fieldManager": "rival"})
            await anyio.sleep(0.05)

    async def spec(*path):
        return dig(await pool.deployment(), "spec", *path)

    async def contested():
        return (await running.metrics()).total("hcp_write_contested", kind="MachineDeployment", name="a")

    version = await spec("template", "spec", "version")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(revert)
        [message] = await api.eventually(lambda: pool.events("WriteContested"))
        await pool.edit(replicas=7)
        await becomes(api, lambda: spec("replicas"), 7)
        await becomes(api, contested, 1)
        tasks.cancel_scope.cancel()

    assert f"spec.template.spec.version in MachineDeployment {key}" in message
    assert message.endswith("field manager rival")
    assert len(running.writes("machinedeployments")) <= 9
    assert len(running.writes()) <= 25
    [line] = running.logs("backing off from a write that keeps being undone")
    assert line["fields"] == ["spec.template.spec.version"]
    await becomes(api, lambda: spec("template", "spec", "version"), version)
