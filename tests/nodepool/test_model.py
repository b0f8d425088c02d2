"""No needless rollout and no missed one, whatever is edited and whenever the controller dies.

For a longer search: MODEL_SEEDS=1,2,3 MODEL_STEPS=100 pytest tests/nodepool/test_model.py
"""

import os
import random
from functools import partial

import pytest

from tests.nodepool.model import World

pytestmark = pytest.mark.slow

SEEDS = [int(seed) for seed in os.environ.get("MODEL_SEEDS", "1").split(",")]
STEPS = int(os.environ.get("MODEL_STEPS", "14"))


@pytest.mark.parametrize("seed", SEEDS)
async def test_pools_roll_exactly_when_the_model_says(api, fleet, controller, proxy, seed):
    rng = random.Random(seed)
    world = World(api, fleet, rng)
    await world.start(controller, proxy)

    async def edit():
        print("   ", await world.random_edit())  # pytest shows the story beside a failure

    for step in range(STEPS):
        action = rng.choices(("edit", "kill", "restart"), (7, 2, 1))[0]
        print(step, action)
        if action == "edit":
            await edit()
        else:
            if action == "kill":
                await world.kill_during(edit, [rng.randrange(8) for _ in world.pools])
            else:
                assert await world.controller.stop() == 0
            for _ in range(rng.randrange(4)):
                await edit()
            await world.revive()
        await world.check()


async def test_a_kill_after_any_write_of_a_rollout_leaves_it_to_finish_once(api, fleet, controller, proxy):
    world = World(api, fleet, random.Random(0))
    await world.start(controller, proxy)
    for writes in range(1, 8):
        edit = partial(world.write, "motd", f"value {writes}")
        cut_short = await world.kill_during(edit, [writes] * 3)
        if writes < 5:  # the Secrets, the state and the retirement of the old Secrets take five
            assert cut_short >= {"replace", "inplace", "byhand"}
        await world.revive()
        await world.check()
    assert [len(modelled.history) for modelled in world.pools.values()] == [8, 8, 8, 1]
