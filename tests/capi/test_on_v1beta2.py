"""A few of the NodePool tests once more, on a server with v1beta2 alone. TEST_CAPI=v1beta2 runs them all."""

import pytest

from hcp_controller.sandbox.cluster import embedded_cluster
from hcp_controller.sandbox.objects import bundle
from tests.nodepool import test_adoption, test_lifecycle
from tests.nodepool.fleet import Fleet
from tests.sandbox.stock_pools import StockPool
from tests.support.crds import crds_with
from tests.support.stock import ThriftyStock
from tests.trust.certificates import pem


@pytest.fixture(scope="module")
def cluster(binaries):
    with embedded_cluster(binaries, crds=crds_with("v1beta2"), audit=True, workloads=False) as cluster:
        yield cluster


async def test_scaling_timeouts_labels_and_the_health_check(api, controller):
    fleet = Fleet(api, await api.namespace(), controller)
    await test_lifecycle.test_day_to_day_settings_arrive_without_a_rollout(api, fleet)


async def test_taking_over_from_stock(api, controller):
    await test_adoption.test_a_rollout_in_flight_finishes_as_it_is(api, controller)


async def test_assist_brings_a_new_ca_to_the_nodes(api, controller):
    stock = ThriftyStock(api)
    pool = await StockPool.run_by(stock, proxy=True)
    before = pool.nodes[0].certificates
    running = await controller("--mode=assist")
    await running.idle()
    await api.apply(bundle(pool.namespace, "user-ca", pem("b")))

    async def arrived():
        await stock.settle(pool.namespace)
        return await pool.events("RolloutFinished")

    await api.eventually(arrived)
    assert stock.operator.rollouts(*pool.key) == 1
    assert [node.certificates != before for node in pool.nodes] == [True, True]
