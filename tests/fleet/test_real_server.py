"""One walk on the real API server, for what the server in memory cannot show: schemas, trials and watches."""

import pytest

from hcp_controller.fleet.api.kinds import FLEET_ROLLOUT, ROLLOUT_POLICY
from hcp_controller.fleet.rollouts import read_status
from hcp_controller.sandbox.fleet_crds import install_fleet_crds
from hcp_controller.sandbox.releases import NEW_VERSION, release_image
from tests.modes.conftest import StockCluster
from tests.support.crds import ARE_REAL
from tests.trust.certificates import pem

WAVES = [
    {"name": "canary", "clusterSelector": {"matchLabels": {"env": "dev"}}},
    {"name": "rest", "approval": True},
]


@pytest.fixture
async def fleet_kinds(api):
    await install_fleet_crds(api)


async def test_declared_and_observed_changes_beside_stock(api, fleet_kinds, controller):
    site = StockCluster(api, await api.namespace())
    [canary] = await site.add("dev", "canary", labels={"env": "dev"})
    [production] = await site.add("prod", "production")
    await api.create(ROLLOUT_POLICY, ROLLOUT_POLICY.new("", "default", spec={"waves": WAVES}))
    running = site.running = await controller("--mode=assist", "--marker=generated")

    async def reaches(name, phase, reason=""):
        async def probe():
            await site.finish()
            status = read_status(await api.get(FLEET_ROLLOUT, "", name))
            assert (status.phase, status.reason) == (phase, reason)
            return status

        return await api.eventually(probe)

    async def start(name, patch):
        await api.create(FLEET_ROLLOUT, FLEET_ROLLOUT.new("", name, spec={"change": {"nodePool": patch}}))

    if ARE_REAL:
        await start("misspelt", {"nodeLabel": {"a": "b"}})
        assert "nodeLabel" in (await reaches("misspelt", "Halted", "EditRefused")).waiting_for
    await start("upgrade", {"release": {"image": release_image(NEW_VERSION)}})
    await reaches("upgrade", "Waiting", "WaitingForApproval")
    assert (site.rollouts(canary), site.rollouts(production)) == (1, 0)
    await api.patch(FLEET_ROLLOUT, "", "upgrade", {"spec": {"approved": ["rest"]}})
    assert (await reaches("upgrade", "Complete")).pools.done == 2
    await api.condition(FLEET_ROLLOUT, "", "upgrade", "Ready", True)

    await site.edit("prod", pem("a") + pem("b"))
    await site.waits(production, "WaitingForCanary")
    await running.idle()  # which it never is if one write of a status leads to the next
    assert (await running.metrics()).total("hcp_fleet_rollout_awaiting_approval") == 1
