"""A start that the API server refuses is tried again and again, and no scrape may catch it at that."""

import pytest

from hcp_controller.api.kinds import MACHINE_DEPLOYMENT
from hcp_controller.kube.client import FIELD_MANAGER
from hcp_controller.kube.errors import api_error
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.nodepool.findings import PENDING, ROLLING
from tests.stories.world import Setup, World


@pytest.mark.parametrize("limit", [0, 1])
@pytest.mark.parametrize(
    ("mode", "refused"),
    [("manage", MACHINE_DEPLOYMENT), ("manage", SECRET), ("assist", CONFIG_MAP)],
    ids=["machines", "secrets", "marker"],
)
async def test_the_gauges_hold_still_while_a_refused_start_is_retried(mode, refused, limit):
    world = await World(Setup(mode, limit=limit)).begin()
    published, refusals, admit = [], [], world.server.admit

    def refuse(manager, kind, old, new):
        if (manager, kind) == (FIELD_MANAGER, refused):
            refusals.append(kind)
            raise api_error(f"changing {kind.resource}", 403, "frozen")

    async def retry():
        world.now = max(world.now, world.controllers.next_timer or world.now)
        await world.controllers.run()

    world.controllers.on_publish(published.append)
    world.server.admit = refuse
    await world.edit("proxy", "PQ")
    await world.copy()
    await retry()
    assert not any(sample.gauge is ROLLING for samples in published for sample in samples)

    published.clear()
    refusals.clear()
    for _ in range(3):
        await retry()
    assert len(refusals) >= 3
    shown = {
        tuple((each.gauge, each.label_values[2:]) for each in samples if each.gauge in (PENDING, ROLLING))
        for samples in published
    }
    assert shown == {((PENDING, ("WriteRefused",)),)}

    world.server.admit = admit
    await retry()
    assert ROLLING in [sample.gauge for sample in published[-1]]
