"""A registry that never finishes its answer is the trouble of its own tenant alone."""

import anyio
import pytest
from aiohttp import web

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.sandbox.objects import ClusterBuilder
from tests.support.registry import Pki, serving


class DrippingRegistry:
    """Sends a byte often enough that no read times out."""

    def __init__(self, pki):
        self.flag = f"--registry-ca-file={pki.ca_file}"
        self.host = None
        self.asked = 0

    async def handle(self, request):
        self.asked += 1
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await anyio.sleep(0.5)


@pytest.fixture
async def registry(tmp_path):
    pki = Pki(tmp_path)
    registry = DrippingRegistry(pki)
    async with serving(registry.handle, pki.server) as registry.host:
        yield registry


async def test_a_canarys_slow_registry_delays_neither_another_tenants_edit_nor_status(
    api, stage, commands, registry
):
    await stage.trust("a")
    await stage.cluster("one", "Agent", "workers", trust_bundle="ca")
    await stage.run(registry.flag)
    stage.controller.overlooked = {"releases"}
    other = ClusterBuilder(api.unique(), "slow")
    await api.apply(other.complete(), other.node_pool("canary"))
    canary = other.node_pool("canary", spec={"release": {"image": f"{registry.host}/ocp/release:4.21.1"}})
    canary["metadata"]["annotations"] = {"hcp-controller/wave": "0"}
    await api.condition(NODE_POOL, other.namespace, "canary", "Ready", True)
    await api.apply(canary)
    await api.eventually(lambda: registry.asked)

    await stage.trust("a", "b")
    await stage.rolling("workers")

    await stage.controller.kill()
    registry.asked = 0
    [cluster] = (await commands.json("status", f"{stage.namespace}/one", registry.flag))["clusters"]
    assert ([pool["phase"] for pool in cluster["pools"]], registry.asked) == (["Rolling"], 0)

    everyone = (await commands.json("status", registry.flag))["clusters"]
    waits = {cluster["name"]: cluster["waitingFor"] for cluster in everyone}
    assert "release" in waits["slow"]
