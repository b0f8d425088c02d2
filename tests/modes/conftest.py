import json

import pytest

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import annotations_of, dig
from hcp_controller.sandbox import objects
from hcp_controller.sandbox.stock import Stock
from tests.nodepool.fleet import Pool
from tests.trust.certificates import pem


class StockCluster:
    """Pools that stock runs. Nothing but the controller moves unless the test says so."""

    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace
        parts = Stock(api)
        self.stock, self.copier = parts.operator, parts.copier
        self.ignition, self.machines = parts.ignition, parts.machines
        self.running = None

    async def add(self, name, *pools, platform="Agent", labels=None):
        """A cluster whose bundles are the ConfigMaps `name` and `name`-proxy."""
        guest = objects.ClusterBuilder(self.namespace, name, platform)
        *needs, cluster = guest.complete(trust_bundle=name, proxy_ca=f"{name}-proxy")
        await self.api.apply(needs, objects.labelled(cluster, labels or {}))
        await self.edit(f"{name}-proxy", pem("proxy"), copied=False)
        await self.edit(name, pem("a"))
        await self.api.apply([guest.node_pool(pool) for pool in pools])
        await self.finish()
        return [Pool(self.api, guest, pool) for pool in pools]

    async def edit(self, name, text, *, copied=True):
        await self.api.apply(objects.bundle(self.namespace, name, text))
        if copied:
            await self.copier.step(self.namespace)

    async def rest(self):
        if self.running and self.running.running:
            await self.running.idle()

    async def act(self):
        """Stock looks at every pool, and the ignition server at every token."""
        await self.rest()
        await self.stock.step(self.namespace)
        await self.ignition.step(self.namespace)
        await self.rest()

    async def finish(self):
        """Stock looks, the machines are replaced, and stock records that."""
        await self.rest()
        await self.stock.step(self.namespace)
        await self.ignition.step(self.namespace)
        await self.machines.step(self.namespace)
        await self.stock.step(self.namespace)
        await self.rest()

    def rollouts(self, pool):
        return self.stock.rollouts(self.namespace, pool.name)

    def nodes(self, pool):
        return self.machines.nodes(self.namespace, pool.name)

    async def marker(self, pool):
        found = await self.api.get(CONFIG_MAP, self.namespace, f"{pool.name}-trust-marker")
        return dig(found, "data", "config")

    async def listed(self, pool):
        return [entry["name"] for entry in (await pool.get())["spec"].get("config", ())]

    async def state(self, pool):
        return json.loads(annotations_of(await pool.get()).get("hcp-controller/state", "{}"))

    async def annotate(self, pool, name, value):
        patch = {"metadata": {"annotations": {f"hcp-controller/{name}": value}}}
        await self.api.patch(NODE_POOL, self.namespace, pool.name, patch)
        await self.rest()

    async def shows(self, metric, value, pool, **labels):
        async def probe():
            assert (await self.running.metrics()).total(metric, name=pool.name, **labels) == value
            return True

        await self.api.eventually(probe)

    async def rolling(self, pool, *, is_=True):
        await self.shows("hcp_nodepool_rolling", int(is_), pool)

    async def waits(self, pool, reason):
        await self.shows("hcp_nodepool_rollout_pending", 1, pool, reason=reason)


@pytest.fixture
async def site(api):
    return StockCluster(api, await api.namespace())
