"""A namespace of clusters whose nodes know their certificates, and what the commands say about them.

Stock moves only when a test steps it. Certificates go by the names that `pem` takes.
"""

import json

import pytest

from hcp_controller.api.kinds import HOSTED_CLUSTER, NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP
from hcp_controller.kube.objects import annotations_of, dig
from hcp_controller.sandbox.objects import bundle
from hcp_controller.sandbox.stock import fingerprints, live_lease
from tests.nodepool.fleet import Fleet
from tests.support.stock import ThriftyStock
from tests.trust.certificates import pem

both_modes = pytest.mark.parametrize("mode", ["assist", "manage"])


def pems(*names):
    return "".join(map(pem, names))


class Site(Fleet):
    def __init__(self, api, namespace, start_controller, commands, folder):
        super().__init__(api, namespace, start_controller)
        self.commands = commands
        self.stock = ThriftyStock(api)
        self.machines = self.stock.machines
        self.controllers = []
        self._file = folder / "wanted.pem"

    # What users do.

    async def trust(self, name, *certificates):
        await self.api.apply(bundle(self.namespace, name, pems(*certificates)))

    async def annotate(self, name, **values):
        """On the pool of that name, or else the cluster."""
        ours = {f"hcp-controller/{key.replace('_', '-')}": value for key, value in values.items()}
        kind = NODE_POOL if name in self.pools else HOSTED_CLUSTER
        await self.api.patch(kind, self.namespace, name, {"metadata": {"annotations": ours}})

    async def run(self, mode, *flags, **options):
        """Bring the pools up, under stock or under `manage`, with a controller running."""
        if mode == "assist":
            await self.run_stock()
        else:
            self.stock.operator_runs = False
            await self.stock.copier.step(self.namespace)
        await self.start_controller(mode, *flags, **options)
        await self.settle()

    async def run_stock(self):
        await self.api.apply(live_lease(self.namespace))
        await self.stock.settle(self.namespace)

    async def start_controller(self, mode, *flags, **options):
        self.controller = await self._start_controller(f"--mode={mode}", *flags, **options)
        self.controllers.append(self.controller)

    # Letting time pass.

    async def rest(self):
        """The controllers have done all that they can while stock stands still."""
        for controller in self.controllers:
            if controller.running:
                await controller.idle()

    async def copy(self):
        await self.stock.copier.step(self.namespace)
        await self.rest()

    async def settle(self):
        await self.copy()
        while await self.stock.step(self.namespace):
            await self.stock.settle(self.namespace)
            await self.rest()

    async def until(self, probe):
        """Keep stock going until the probe holds."""

        async def step_and_look():
            await self.stock.settle(self.namespace)
            await self.rest()
            return await probe()

        return await self.api.eventually(step_and_look)

    async def half_roll(self, name):
        """Let the pool's next rollout replace one node, and stall it there."""
        pool, replaced = self.pools[name], self.replaced(name)
        before = await pool.revision()
        self.machines.stall(self.namespace, name)

        async def begun():
            return await pool.revision() != before

        await self.until(begun)
        await self.stock.ignition.step(self.namespace)
        self.machines.resume(self.namespace, name)
        while self.replaced(name) == replaced:
            assert await self.machines.advance(self.namespace, name)
        self.machines.stall(self.namespace, name)
        await self.rest()

    async def arrives(self, certificate, *flags):
        """`verify-ca` comes to vouch for the certificate, and at no time does so wrongly."""

        async def vouched():
            missing = await self.check_honesty(certificate, *flags)
            assert missing == {}
            return True

        await self.until(vouched)

    # The truth.

    def nodes(self, name):
        return self.machines.nodes(self.namespace, name)

    def replaced(self, name):
        return self.machines.replaced(self.namespace, name)

    def has(self, name, certificate):
        nodes = self.nodes(name)
        return bool(nodes) and all(fingerprints(pem(certificate)) <= node.certificates for node in nodes)

    def has_exactly(self, name, *certificates):
        return {node.certificates for node in self.nodes(name)} == {fingerprints(pems(*certificates))}

    async def marker(self, name):
        found = await self.api.get(CONFIG_MAP, self.namespace, f"{name}-trust-marker")
        return dig(found, "data", "config")

    async def listed(self, name):
        return [entry["name"] for entry in (await self.pools[name].get())["spec"].get("config", ())]

    async def state(self, name):
        return annotations_of(await self.pools[name].get()).get("hcp-controller/state")

    async def footprint(self):
        """All that a rollout would change."""
        return {
            name: (await pool.revision(), await self.marker(name), await self.listed(name), self.nodes(name))
            for name, pool in self.pools.items()
        }

    # What we say.

    def file(self, *certificates):
        self._file.write_text(pems(*certificates))
        return str(self._file)

    async def missing(self, certificate, *flags):
        """Why `verify-ca` does not vouch for a pool, or for a whole cluster, by its name."""
        status, out, err = await self.commands.run("verify-ca", self.file(certificate), "-o", "json", *flags)
        assert status in (0, 1), err
        answer = json.loads(out)
        assert answer["ok"] == (status == 0) == (not answer["missing"])
        return {each["pool"] or each["cluster"]: each["why"] for each in answer["missing"]}

    async def check_honesty(self, certificate, *flags):
        """Fail the test at once, even inside a probe, if a pool is wrongly vouched for."""
        missing = await self.missing(certificate, *flags)
        for name in self.pools.keys() - missing.keys():
            if not flags and self.nodes(name) and not self.has(name, certificate):
                pytest.fail(f"verify-ca vouches for {name}, whose nodes lack {certificate}")
        return missing

    async def lacks(self, name, certificate, bundle_name):
        """Some node of the pool lacks the certificate, and neither command says otherwise."""
        assert not self.has(name, certificate)
        assert not await self.may_go(bundle_name)
        assert name in await self.check_honesty(certificate)

    async def may_go(self, name):
        bundles = (await self.commands.json("status"))["bundles"]
        return next(each["oldCAMayGo"] for each in bundles if each["name"] == name)

    async def shown(self, *flags):
        clusters = (await self.commands.json("status", *flags))["clusters"]
        return {pool["name"]: pool for cluster in clusters for pool in cluster["pools"]}

    async def phases(self, *flags):
        return {name: pool["phase"] for name, pool in (await self.shown(*flags)).items()}

    async def shows(self, **phases):
        async def probe():
            shown = await self.shown()
            assert {name: shown[name]["phase"] for name in phases} == phases, shown
            return True

        await self.api.eventually(probe)

    async def waits(self, name, reason):
        async def probe():
            series = (await self.controller.metrics()).series("hcp_nodepool_rollout_pending", name=name)
            assert [each.labels["reason"] for each in series if each.value] == [reason]
            return True

        await self.api.eventually(probe)

    async def stale(self):
        series = (await self.controller.metrics()).series("hcp_nodepool_stale")
        return {each.labels["name"] for each in series if each.value}


@pytest.fixture
async def site(api, controller, commands, tmp_path):
    return Site(api, await api.namespace(), controller, commands, tmp_path)
