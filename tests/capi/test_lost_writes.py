"""A write that the API server carries out after it has answered 504."""

import json

import pytest

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.kube.errors import Conflict
from hcp_controller.sandbox.objects import machine_config
from tests.nodepool.fleet import Fleet, becomes
from tests.support.proxy import ALWAYS, status


async def test_a_move_that_lands_after_its_undo_is_refused(api, controller, proxy):
    fleet = Fleet(
        api, await api.namespace(), lambda: controller(kubeconfig=proxy.kubeconfig, user=proxy.user)
    )
    await api.apply(machine_config(fleet.namespace, "motd", "first"))
    await fleet.cluster("one", "Agent", "workers", config=["motd"])
    await fleet.start()
    pool, lost = fleet.pools["workers"], []
    first = await pool.revision()

    async def time_out(exchange):
        lost.append(exchange)
        return await status(504)(exchange)

    async def user_data():
        return set(await pool.secrets("user-data"))

    def moves(exchange):
        return b"dataSecretName" in exchange.body

    proxy.add(time_out, method="PATCH", path=MACHINE_DEPLOYMENT.plural, where=moves, times=ALWAYS)
    await api.apply(machine_config(fleet.namespace, "motd", "second"))
    await api.eventually(lambda: lost)
    assert len(await user_data()) == 2
    await api.apply(machine_config(fleet.namespace, "motd", "first"))
    await becomes(api, user_data, {first})

    for exchange in lost:
        with pytest.raises(Conflict):
            await api.request("PATCH", exchange.path, json.loads(exchange.body))
    assert await pool.revision() == first
